/* A cache has a slot for each sequence, and in it a row for each position. */
#include "ir/ops/rules.h"
#include "ir/ops/shapes.h"

#include <math.h>

enum { Q, K, V, CACHE_SLOTS };

static bool has_cache_slots(const dsc_node *node, int64_t rows) {
    return dsc_type_equal(&node->inputs[node->input_count - 1]->type, &DSC_TYPE(DSC_I32, rows));
}

static dsc_status infer_store(const dsc_node *node, dsc_type *type, dsc_error *err) {
    const dsc_node *cache = node->inputs[0], *rows = node->inputs[1];
    *type = cache->type;
    DSC_NEEDS(dsc_node_origin(cache)->op == DSC_OP_STATE && dsc_is_dense(cache, 3) && dsc_is_float(cache),
              "a state of floats [seqs, context, width]");
    DSC_NEEDS(dsc_is_dense(rows, 2) && dsc_is_float(rows) && rows->type.dims[1] == type->dims[2] &&
                  has_cache_slots(node, rows->type.dims[0]),
              "rows of that width, and an i32 cache slot for each");
    return DSC_OK;
}

dsc_attend_shape dsc_attend_shape_of(const dsc_node *attend) {
    const dsc_type *q = &attend->inputs[Q]->type, *v = &attend->inputs[V]->type;
    return (dsc_attend_shape){
        .rows = q->dims[0],
        .heads = q->dims[1],
        .slots = v->dims[0],
        .context = v->dims[1],
        .qk_dim = q->dims[2],
        .v_dim = dsc_type_last_dim(&attend->type),
        .v_stride = dsc_type_last_dim(v),
        .is_shared = v->rank == 3,
        .scale = dsc_node_real(attend, DSC_ATTR_SCALE),
    };
}

static bool is_cached(const dsc_node *x, const dsc_attend_shape *shape, dsc_dtype dtype, int64_t width) {
    const dsc_type type = shape->is_shared ? DSC_TYPE(dtype, shape->slots, shape->context, width)
                                           : DSC_TYPE(dtype, shape->slots, shape->context, shape->heads, width);
    return dsc_type_equal(&x->type, &type);
}

static dsc_status infer_attend(const dsc_node *node, dsc_type *type, dsc_error *err) {
    const dsc_dtype dtype = node->inputs[Q]->type.dtype;
    DSC_NEEDS(dsc_is_dense(node->inputs[Q], 3) && dsc_is_float(node->inputs[Q]), "floats [rows, heads, width]");
    const dsc_attend_shape shape = dsc_attend_shape_of(node);
    DSC_NEEDS(is_cached(node->inputs[K], &shape, dtype, shape.qk_dim) &&
                  is_cached(node->inputs[V], &shape, dtype, shape.v_stride),
              "keys and values like the queries, [seqs, context, heads, width] or without the heads");
    DSC_NEEDS(has_cache_slots(node, shape.rows), "an i32 cache slot for each row");
    DSC_NEEDS(type->rank == 3 && shape.v_dim <= shape.v_stride, "a declared result no wider than the values");
    DSC_NEEDS(shape.scale > 0 && isfinite(shape.scale), "a positive scale");
    *type = DSC_TYPE(dtype, shape.rows, shape.heads, shape.v_dim);
    return DSC_OK;
}

static void attend_factors(const dsc_node *node, dsc_factors *factors) {
    factors->operands[Q][1] = factors->results[0][1] = 1;
    factors->operands[K][2] = factors->operands[V][2] = !dsc_attend_shape_of(node).is_shared;
}

const dsc_op_rules dsc_rules_store = {.infer = infer_store, .rounding = dsc_rounds_as_its_state};
const dsc_op_rules dsc_rules_attend = {.infer = infer_attend, .rounding = dsc_reads_bf16, .factors = attend_factors};
