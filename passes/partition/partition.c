/* partition: spreads the graph over the ranks of the layout.
 * Needs:      the gradients and the roundings. Each node's block says to which layer it belongs.
 * Guarantees: every node has a stage, and only a receive reads a value of another. All data ranks run the same graph,
 *             each on its own micro-batches, experts and shards. On one rank with one stage, nothing changes. */
#include "passes/partition/partition.h"

bool dsc_is_by_expert(const dsc_node *named) {
    return dsc_node_is(named, DSC_NAMED) && dsc_node_integer(named, DSC_ATTR_BY_EXPERT);
}

dsc_node *dsc_rebuild_named(dsc_builder *b, const dsc_node *model, dsc_type type, const dsc_attr *attrs, size_t count) {
    dsc_attr all[DSC_ATTR_COUNT];
    size_t total = 0;
    uint32_t given = 0;
    for (size_t i = 0; i < count + model->attr_count; i++) {
        const dsc_attr *attr = i < count ? &attrs[i] : &model->attrs[i - count];
        if (!(given >> attr->key & 1)) all[total++] = *attr;
        given |= 1U << attr->key;
    }
    return dsc_build(b, &(dsc_node_request){model->op, .attrs = all, .attr_count = total, .type = type});
}

dsc_attr dsc_whole_shape(const dsc_node *named) {
    const dsc_type *whole = dsc_node_shape(named, DSC_ATTR_WHOLE);
    return (dsc_attr){DSC_ATTR_WHOLE, .shape = whole ? whole : &named->type};
}

static dsc_node *total(dsc_builder *b, dsc_node *x) {
    enum { SHORT = 4096 };
    if (x->type.rank > 1) return dsc_sum_all(b, x);
    for (int64_t n = dsc_type_elements(&x->type); n > SHORT && n % DSC_BLOCK == 0; n /= DSC_BLOCK)
        x = dsc_sum(b, dsc_reshape(b, x, DSC_SHAPE(n / DSC_BLOCK, DSC_BLOCK)), 1);
    return dsc_sum_all(b, x);
}

dsc_node *dsc_rebuild_on_part(dsc_rewrite *r, const dsc_node *old, const dsc_inputs *inputs) {
    if ((old->op != DSC_OP_SUM && old->op != DSC_OP_RESHAPE) || dsc_phase_repeats(old->site.phase) ||
        dsc_same_shape(&old->inputs[0]->type, &inputs->at[0]->type))
        return dsc_rewrite_copy(r, old, inputs);
    if (dsc_type_elements(&old->type) > 1) return inputs->at[0];
    /* A scalar on the way would count as a term of its own, and be summed over all ranks. */
    dsc_node *sum = total(&r->b, inputs->at[0]);
    return dsc_reshape(&r->b, sum->op == DSC_OP_RESHAPE ? sum->inputs[0] : sum, old->type);
}

typedef enum { UNRELATED, BY_ELEMENT, BEING_SUMMED } gradient_use;

/* A rank will have only a shard of a gradient, so it can be used element by element, or summed to a scalar. */
static dsc_status check_graph(const dsc_graph *graph, dsc_arena *scratch, dsc_error *err) {
    gradient_use *uses = DSC_NEW(scratch, gradient_use, graph->nodes.count);
    if (!uses) return dsc_no_memory(err);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const dsc_node *node = graph->nodes.items[i];
        if (node->op == DSC_OP_GRAD || node->op == DSC_OP_ACCUMULATE_GRAD)
            return dsc_reject(err, node->site.loc, "partition needs autodiff to run first");
        if (dsc_node_role(dsc_node_origin(node)) == DSC_ROLE_GRADIENT) uses[i] = BY_ELEMENT;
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
