/* Seeded random graphs go through every pass and a target, and must give what the interpreter gives. Values are small
 * whole numbers, so every order of a sum is exact and the results must be equal. Arguments: first seed, seed count. */
#include "tests/support/random_graph.h"

#include <stdio.h>

enum { MOVES = 40 };

static uint64_t first_seed = 0, seed_count = 12;

static void show(dsc_random_graph *g, dsc_node *x, dsc_test_tensors *all) {
    const char *name = dsc_random_name(g);
    dsc_random_interpret(g, dsc_output(&g->b, name, x));
    float *expected = dsc_test_add(g->t, all, name, dsc_type_elements(&x->type));
    for (int64_t at = 0; at < dsc_type_elements(&x->type); at++) expected[at] = (float)g->values[x->id][at];
}

static void generate(dsc_random_graph *g, dsc_test_tensors *all) {
    const int64_t rows = dsc_random_length(g), lines = 1 + dsc_random_below(g, 3);
    require(DSC_PUSH(&g->t->arena, g->pool, dsc_random_input(g, DSC_SHAPE(rows, lines, dsc_random_length(g)))));
    for (int move = 1; move <= MOVES; move++) {
        if (move == MOVES * 3 / 4) g->b.site.phase = DSC_PHASE_BACKWARD;
        dsc_node *result = dsc_random_move(g);
        if (result && (move > MOVES - 3 || !dsc_random_below(g, 8))) show(g, result, all);
    }
}

static void check_seed(dsc_test *t, uint64_t seed) {
    dsc_module module = {.graph.arena = &t->arena};
    dsc_random_graph g = {t, dsc_builder_start(&module.graph, &t->err), .random = seed * 0x9e3779b97f4a7c15U,
                          .lengths = {1, 2, 3, 4, 6, 8, 12, 33, 64, 130}};
    dsc_test_tensors all = {0};
    generate(&g, &all);
    dsc_text text = {.arena = &t->arena};
    dsc_module_print(&module, &text);
    require_ok(t, dsc_module_verify(&module, &t->err));
    dsc_device *device = dsc_test_device(t);
    const dsc_image image = dsc_test_compile(t, &module, &(dsc_pass_options){0}, &device->target);
    const dsc_test_tensors results = dsc_test_run(t, device, &image, &g.inputs);
    for (size_t i = 0; i < all.count; i++) {
        const dsc_test_tensor *expected = &all.items[i];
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
