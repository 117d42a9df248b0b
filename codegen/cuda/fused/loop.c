#include "codegen/cuda/fused/loop.h"

#include "ir/support/numbers.h"

#include <inttypes.h>

static const char *index_type_of(const dsc_region *region) {
    const int64_t limit = INT32_MAX / 2; /* leaves room for a block's overshoot */
    for (size_t i = 0; i < region->node_count; i++)
        if (dsc_type_bytes(&region->nodes[i]->type) > limit) return "i64";
    for (size_t i = 0; i < region->operands.count; i++)
        if (dsc_type_bytes(&region->operands.items[i].node->type) > limit) return "i64";
    return "i32";
}

dsc_status dsc_start_call(dsc_cuda_loop *loop, const char *entry) {
    loop->entry = entry;
    loop->v = dsc_evaluator_start(loop->e, &loop->plan, 0, index_type_of(loop->e->region), 1);
    if (!loop->v) return dsc_no_memory(loop->e->err);
    loop->v->loads_vectors = true;
    return DSC_OK;
}

dsc_status dsc_finish_call(dsc_cuda_loop *loop) {
    dsc_emitter *e = loop->e;
    dsc_text_printf(&e->text,
                    "\nextern \"C\" __global__ void __launch_bounds__(%" PRId64 ")\n"
                    "    %s(const __grid_constant__ Arguments args) {\n"
                    "    const dsc_operands *operands = &args.operands;\n"
                    "    const %s block = blockIdx.x, thread = threadIdx.x, rows = %s;\n",
                    loop->threads, loop->entry, loop->v->code.index_type, dsc_rows_text(e, &loop->plan));
    DSC_TRY(dsc_evaluator_finish(loop->v));
    dsc_text_add(&e->text, "}\n");
    dsc_add_call(e, loop->entry, loop->blocks, 1, loop->threads, 0);
    return DSC_OK;
}

/* Two loads of one thread can share the sectors that the cache holds, but a store should fill its sectors. */
int64_t dsc_vector_length(const dsc_cuda_loop *loop) {
    const dsc_region *region = loop->plan.region;
    int64_t largest = 0;
    for (size_t i = 0; i < loop->plan.nests.count; i++)
        largest = dsc_max(largest, dsc_type_elements(loop->plan.nests.items[i].shape));
    bool reads_narrow = false;
    for (size_t i = 0; i < region->operands.count; i++) {
        const dsc_region_operand *operand = &region->operands.items[i];
        if (16 * dsc_type_elements(&operand->node->type) < largest) continue;
        const bool is_narrow = dsc_dtype_bytes(operand->node->type.dtype) < 4;
        if (operand->written && !is_narrow) return 4;
        reads_narrow |= is_narrow && !operand->written;
    }
    return reads_narrow ? 8 : 4;
}

dsc_index dsc_name_index(dsc_evaluator *v, int depth, int64_t count, const char *format, ...) {
    dsc_code *code = &v->code;
    va_list args;
    va_start(args, format);
    const char *expression = dsc_arena_vprintf(code->arena, format, args);
    va_end(args);
    code->failed |= !expression;
    if (count == 1 || !expression) return dsc_index_constant(0);
    return dsc_index_of(code, dsc_code_let(code, code->index_type, depth, "%s", expression), (dsc_range){0, count - 1});
}

void dsc_unravel(dsc_evaluator *v, dsc_index offset, const dsc_type *shape, int first_axis, dsc_position *position) {
    for (int axis = first_axis; axis < shape->rank; axis++) {
        const dsc_division division = dsc_divide(v, offset, dsc_type_span(shape, axis + 1, shape->rank));
        position->at[axis] = division.quotient;
        offset = division.remainder;
    }
}

/* All loads come first, so that they are in flight together. The arithmetic then goes a lane at a time, so that few
 * intermediate values are alive at once. */
dsc_value *dsc_compute_loop_nest(dsc_cuda_loop *loop) {
    dsc_evaluator *v = loop->v;
    const dsc_loop_nest *nest = &loop->plan.nests.items[v->nest];
    dsc_value *values = DSC_NEW(loop->e->arena, dsc_value, nest->nodes.count * v->lanes.count);
    if (!values) return NULL;
    for (size_t i = 0; i < nest->nodes.count; i++)
        dsc_fetch(v, dsc_visited_node(&loop->plan, nest->nodes.items[i]), v->lanes);
    for (size_t lane = 0; lane < v->lanes.count; lane++)
        for (size_t i = 0; i < nest->nodes.count; i++)
            values[i * v->lanes.count + lane] =
                dsc_evaluate(v, dsc_visited_node(&loop->plan, nest->nodes.items[i]), &v->lanes.at[lane]);
    return values;
}

void dsc_store_lanes(dsc_cuda_loop *loop, const dsc_value *values, size_t first, size_t count, const char *guard) {
    dsc_evaluator *v = loop->v;
    const dsc_loop_nest *nest = &loop->plan.nests.items[v->nest];
    for (size_t i = 0; i < nest->nodes.count; i++) {
        const dsc_node *node = nest->nodes.items[i];
        const dsc_member *member = dsc_member_of(&loop->plan, node);
        if (member->keeping != DSC_KEPT_BY_ELEMENT || (!member->in_memory && dsc_row_length(&node->type) == 1))
            continue;
        if (guard) dsc_code_open(&v->code, dsc_code_text(&v->code, "if (%s)", guard));
        dsc_keep(v, node, (dsc_lanes){v->lanes.at + first, count}, values + i * v->lanes.count + first);
        if (guard) dsc_code_close(&v->code);
    }
}
