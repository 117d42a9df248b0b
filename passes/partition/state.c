/* Data, expert and ZeRO-1 parallelism, each as a sharding of the named tensors. The ops' rules do the rest.
 *   experts   a stack of experts is split over ep, and so is the gradient that a grouped matmul gives for it
 *   data      each rank has its own micro-batches, so a gradient or an accumulator is a partial sum over its replicas
 *   ZeRO-1    a weight, its moments and its summed gradient are flat over their replicas. Prepare gathers the weight,
 *             so all replicas compute with the same bits */
#include "ir/labels.h"
#include "ir/ops/shapes.h"
#include "passes/partition/stage_sets.h"
#include "passes/partition/steps.h"
#include "passes/sharding/propagation.h"

typedef struct {
    /* Ranks compute it from their own data, so the types say nothing of how their values relate. */
    bool is_per_rank;
    bool is_summed; /* a version of a gradient or an accumulator, from its sum over the ranks on */
    bool is_term;   /* a scalar of which some ranks or stages lack a part; an add of two is not built */
    dsc_node *completed;
} node_state;

typedef struct {
    dsc_propagation p;
    const dsc_layout *layout;
    dsc_arena *scratch;
    const dsc_stage_set *sets;
    node_state *of; /* by old id */
    int64_t everywhere;
} sharder;

static const dsc_sharding replicated = {0};

static dsc_role role_of(const dsc_node *version) { return dsc_node_role(dsc_node_origin(version)); }
static bool is_after_the_batch(const dsc_node *node) { return node->site.phase >= DSC_PHASE_REDUCE; }

static dsc_sharding by_expert(const sharder *s) {
    return (dsc_sharding){.dims[0].by[0] = s->layout->ep > 1 ? DSC_GROUP_EP : DSC_GROUP_SELF};
}

static dsc_sharding splits_of(sharder *s, const dsc_node *named) {
    dsc_type type = named->type;
    type.sharding = dsc_sharding_along(&type.sharding, dsc_model_axes(s->layout));
    if (dsc_node_integer(named, DSC_ATTR_BY_EXPERT) && s->layout->ep > 1) {
        if (!dsc_is_replicated(&type.sharding)) dsc_builder_reject(&s->p.r.b, "ep cannot split what cp or tp splits");
        if (type.dims[0] % s->layout->ep) dsc_builder_reject(&s->p.r.b, "ep does not divide the experts");
        type.sharding = by_expert(s);
    }
    return dsc_declared_splits(&s->p, &type, DSC_EVERY_AXIS);
}

/* The ranks that have the same part of a named tensor. */
static dsc_group replicas_of(sharder *s, const dsc_node *version) {
    const dsc_node *named = dsc_node_origin(version);
    const dsc_sharding splits = splits_of(s, named);
    const dsc_group group =
        dsc_group_without(dsc_stage_ranks(s->layout, s->sets[named->id].stage), dsc_sharding_axes(&splits));
    return dsc_group_size(s->layout, group) > 1 ? group : DSC_GROUP_SELF;
}

static bool is_flat(sharder *s, const dsc_node *version) {
    const dsc_role role = role_of(version);
    return (role == DSC_ROLE_WEIGHT || role == DSC_ROLE_MOMENT || role == DSC_ROLE_GRADIENT) &&
           s->sets[dsc_node_origin(version)->id].has_gradient && replicas_of(s, version);
}

static void enter(sharder *s, const dsc_node *old, dsc_phase phase) {
    s->p.r.b.site = old->site;
    s->p.r.b.site.phase = phase;
    s->p.r.b.site.stage = s->sets[old->id].stage;
}

static dsc_node *declare_shared(sharder *s, const dsc_node *named) {
    dsc_node model = *named;
    const dsc_group replicas = replicas_of(s, named);
    model.type.sharding = splits_of(s, named);
    if (is_flat(s, named)) model.type.sharding.flat = replicas;
    dsc_builder *b = &s->p.r.b;
    return dsc_set_attr(b, dsc_build_like(b, &model, NULL), (dsc_attr){DSC_ATTR_GROUP, .integer = replicas});
}

/* Under ZeRO-1 the micro-batches add to an accumulator of each rank's own, and the gradient's name goes to the summed
 * shard. */
static dsc_node *declare(sharder *s, const dsc_node *old) {
    dsc_builder *b = &s->p.r.b;
    if (old->op == DSC_OP_INPUT) return dsc_build_like(b, old, NULL);
    if (role_of(old) != DSC_ROLE_GRADIENT || !is_flat(s, old)) return declare_shared(s, old);
    dsc_type type = old->type;
    type.sharding = splits_of(s, old);
    return dsc_state(b, dsc_builder_text(b, "local.%s", dsc_node_text(old, DSC_ATTR_NAME)), DSC_ROLE_ACCUMULATOR, type);
}

static dsc_node *sum_in_place(sharder *s, dsc_group group, dsc_node_request request) {
    const dsc_attr attr = {DSC_ATTR_GROUP, .integer = group};
    if (dsc_group_size(s->layout, group) == 1) return request.inputs[0];
    request.attrs = &attr;
    request.attr_count = 1;
    dsc_node *sum = dsc_build(&s->p.r.b, &request);
    sum->type.sharding = request.inputs[0]->type.sharding;
    return sum;
}

static dsc_node *sum_over_replicas(sharder *s, const dsc_node *version) {
    const dsc_node *state = dsc_node_origin(version);
    dsc_node *own = s->p.r.map[version->id];
    enter(s, state, DSC_PHASE_SETUP);
    dsc_node *shard = is_flat(s, state) ? dsc_label_after(&s->p.r.b, declare_shared(s, state), state, "shard") : NULL;
    enter(s, state, version->site.phase == DSC_PHASE_COUNTING_PASS && !shard ? DSC_PHASE_TOTALS : DSC_PHASE_REDUCE);
    return sum_in_place(s, replicas_of(s, state),
                        shard ? (dsc_node_request){DSC_OP_REDUCE_SCATTER, DSC_INPUTS(shard, own)}
                              : (dsc_node_request){DSC_OP_ALL_REDUCE, DSC_INPUTS(own)});
}

/* Each stage adds its own terms to an accumulator, which is then summed over all ranks. So the gradient's norm takes
 * one all-reduce, however its weights are sharded. */
static dsc_node *sum_terms(sharder *s, dsc_node *total) {
    dsc_builder *b = &s->p.r.b;
    const int64_t stages = dsc_layout_stages(s->layout);
    dsc_node **sums = DSC_NEW(s->scratch, dsc_node *, (size_t)(stages - DSC_END_STAGES));
    dsc_node_list open = {0};
    if (!sums || !DSC_PUSH(s->scratch, open, total)) return dsc_builder_no_memory(b);
    while (open.count) {
        const dsc_node *node = open.items[--open.count];
        dsc_node *term = s->p.r.map[node->id];
        for (size_t k = node->input_count; !term && k-- > 0;)
            if (!DSC_PUSH(s->scratch, open, node->inputs[k])) return dsc_builder_no_memory(b);
        if (!term) continue;
        enter(s, node, total->site.phase);
        const dsc_sharding partial = {.partial = dsc_stage_ranks(s->layout, b->site.stage)};
        term = dsc_resharded(&s->p, term, partial);
        dsc_node **sum = &sums[b->site.stage - DSC_END_STAGES];
        *sum = *sum ? dsc_add(b, *sum, term) : term;
        (*sum)->type.sharding = partial;
    }
    enter(s, total, DSC_PHASE_SETUP);
    b->site.stage = s->everywhere;
    dsc_node *accumulator = dsc_state(b, dsc_builder_text(b, "local.terms.%u", total->id), DSC_ROLE_ACCUMULATOR,
                                      DSC_SCALAR(dsc_dtype_is_integer(total->type.dtype) ? DSC_I64 : DSC_F32));
    dsc_label_after(b, accumulator, total, "terms");
    b->site.phase = total->site.phase;
    for (b->site.stage = DSC_END_STAGES; b->site.stage < stages; b->site.stage++)
        if (sums[b->site.stage - DSC_END_STAGES])
            accumulator = dsc_binary(b, DSC_OP_ACCUMULATE, accumulator, sums[b->site.stage - DSC_END_STAGES]);
    b->site.stage = s->everywhere;
    accumulator = sum_in_place(s, DSC_GROUP_ALL, (dsc_node_request){DSC_OP_ALL_REDUCE, DSC_INPUTS(accumulator)});
    return dsc_cast(b, accumulator, total->type.dtype);
}

/* Whether the user reads a gradient or an accumulator as the sum over the whole batch. */
static bool reads_the_sum(sharder *s, const dsc_node *user, const dsc_node *version) {
    if (!dsc_holds_a_sum(version) || s->of[version->id].is_summed || is_after_the_batch(version)) return false;
    return is_flat(s, version) ? is_after_the_batch(user) : dsc_is_read_as_total(version, user->site.phase);
}

static dsc_node *operand_for(sharder *s, const dsc_node *user, dsc_node *old) {
    dsc_node *value = s->p.r.map[old->id], **completed = &s->of[old->id].completed;
    if (s->of[old->id].is_term) return *completed ? *completed : (*completed = sum_terms(s, old));
    if (reads_the_sum(s, user, old)) return *completed ? *completed : (*completed = sum_over_replicas(s, old));
    if (user->op == DSC_OP_RECEIVE) { /* the sender gathers it */
        enter(s, old, old->site.phase);
        return dsc_resharded(&s->p, value, replicated);
    }
    const bool is_overwritten = dsc_node_is(user, DSC_IN_PLACE) && user->inputs[0] == old;
    if (!dsc_node_is(old, DSC_NAMED) || !value->type.sharding.flat || is_after_the_batch(user) || is_overwritten)
        return value;
    enter(s, old, DSC_PHASE_PREPARE);
    return dsc_resharded(&s->p, value, splits_of(s, old));
}

static dsc_node *update_state(sharder *s, const dsc_node *old, dsc_inputs *inputs) {
    dsc_builder *b = &s->p.r.b;
    const dsc_sharding declared = inputs->at[0]->type.sharding;
    const bool is_summed = s->of[old->inputs[0]->id].is_summed || inputs->at[0] != s->p.r.map[old->inputs[0]->id];
    const bool adds_a_term = dsc_holds_a_sum(old) && !is_after_the_batch(old);
    s->of[old->id].is_summed = is_summed;
    if (adds_a_term && is_summed)
        return dsc_builder_reject(b, "the ranks have summed this tally, so none can add to it");
    dsc_sharding wanted = declared;
    dsc_node **value = &inputs->at[old->input_count - 1];
    if (adds_a_term && !s->of[old->id].is_per_rank) {
        wanted.partial = replicas_of(s, old);
    } else if (adds_a_term && dsc_sharding_axes(&declared) && dsc_is_replicated(&(*value)->type.sharding)) {
        dsc_type term = (*value)->type;
        term.sharding.partial = DSC_GROUP_DATA;
        *value = dsc_build(b, &(dsc_node_request){DSC_OP_SHARD_TO_FULL, DSC_INPUTS(*value), .type = term});
        wanted.partial = dsc_group_without(DSC_GROUP_DATA, dsc_sharding_axes(&declared));
    } else if (adds_a_term) {
        wanted.partial = (*value)->type.sharding.partial;
    }
    for (size_t k = 1; k < old->input_count; k++) inputs->at[k] = dsc_resharded(&s->p, inputs->at[k], wanted);
    return dsc_copy_sharded(&s->p, old, inputs, declared);
}

static bool is_expert_gradient(const sharder *s, const dsc_node *old) {
    const bool of_matrices = old->op == DSC_OP_GROUPED_MATMUL && dsc_node_integer(old, DSC_ATTR_TA);
    return (of_matrices || old->op == DSC_OP_SEGMENT_SUM) && s->layout->ep > 1;
}

/* Whether the operand has a matrix or a bias for each expert. */
static bool reads_experts(const dsc_node *node, size_t input) {
    if (node->op == DSC_OP_SEGMENT_BROADCAST) return input == 0;
    return node->op == DSC_OP_GROUPED_MATMUL && input == 1 && !node->inputs[1]->type.route &&
           !dsc_is_only_a_length(node);
}

/* A rank's data meets whole operands, but for the part of a weight that localize asked for, and its own experts. */
static dsc_node *run_per_rank(sharder *s, const dsc_node *old, dsc_inputs *inputs) {
    dsc_builder *b = &s->p.r.b;
    for (size_t k = 0; k < old->input_count; k++) {
        const bool is_stack = reads_experts(old, k);
        if (is_stack && s->of[old->inputs[k]->id].is_per_rank && s->layout->ep > 1)
            return dsc_builder_reject(b, "with ep, the experts' weights cannot depend on a rank's data");
        const dsc_sharding wanted = old->op == DSC_OP_FULL_TO_SHARD ? splits_of(s, dsc_node_origin(old->inputs[0]))
                                    : is_stack                      ? by_expert(s)
                                                                    : replicated;
        inputs->at[k] = dsc_resharded(&s->p, inputs->at[k], wanted);
    }
    dsc_sharding sharding = old->op == DSC_OP_SHARD_TO_FULL ? old->type.sharding : replicated;
    if (is_expert_gradient(s, old)) sharding = by_expert(s);
    return dsc_copy_sharded(&s->p, old, inputs, sharding);
}

static bool is_per_rank(const sharder *s, const dsc_node *old) {
    if (is_after_the_batch(old)) return false;
    bool depends = dsc_phase_repeats(old->site.phase) && dsc_node_is(old, DSC_IN_PLACE);
    for (size_t k = dsc_node_is(old, DSC_IN_PLACE); k < old->input_count; k++)
        depends |= s->of[old->inputs[k]->id].is_per_rank;
    return depends || old->op == DSC_OP_INPUT || old->op == DSC_OP_FULL_TO_SHARD || old->op == DSC_OP_SHARD_TO_FULL ||
           old->op == DSC_OP_ROUTE || (old->op == DSC_OP_STATE && role_of(old) != DSC_ROLE_MOMENT);
}

/* A rank's expert gradients come from the tokens of other ranks too, so they mean something only in the sum. */
static void check_expert_gradients(sharder *s, const dsc_node *old) {
    for (size_t k = 0; k < old->input_count; k++)
        if (is_expert_gradient(s, old->inputs[k]) &&
            !(old->op == DSC_OP_ACCUMULATE && dsc_node_integer(dsc_node_origin(old), DSC_ATTR_BY_EXPERT)))
            dsc_builder_reject(
                &s->p.r.b, "with ep, the experts' gradient can only be added to a state by_expert%s",
                dsc_model_axes(s->layout) ? "; with cp or tp too, run propagate and localize before autodiff" : "");
}

/* It leaves its operand's shards where they are, and its own pass deals them out. */
static dsc_node *orthogonalize(sharder *s, const dsc_node *old, dsc_inputs *inputs) {
    dsc_sharding kept = inputs->at[0]->type.sharding;
    kept.partial = DSC_GROUP_SELF;
    for (int dim = old->type.rank - 2; dim < old->type.rank; dim++)
        if (dsc_split_axes(kept.dims[dim]) & DSC_GROUP_EP) kept = replicated;
    for (size_t k = 0; k < old->input_count; k++)
        inputs->at[k] = dsc_resharded(&s->p, inputs->at[k], k ? replicated : kept);
    return dsc_copy_sharded(&s->p, old, inputs, kept);
}

static dsc_node *rebuild(sharder *s, const dsc_node *old) {
    node_state *own = &s->of[old->id];
    own->is_per_rank = is_per_rank(s, old);
    const bool is_scalar = is_after_the_batch(old) && !old->type.rank && !dsc_node_is(old, DSC_NAMED | DSC_EFFECT);
    own->is_term = is_scalar && old->op == DSC_OP_ADD && s->of[old->inputs[0]->id].is_term &&
                   s->of[old->inputs[1]->id].is_term && old->inputs[0] != old->inputs[1] &&
                   old->inputs[0]->type.dtype == old->inputs[1]->type.dtype;
    if (own->is_term) return NULL;

    dsc_inputs inputs = {0};
    for (size_t k = 0; k < old->input_count; k++) inputs.at[k] = operand_for(s, old, old->inputs[k]);
    enter(s, old, dsc_node_is(old, DSC_NAMED) ? DSC_PHASE_SETUP : old->site.phase);
    check_expert_gradients(s, old);
    if (dsc_node_is(old, DSC_NAMED)) {
        dsc_node *named = declare(s, old);
        dsc_inherit_label(named, old);
        return named;
    }
    if (dsc_node_is(old, DSC_IN_PLACE) && old->input_count) return update_state(s, old, &inputs);
    if (own->is_per_rank) return run_per_rank(s, old, &inputs);
    if (old->op == DSC_OP_ORTHOGONALIZE && is_after_the_batch(old)) return orthogonalize(s, old, &inputs);
    dsc_node *value = dsc_propagate(&s->p, old, &inputs, is_after_the_batch(old) ? DSC_EVERY_AXIS : DSC_GROUP_EP);
    own->is_term = is_scalar && (value->type.sharding.partial || s->sets[old->id].stage != s->everywhere);
    return value;
}

dsc_status dsc_shard_state(dsc_graph *graph, const dsc_pass_options *options, dsc_arena *scratch, dsc_error *err) {
    const dsc_node_list nodes = graph->nodes;
    sharder s = {.layout = &options->layout,
                 .scratch = scratch,
                 .sets = dsc_find_stage_sets(graph, &options->layout, scratch),
                 .of = DSC_NEW(scratch, node_state, nodes.count),
                 .everywhere = dsc_layout_stages(&options->layout) > 1 ? DSC_EVERY_STAGE : 0};
    if (!s.sets || !s.of) return dsc_no_memory(err);
    DSC_TRY(dsc_propagation_start(&s.p, graph, s.layout, scratch, err));
    for (size_t i = 0; i < nodes.count && s.p.r.b.status == DSC_OK; i++) s.p.r.map[i] = rebuild(&s, nodes.items[i]);
    return dsc_propagation_finish(&s.p, scratch);
}
