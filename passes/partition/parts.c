/* Rebuilds nodes on one rank's part of their operands. */
#include "passes/partition/steps.h"

#include <inttypes.h>
#include <string.h>

bool dsc_is_by_expert(const dsc_node *named) {
    return dsc_node_is(named, DSC_NAMED) && named->type.rank && strchr(dsc_node_text(named, DSC_ATTR_NAME), '*');
}

dsc_node *dsc_rebuild_named(dsc_builder *b, const dsc_node *model, dsc_type type, const dsc_attr *attrs, size_t count) {
    dsc_attr all[DSC_ATTR_COUNT];
    size_t total = 0;
    uint32_t given = 0;
    for (size_t i = 0; i < count + model->attr_count; i++) {
        const dsc_attr *attr = i < count ? &attrs[i] : &model->attrs[i - count];
        if (!(given >> attr->key & 1)) all[total++] = *attr;
        given |= 1U << attr->key;
    }
    return dsc_build(b, &(dsc_node_request){model->op, .attrs = all, .attr_count = total, .type = type});
}

dsc_attr dsc_whole_shape(dsc_builder *b, const dsc_node *named) {
    const char *text = dsc_node_text(named, DSC_ATTR_WHOLE);
    const int rank = *text ? 0 : named->type.rank;
    for (int axis = 0; axis < rank; axis++)
        text = dsc_builder_text(b, "%s%s%" PRId64, text, axis ? "," : "", named->type.dims[axis]);
    return (dsc_attr){DSC_ATTR_WHOLE, .text = text};
}

static dsc_node *total(dsc_builder *b, dsc_node *x) {
    enum { SHORT = 4096 };
    if (x->type.rank > 1) return dsc_sum_all(b, x);
    for (int64_t n = dsc_type_elements(&x->type); n > SHORT && n % DSC_BLOCK == 0; n /= DSC_BLOCK)
        x = dsc_sum(b, dsc_reshape(b, x, DSC_SHAPE(n / DSC_BLOCK, DSC_BLOCK)), 1);
    return dsc_sum_all(b, x);
}

dsc_node *dsc_rebuild_on_part(dsc_rewrite *r, const dsc_node *old, const dsc_inputs *inputs) {
    if ((old->op != DSC_OP_SUM && old->op != DSC_OP_RESHAPE) || dsc_phase_repeats(old->site.phase) ||
        dsc_same_shape(&old->inputs[0]->type, &inputs->at[0]->type))
        return dsc_rewrite_copy(r, old, inputs);
    if (dsc_type_elements(&old->type) > 1) return inputs->at[0];
    /* A scalar on the way would count as a term of its own, and be summed over all ranks. */
    dsc_node *sum = total(&r->b, inputs->at[0]);
    return dsc_reshape(&r->b, sum->op == DSC_OP_RESHAPE ? sum->inputs[0] : sum, old->type);
}
