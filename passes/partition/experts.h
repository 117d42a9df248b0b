/* What route, dispatch and combine become when the experts are split over ep. */
#ifndef DSC_PASSES_PARTITION_EXPERTS_H
#define DSC_PASSES_PARTITION_EXPERTS_H

#include "passes/passes.h"
#include "passes/rewrite.h"

typedef struct dsc_expert_exchange dsc_expert_exchange;

/* NULL when memory runs out. */
dsc_expert_exchange *dsc_expert_exchange_start(dsc_rewrite *r, const dsc_pass_options *options, dsc_arena *scratch);
/* NULL for any other op. */
dsc_node *dsc_exchange_experts(dsc_expert_exchange *s, const dsc_node *old, const dsc_inputs *inputs);

#endif
