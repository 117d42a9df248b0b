/* The three rewrites of the partition pass, in the order in which they run. */
#ifndef DSC_PASSES_PARTITION_STEPS_H
#define DSC_PASSES_PARTITION_STEPS_H

#include "passes/passes.h"
#include "passes/rewrite.h"

typedef dsc_status dsc_partition_step(dsc_graph *graph, const dsc_pass_options *options, dsc_arena *scratch,
                                      dsc_error *err);

/* Gives each node of the phases that repeat a stage, and receives what it reads from another. */
dsc_partition_step dsc_cut_stages;
/* Sends dispatched rows to the ranks that hold their experts, and leaves each rank its share of those. */
dsc_partition_step dsc_spread_experts;
/* Gives the other nodes their stages, shards weights and their optimizer state, and sums over the ranks. */
dsc_partition_step dsc_shard_state;

/* For each layer, its stage. */
dsc_status dsc_choose_stages(const dsc_graph *graph, const dsc_pass_options *options, int64_t *stage_of,
                             dsc_arena *scratch, dsc_error *err);

/* Whether a named node is a stack with a matrix for each expert. */
bool dsc_is_by_expert(const dsc_node *named);
/* Builds a named node like `model`, with that type and these further attributes, which replace its own. */
dsc_node *dsc_rebuild_named(dsc_builder *b, const dsc_node *model, dsc_type type, const dsc_attr *attrs, size_t count);
/* The attribute `whole`: the node's own if it has one, else its shape. */
dsc_attr dsc_whole_shape(dsc_builder *b, const dsc_node *named);
/* As dsc_rewrite_copy, but an operand may now be a rank's part of what it was. The sums and reshapes that led to one
 * number then give the sum of that part. */
dsc_node *dsc_rebuild_on_part(dsc_rewrite *r, const dsc_node *old, const dsc_inputs *inputs);
/* If a route's experts are cut into equal parts: in how many of those a token has a choice, on average. */
double dsc_parts_reached(const dsc_node *route, int64_t parts);

#endif
