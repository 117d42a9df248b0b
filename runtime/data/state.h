/* What opening data leaves for reading it. */
#ifndef DSC_RUNTIME_DATA_STATE_H
#define DSC_RUNTIME_DATA_STATE_H

#include "runtime/data/rewrite.h"
#include "runtime/data/shard.h"

/* Part of a shard. */
typedef struct {
    const dsc_shard *shard;
    int64_t first, count;
    int64_t position; /* in its source */
} dsc_extent;

/* Tokens that are read as one stream, in which documents are packed one after another. */
typedef struct {
    DSC_LIST(dsc_extent) extents;
    int64_t count;
} dsc_source;

/* What one path gave. */
typedef struct {
    dsc_source source;
    dsc_packing packing;
} dsc_path_data;

struct dsc_data {
    dsc_data_options options; /* with the tokenizer that was used */
    bool is_lines;
    int32_t eos;
    dsc_source *sources, held_out;
    size_t source_count;
    dsc_path_data *by_path; /* filled unless it is for training */
    double *weight_sums;
    dsc_hash fingerprint;
    FILE *spool; /* the tokens of every file that was not tokens already; it has no name */
    dsc_rewriter *rewriter;
    bool *starts;                          /* room for a sequence's */
    dsc_packing packing, held_out_packing; /* in place of the sources, if it has examples */
};

dsc_status dsc_open_packed(dsc_arena *arena, dsc_data *data, dsc_error *err);
void dsc_read_packed(const dsc_data *data, int64_t index, dsc_sequence *sequence);

#endif
