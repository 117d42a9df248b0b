/* Chooses how to run one op on many ranks. */
#ifndef DSC_PASSES_SHARDING_CHOOSE_H
#define DSC_PASSES_SHARDING_CHOOSE_H

#include "ir/factors.h"

/* The way that moves least, given how `inputs` are sharded. It splits along `axes` alone. */
dsc_op_sharding dsc_choose_for_operands(const dsc_layout *layout, const dsc_node *node, dsc_node *const *inputs,
                                        dsc_group axes);
/* The way that gives a result with these splits, if the op's rule has one. */
bool dsc_choose_for_result(const dsc_layout *layout, const dsc_node *node, const dsc_sharding *wanted,
                           dsc_op_sharding *chosen);

#endif
