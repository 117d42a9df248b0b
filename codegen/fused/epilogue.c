#include "codegen/fused/evaluate.h"

/* The template itself rounds and accumulates. */
static const dsc_node *last_of(const dsc_region *region) {
    const dsc_node *last = region->destination;
    if (last->op == DSC_OP_ACCUMULATE) return last->inputs[1];
    return last->op == DSC_OP_CAST ? last->inputs[0] : last;
}

/* The last axis counts vectors of `width` columns. */
static dsc_position position_of(dsc_evaluator *v, const char *vector, int64_t width, int64_t lane) {
    const char *const axes[] = {"group", "row", vector};
    const dsc_type *type = &v->e->region->templated->type;
    dsc_position position = {0};
    for (int axis = 0; axis < type->rank; axis++) {
        const bool is_last = axis == type->rank - 1;
        const dsc_value name = {.text = axes[DSC_COUNT(axes) - (size_t)(type->rank - axis)]};
        const dsc_index index =
            dsc_index_of(&v->code, name, (dsc_range){0, type->dims[axis] / (is_last ? width : 1) - 1});
        position.at[axis] = is_last ? dsc_index_add(&v->code, dsc_index_constant(lane), index, width) : index;
    }
    return position;
}

static dsc_status finish(dsc_evaluator *v, const char *declaration) {
    dsc_text_printf(&v->e->text, "DSC_INLINE %s {\n", declaration);
    DSC_TRY(dsc_evaluator_finish(v));
    dsc_text_add(&v->e->text, "}\n\n");
    return DSC_OK;
}

dsc_status dsc_emit_epilogue(dsc_emitter *e) {
    dsc_define(e, "DSC_HAS_EPILOGUE", last_of(e->region) != e->region->templated);
    dsc_evaluator *v = dsc_evaluator_start(e, NULL, 0, "i64", 1);
    if (!v) return dsc_no_memory(e->err);
    v->position = position_of(v, "column", 1, 0);
    dsc_remember_value(v, e->region->templated, &v->position, (dsc_value){.text = "sum"});
    dsc_code_line(&v->code, "return %s;", dsc_evaluate(v, last_of(e->region), &v->position).text);
    return finish(v, "float dsc_epilogue(const dsc_operands *operands, float sum, i64 group, i64 row, i64 column)");
}

dsc_status dsc_emit_pair_epilogue(dsc_emitter *e) {
    dsc_evaluator *v = dsc_evaluator_start(e, NULL, 0, "i64", 1);
    if (!v) return dsc_no_memory(e->err);
    const dsc_position pair[] = {position_of(v, "pair", 2, 0), position_of(v, "pair", 2, 1)};
    v->lanes = (dsc_lanes){pair, DSC_COUNT(pair)};
    v->loads_vectors = true;
    dsc_remember_value(v, e->region->templated, &pair[0], (dsc_value){.text = "first"});
    dsc_remember_value(v, e->region->templated, &pair[1], (dsc_value){.text = "second"});
    const dsc_value first = dsc_evaluate(v, last_of(e->region), &pair[0]);
    const dsc_value second = dsc_evaluate(v, last_of(e->region), &pair[1]);
    dsc_code_line(&v->code, "return {(float)%s, (float)%s};", first.text, second.text);
    v->lanes = (dsc_lanes){0};
    dsc_emit_template(e, "cuda/fused/vectors.cuh");
    return finish(v, "float2 dsc_pair_epilogue(const dsc_operands *operands, float first, float second, i64 group, "
                     "i64 row, i64 pair)");
}
