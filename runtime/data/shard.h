/* A run of little-endian token ids in a file. It is opened for each read, so neither memory nor open files grow with
 * the corpus, and each read notices if the file has changed. */
#ifndef DSC_RUNTIME_DATA_SHARD_H
#define DSC_RUNTIME_DATA_SHARD_H

#include "ir/support/file.h"
#include "runtime/data/format.h"
#include "runtime/data/stamp.h"

typedef struct {
    dsc_stamped_file file;
    int64_t offset, count, width; /* in bytes, in tokens, and the bytes of one */
    /* Megatron's, or a NULL path. */
    dsc_stamped_file index;
    int64_t sequences, documents;
} dsc_shard;

/* For a binary format. It checks the headers and the sizes, but not the tokens. */
dsc_status dsc_shard_open(const dsc_data_file *file, dsc_shard *shard, dsc_error *err);
bool dsc_has_llmc_magic(const char *path);

/* A token outside the vocabulary is bad input. */
dsc_status dsc_shard_read(const dsc_shard *shard, int64_t first, int64_t count, int64_t vocab, int32_t *ids,
                          dsc_error *err);
/* Sets starts[i] where the index has a document start at token first + i. */
dsc_status dsc_shard_mark_documents(const dsc_shard *shard, int64_t first, int64_t count, bool *starts, dsc_error *err);
void dsc_shard_prefetch(const dsc_shard *shard, int64_t first, int64_t count);

/* Writing. Errors show when the stream is flushed. */
enum { DSC_LLMC_HEADER_BYTES = 1024 };
void dsc_write_llmc_header(FILE *stream, int64_t width, int32_t count);
void dsc_write_ids(FILE *stream, int64_t width, const int32_t *ids, size_t count);

#endif
