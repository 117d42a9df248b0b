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

/* The shape of one rank's part. */
dsc_type dsc_local_type(const dsc_layout *layout, const dsc_type *global);
/* An i32[]: this rank's index in the group. */
dsc_node *dsc_rank_index(dsc_localizer *l, dsc_group group);
/* What computes this rank's part of `old` from its parts of the operands. */
dsc_node *dsc_localize(dsc_localizer *l, const dsc_node *old, dsc_inputs *inputs);

/* collectives.c */
/* From this rank's part of a value of type `from`, its part in the sharding `to`. */
dsc_node *dsc_change_sharding(dsc_localizer *l, dsc_node *x, const dsc_type *from, dsc_sharding to,
                              dsc_precision lowest);
/* Each member's x, as [members, ...]. A scalar counts as a vector, and other axes are flattened. */
dsc_node *dsc_gather_stacked(dsc_localizer *l, dsc_node *x, dsc_group group);
/* A psum_scatter of that type as an all_to_all and FP32 additions, so that nothing is rounded on the way. */
dsc_node *dsc_expand_psum_scatter(dsc_localizer *l, dsc_node *x, dsc_group group, dsc_type type, const char *note);
/* For --explain: why the transfer is there. NULL unless the pass was asked. */
const char *dsc_reshard_note(dsc_localizer *l, const dsc_type *from, dsc_sharding to);

#endif
