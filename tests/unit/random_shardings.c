/* Seeded random training steps get random shardings and layouts, and every rank's values must be one rank's. The
 * updates are random too, so few are elementwise. Arguments: first seed, seed count. */
#include "passes/list.h"
#include "tests/support/lockstep.h"
#include "tests/support/random_graph.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { WEIGHTS = 3, FORWARD_MOVES = 24, UPDATE_MOVES = 14 };

static uint64_t first_seed = 0, seed_count = 300;

typedef struct {
    dsc_random_graph g;
    dsc_layout layout;
    dsc_node *weights[WEIGHTS], *gradients[WEIGHTS], *moments[WEIGHTS];
} step;

static int64_t one_of(dsc_random_graph *g, int64_t a, int64_t b, int64_t c) {
    return (int64_t[]){a, b, c}[dsc_random_below(g, 3)];
}

static dsc_layout any_layout(dsc_random_graph *g) {
    dsc_layout layout = {.pp = one_of(g, 1, 1, 2), .micro_batches = 1};
    layout.dp = one_of(g, 1, 2, 3);
    layout.cp = one_of(g, 1, 2, 2);
    layout.tp = one_of(g, 1, 2, 3);
    layout.ep = one_of(g, 1, 2, 4);
    while (layout.dp * layout.cp * layout.tp % layout.ep) layout.ep /= 2;
    layout.node = layout.ep > 1 && dsc_random_below(g, 2) ? layout.ep / 2 : layout.ep;
    return layout;
}

static dsc_sharding any_sharding(step *s, const dsc_type *type) {
    dsc_sharding sharding = {0};
    const int64_t first = dsc_random_below(&s->g, 2);
    for (int i = 0; i < 2 && type->rank; i++) {
        const int dim = (int)dsc_random_below(&s->g, type->rank);
        dsc_split split = sharding.dims[dim];
        split.by[split.by[0] != 0] = i == first ? DSC_GROUP_CP : DSC_GROUP_TP;
        if (type->dims[dim] % dsc_split_parts(&s->layout, split) == 0 && dsc_random_below(&s->g, 5))
            sharding.dims[dim] = split;
    }
    return sharding;
}

static void keep(step *s, dsc_node *node) {
    dsc_random_interpret(&s->g, node);
    require(DSC_PUSH(&s->g.t->arena, s->g.pool, node));
}

static void declare_weight(step *s, size_t i) {
    dsc_random_graph *g = &s->g;
    dsc_type type = {.rank = 1 + (int)dsc_random_below(g, 3)};
    for (int dim = 0; dim < type.rank; dim++) type.dims[dim] = dsc_random_length(g);
    const dsc_attr by_expert = {DSC_ATTR_BY_EXPERT,
                                .integer = type.dims[0] % s->layout.ep == 0 && !dsc_random_below(g, 4)};
    if (!by_expert.integer) type.sharding = any_sharding(s, &type);
    dsc_node *weight = s->weights[i] = dsc_set_attr(&g->b, dsc_param(&g->b, dsc_random_name(g), type, 0, 0), by_expert);
    require((g->values[weight->id] = DSC_NEW(&g->t->arena, double, (size_t)dsc_type_elements(&type))));
    for (int64_t at = 0; at < dsc_type_elements(&type); at++)
        g->values[weight->id][at] = (double)dsc_random_below(g, 5) - 2;
    /* Its state need not be sharded as it is. */
    dsc_node **states[] = {&s->gradients[i], &s->moments[i]};
    for (size_t k = 0; k < DSC_COUNT(states); k++) {
        if (!by_expert.integer && !dsc_random_below(g, 8)) type.sharding = any_sharding(s, &type);
        *states[k] = dsc_state(&g->b, dsc_random_name(g), k ? DSC_ROLE_MOMENT : DSC_ROLE_GRADIENT, type);
        dsc_set_attr(&g->b, *states[k], by_expert);
    }
}

static void show(step *s, dsc_node *x) { dsc_random_interpret(&s->g, dsc_output(&s->g.b, dsc_random_name(&s->g), x)); }

static void move(step *s) {
    dsc_random_graph *g = &s->g;
    dsc_node *result = dsc_random_move(g);
    if (!result) return;
    if (!dsc_random_below(g, 6)) show(s, result);
    if (!result->type.scaling && !dsc_random_below(g, 3))
        keep(s, dsc_reshard(&g->b, result, any_sharding(s, &result->type), DSC_PRECISION_FP32));
}

/* Every element counts with a weight of its own. */
static dsc_node *mixed_sum(step *s, dsc_node *x) {
    dsc_node *factors = dsc_random_input(&s->g, dsc_type_with_dtype(&x->type, DSC_F32));
    return dsc_sum_all(&s->g.b, dsc_mul(&s->g.b, x, factors));
}

static void build_batch(step *s) {
    dsc_random_graph *g = &s->g;
    dsc_builder *b = &g->b;
    b->site = (dsc_site){DSC_PHASE_FORWARD, "", .block.section = DSC_SECTION_LAYER};
    dsc_node *loss = dsc_real(b, 0);
    for (size_t i = 0; i < WEIGHTS; i++) {
        if (i == WEIGHTS - 1) b->site.block.section = DSC_SECTION_OTHER; /* the last stage */
        dsc_node *weight = s->weights[i];
        require(DSC_PUSH(&g->t->arena, g->pool, weight));
        keep(s, dsc_mul(b, weight, dsc_random_input(g, dsc_type_with_dtype(&weight->type, DSC_F32))));
        for (int k = 0; k < FORWARD_MOVES / WEIGHTS; k++) move(s);
        dsc_node *term = dsc_random_node(g);
        if (!dsc_node_is(term, DSC_IN_PLACE) && !dsc_dtype_is_integer(term->type.dtype))
            loss = dsc_add(b, loss, mixed_sum(s, term));
    }
    b->site.phase = DSC_PHASE_BACKWARD;
    const bool is_differentiated = g->is_differentiated;
    for (size_t i = 0; i < WEIGHTS; i++) {
        dsc_node *inputs[] = {s->gradients[i], loss, s->weights[i]};
        if (!is_differentiated) inputs[1] = dsc_mul(b, dsc_random_like(g, &s->weights[i]->type), loss);
        dsc_random_interpret(g, inputs[1]);
        s->gradients[i] =
            dsc_build(b, &(dsc_node_request){is_differentiated ? DSC_OP_ACCUMULATE_GRAD : DSC_OP_ACCUMULATE, inputs,
                                             .input_count = 2 + is_differentiated});
        /* The weight's values stand in, to keep the update's from growing unseen. */
        g->values[s->gradients[i]->id] = g->values[s->weights[i]->id];
    }
}

static void build_update(step *s) {
    dsc_random_graph *g = &s->g;
    dsc_builder *b = &g->b;
    size_t accumulators = 0;
    for (size_t i = 0; i < g->pool.count; i++)
        if (dsc_node_is(g->pool.items[i], DSC_IN_PLACE)) g->pool.items[accumulators++] = g->pool.items[i];
    g->pool.count = accumulators;
    g->is_stateless = true;
    b->site = (dsc_site){DSC_PHASE_UPDATE, .scope = ""};
    dsc_node *norm = dsc_real(b, 0), *moved[WEIGHTS];
    for (size_t i = 0; i < WEIGHTS; i++) {
        dsc_node *squares = dsc_sum_all(b, dsc_mul(b, s->gradients[i], s->gradients[i]));
        norm = i ? dsc_add(b, norm, squares) : squares;
    }
    show(s, norm);
    for (size_t i = 0; i < WEIGHTS; i++) {
        keep(s, s->weights[i]);
        keep(s, dsc_with_real(b, DSC_OP_ADD, dsc_add(b, s->moments[i], s->gradients[i]), 1));
        if (dsc_random_below(g, 2)) show(s, dsc_sum_all(b, g->pool.items[g->pool.count - 1]));
        for (int k = 0; k < UPDATE_MOVES / WEIGHTS; k++) move(s);
        dsc_node *change = dsc_random_like(g, &s->weights[i]->type);
        if (dsc_random_below(g, 2)) change = dsc_add(b, change, mixed_sum(s, dsc_random_node(g)));
        moved[i] = dsc_sub(b, s->weights[i], change);
    }
    for (size_t i = 0; i < WEIGHTS; i++) {
        dsc_binary(b, DSC_OP_ACCUMULATE, s->moments[i], s->gradients[i]);
        dsc_binary(b, DSC_OP_ASSIGN, s->weights[i], moved[i]);
    }
    require_ok(g->t, b->status);
}

static const dsc_node *named_like(const dsc_graph *graph, const dsc_node *named) {
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (!strcmp(dsc_node_text(graph->nodes.items[i], DSC_ATTR_NAME), dsc_node_text(named, DSC_ATTR_NAME)))
            return graph->nodes.items[i];
    dsc_test_fail(__FILE__, __LINE__, "there is no '%s'", dsc_node_text(named, DSC_ATTR_NAME));
}

/* Each data replica has its own micro-batch. */
static double given(const void *context, const dsc_node *named, int64_t replica, int64_t at) {
    const dsc_random_graph *g = context;
    const dsc_node *original = g->b.graph->nodes.items[strtol(dsc_node_text(named, DSC_ATTR_NAME) + 1, NULL, 10)];
    const bool is_data = original->op == DSC_OP_INPUT && original->site.phase < DSC_PHASE_REDUCE;
    return g->values[original->id][(at + is_data * replica) % dsc_type_elements(&original->type)];
}

static const dsc_node *last_version(const dsc_graph *graph, const dsc_node *named) {
    for (size_t i = graph->nodes.count; i-- > 0;)
        if (dsc_node_origin(graph->nodes.items[i]) == named) return graph->nodes.items[i];
    return named;
}

static bool agrees(const dsc_lockstep *one, const dsc_lockstep *many, const dsc_node *named) {
    const dsc_node *part = named_like(many->graph, named);
    const uint32_t wanted = last_version(one->graph, named)->id, got = last_version(many->graph, part)->id;
    int64_t compared = 0;
    for (int64_t rank = 0; rank < dsc_layout_ranks(&many->layout); rank++)
        for (int64_t at = 0; many->values[rank][got] && at < dsc_type_elements(&part->type); at++) {
            const int64_t element = dsc_lockstep_element(many, part, rank, at);
            if (element < 0) continue;
            const double value = one->values[dsc_group_index(&many->layout, DSC_GROUP_DP, rank)][wanted][element];
            /* Sums past 2^53 are not exact. */
            if (!(fabs(many->values[rank][got][at] - value) <= 1e-12 * fabs(value))) return false;
            compared++;
        }
    return compared >= dsc_type_elements(&named->type);
}

static void run_through(dsc_test *t, dsc_module *module, const char *first, const char *last,
                        const dsc_pass_options *options) {
    const dsc_pass *pass, *end;
    require_ok(t, dsc_find_pass(first, &pass, &t->err));
    require_ok(t, dsc_find_pass(last, &end, &t->err));
    for (; pass <= end; pass++) require_ok(t, dsc_run_pass(module, pass, options, &t->err));
}

static void check_seed(dsc_test *t, uint64_t seed) {
    dsc_module written = {.graph.arena = &t->arena};
    step s = {.g = {t, dsc_builder_start(&written.graph, &t->err), .random = seed * 0x9e3779b97f4a7c15U,
                    .lengths = {1, 2, 3, 4, 6, 6, 7, 8, 12, 12}}};
    s.layout = any_layout(&s.g);
    s.g.is_differentiated = dsc_random_below(&s.g, 3);
    s.g.is_stateless = s.g.is_differentiated || s.layout.pp > 1;
    s.g.b.site.phase = DSC_PHASE_SETUP;
    for (size_t i = 0; i < WEIGHTS; i++) declare_weight(&s, i);
    build_batch(&s);
    build_update(&s);
    dsc_text text = {.arena = &t->arena};
    dsc_module_print(&written, &text);
    if (seed_count == 1) fputs(dsc_text_string(&text), stderr);

    dsc_module whole = dsc_test_parse(t, "%s", text.data), parts = dsc_test_parse(t, "%s", text.data);
    run_through(t, &whole, "autodiff", "autodiff", &(dsc_pass_options){0});
    const dsc_pass_options options = {.layout = s.layout, .layers = 1, .after_pass = dsc_test_round_trip};
    run_through(t, &parts, "propagate", "partition", &options);
    dsc_lockstep one = {t, &whole.graph, {1, s.layout.dp, 1, 1, .micro_batches = 1}, true, given, .context = &s.g};
    dsc_lockstep many = {t, &parts.graph, s.layout, false, given, .context = &s.g};
    dsc_lockstep_run(&one);
    dsc_lockstep_run(&many);
    for (size_t i = 0; i < whole.graph.nodes.count; i++) {
        const dsc_node *node = whole.graph.nodes.items[i];
        const dsc_role role = dsc_node_role(node);
        if ((role == DSC_ROLE_OUTPUT || role == DSC_ROLE_WEIGHT || role == DSC_ROLE_MOMENT) &&
            !agrees(&one, &many, node))
            fail_msg("%s is wrong", dsc_node_text(node, DSC_ATTR_NAME));
    }
    run_through(t, &parts, "unpad", "check-comm", &(dsc_pass_options){.layout = s.layout, .layers = 1});
}

static void every_rank_has_the_values_of_one(void **state) {
    (void)state;
    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++) {
        dsc_test own = {0};
        print_message("seed %llu\n", (unsigned long long)seed);
        check_seed(&own, seed);
        dsc_arena_release(&own.arena);
    }
}

int main(int argc, char **argv) {
    if (argc > 1) first_seed = strtoull(argv[1], NULL, 10);
    if (argc > 2) seed_count = strtoull(argv[2], NULL, 10);
    const struct CMUnitTest tests[] = {DSC_TEST(every_rank_has_the_values_of_one)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
