#include "ir/ops/rules.h"

#include "ir/view.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

void dsc_node_error(dsc_error *err, const dsc_node *node, const char *format, ...) {
    char cause[512];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    dsc_error_set(err, node->site.loc, "%s", dsc_node_name(node));
    for (size_t i = 0; i < node->input_count; i++)
        dsc_error_append(err, "%s%s", i ? ", " : "(", dsc_type_str(&node->inputs[i]->type).text);
    dsc_error_append(err, "%s %s", node->input_count ? ")" : "", cause);
}

static dsc_status check_attr(const dsc_node *node, const dsc_attr *attr, dsc_error *err) {
    const char *name = dsc_attr_name(attr->key);
    const dsc_attr_kind kind = dsc_attr_kind_of(attr->key);
    const dsc_enum *values = dsc_kind_enum(kind);
    DSC_NEEDS(dsc_op_lookup(node->op)->attributes >> attr->key & 1, "no attribute '%s'", name);
    DSC_NEEDS(kind != DSC_KIND_REAL || !isnan(attr->real), "a number for '%s'", name);
    DSC_NEEDS(kind != DSC_KIND_SHAPE || (dsc_type_fits(attr->shape) && !attr->shape->route),
              "a shape of 1 to %" PRId64 " elements for '%s'", DSC_MAX_ELEMENTS, name);
    DSC_NEEDS(kind != DSC_KIND_GROUP || dsc_group_is_valid((dsc_group)attr->integer), "a known group");
    DSC_NEEDS(!values || (attr->integer >= 0 && attr->integer < values->count), "a known %s", values->noun);
    return DSC_OK;
}

dsc_status dsc_check_named(const dsc_node *node, const dsc_type *type, dsc_error *err) {
    const dsc_purpose purpose = (dsc_purpose)dsc_node_integer(node, DSC_ATTR_PURPOSE);
    DSC_NEEDS(*dsc_node_text(node, DSC_ATTR_NAME), "a name");
    DSC_NEEDS(dsc_purpose_suits(purpose, dsc_node_role(node)), "a purpose that suits the role %s, not %s",
              dsc_role_name(dsc_node_role(node)), dsc_purpose_name(purpose));
    DSC_NEEDS(type->rank || !dsc_node_integer(node, DSC_ATTR_BY_EXPERT), "an axis of experts");
    const dsc_type whole = dsc_node_whole_type(node);
    const int64_t rows = dsc_node_integer(node, DSC_ATTR_ROWS);
    DSC_NEEDS(!rows || (whole.rank && rows > 0 && rows <= whole.dims[0]), "no more 'rows' than it has");
    DSC_NEEDS(node->op == DSC_OP_OUTPUT ||
                  (dsc_sharding_is_valid(&node->type.sharding, whole.rank) && !node->type.sharding.partial),
              "a sharding that suits its whole shape, and is no partial sum");
    return DSC_OK;
}

dsc_status dsc_node_infer(const dsc_node *node, dsc_type *type, dsc_error *err) {
    const dsc_op_info *op = dsc_op_lookup(node->op);
    DSC_NEEDS(op->rules->rounding, "a rounding rule in ir/ops/");
    DSC_NEEDS(node->input_count >= op->min_inputs, "at least %zu operands", op->min_inputs);
    DSC_NEEDS(node->input_count <= op->max_inputs, "at most %zu operands", op->max_inputs);
    for (size_t i = 0; i < node->attr_count; i++) DSC_TRY(check_attr(node, &node->attrs[i], err));
    for (size_t k = 0; k < node->input_count; k++)
        DSC_NEEDS(!dsc_is_scaled_concat(node->inputs[k]) || dsc_template_takes_views(node, k),
                  "an operand in memory; only a matmul's first may be a concat that keeps its scales");
    *type = node->type;
    if (dsc_type_fits(type)) DSC_TRY(op->rules->infer(node, type, err));
    DSC_NEEDS(dsc_type_fits(type), "a result of 1 to %" PRId64 " elements, not %s", DSC_MAX_ELEMENTS,
              dsc_type_str(type).text);
    DSC_NEEDS(!type->route || type->rank >= 2, "two or more axes in a ragged result");
    return DSC_OK;
}

dsc_type dsc_read_type(const dsc_node *input) {
    return input->type.scaling ? dsc_type_with_dtype(&input->type, DSC_F32) : input->type;
}

bool dsc_is_float(const dsc_node *node) { return !dsc_dtype_is_integer(node->type.dtype); }

bool dsc_is_dense(const dsc_node *node, int rank) {
    return node->type.rank == rank && !node->type.route && !node->type.scaling;
}

dsc_status dsc_node_axis(const dsc_node *node, int *axis, dsc_error *err) {
    const dsc_type *type = node->input_count ? &node->inputs[0]->type : &node->type;
    const int64_t wanted = dsc_node_integer(node, DSC_ATTR_AXIS);
    DSC_NEEDS(wanted >= 0 && wanted < type->rank, "an axis below %d, not %" PRId64, type->rank, wanted);
    DSC_NEEDS(wanted || !type->route, "an axis that is not ragged");
    *axis = (int)wanted;
    return DSC_OK;
}

dsc_node *dsc_grad_through(dsc_builder *b, dsc_node *node, dsc_node *dout, size_t input) {
    (void)b, (void)node, (void)input;
    return dout;
}

dsc_node *dsc_grad_none(dsc_builder *b, dsc_node *node, dsc_node *dout, size_t input) {
    (void)b, (void)node, (void)dout, (void)input;
    return NULL;
}

void dsc_broadcast_factors(const dsc_node *node, dsc_factors *factors) {
    const dsc_type *result = &node->type;
    for (int dim = 0; dim < result->rank; dim++) factors->results[0][dim] = (uint8_t)(dim + 1);
    for (size_t k = 0; k < node->input_count; k++) {
        const dsc_type *operand = &node->inputs[k]->type;
        const int added = result->rank - operand->rank;
        for (int dim = 0; dim < operand->rank; dim++)
            if (operand->dims[dim] == result->dims[added + dim]) factors->operands[k][dim] = (uint8_t)(added + dim + 1);
    }
}

void dsc_factors_except(const dsc_node *node, int dim, dsc_factors *factors) {
    dsc_broadcast_factors(node, factors);
    factors->results[0][dim] = 0;
    for (size_t k = 0; k < node->input_count; k++) factors->operands[k][dim] = 0;
}

bool dsc_keeps_equal_rows(const dsc_node *node, size_t input) {
    const dsc_type *from = &node->inputs[input]->type;
    return from->rank == node->type.rank && from->rank >= 2 && from->dims[0] == node->type.dims[0];
}

dsc_number_format dsc_rounds_nothing(const dsc_node *node, size_t input, const dsc_rounding_context *context) {
    (void)node, (void)input, (void)context;
    return DSC_READ_AS_IS;
}

dsc_number_format dsc_reads_bf16(const dsc_node *node, size_t input, const dsc_rounding_context *context) {
    (void)node, (void)input, (void)context;
    return DSC_READ_AS_BF16;
}

bool dsc_is_narrow_state(const dsc_node *node, const dsc_rounding_context *context) {
    const dsc_role role = dsc_node_role(dsc_node_origin(node));
    return context->precision != DSC_PRECISION_FP32 && node->type.dtype == DSC_F32 &&
           (role == DSC_ROLE_CACHE || (role == DSC_ROLE_MOMENT && !context->wide_moments));
}

dsc_number_format dsc_rounds_as_its_state(const dsc_node *node, size_t input, const dsc_rounding_context *context) {
    return input == 1 && dsc_is_narrow_state(node, context) ? DSC_READ_AS_BF16 : DSC_READ_AS_IS;
}
