/* Which stages run each node outside the phases that repeat. */
#ifndef DSC_PASSES_PARTITION_STAGE_SETS_H
#define DSC_PASSES_PARTITION_STAGE_SETS_H

#include "ir/graph.h"

typedef struct {
    int64_t stage; /* one, DSC_END_STAGES or DSC_EVERY_STAGE */
    /* A weight, its gradient, its moments and the tensors between them in the update are a family, on the same stages.
     */
    uint32_t family;
    bool has_gradient; /* of its family */
} dsc_stage_set;

/* By id. NULL when memory runs out. */
dsc_stage_set *dsc_find_stage_sets(const dsc_graph *graph, const dsc_layout *layout, dsc_arena *scratch);
/* The ranks that run the stage. */
dsc_group dsc_stage_ranks(const dsc_layout *layout, int64_t stage);

#endif
