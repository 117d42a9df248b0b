/* Rebuilds a graph whose types have shardings as the one graph that every rank runs on its own parts. */
#ifndef DSC_PASSES_SHARDING_LOCALIZER_H
#define DSC_PASSES_SHARDING_LOCALIZER_H

#include "passes/passes.h"
#include "passes/rewrite.h"

typedef struct {
    dsc_rewrite r;
    const dsc_layout *layout;
    bool explains;
    bool is_final;                      /* no gradient will be taken, so every collective must be one that runs */
    dsc_node *indices[DSC_GROUP_COUNT]; /* the inputs that hold this rank's index in each group */
} dsc_localizer;

dsc_status dsc_localizer_start(dsc_localizer *l, dsc_graph *graph, const dsc_pass_options *options, bool is_final,
                               dsc_arena *scratch, dsc_error *err);

/* What the splits of its dimensions leave a rank, before any flat sharding. */
dsc_type dsc_block_type(const dsc_layout *layout, const dsc_type *global);
/* The shape of one rank's part. */
dsc_type dsc_local_type(const dsc_layout *layout, const dsc_type *global);
/* An i32[]: this rank's index in the group. */
dsc_node *dsc_rank_index(dsc_localizer *l, dsc_group group);

#endif
