/* Ops that need a whole axis. */
#include "ir/builder.h"
#include "ir/ops/rules.h"
#include "ir/ops/shapes.h"

static dsc_status infer_reduction(const dsc_node *node, dsc_type *type, dsc_error *err) {
    const dsc_node *x = node->inputs[0];
    int axis;
    DSC_TRY(dsc_node_axis(node, &axis, err));
    DSC_NEEDS(node->op == DSC_OP_SUM || dsc_is_float(x), "a float");
    *type = dsc_type_with_dtype(&x->type, dsc_is_float(x) ? DSC_F32 : x->type.dtype);
    type->dims[axis] = 1;
    return DSC_OK;
}

static dsc_node *sum_grad(dsc_builder *b, dsc_node *node, dsc_node *dout, size_t input) {
    return dsc_broadcast(b, dout, node->inputs[input]->type);
}

/* Equal maxima share the gradient. */
static dsc_node *amax_grad(dsc_builder *b, dsc_node *node, dsc_node *dout, size_t input) {
    dsc_node *is_largest = dsc_binary(b, DSC_OP_EQ, node->inputs[input], node);
    dsc_node *ties = dsc_sum(b, is_largest, (int)dsc_node_integer(node, DSC_ATTR_AXIS));
    return dsc_mul(b, is_largest, dsc_div(b, dout, ties));
}

const dsc_node *dsc_summed_rows(const dsc_node *node) {
    if (node->op != DSC_OP_SUM || node->type.rank != 3 || dsc_node_integer(node, DSC_ATTR_AXIS) != 1) return NULL;
    const dsc_node *groups = node->inputs[0];
    if (groups->op != DSC_OP_RESHAPE || groups->type.dims[1] == 1 || !dsc_is_float(node)) return NULL;
    const dsc_type *rows = &groups->inputs[0]->type;
    return rows->rank == 2 && !rows->route && rows->dims[1] == node->type.dims[2] ? groups->inputs[0] : NULL;
}

static dsc_status infer_topk(const dsc_node *node, dsc_type *type, dsc_error *err) {
    const dsc_type *from = &node->inputs[0]->type;
    const int64_t k = dsc_type_last_dim(type), count = dsc_type_last_dim(from);
    DSC_NEEDS(dsc_is_float(node->inputs[0]) && from->rank && type->rank && k <= count && count <= INT32_MAX,
              "floats, and a result that is no longer along the last axis");
    *type = dsc_type_with_dtype(from, DSC_I32);
    type->dims[type->rank - 1] = k;
    return DSC_OK;
}

static void reduction_factors(const dsc_node *node, dsc_factors *factors) {
    const int axis = (int)dsc_node_integer(node, DSC_ATTR_AXIS);
    dsc_factors_except(node, axis, factors);
    factors->operands[0][axis] = (uint8_t)(axis + 1);
    factors->is_maximum = node->op == DSC_OP_AMAX;
}

static void topk_factors(const dsc_node *node, dsc_factors *factors) {
    dsc_factors_except(node, node->type.rank - 1, factors);
}

const dsc_op_rules dsc_rules_sum = {.infer = infer_reduction,
                                    .grad = sum_grad,
                                    .rounding = dsc_rounds_nothing,
                                    .keeps_rows = dsc_keeps_equal_rows,
                                    .scalar = "$0 + $1",
                                    .factors = reduction_factors,
                                    .linearity = DSC_LINEAR_IN_ALL};
const dsc_op_rules dsc_rules_amax = {.infer = infer_reduction,
                                     .grad = amax_grad,
                                     .rounding = dsc_rounds_nothing,
                                     .keeps_rows = dsc_keeps_equal_rows,
                                     .scalar = "$0 < $1 ? $1 : $0",
                                     .factors = reduction_factors};
const dsc_op_rules dsc_rules_topk = {
    .infer = infer_topk, .rounding = dsc_rounds_nothing, .keeps_rows = dsc_keeps_equal_rows, .factors = topk_factors};
