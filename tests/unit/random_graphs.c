/* Seeded random graphs go through every pass and a target, and must give what the interpreter gives. Values are small
 * whole numbers, so every order of a sum is exact and the results must be equal. Arguments: first seed, seed count. */
#include "ir/builder.h"
#include "ir/support/numbers.h"
#include "tests/support/interpreter.h"
#include "tests/support/run.h"

#include <math.h>
#include <stdio.h>

enum { MOVES = 40, MOST_NODES = 1024, MOST_ELEMENTS = 40000, LARGEST_VALUE = 2000, RECENT = 4 };

static uint64_t first_seed = 0, seed_count = 12;

typedef struct {
    dsc_test *t;
    dsc_builder b;
    uint64_t random;
    double *values[MOST_NODES]; /* by id */
    dsc_node_list pool;         /* what a move may read */
    dsc_test_tensors inputs, expected;
} generator;

static int64_t below(generator *g, int64_t count) {
    return dsc_min((int64_t)((dsc_test_random(&g->random) + 1) / 2 * (float)count), count - 1);
}

static int any_axis(generator *g, const dsc_node *x) { return (int)below(g, x->type.rank); }

static int64_t any_length(generator *g) {
    static const int64_t lengths[] = {1, 2, 3, 4, 6, 8, 12, 33, 64, 130};
    return lengths[below(g, DSC_COUNT(lengths))];
}

static dsc_node *any_node(generator *g) {
    const int64_t count = (int64_t)g->pool.count;
    return g->pool.items[count - 1 - below(g, below(g, 3) ? dsc_min(count, RECENT) : count)];
}

static const char *new_name(generator *g) { return dsc_builder_text(&g->b, "n%zu", g->b.graph->nodes.count); }

/* Indices stray past both ends. */
static dsc_node *new_input(generator *g, dsc_type type) {
    const char *name = new_name(g);
    const int64_t count = dsc_type_elements(&type);
    dsc_node *node = dsc_input(&g->b, name, type);
    float *given = dsc_test_add(g->t, &g->inputs, name, count);
    require((g->values[node->id] = DSC_NEW(&g->t->arena, double, (size_t)count)));
    for (int64_t i = 0; i < count; i++) g->values[node->id][i] = given[i] = (float)(below(g, 9) - 3);
    return node;
}

/* A float of this shape: from the pool if one is there. */
static dsc_node *shaped_like(generator *g, const dsc_type *shape) {
    for (int attempt = 0; attempt < 12; attempt++) {
        dsc_node *node = any_node(g);
        if (dsc_same_shape(&node->type, shape) && !dsc_dtype_is_integer(node->type.dtype)) return node;
    }
    return new_input(g, dsc_type_with_dtype(shape, DSC_F32));
}

static dsc_node *as_matrix(generator *g, dsc_node *x) {
    const int64_t width = dsc_type_last_dim(&x->type);
    return dsc_reshape(&g->b, x, DSC_SHAPE(dsc_type_elements(&x->type) / width, width));
}

static dsc_node *combine(generator *g, dsc_node *x) {
    static const dsc_op ops[] = {DSC_OP_ADD, DSC_OP_SUB, DSC_OP_MUL, DSC_OP_MAX, DSC_OP_MIN, DSC_OP_ADD};
    dsc_type shape = x->type;
    if (!below(g, 3)) shape.dims[any_axis(g, x)] = 1;
    dsc_node *y = shaped_like(g, &shape);
    return dsc_binary(&g->b, ops[below(g, DSC_COUNT(ops))], x, y);
}

static dsc_node *choose(generator *g, dsc_node *x) {
    dsc_node *y = shaped_like(g, &x->type), *place = dsc_iota(&g->b, DSC_SHAPE(dsc_type_last_dim(&x->type)), 0);
    dsc_node *condition = dsc_binary(&g->b, DSC_OP_LT, y, place);
    return dsc_select(&g->b, condition, x, dsc_unary(&g->b, DSC_OP_NEG, y));
}

static dsc_node *reshape(generator *g, dsc_node *x) {
    dsc_type shape = {.rank = 1 + (int)below(g, 4)};
    int64_t left = dsc_type_elements(&x->type);
    for (int axis = shape.rank - 1; axis > 0; left /= shape.dims[axis--])
        for (shape.dims[axis] = any_length(g); left % shape.dims[axis];) shape.dims[axis]--;
    shape.dims[0] = left;
    return dsc_reshape(&g->b, x, shape);
}

static dsc_node *slice(generator *g, dsc_node *x) {
    const int axis = any_axis(g, x);
    const int64_t length = x->type.dims[axis] - below(g, x->type.dims[axis] / 2 + 1);
    return dsc_slice(&g->b, x, axis, below(g, x->type.dims[axis] - length + 1), length);
}

static dsc_node *reverse(generator *g, dsc_node *x) { return dsc_along(&g->b, DSC_OP_REVERSE, x, any_axis(g, x)); }

static dsc_node *join(generator *g, dsc_node *x) {
    const int axis = any_axis(g, x);
    if (below(g, 2)) return dsc_concat(&g->b, (dsc_node *[]){shaped_like(g, &x->type), x}, 2, axis);
    const int64_t before = below(g, 3);
    return dsc_pad(&g->b, x, axis, before, below(g, 3));
}

static dsc_node *spread(generator *g, dsc_node *x) {
    dsc_type shape = x->type;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] == 1 && dsc_type_elements(&shape) < MOST_ELEMENTS / 130) shape.dims[axis] = any_length(g);
    return dsc_broadcast(&g->b, x, shape);
}

static dsc_node *reduce(generator *g, dsc_node *x) {
    const dsc_op op = below(g, 2) ? DSC_OP_SUM : DSC_OP_AMAX;
    dsc_node *reduced = dsc_along(&g->b, op, x, any_axis(g, x));
    return below(g, 3) ? dsc_sub(&g->b, x, reduced) : reduced;
}

static dsc_node *take_best(generator *g, dsc_node *x) {
    const int64_t length = dsc_type_last_dim(&x->type);
    if (length > 512) return x;
    dsc_node *best = dsc_topk(&g->b, x, 1 + below(g, dsc_min(length, 4)));
    return dsc_binary(&g->b, DSC_OP_TAKE, shaped_like(g, &x->type), best);
}

static dsc_node *gather(generator *g, dsc_node *x) {
    dsc_node *table = as_matrix(g, x);
    const int64_t rows = dsc_min(any_length(g), MOST_ELEMENTS / table->type.dims[1] + 1);
    return dsc_binary(&g->b, DSC_OP_GATHER, table, new_input(g, DSC_TYPE(DSC_I32, rows)));
}

static dsc_node *multiply(generator *g, dsc_node *x) {
    x = dsc_cast(&g->b, as_matrix(g, x), DSC_F32);
    const dsc_matmul_form form = {.ta = below(g, 2), .tb = x->type.dims[0] % 2};
    const int64_t k = x->type.dims[!form.ta], n = dsc_min(any_length(g), MOST_ELEMENTS / x->type.dims[form.ta] + 1);
    dsc_node *y = shaped_like(g, form.tb ? &DSC_SHAPE(n, k) : &DSC_SHAPE(k, n));
    return dsc_matmul(&g->b, x, dsc_cast(&g->b, y, DSC_F32), form);
}

static dsc_node *round_off(generator *g, dsc_node *x) {
    if (below(g, 2)) return dsc_cast(&g->b, x, DSC_BF16);
    const dsc_scaling scaling = (dsc_scaling)(1 + below(g, DSC_SCALING_COUNT - 1));
    const dsc_type type = {scaling == DSC_BY_ROWS && below(g, 2) ? DSC_E5M6 : DSC_E4M3, .scaling = scaling};
    return dsc_build(&g->b, &(dsc_node_request){DSC_OP_QUANTIZE, DSC_INPUTS(as_matrix(g, x)),
                                                DSC_ATTRS({DSC_ATTR_POW2, .integer = 1}), .type = type});
}

/* The version that is overwritten leaves the pool, but what was computed from it stays. */
static dsc_node *update(generator *g, dsc_node *x) {
    dsc_node *state = NULL;
    for (size_t i = 0; i < g->pool.count && !state; i++)
        if (dsc_node_is(g->pool.items[i], DSC_IN_PLACE) && dsc_same_shape(&g->pool.items[i]->type, &x->type)) {
            state = g->pool.items[i];
            g->pool.items[i] = g->pool.items[0];
        }
    if (!state) state = dsc_state(&g->b, new_name(g), DSC_ROLE_TALLY, dsc_type_with_dtype(&x->type, DSC_F32));
    return dsc_binary(&g->b, below(g, 2) ? DSC_OP_ASSIGN : DSC_OP_ACCUMULATE, state, x);
}

/* Gives the largest magnitude of the last node. */
static double interpret_new_nodes(generator *g, const dsc_node *last) {
    require_ok(g->t, g->b.status);
    const dsc_node_list *nodes = &g->b.graph->nodes;
    require(nodes->count < MOST_NODES - 16);
    for (size_t i = 0; i < nodes->count; i++) {
        if (g->values[i]) continue;
        const int64_t count = dsc_type_elements(&nodes->items[i]->type);
        require((g->values[i] = DSC_NEW(&g->t->arena, double, (size_t)count)));
        for (int64_t at = 0; at < count; at++) g->values[i][at] = dsc_test_interpret(nodes->items[i], g->values, at);
    }
    double largest = 0;
    for (int64_t at = 0; at < dsc_type_elements(&last->type); at++)
        largest = fmax(largest, fabs(g->values[last->id][at]));
    return largest;
}

static void show(generator *g, dsc_node *x) {
    const char *name = new_name(g);
    interpret_new_nodes(g, dsc_output(&g->b, name, x));
    float *expected = dsc_test_add(g->t, &g->expected, name, dsc_type_elements(&x->type));
    for (int64_t at = 0; at < dsc_type_elements(&x->type); at++) expected[at] = (float)g->values[x->id][at];
}

static void generate(generator *g) {
    static dsc_node *(*const moves[])(generator *, dsc_node *) = {
        combine, combine, combine, choose,    reshape, reshape,  slice,     reverse, join,
        spread,  reduce,  reduce,  take_best, gather,  multiply, round_off, update,
    };
    const int64_t rows = any_length(g), lines = 1 + below(g, 3);
    require(DSC_PUSH(&g->t->arena, g->pool, new_input(g, DSC_SHAPE(rows, lines, any_length(g)))));
    for (int move = 1; move <= MOVES; move++) {
        if (move == MOVES * 3 / 4) g->b.site.phase = DSC_PHASE_BACKWARD;
        dsc_node *x = any_node(g), *result = moves[below(g, DSC_COUNT(moves))](g, x);
        if (interpret_new_nodes(g, result) > LARGEST_VALUE || dsc_type_elements(&result->type) > MOST_ELEMENTS ||
            result == x)
            continue;
        require(DSC_PUSH(&g->t->arena, g->pool, result));
        if (move > MOVES - 3 || !below(g, 8)) show(g, result);
    }
}

static void check_seed(dsc_test *t, uint64_t seed) {
    dsc_module module = {.graph.arena = &t->arena};
    generator g = {t, dsc_builder_start(&module.graph, &t->err), .random = seed * 0x9e3779b97f4a7c15U};
    generate(&g);
    dsc_text text = {.arena = &t->arena};
    dsc_module_print(&module, &text);
    require_ok(t, dsc_module_verify(&module, &t->err));
    dsc_device *device = dsc_test_device(t);
    const dsc_image image = dsc_test_compile(t, &module, &(dsc_pass_options){0}, &device->target);
    const dsc_test_tensors results = dsc_test_run(t, device, &image, &g.inputs);
    for (size_t i = 0; i < g.expected.count; i++) {
        const dsc_test_tensor *expected = &g.expected.items[i];
        if (dsc_test_distance(dsc_test_find(&results, expected->name)->values, expected->values, expected->count) == 0)
            continue;
        fputs(dsc_text_string(&text), stderr);
        fail_msg("the output %s is wrong", expected->name);
    }
}

static void compiled_graphs_equal_the_interpreter(void **state) {
    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++) {
        print_message("seed %llu\n", (unsigned long long)seed);
        check_seed(*state, seed);
    }
}

int main(int argc, char **argv) {
    if (argc > 1) first_seed = strtoull(argv[1], NULL, 10);
    if (argc > 2) seed_count = strtoull(argv[2], NULL, 10);
    const struct CMUnitTest tests[] = {DSC_TEST(compiled_graphs_equal_the_interpreter)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
