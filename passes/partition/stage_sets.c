#include "passes/partition/stage_sets.h"

enum { NO_STAGE = -3 };

static bool is_after_the_batch(const dsc_node *node) {
    return node->site.phase >= DSC_PHASE_REDUCE && !dsc_node_is(node, DSC_NAMED);
}

static bool is_in_one_stage(const dsc_node *node) {
    return dsc_phase_repeats(node->site.phase) && !dsc_node_is(node, DSC_NAMED);
}

static int64_t either(int64_t a, int64_t b, int64_t last) {
    if (a == NO_STAGE || b == NO_STAGE || a == b) return a == NO_STAGE ? b : a;
    const bool are_ends = (a == 0 || a == last || a == DSC_END_STAGES) && (b == 0 || b == last || b == DSC_END_STAGES);
    return are_ends ? DSC_END_STAGES : DSC_EVERY_STAGE;
}

static uint32_t family_of(dsc_stage_set *of, uint32_t id) {
    while (of[id].family != id) id = of[id].family = of[of[id].family].family;
    return id;
}

/* What comes before the micro-batches belongs to the stages that use it. */
static void follow_uses(const dsc_node_list *nodes, int64_t last, dsc_stage_set *of) {
    for (size_t i = nodes->count; i-- > 0;) {
        const dsc_node *node = nodes->items[i];
        if (is_in_one_stage(node)) of[i].stage = node->site.stage;
        if (node->op == DSC_OP_INPUT || (dsc_node_is(node, DSC_NAMED) && !node->type.rank) ||
            (dsc_node_is(node, DSC_EFFECT) && !is_in_one_stage(node) && !is_after_the_batch(node)))
            of[i].stage = DSC_EVERY_STAGE;
        for (size_t k = 0; k < node->input_count; k++) {
            const dsc_node *input = dsc_node_origin(node->inputs[k]);
            if (is_in_one_stage(input) || is_after_the_batch(input)) continue;
            if (is_after_the_batch(node) && dsc_node_is(input, DSC_NAMED)) continue;
            const int64_t user = is_after_the_batch(node) ? DSC_EVERY_STAGE : of[i].stage;
            of[input->id].stage = either(of[input->id].stage, user, last);
        }
    }
}

static void form_families(const dsc_node_list *nodes, int64_t last, dsc_stage_set *of) {
    for (uint32_t i = 0; i < nodes->count; i++) {
        const dsc_node *node = nodes->items[i];
        for (size_t k = 0; k < node->input_count && is_after_the_batch(node) && node->type.rank; k++) {
            const dsc_node *input = dsc_node_origin(node->inputs[k]);
            if (!input->type.rank) continue;
            const uint32_t a = family_of(of, i), b = family_of(of, input->id);
            of[a > b ? a : b].family = a > b ? b : a;
        }
    }
    for (uint32_t i = 0; i < nodes->count; i++) {
        const dsc_node *node = nodes->items[i];
        dsc_stage_set *head = &of[family_of(of, i)];
        head->stage = either(head->stage, of[i].stage, last);
        head->has_gradient |= node->type.rank && dsc_node_role(node) == DSC_ROLE_GRADIENT;
    }
}

/* A scalar is made where its tensor is. Whatever is made from scalars alone is made everywhere. */
static int64_t stage_of_scalar(const dsc_node *node, const dsc_stage_set *of) {
    for (size_t k = 0; k < node->input_count; k++)
        if (node->inputs[k]->type.rank) return of[dsc_node_origin(node->inputs[k])->id].stage;
    return DSC_EVERY_STAGE;
}

dsc_stage_set *dsc_find_stage_sets(const dsc_graph *graph, const dsc_layout *layout, dsc_arena *scratch) {
    const dsc_node_list *nodes = &graph->nodes;
    dsc_stage_set *of = DSC_NEW(scratch, dsc_stage_set, nodes->count);
    if (!of) return NULL;
    for (uint32_t i = 0; i < nodes->count; i++) of[i] = (dsc_stage_set){NO_STAGE, .family = i};
    const int64_t last = dsc_layout_stages(layout) - 1;
    follow_uses(nodes, last, of);
    form_families(nodes, last, of);
    for (uint32_t i = 0; i < nodes->count; i++) {
        of[i] = of[family_of(of, i)];
        if (of[i].stage == NO_STAGE) of[i].stage = DSC_EVERY_STAGE;
        if (is_after_the_batch(nodes->items[i]) && !nodes->items[i]->type.rank)
            of[i].stage = stage_of_scalar(nodes->items[i], of);
    }
    for (uint32_t i = 0; i < nodes->count && !last; i++) of[i].stage = 0;
    return of;
}

dsc_group dsc_stage_ranks(const dsc_layout *layout, int64_t stage) {
    if (stage == DSC_EVERY_STAGE) return DSC_GROUP_ALL;
    const bool is_mirrored = layout->schedule == DSC_SCHEDULE_DUALPIPE ||
                             (stage == DSC_END_STAGES && layout->schedule != DSC_SCHEDULE_DUALPIPEV);
    return is_mirrored ? DSC_GROUP_DATA_MIRRORED : DSC_GROUP_DATA;
}
