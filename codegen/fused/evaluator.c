#include "codegen/fused/evaluator.h"

#include "ir/ops/rules.h"

#include <inttypes.h>

dsc_evaluator *dsc_evaluator_start(dsc_emitter *e, const dsc_loop_nests *plan, size_t nest, const char *index_type,
                                   int margin) {
    dsc_evaluator *v = DSC_NEW(e->arena, dsc_evaluator, 1);
    if (!v) return NULL;
    dsc_code_start(&v->code, e->arena, index_type, margin);
    v->e = e;
    v->plan = plan;
    v->nest = nest;
    v->lanes = (dsc_lanes){&v->position, 1};
    return v;
}

dsc_status dsc_evaluator_finish(dsc_evaluator *v) {
    dsc_code_finish(&v->code, &v->e->text);
    return v->status;
}

const char *dsc_value_type(const dsc_node *node) { return dsc_is_float(node) ? "float" : dsc_c_type(node->type.dtype); }

dsc_value dsc_evaluator_reject(dsc_evaluator *v, const dsc_node *node, const char *need) {
    if (v->status == DSC_OK) dsc_node_error(v->e->err, node, "needs %s", need);
    v->status = DSC_BAD_INPUT;
    return (dsc_value){.text = "0"};
}

void dsc_note_obstacle(dsc_evaluator *v, dsc_obstacle obstacle) {
    if (!DSC_PUSH(v->code.arena, v->obstacles, obstacle)) v->code.failed = true;
}

dsc_division dsc_divide(dsc_evaluator *v, dsc_index index, int64_t divisor) {
    const dsc_division division = dsc_index_divide(&v->code, index, divisor);
    if (division.at_run_time.count) dsc_note_obstacle(v, (dsc_obstacle){division.at_run_time, divisor, true});
    return division;
}

dsc_value dsc_operand_pointer(dsc_evaluator *v, int operand, dsc_dtype dtype, int64_t first_byte) {
    dsc_code *code = &v->code;
    const bool written = v->e->region->operands.items[operand].written;
    const char *type = dsc_c_type(dtype), *base = dsc_code_text(code, "operands->at[%d]", operand);
    if (first_byte) base = dsc_code_text(code, "((char *)%s + %" PRId64 ")", base, first_byte);
    const char *pointer = dsc_code_text(code, written ? "%s *const" : "const %s *__restrict__", type);
    return dsc_code_let(code, pointer, 0, "(%s *)%s", type, base);
}
