#include "tests/support/lockstep.h"

#include "ir/program/share.h"
#include "tests/support/interpreter.h"

static bool runs_on(const dsc_lockstep *s, const dsc_node *node, int64_t rank) {
    const int64_t stage = node->site.stage, own = dsc_pipeline_rank(&s->layout, rank);
    return stage == DSC_EVERY_STAGE || stage == own || (stage == DSC_END_STAGES && (!own || own == s->layout.pp - 1));
}

int64_t dsc_lockstep_element(const dsc_lockstep *s, const dsc_node *named, int64_t rank, int64_t at) {
    dsc_tensor tensor = {.type = dsc_node_whole_type(named), .replicas = dsc_node_group(named)};
    if (!s->is_reference) tensor.sharding = named->type.sharding;
    const dsc_share share = dsc_tensor_share(&s->layout, &tensor, rank);
    return at < share.count ? dsc_share_segment(&share, at).first : -1;
}

static double start_value(const dsc_lockstep *s, const dsc_node *named, int64_t rank, int64_t at) {
    if (dsc_node_role(named) == DSC_ROLE_RANK) return (double)dsc_group_index(&s->layout, dsc_node_group(named), rank);
    const int64_t element = dsc_lockstep_element(s, named, rank, at);
    if (named->op == DSC_OP_STATE || element < 0) return 0;
    return s->given(s->context, named, dsc_group_index(&s->layout, DSC_GROUP_DP, rank), element);
}

static double from_member(const dsc_lockstep *s, const dsc_node *x, dsc_group group, int64_t rank, int64_t member,
                          int64_t at) {
    const double *values = s->values[dsc_group_member(&s->layout, group, rank, member)][x->id];
    require(values);
    return at < dsc_type_elements(&x->type) ? values[at] : 0;
}

static double sum_over(const dsc_lockstep *s, const dsc_node *x, dsc_group group, int64_t rank, int64_t at) {
    double sum = 0;
    for (int64_t member = 0; member < dsc_group_size(&s->layout, group); member++)
        sum += from_member(s, x, group, rank, member, at);
    return sum;
}

static double transferred(const dsc_lockstep *s, const dsc_node *node, int64_t rank, int64_t at) {
    const dsc_node *x = node->inputs[0];
    const dsc_group group = node->op == DSC_OP_RECEIVE ? DSC_GROUP_PIPELINE : dsc_node_group(node);
    const int64_t members = dsc_group_size(&s->layout, group), index = dsc_group_index(&s->layout, group, rank);
    const int64_t count = dsc_type_elements(&x->type), block = count / members;
    switch (node->op) {
    case DSC_OP_RECEIVE: return from_member(s, x, group, rank, x->site.stage, at);
    case DSC_OP_ALL_GATHER: return from_member(s, x, group, rank, at / count, at % count);
    case DSC_OP_ALL_TO_ALL: return from_member(s, x, group, rank, at / block, index * block + at % block);
    case DSC_OP_ALL_REDUCE: return sum_over(s, x, group, rank, at);
    case DSC_OP_REDUCE_SCATTER: return sum_over(s, node->inputs[1], group, rank, index * count + at);
    default: dsc_test_fail(__FILE__, __LINE__, "the interpreter lacks %s", dsc_node_name(node));
    }
}

static double *new_values(const dsc_lockstep *s, const dsc_node *node) {
    double *values = DSC_NEW(&s->t->arena, double, (size_t)dsc_type_elements(&node->type));
    require(values);
    return values;
}

static double *compute(const dsc_lockstep *s, const dsc_node *node, int64_t rank) {
    if (!runs_on(s, node, rank)) return dsc_node_is(node, DSC_IN_PLACE) ? s->values[rank][node->inputs[0]->id] : NULL;
    for (size_t k = 0; k < node->input_count && node->op != DSC_OP_RECEIVE; k++)
        require(s->values[rank][node->inputs[k]->id]);
    double *values = new_values(s, node);
    for (int64_t at = 0; at < dsc_type_elements(&node->type); at++)
        values[at] = dsc_node_is(node, DSC_NAMED)      ? start_value(s, node, rank, at)
                     : dsc_node_is(node, DSC_TRANSFER) ? transferred(s, node, rank, at)
                                                       : dsc_test_interpret(node, s->values[rank], at);
    return values;
}

static void end_the_batch(const dsc_lockstep *s, size_t node_count) {
    for (size_t i = 0; i < node_count; i++) {
        const dsc_node *node = s->graph->nodes.items[i];
        if (!dsc_node_is(node, DSC_IN_PLACE) || !dsc_holds_a_sum(node)) continue;
        double *sum = new_values(s, node);
        for (int64_t at = 0; at < dsc_type_elements(&node->type); at++)
            sum[at] = sum_over(s, node, DSC_GROUP_DP, 0, at);
        for (int64_t rank = 0; rank < s->layout.dp; rank++) s->values[rank][i] = sum;
    }
}

void dsc_lockstep_run(dsc_lockstep *s) {
    const dsc_node_list *nodes = &s->graph->nodes;
    const int64_t ranks = dsc_layout_ranks(&s->layout);
    require((s->values = DSC_NEW(&s->t->arena, double **, (size_t)ranks)));
    for (int64_t rank = 0; rank < ranks; rank++)
        require((s->values[rank] = DSC_NEW(&s->t->arena, double *, nodes->count)));
    bool has_ended = false;
    for (size_t i = 0; i < nodes->count; i++) {
        if (s->is_reference && !has_ended && nodes->items[i]->site.phase >= DSC_PHASE_REDUCE) {
            end_the_batch(s, i);
            has_ended = true;
        }
        for (int64_t rank = 0; rank < ranks; rank++) s->values[rank][i] = compute(s, nodes->items[i], rank);
    }
}
