#include "passes/sharding/choose.h"

enum { ANY_FACTOR = -1 };

/* No collective moves ragged rows, so an op that has them is split by token or not at all. */
static int only_factor(const dsc_node *node, const dsc_factors *factors) {
    if (dsc_is_routed(node)) return factors->results[0][0];
    for (size_t k = 0; k < node->input_count; k++)
        if (dsc_is_routed(node->inputs[k])) return factors->operands[k][0];
    return ANY_FACTOR;
}

static bool divides(const dsc_layout *layout, const dsc_type *type, bool is_routed, const uint8_t *factors, int factor,
                    dsc_split split) {
    for (int dim = is_routed; dim < type->rank; dim++)
        if (factors[dim] == factor && !dsc_can_split(layout, type, dim, split)) return false;
    return true;
}

/* A quantized value is split by making it again, so the blocks of any that it was made from must divide too. */
static bool divides_operand(const dsc_layout *layout, const dsc_node *x, const uint8_t *factors, int factor,
                            dsc_split split) {
    for (; divides(layout, &x->type, dsc_is_routed(x), factors, factor, split); x = x->inputs[0]) {
        if (!x->type.scaling) return true;
        if (x->op != DSC_OP_QUANTIZE && factors[x->type.rank - 1] == factor) return false;
    }
    return false;
}

static dsc_group axes_in_use(const dsc_op_sharding *s, int except) {
    dsc_group axes = DSC_GROUP_SELF;
    for (int factor = 1; factor < DSC_FACTOR_LIMIT; factor++)
        if (factor != except) axes |= dsc_split_axes(s->splits[factor]);
    return axes;
}

static bool try_split(const dsc_layout *layout, const dsc_node *node, dsc_op_sharding *s, int factor, dsc_split split) {
    const dsc_factors *f = &s->factors;
    const dsc_group others = axes_in_use(s, factor), axes = dsc_split_axes(split);
    const int only = only_factor(node, f);
    if (!factor || (only != ANY_FACTOR && only != factor) || (others & axes) || !dsc_group_is_valid(others | axes))
        return false;
    for (size_t k = 0; k < node->input_count; k++)
        if (!divides_operand(layout, node->inputs[k], f->operands[k], factor, split)) return false;
    for (int index = 0; index <= dsc_node_rules(node)->extra_results; index++) {
        const dsc_type type = dsc_result_type(node, index);
        if (!divides(layout, &type, dsc_is_routed(node), f->results[index], factor, split)) return false;
    }
    s->splits[factor] = split;
    return true;
}

/* Takes as much of the operand's splits as agrees with those already chosen. */
static void follow(const dsc_layout *layout, const dsc_node *node, dsc_op_sharding *s, size_t input,
                   const dsc_sharding *has) {
    for (int dim = 0; dim < DSC_MAX_RANK; dim++) {
        const int factor = s->factors.operands[input][dim];
        const dsc_split chosen = s->splits[factor], own = has->dims[dim];
        if (!own.by[0] || chosen.by[1] || (chosen.by[0] && chosen.by[0] != own.by[0])) continue;
        if (!try_split(layout, node, s, factor, own)) try_split(layout, node, s, factor, (dsc_split){{own.by[0]}});
    }
}

/* Weights stay where they are. Of other operands, the larger does. */
static bool stays_before(const dsc_node *a, const dsc_node *b) {
    if (dsc_node_is_weight(a) != dsc_node_is_weight(b)) return dsc_node_is_weight(a);
    return dsc_type_bytes(&a->type) > dsc_type_bytes(&b->type);
}

static void choose_splits(const dsc_layout *layout, const dsc_node *node, dsc_node *const *inputs, dsc_group axes,
                          dsc_op_sharding *s) {
    size_t order[DSC_MAX_INPUTS], count = 0;
    for (size_t k = 0; k < node->input_count; k++) {
        if (dsc_is_routed(inputs[k])) {
            order[0] = k, count = 1;
            break;
        }
        size_t place = count++;
        for (; place > 0 && stays_before(inputs[k], inputs[order[place - 1]]); place--) order[place] = order[place - 1];
        order[place] = k;
    }
    for (size_t i = 0; i < count; i++) {
        const dsc_sharding has = dsc_sharding_along(&inputs[order[i]]->type.sharding, axes);
        follow(layout, node, s, order[i], &has);
    }
}

/* A sum can wait while the op is linear in it. That pays unless the result is larger than what would be summed now. */
static void choose_partial(const dsc_node *node, dsc_node *const *inputs, dsc_op_sharding *s) {
    const dsc_linearity linearity = dsc_node_rules(node)->linearity;
    if (!linearity || node->type.route) return;
    const int64_t elements = dsc_type_elements(&node->type);
    dsc_group any = DSC_GROUP_SELF, all = DSC_GROUP_COUNT - 1;
    for (size_t k = 0; k < (linearity == DSC_LINEAR_IN_FIRST ? 1 : node->input_count); k++) {
        const dsc_group own = inputs[k]->type.sharding.partial;
        if (linearity != DSC_LINEAR_IN_ALL && (any || dsc_type_elements(&inputs[k]->type) < elements)) continue;
        if (own && !any) s->partial_operand = k;
        any |= own;
        all &= own;
    }
    /* Any value becomes a partial sum if all ranks but one count it as zero, which is cheap for one number. */
    const dsc_group partial = linearity == DSC_LINEAR_IN_ALL && elements > 1 ? all : any, used = axes_in_use(s, 0);
    if (dsc_group_is_valid(partial | used)) s->partial = partial & ~used;
}

dsc_op_sharding dsc_choose_for_operands(const dsc_layout *layout, const dsc_node *node, dsc_node *const *inputs,
                                        dsc_group axes) {
    dsc_op_sharding s = dsc_op_unsharded(node);
    choose_splits(layout, node, inputs, axes, &s);
    choose_partial(node, inputs, &s);
    return s;
}

bool dsc_choose_for_result(const dsc_layout *layout, const dsc_node *node, const dsc_sharding *wanted,
                           dsc_op_sharding *chosen) {
    *chosen = dsc_op_unsharded(node);
    for (int dim = 0; dim < node->type.rank; dim++)
        if (wanted->dims[dim].by[0] &&
            !try_split(layout, node, chosen, chosen->factors.results[0][dim], wanted->dims[dim]))
            return false;
    return true;
}
