/* Arithmetic on single elements. It is in f32 unless every operand is an integer. */
#include "ir/builder.h"
#include "ir/ops/rules.h"

#include <math.h>

static dsc_status infer_shape(const dsc_node *node, dsc_type *type, dsc_error *err) {
    *type = DSC_SCALAR(DSC_F32);
    for (size_t i = 0; i < node->input_count; i++) {
        const dsc_type *operand = &node->inputs[i]->type;
        if (operand->rank > type->rank) type->rank = operand->rank;
        if (operand->route) type->route = operand->route;
    }
    for (int axis = 0; axis < type->rank; axis++) type->dims[axis] = 1;
    for (size_t i = 0; i < node->input_count; i++) {
        const dsc_type *operand = &node->inputs[i]->type;
        const int added = type->rank - operand->rank;
        for (int axis = 0; axis < operand->rank; axis++) {
            int64_t *dim = &type->dims[added + axis];
            DSC_NEEDS(*dim == 1 || operand->dims[axis] == 1 || *dim == operand->dims[axis], "shapes that broadcast");
            if (*dim == 1) *dim = operand->dims[axis];
        }
        const bool spans_rows = !added && operand->rank && operand->dims[0] > 1;
        DSC_NEEDS(operand->route == (spans_rows ? type->route : NULL), "operands that are ragged alike");
    }
    return DSC_OK;
}

static dsc_status infer_arithmetic(const dsc_node *node, dsc_type *type, dsc_error *err) {
    DSC_TRY(infer_shape(node, type, err));
    dsc_dtype widest = DSC_I32;
    for (size_t i = node->op == DSC_OP_SELECT; i < node->input_count; i++) {
        if (dsc_is_float(node->inputs[i])) return DSC_OK;
        if (node->inputs[i]->type.dtype == DSC_I64) widest = DSC_I64;
    }
    type->dtype = widest;
    return DSC_OK;
}

static dsc_status infer_comparison(const dsc_node *node, dsc_type *type, dsc_error *err) {
    DSC_TRY(infer_shape(node, type, err));
    type->dtype = DSC_I32;
    return DSC_OK;
}

#define GRAD(name) static dsc_node *name(dsc_builder *b, dsc_node *node, dsc_node *dout, size_t input)
#define OPERAND (node->inputs[input])

GRAD(neg_grad) {
    (void)node, (void)input;
    return dsc_unary(b, DSC_OP_NEG, dout);
}

GRAD(sub_grad) { return input ? neg_grad(b, node, dout, input) : dout; }
GRAD(mul_grad) { return dsc_mul(b, dout, node->inputs[1 - input]); }

GRAD(div_grad) {
    dsc_node *quotient = dsc_div(b, dout, node->inputs[1]);
    return input ? dsc_unary(b, DSC_OP_NEG, dsc_mul(b, quotient, node)) : quotient;
}

static dsc_node *only_where(dsc_builder *b, dsc_node *condition, bool wanted, dsc_node *dout) {
    dsc_node *zero = dsc_real(b, 0);
    return dsc_select(b, condition, wanted ? dout : zero, wanted ? zero : dout);
}

/* Of equal operands, the first takes the gradient. */
GRAD(max_grad) { return only_where(b, dsc_binary(b, DSC_OP_LT, node->inputs[0], node->inputs[1]), input, dout); }
GRAD(min_grad) { return only_where(b, dsc_binary(b, DSC_OP_LT, node->inputs[1], node->inputs[0]), input, dout); }
GRAD(select_grad) { return input ? only_where(b, node->inputs[0], input == 1, dout) : NULL; }

GRAD(exp_grad) {
    (void)input;
    return dsc_mul(b, dout, node);
}

GRAD(log_grad) { return dsc_div(b, dout, OPERAND); }

GRAD(sqrt_grad) {
    (void)input;
    return dsc_div(b, dout, dsc_scale(b, node, 2));
}

GRAD(rsqrt_grad) {
    (void)input;
    return dsc_mul(b, dout, dsc_scale(b, dsc_mul(b, dsc_mul(b, node, node), node), -0.5));
}

GRAD(sigmoid_grad) {
    (void)input;
    return dsc_mul(b, dout, dsc_mul(b, node, dsc_sub(b, dsc_real(b, 1), node)));
}

GRAD(tanh_grad) {
    (void)input;
    dsc_node *one = dsc_real(b, 1);
    return dsc_mul(b, dout, dsc_sub(b, one, dsc_mul(b, node, node)));
}

GRAD(erf_grad) {
    dsc_node *bell = dsc_unary(b, DSC_OP_EXP, dsc_unary(b, DSC_OP_NEG, dsc_mul(b, OPERAND, OPERAND)));
    return dsc_mul(b, dout, dsc_scale(b, bell, M_2_SQRTPI));
}

GRAD(sin_grad) { return dsc_mul(b, dout, dsc_unary(b, DSC_OP_COS, OPERAND)); }
GRAD(cos_grad) { return dsc_unary(b, DSC_OP_NEG, dsc_mul(b, dout, dsc_unary(b, DSC_OP_SIN, OPERAND))); }

#define LINEAR_RULES(name, infer_rule, grad_rule, expression, linear_in)                                               \
    const dsc_op_rules dsc_rules_##name = {.infer = (infer_rule),                                                      \
                                           .grad = (grad_rule),                                                        \
                                           .rounding = dsc_rounds_nothing,                                             \
                                           .keeps_rows = dsc_keeps_equal_rows,                                         \
                                           .factors = dsc_broadcast_factors,                                           \
                                           .linearity = (linear_in),                                                   \
                                           .scalar = (expression)}
#define RULES(name, infer_rule, grad_rule, expression)                                                                 \
    LINEAR_RULES(name, infer_rule, grad_rule, expression, DSC_NONLINEAR)

LINEAR_RULES(add, infer_arithmetic, dsc_grad_through, "$0 + $1", DSC_LINEAR_IN_ALL);
LINEAR_RULES(sub, infer_arithmetic, sub_grad, "$0 - $1", DSC_LINEAR_IN_ALL);
LINEAR_RULES(mul, infer_arithmetic, mul_grad, "$0 * $1", DSC_LINEAR_IN_EACH);
LINEAR_RULES(div, infer_shape, div_grad, "(float)$0 / $1", DSC_LINEAR_IN_FIRST);
RULES(max, infer_arithmetic, max_grad, "$0 < $1 ? $1 : $0");
RULES(min, infer_arithmetic, min_grad, "$1 < $0 ? $1 : $0");
RULES(eq, infer_comparison, dsc_grad_none, "$0 == $1");
RULES(lt, infer_comparison, dsc_grad_none, "$0 < $1");
RULES(select, infer_arithmetic, select_grad, "$0 ? $1 : $2");
LINEAR_RULES(neg, infer_arithmetic, neg_grad, "-$0", DSC_LINEAR_IN_ALL);
RULES(exp, infer_shape, exp_grad, "dsc_exp($0)");
RULES(log, infer_shape, log_grad, "logf($0)");
RULES(sqrt, infer_shape, sqrt_grad, "sqrtf($0)");
RULES(rsqrt, infer_shape, rsqrt_grad, "1.0f / sqrtf($0)");
RULES(sigmoid, infer_shape, sigmoid_grad, "dsc_sigmoid($0)");
RULES(tanh, infer_shape, tanh_grad, "tanhf($0)");
RULES(erf, infer_shape, erf_grad, "erff($0)");
RULES(sin, infer_shape, sin_grad, "sinf($0)");
RULES(cos, infer_shape, cos_grad, "cosf($0)");
RULES(detach, infer_arithmetic, dsc_grad_none, "$0");
