/* A loop by element: each thread takes one vector of the flattened tensor. */
#include "codegen/cuda/fused/loop.h"
#include "ir/support/numbers.h"

#include <inttypes.h>

enum {
    THREADS = 128,
    ENOUGH_THREADS = 1 << 16, /* to keep a large GPU's memory busy */
};

/* A thread that sums an axis by itself has work enough. If that is the last axis, its vectors run along it. */
static int64_t vector_length(const dsc_cuda_loop *loop, int64_t elements) {
    const dsc_region *region = loop->plan.region;
    int64_t length = dsc_vector_length(loop);
    for (size_t i = 0; i < region->node_count; i++) {
        const dsc_node *node = region->nodes[i];
        if (!dsc_node_is(node, DSC_REDUCING)) continue;
        if (dsc_node_integer(node, DSC_ATTR_AXIS) == node->type.rank - 1) return 1;
        while (length > 1 && elements / length < ENOUGH_THREADS) length /= 2;
    }
    return elements < length ? 1 : length;
}

/* Computes the vector of this length that the innermost block's `number` names. */
static dsc_status emit_vector(dsc_cuda_loop *loop, const char *number, int64_t length) {
    dsc_evaluator *v = loop->v;
    const dsc_type *shape = loop->plan.nests.items[0].shape;
    const dsc_index vector = dsc_name_index(v, v->code.depth, dsc_type_elements(shape) / length, "%s", number);
    dsc_position lanes[DSC_MAX_LANES] = {0};
    for (int64_t i = 0; i < length; i++)
        dsc_unravel(v, dsc_index_add(&v->code, dsc_index_constant(i), vector, length), shape, 0, &lanes[i]);
    v->lanes = (dsc_lanes){lanes, (size_t)length};
    const dsc_value *values = dsc_compute_loop_nest(loop);
    if (values) dsc_store_lanes(loop, values, 0, (size_t)length, NULL);
    v->lanes = (dsc_lanes){0};
    dsc_code_close(&v->code);
    return values ? DSC_OK : dsc_no_memory(loop->e->err);
}

dsc_status dsc_emit_by_element(dsc_cuda_loop *loop) {
    dsc_code *code = &loop->v->code;
    const dsc_type *shape = loop->plan.nests.items[0].shape;
    const int64_t elements = dsc_type_elements(shape), length = vector_length(loop, elements);
    const int64_t vectors = dsc_ceil_div(elements, length);
    loop->threads = dsc_min(THREADS, dsc_round_up(vectors, DSC_WARP));
    loop->blocks = dsc_ceil_div(vectors, loop->threads);
    dsc_code_line(code, "const %s vector = block * %" PRId64 " + thread, end = rows * %" PRId64 ";", code->index_type,
                  loop->threads, dsc_row_length(shape));
    dsc_code_open(code, dsc_code_text(code, "if (vector < end / %" PRId64 ")", length));
    DSC_TRY(emit_vector(loop, "vector", length));
    if ((loop->plan.route ? dsc_row_length(shape) : elements) % length) {
        dsc_code_open(code, dsc_code_text(code,
                                          "if (vector == end / %" PRId64 ") DSC_UNROLL(1) for (%s i = vector * %" PRId64
                                          "; i < end; i++)",
                                          length, code->index_type, length));
        DSC_TRY(emit_vector(loop, "i", 1));
    }
    return dsc_finish_call(loop);
}
