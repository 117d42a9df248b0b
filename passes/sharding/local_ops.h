/* An op on one rank's parts of its operands. For most ops only the shapes change. */
#ifndef DSC_PASSES_SHARDING_LOCAL_OPS_H
#define DSC_PASSES_SHARDING_LOCAL_OPS_H

#include "passes/sharding/localizer.h"

/* What computes this rank's part of `old` from its parts of the operands. */
dsc_node *dsc_localize(dsc_localizer *l, const dsc_node *old, dsc_inputs *inputs);

#endif
