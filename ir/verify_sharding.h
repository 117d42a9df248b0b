/* The verifier's checks of shardings. */
#ifndef DSC_IR_VERIFY_SHARDING_H
#define DSC_IR_VERIFY_SHARDING_H

#include "ir/module.h"

/* After propagate, the node's operands and results must be sharded as its rule allows. In any other graph only the ops
 * that declare a sharding have one. */
dsc_status dsc_verify_sharding(const dsc_module_mesh *mesh, const dsc_node *node, dsc_error *err);

#endif
