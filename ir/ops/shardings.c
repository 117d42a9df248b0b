/* Ops that speak of shardings. None runs: localize and partition replace them. */
#include "ir/builder.h"
#include "ir/ops/rules.h"

static dsc_status infer_reshard(const dsc_node *node, dsc_type *type, dsc_error *err) {
    *type = node->inputs[0]->type;
    DSC_NEEDS(!type->route && !type->scaling, "a value that is neither ragged nor quantized");
    DSC_NEEDS(dsc_node_lowest(node) != DSC_PRECISION_FP8, "lowest to be bf16");
    return DSC_OK;
}

static dsc_status infer_sum_all(const dsc_node *node, dsc_type *type, dsc_error *err) {
    DSC_NEEDS(dsc_is_dense(node->inputs[0], node->inputs[0]->type.rank) && dsc_is_float(node->inputs[0]),
              "floats that are neither ragged nor quantized");
    *type = DSC_SCALAR(DSC_F32);
    return DSC_OK;
}

static dsc_status infer_boundary(const dsc_node *node, dsc_type *type, dsc_error *err) {
    const dsc_node *x = node->inputs[0];
    DSC_NEEDS(dsc_is_dense(x, type->rank), "a declared result with as many axes as its plain operand");
    *type = dsc_type_with_dtype(type, x->type.dtype);
    type->route = NULL;
    return DSC_OK;
}

static dsc_node *full_to_shard_grad(dsc_builder *b, dsc_node *node, dsc_node *dout, size_t input) {
    const dsc_type *full = &dsc_node_origin(node->inputs[input])->type;
    return dsc_build(b, &(dsc_node_request){DSC_OP_SHARD_TO_FULL, DSC_INPUTS(dout), .type = *full});
}

const dsc_op_rules dsc_rules_reshard = {
    .infer = infer_reshard, .grad = dsc_grad_through, .rounding = dsc_rounds_nothing};
const dsc_op_rules dsc_rules_sum_all = {.infer = infer_sum_all, .rounding = dsc_rounds_nothing};
const dsc_op_rules dsc_rules_full_to_shard = {
    .infer = infer_boundary, .grad = full_to_shard_grad, .rounding = dsc_rounds_nothing};
const dsc_op_rules dsc_rules_shard_to_full = {.infer = infer_boundary, .rounding = dsc_rounds_nothing};
