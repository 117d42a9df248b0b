/* ZeRO-1. Each replica of a weight keeps one run of it and of its moments. Prepare gathers the runs, so all replicas
 * compute with the same bits; reduce gives each its run of the summed gradient; and the update touches only that run.
 * Tallies and the terms of the gradient norm are summed over the ranks too. */
#include "ir/program/program.h"
#include "passes/partition/holders.h"
#include "passes/partition/steps.h"

#include <string.h>

typedef struct {
    dsc_rewrite r;
    const dsc_layout *layout;
    dsc_arena *scratch;
    const dsc_holder *of;
    dsc_node **completed; /* by old id: a weight gathered, or a partial scalar or a tally summed */
} sharder;

static bool has_role(const dsc_node *node, const char *role) {
    return !strcmp(dsc_node_text(dsc_node_origin(node), DSC_ATTR_ROLE), role);
}

static dsc_group replicas_of(const sharder *s, const dsc_node *old) {
    return dsc_replicas_of(&s->of[dsc_node_origin(old)->id], s->layout);
}

static bool is_sharded(const sharder *s, const dsc_node *old) {
    return s->of[dsc_node_origin(old)->id].has_gradient && replicas_of(s, old) != DSC_GROUP_SELF;
}

static void enter(sharder *s, const dsc_node *old, dsc_phase phase) {
    s->r.b.site = old->site;
    s->r.b.site.phase = phase;
    s->r.b.site.stage = s->of[old->id].stage;
}

static dsc_node *collective(sharder *s, dsc_group group, dsc_node_request request) {
    const dsc_attr attr = {DSC_ATTR_GROUP, .text = dsc_group_name(group)};
    request.attrs = &attr;
    request.attr_count = 1;
    return dsc_build(&s->r.b, &request);
}

static dsc_node *all_reduce(sharder *s, dsc_group group, dsc_node *state) {
    if (dsc_group_size(s->layout, group) == 1) return state;
    return collective(s, group, (dsc_node_request){DSC_OP_ALL_REDUCE, DSC_INPUTS(state)});
}

static dsc_node *declare_shard(sharder *s, const dsc_node *old) {
    const dsc_group group = replicas_of(s, old);
    const int64_t length = dsc_shard_length(dsc_type_elements(&old->type), dsc_group_size(s->layout, group));
    const dsc_attr attrs[] = {dsc_whole_shape(&s->r.b, old),
                              {DSC_ATTR_GROUP, .text = dsc_group_name(group)},
                              {DSC_ATTR_SHARDED, .integer = 1}};
    return dsc_rebuild_named(&s->r.b, old, DSC_TYPE(old->type.dtype, length), attrs, DSC_COUNT(attrs));
}

static dsc_node *declare(sharder *s, const dsc_node *old) {
    dsc_builder *b = &s->r.b;
    if (is_sharded(s, old) && has_role(old, "gradient"))
        return dsc_state(b, dsc_builder_text(b, "local.%s", dsc_node_text(old, DSC_ATTR_NAME)), "tally", old->type);
    if (is_sharded(s, old)) return declare_shard(s, old);
    const dsc_group group = old->op == DSC_OP_INPUT ? DSC_GROUP_SELF : replicas_of(s, old);
    const dsc_attr attr = {DSC_ATTR_GROUP, .text = group == DSC_GROUP_SELF ? "" : dsc_group_name(group)};
    return dsc_rebuild_named(b, old, old->type, &attr, 1);
}

static dsc_node *gather_weight(sharder *s, const dsc_node *param) {
    enter(s, param, DSC_PHASE_PREPARE);
    return collective(s, replicas_of(s, param),
                      (dsc_node_request){DSC_OP_ALL_GATHER, DSC_INPUTS(s->r.map[param->id]), .type = param->type});
}

static dsc_node *scatter_gradient(sharder *s, const dsc_node *version) {
    const dsc_node *state = dsc_node_origin(version);
    enter(s, state, DSC_PHASE_SETUP);
    dsc_node *shard = declare_shard(s, state);
    enter(s, state, DSC_PHASE_REDUCE);
    return collective(s, replicas_of(s, state),
                      (dsc_node_request){DSC_OP_REDUCE_SCATTER, DSC_INPUTS(shard, s->r.map[version->id])});
}

static dsc_node *sum_tally(sharder *s, const dsc_node *version) {
    enter(s, dsc_node_origin(version), version->site.phase == DSC_PHASE_CENSUS ? DSC_PHASE_TOTALS : DSC_PHASE_REDUCE);
    return all_reduce(s, replicas_of(s, version), s->r.map[version->id]);
}

/* Each stage adds its own terms to a tally, which is then summed over all ranks. Every shard counts once. */
static dsc_node *sum_terms(sharder *s, dsc_node *partial) {
    dsc_builder *b = &s->r.b;
    const int64_t stages = dsc_layout_stages(s->layout);
    dsc_node **sums = DSC_NEW(s->scratch, dsc_node *, (size_t)(stages - DSC_END_STAGES));
    dsc_node_list open = {0};
    if (!sums || !DSC_PUSH(s->scratch, open, partial)) return dsc_builder_no_memory(b);
    while (open.count) {
        const dsc_node *node = open.items[--open.count];
        for (size_t k = node->input_count; node->op == DSC_OP_ADD && k-- > 0;)
            if (!DSC_PUSH(s->scratch, open, node->inputs[k])) return dsc_builder_no_memory(b);
        if (node->op == DSC_OP_ADD) continue;
        enter(s, node, partial->site.phase);
        dsc_node **sum = &sums[b->site.stage - DSC_END_STAGES];
        *sum = *sum ? dsc_add(b, *sum, s->r.map[node->id]) : s->r.map[node->id];
    }
    const int64_t everywhere = stages > 1 ? DSC_EVERY_STAGE : 0;
    b->site = (dsc_site){DSC_PHASE_SETUP, partial->site.scope, partial->site.loc, everywhere};
    dsc_node *tally = dsc_state(b, dsc_builder_text(b, "local.terms.%u", partial->id), "tally", DSC_SCALAR(DSC_F32));
    b->site.phase = partial->site.phase;
    for (b->site.stage = DSC_END_STAGES; b->site.stage < stages; b->site.stage++)
        if (sums[b->site.stage - DSC_END_STAGES])
            tally = dsc_binary(b, DSC_OP_ACCUMULATE, tally, sums[b->site.stage - DSC_END_STAGES]);
    b->site.stage = everywhere;
    return all_reduce(s, DSC_GROUP_ALL, tally);
}

static dsc_node *operand_for(sharder *s, const dsc_node *user, dsc_node *old) {
    const bool is_after = user->site.phase >= DSC_PHASE_REDUCE;
    const bool leaves_the_batch =
        dsc_phase_repeats(old->site.phase) && !dsc_phase_reaches(old->site.phase, user->site.phase);
    dsc_node **completed = &s->completed[old->id];
    if (old->op == DSC_OP_PARAM && is_sharded(s, old) && !is_after)
        return *completed ? *completed : (*completed = gather_weight(s, old));
    if (has_role(old, "gradient") && is_sharded(s, old) && is_after && old->site.phase < DSC_PHASE_REDUCE)
        return *completed ? *completed : (*completed = scatter_gradient(s, old));
    if (has_role(old, "tally") && dsc_node_is(old, DSC_IN_PLACE) && leaves_the_batch)
        return *completed ? *completed : (*completed = sum_tally(s, old));
    if (s->of[old->id].is_partial) return *completed ? *completed : (*completed = sum_terms(s, old));
    return s->r.map[old->id];
}

dsc_status dsc_shard_state(dsc_graph *graph, const dsc_pass_options *options, dsc_arena *scratch, dsc_error *err) {
    const dsc_node_list nodes = graph->nodes;
    sharder s = {.layout = &options->layout,
                 .scratch = scratch,
                 .of = dsc_find_holders(graph, &options->layout, scratch),
                 .completed = DSC_NEW(scratch, dsc_node *, nodes.count)};
    if (!s.of || !s.completed) return dsc_no_memory(err);
    DSC_TRY(dsc_rewrite_start(&s.r, graph, scratch, err));
    for (size_t i = 0; i < nodes.count && s.r.b.status == DSC_OK; i++) {
        const dsc_node *old = nodes.items[i];
        if (s.of[i].is_partial && old->op == DSC_OP_ADD) continue;
        dsc_inputs inputs = {0};
        for (size_t k = 0; k < old->input_count; k++) inputs.at[k] = operand_for(&s, old, old->inputs[k]);
        const bool is_named = dsc_node_is(old, DSC_NAMED);
        enter(&s, old, is_named ? DSC_PHASE_SETUP : old->site.phase);
        s.r.map[i] = is_named ? declare(&s, old) : dsc_rebuild_on_part(&s.r, old, &inputs);
    }
    return dsc_rewrite_finish(&s.r);
}
