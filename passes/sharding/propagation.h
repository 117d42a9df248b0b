/* Rebuilds a graph with a sharding on every type. Shapes stay those of the whole tensors. Where an op needs an operand
 * sharded in another way, a reshard stands between them. */
#ifndef DSC_PASSES_SHARDING_PROPAGATION_H
#define DSC_PASSES_SHARDING_PROPAGATION_H

#include "ir/support/table.h"
#include "passes/rewrite.h"

typedef struct {
    dsc_rewrite r;
    const dsc_layout *layout;
    dsc_table resharded; /* by a new value, a sharding and a site: the value in that sharding */
    dsc_table totals;    /* by a new sum or reshape: the sum of all its elements, taken from a sharded source */
    int depth;
} dsc_propagation;

dsc_status dsc_propagation_start(dsc_propagation *p, dsc_graph *graph, const dsc_layout *layout, dsc_arena *scratch,
                                 dsc_error *err);
/* Drops what the shardings left unused. */
dsc_status dsc_propagation_finish(dsc_propagation *p, dsc_arena *scratch);

/* Those of cp and tp that have more than one rank. */
dsc_group dsc_model_axes(const dsc_layout *layout);
/* The splits of a declared type along `axes`. It is an error if they do not divide it. */
dsc_sharding dsc_declared_splits(dsc_propagation *p, const dsc_type *type, dsc_group axes);

/* These take and give values of the new graph, and build at the builder's site. */
dsc_node *dsc_resharded(dsc_propagation *p, dsc_node *value, dsc_sharding wanted);
/* Copies `old` onto operands that are as it needs them, and gives it that sharding. */
dsc_node *dsc_copy_sharded(dsc_propagation *p, const dsc_node *old, const dsc_inputs *inputs, dsc_sharding sharding);
/* Copies `old` by its rule, split along `axes` alone. It may run on flat shards only if those are all of the mesh. */
dsc_node *dsc_propagate(dsc_propagation *p, const dsc_node *old, dsc_inputs *inputs, dsc_group axes);
/* As dsc_as_value, with x's sharding. */
dsc_node *dsc_as_sharded_value(dsc_propagation *p, dsc_node *x);

#define DSC_EVERY_AXIS ((dsc_group)(DSC_GROUP_COUNT - 1))

#endif
