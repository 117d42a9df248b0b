#include "ir/factors.h"

#include "ir/ops/rules.h"

bool dsc_is_routed(const dsc_node *node) { return node->type.route || node->op == DSC_OP_ROUTE; }

/* A rank's own route is no part of the whole batch's, so an op that reads a route's numbers needs the latter. */
static bool reads_route_as_data(const dsc_node *node) {
    for (size_t k = 0; k < node->input_count; k++) {
        const dsc_node *input = node->inputs[k];
        const bool is_followed = k == 1 && (node->type.route == input || node->inputs[0]->type.route == input) &&
                                 !dsc_node_is(node, DSC_POINTWISE);
        if (input->op == DSC_OP_ROUTE && !is_followed) return true;
    }
    return false;
}

dsc_op_sharding dsc_op_unsharded(const dsc_node *node) {
    dsc_op_sharding s = {0};
    if (dsc_node_rules(node)->factors && !reads_route_as_data(node)) dsc_node_rules(node)->factors(node, &s.factors);
    return s;
}

dsc_type dsc_result_type(const dsc_node *node, int index) {
    return index ? dsc_node_rules(node)->extra_type(node, index) : node->type;
}

dsc_sharding dsc_operand_sharding(const dsc_node *node, const dsc_op_sharding *s, size_t input) {
    dsc_sharding sharding = {0};
    for (int dim = 0; dim < DSC_MAX_RANK; dim++) sharding.dims[dim] = s->splits[s->factors.operands[input][dim]];
    if (dsc_node_rules(node)->linearity == DSC_LINEAR_IN_ALL || input == s->partial_operand)
        sharding.partial = s->partial;
    return sharding;
}

dsc_sharding dsc_result_sharding(const dsc_node *node, const dsc_op_sharding *s, int index) {
    dsc_sharding sharding = {0};
    dsc_group summed = DSC_GROUP_SELF;
    for (size_t k = 0; k < node->input_count && !s->factors.is_maximum; k++)
        for (int dim = 0; dim < DSC_MAX_RANK; dim++) summed |= dsc_split_axes(s->splits[s->factors.operands[k][dim]]);
    for (int dim = 0; dim < DSC_MAX_RANK; dim++) sharding.dims[dim] = s->splits[s->factors.results[index][dim]];
    sharding.partial = dsc_group_union(s->partial, summed & ~dsc_sharding_axes(&sharding));
    return sharding;
}

bool dsc_can_split(const dsc_layout *layout, const dsc_type *type, int dim, dsc_split split) {
    const int64_t parts = dsc_split_parts(layout, split);
    if (parts == 1) return true;
    if (!type->scaling || dim < type->rank - 2) return type->dims[dim] % parts == 0;
    const dsc_scaled_layout blocks = dsc_type_layout(type);
    return type->dims[dim] % (parts * (dim == type->rank - 1 ? blocks.block_columns : blocks.block_rows)) == 0;
}

static dsc_status check_update(const dsc_node *node, dsc_error *err) {
    const dsc_role role = dsc_node_role(dsc_node_origin(node));
    DSC_NEEDS(!node->type.sharding.partial || role == DSC_ROLE_GRADIENT || role == DSC_ROLE_TALLY,
              "a gradient or a tally, to hold a partial sum");
    dsc_sharding declared = dsc_node_origin(node)->type.sharding;
    declared.partial = node->type.sharding.partial;
    DSC_NEEDS(dsc_sharding_equal(&declared, &node->type.sharding), "a result that is split like its state");
    for (size_t k = 1; k < node->input_count && node->op != DSC_OP_ACCUMULATE_GRAD; k++)
        DSC_NEEDS(dsc_sharding_equal(&declared, &node->inputs[k]->type.sharding), "operands sharded like its result");
    return DSC_OK;
}

/* The one way of running the node that its types can stand for. */
static dsc_op_sharding read_from_types(const dsc_node *node) {
    dsc_op_sharding s = dsc_op_unsharded(node);
    const dsc_linearity linearity = dsc_node_rules(node)->linearity;
    for (int dim = 0; dim < node->type.rank; dim++) s.splits[s.factors.results[0][dim]] = node->type.sharding.dims[dim];
    for (size_t k = node->input_count; k-- > 0;) {
        const dsc_type *type = &node->inputs[k]->type;
        for (int dim = 0; dim < type->rank; dim++) s.splits[s.factors.operands[k][dim]] = type->sharding.dims[dim];
        if (!type->sharding.partial || !linearity || (k && linearity == DSC_LINEAR_IN_FIRST)) continue;
        s.partial = type->sharding.partial;
        s.partial_operand = k;
    }
    s.splits[0] = (dsc_split){0};
    return s;
}

dsc_status dsc_check_sharding(const dsc_node *node, dsc_error *err) {
    if (dsc_node_is(node, DSC_NAMED) || node->op == DSC_OP_RESHARD) return DSC_OK;
    if (dsc_node_is(node, DSC_IN_PLACE)) return check_update(node, err);
    const dsc_node *op = node->op == DSC_OP_RESULT ? node->inputs[0] : node;
    const dsc_op_sharding s = read_from_types(op);
    for (size_t k = 0; k < op->input_count; k++) {
        const dsc_sharding wanted = dsc_operand_sharding(op, &s, k);
        DSC_NEEDS(dsc_sharding_equal(&wanted, &op->inputs[k]->type.sharding), "operand %zu to be %s", k,
                  dsc_is_replicated(&wanted) ? "replicated" : dsc_sharding_str(&wanted).text);
    }
    const dsc_sharding result = dsc_result_sharding(op, &s, (int)dsc_node_integer(node, DSC_ATTR_INDEX));
    DSC_NEEDS(dsc_sharding_equal(&result, &node->type.sharding) && dsc_sharding_is_valid(&result, node->type.rank),
              "its result to be %s, with no mesh axis used twice",
              dsc_is_replicated(&result) ? "replicated" : dsc_sharding_str(&result).text);
    return DSC_OK;
}
