/* Ops that change state or hand a value to the host, and the requests that autodiff replaces. */
#include "ir/ops/rules.h"
#include "ir/ops/shapes.h"

static dsc_status check_update(const dsc_node *node, const dsc_node *value, dsc_type *type, dsc_error *err) {
    const dsc_node *state = node->inputs[0];
    DSC_NEEDS(state->op == DSC_OP_STATE || state->op == DSC_OP_PARAM || dsc_node_is(state, DSC_IN_PLACE),
              "a state or a parameter to update");
    DSC_NEEDS(dsc_same_shape(&state->type, &value->type) && dsc_is_float(state) == dsc_is_float(value),
              "a value of the state's shape and kind");
    *type = state->type;
    return DSC_OK;
}

static dsc_status infer_update(const dsc_node *node, dsc_type *type, dsc_error *err) {
    return check_update(node, node->inputs[1], type, err);
}

bool dsc_can_refresh(const dsc_type *whole, const dsc_type *part, int64_t start) {
    if (whole->route || whole->dtype != part->dtype || whole->scaling != part->scaling) return false;
    if (dsc_same_shape(whole, part)) return start == 0;
    const int axis = whole->rank - 2;
    if (axis < 0 || part->rank != whole->rank || start < 0 || start > whole->dims[axis] - part->dims[axis])
        return false;
    dsc_type widened = *part;
    widened.dims[axis] = whole->dims[axis];
    if (!dsc_same_shape(whole, &widened)) return false;
    /* A 16-byte store must stay aligned, and inside one matrix of a stack. */
    const int64_t row_bytes = dsc_type_last_dim(whole) * dsc_dtype_bytes(whole->dtype);
    if (!whole->scaling) return (axis == 0 ? start * row_bytes : row_bytes) % 16 == 0;
    const int64_t end = start + part->dims[axis];
    return start % DSC_BLOCK == 0 && (end % DSC_BLOCK == 0 || end == whole->dims[axis]);
}

static dsc_status infer_refresh(const dsc_node *node, dsc_type *type, dsc_error *err) {
    const dsc_node *whole = node->inputs[0], *part = node->inputs[1];
    DSC_NEEDS((whole->op == DSC_OP_CAST || whole->op == DSC_OP_QUANTIZE) && part->op == whole->op,
              "two results of cast, or two of quantize");
    DSC_NEEDS(dsc_can_refresh(&whole->type, &part->type, dsc_node_integer(node, DSC_ATTR_START)),
              "rows of its first operand that are whole blocks, or aligned if it has no scales");
    *type = whole->type;
    return DSC_OK;
}

static dsc_status infer_output(const dsc_node *node, dsc_type *type, dsc_error *err) {
    *type = dsc_read_type(node->inputs[0]);
    DSC_TRY(dsc_check_named(node, type, err));
    DSC_NEEDS(!type->route, "a value that is not ragged");
    return DSC_OK;
}

static dsc_status infer_grad(const dsc_node *node, dsc_type *type, dsc_error *err) {
    const dsc_node *loss = node->inputs[node->input_count - 2], *x = node->inputs[node->input_count - 1];
    DSC_NEEDS(dsc_is_float(loss) && dsc_type_elements(&loss->type) == 1 && dsc_is_float(x),
              "a loss of one element, and a float to differentiate by");
    *type = dsc_type_with_dtype(&x->type, DSC_F32);
    return node->op == DSC_OP_GRAD ? DSC_OK : check_update(node, x, type, err);
}

const dsc_op_rules dsc_rules_assign = {
    .infer = infer_update, .rounding = dsc_rounds_as_its_state, .keeps_rows = dsc_keeps_equal_rows, .scalar = "$1"};
const dsc_op_rules dsc_rules_accumulate = {
    .infer = infer_update, .rounding = dsc_rounds_nothing, .keeps_rows = dsc_keeps_equal_rows, .scalar = "$0 + $1"};
const dsc_op_rules dsc_rules_refresh = {.infer = infer_refresh, .rounding = dsc_rounds_nothing};
const dsc_op_rules dsc_rules_output = {.infer = infer_output,
                                       .grad = dsc_grad_through,
                                       .rounding = dsc_rounds_nothing,
                                       .keeps_rows = dsc_keeps_equal_rows,
                                       .scalar = "$0"};
const dsc_op_rules dsc_rules_grad = {.infer = infer_grad, .rounding = dsc_rounds_nothing};
const dsc_op_rules dsc_rules_accumulate_grad = {.infer = infer_grad, .rounding = dsc_rounds_nothing};
