#include "codegen/fused/evaluate.h"

dsc_status dsc_emit_epilogue(dsc_emitter *e) {
    const dsc_node *matmul = e->region->templated, *last = e->region->destination;
    /* The template itself rounds and accumulates. */
    if (last->op == DSC_OP_ACCUMULATE || last->op == DSC_OP_CAST) last = last->inputs[last->input_count - 1];
    dsc_define(e, "DSC_HAS_EPILOGUE", last != matmul);
    dsc_text_add(
        &e->text,
        "DSC_INLINE float dsc_epilogue(const dsc_operands *operands, float sum, i64 group, i64 row, i64 column) {\n");
    dsc_evaluator *v = dsc_evaluator_start(e, NULL, 0, "i64", 1);
    if (!v) return dsc_no_memory(e->err);
    static const char *const axes[] = {"group", "row", "column"};
    const dsc_type *type = &matmul->type;
    for (int axis = 0; axis < type->rank; axis++) {
        const dsc_value index = {.text = axes[DSC_COUNT(axes) - (size_t)(type->rank - axis)]};
        v->position.at[axis] = dsc_index_of(&v->code, index, (dsc_range){0, type->dims[axis] - 1});
    }
    dsc_remember_value(v, matmul, &v->position, (dsc_value){.text = "sum"});
    dsc_code_line(&v->code, "return %s;", dsc_evaluate(v, last, &v->position).text);
    DSC_TRY(dsc_evaluator_finish(v));
    dsc_text_add(&e->text, "}\n\n");
    return DSC_OK;
}
