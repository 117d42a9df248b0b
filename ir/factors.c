#include "ir/factors.h"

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
