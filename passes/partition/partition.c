/* partition: spreads the graph over the ranks of the layout.
 * Needs:      the gradients and the roundings. Scopes say what belongs to which layer.
 * Guarantees: every node has a stage, and only a receive reads a value of another. All data ranks run the same graph,
 *             each on its own micro-batches, experts and shards. On one rank with one stage, nothing changes. */
#include "passes/partition/steps.h"

#include <string.h>

typedef enum { UNRELATED, BY_ELEMENT, BEING_SUMMED } gradient_use;

/* A rank will have only a shard of a gradient, so it can be used element by element, or summed to a scalar. */
static dsc_status check_graph(const dsc_graph *graph, dsc_arena *scratch, dsc_error *err) {
    gradient_use *uses = DSC_NEW(scratch, gradient_use, graph->nodes.count);
    if (!uses) return dsc_no_memory(err);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const dsc_node *node = graph->nodes.items[i];
        if (node->op == DSC_OP_GRAD || node->op == DSC_OP_ACCUMULATE_GRAD)
            return dsc_reject(err, node->site.loc, "partition needs autodiff to run first");
        if (!strcmp(dsc_node_text(dsc_node_origin(node), DSC_ATTR_ROLE), "gradient")) uses[i] = BY_ELEMENT;
        for (size_t k = 0; k < node->input_count && node->site.phase >= DSC_PHASE_REDUCE; k++) {
            const gradient_use use = uses[node->inputs[k]->id];
            const bool sums = node->op == DSC_OP_SUM || node->op == DSC_OP_RESHAPE;
            if (use && !sums && (use == BEING_SUMMED || !dsc_node_is(node, DSC_POINTWISE | DSC_IN_PLACE)))
                return dsc_reject(err, node->site.loc, "%s cannot run on a shard of a gradient", dsc_node_name(node));
            if (use) uses[i] = !node->type.rank ? UNRELATED : sums ? BEING_SUMMED : BY_ELEMENT;
        }
    }
    return DSC_OK;
}

dsc_status dsc_pass_partition(dsc_module *module, const dsc_pass_options *options, dsc_arena *scratch, dsc_error *err) {
    const dsc_layout *layout = &options->layout;
    if (!dsc_layout_is_valid(layout)) return dsc_reject(err, DSC_NOWHERE, "the layout of the ranks is impossible");
    if (dsc_layout_ranks(layout) == 1 && dsc_layout_stages(layout) == 1) return DSC_OK;
    if (module->layout.pp) return dsc_reject(err, DSC_NOWHERE, "the graph is partitioned already");
    dsc_graph *graph = &module->graph;
    DSC_TRY(check_graph(graph, scratch, err));
    if (dsc_layout_stages(layout) > 1) DSC_TRY(dsc_cut_stages(graph, options, scratch, err));
    if (layout->ep > 1) DSC_TRY(dsc_spread_experts(graph, options, scratch, err));
    module->layout = *layout;
    return dsc_shard_state(graph, options, scratch, err);
}
