/* Number formats and the FP8 recipe against tests/fixtures/fp8_numerics, and the CPU's exponential against libm. */
#include "runtime/checkpoint/safetensors.h"
#include "tests/unit/templates.h"

#include <float.h>

/* A copy of a fixture's tensor, which must have `count` elements of `size` bytes. */
static void *fixture(dsc_test *t, const char *name, int64_t count, size_t size) {
    dsc_safetensors file = {0};
    void *copy = NULL;
    require(name);
    require_ok(t,
               dsc_safetensors_open(&t->arena, dsc_test_source(t, "tests/fixtures/fp8_numerics/expected.safetensors"),
                                    &file, &t->err));
    for (size_t i = 0; i < file.tensors.count; i++) {
        const dsc_stored *stored = &file.tensors.items[i];
        if (!strcmp(stored->name, name) && stored->bytes.size == (size_t)count * size)
            copy = dsc_arena_copy(&t->arena, stored->bytes.data, (size_t)count, size);
    }
    dsc_safetensors_close(&file);
    if (!copy) dsc_test_fail(__FILE__, __LINE__, "the fixture has no %s of %ld elements", name, (long)count);
    return copy;
}

static void give_fixture(dsc_test *t, dsc_test_tensors *given, const char *name, int64_t count) {
    memcpy(dsc_test_add(t, given, name, count), fixture(t, name, count, sizeof(float)), (size_t)count * sizeof(float));
}

static void every_code_decodes(void **state) {
    const float *values = fixture(*state, "decode.values", 256, sizeof *values);
    for (int code = 0; code < 256; code++) {
        const float got = dsc_from_e4m3((e4m3)code);
        require(isnan(values[code]) ? isnan(got) : dsc_bits(got) == dsc_bits(values[code]));
    }
}

static void values_round_to_the_nearest_code(void **state) {
    enum { COUNT = 1033 };
    const float *inputs = fixture(*state, "round.input", COUNT, sizeof *inputs);
    const e4m3 *codes = fixture(*state, "round.codes", COUNT, sizeof *codes);
    for (int i = 0; i < COUNT; i++) assert_int_equal(dsc_to_e4m3(inputs[i]), codes[i]);
}

/* Seven significant bits, down to steps of 2^-20. */
static float nearest_e5m6(float x) {
    int exponent;
    frexpf(x, &exponent);
    const float step = fmaxf(ldexpf(1, exponent - 7), 0x1p-20F);
    return nearbyintf(x / step) * step;
}

/* Every code up to 448, each tie between two codes, and the floats on either side of that tie. */
static void e5m6_rounds_ties_to_even(void **state) {
    (void)state;
    require(dsc_from_e5m6(1) == 0x1p-20F && dsc_from_e5m6(15 << 6) == 1 && dsc_from_e5m6(0x5f0) == 448);
    for (u32 code = 0; code < 0x5f0; code++) {
        const float value = dsc_from_e5m6(code), tie = (value + dsc_from_e5m6(code + 1)) / 2;
        require(value == nearest_e5m6(value) && value < tie && dsc_from_e5m6(code | 0x800) == -value);
        assert_int_equal(dsc_to_e5m6(value), code);
        assert_int_equal(dsc_to_e5m6(-tie), (code + code % 2) | 0x800);
        assert_int_equal(dsc_to_e5m6(nextafterf(tie, 0)), code);
        assert_int_equal(dsc_to_e5m6(nextafterf(tie, INFINITY)), code + 1);
    }
    require(dsc_to_e5m6(INFINITY) == 0x5f0 && isnan(dsc_from_e5m6(dsc_to_e5m6(NAN))));
}

static void bf16_rounds_ties_to_even(void **state) {
    (void)state;
    static const u32 cases[][2] = {
        {0x3f808000, 0x3f80}, {0x3f818000, 0x3f82}, {0x3f808001, 0x3f81}, {0xbf807fff, 0xbf80},
        {0x80000000, 0x8000}, {0x7f7fffff, 0x7f80}, {0xff800000, 0xff80}, {0x00008001, 0x0001},
    };
    for (size_t i = 0; i < DSC_COUNT(cases); i++)
        assert_int_equal(dsc_to_bf16(dsc_from_bits(cases[i][0])), cases[i][1]);
    require(isnan(dsc_round_bf16(dsc_from_bits(0x7f800001))) && isnan(dsc_round_bf16(dsc_from_bits(0xffffffff))));
}

static void the_exponential_is_within_one_unit(void **state) {
    (void)state;
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 4099) {
        const float x = dsc_from_bits((u32)bits), got = dsc_exp(x);
        const double exact = exp((double)x);
        const float nearest = exact > FLT_MAX ? INFINITY : (float)exact;
        const bool right =
            isnan(x) ? isnan(got) : got == nearest || fabs(got - exact) < nextafterf(nearest, INFINITY) - nearest;
        if (!right) dsc_test_fail(__FILE__, __LINE__, "exp(%a) is %a, not %a", x, got, exact);
    }
    require(dsc_exp(0) == 1 && dsc_bits(dsc_exp(-INFINITY)) == 0 && dsc_exp(INFINITY) == INFINITY);
}

/* The same on the target. Each row ends with 448, so its scale is 1; nothing larger can reach a tile's rounding. */
static void kernels_round_to_the_nearest_code(void **state) {
    enum { COUNT = 1033 };
    dsc_test *t = *state;
    const float *inputs = fixture(t, "round.input", COUNT, sizeof *inputs);
    const e4m3 *codes = fixture(t, "round.codes", COUNT, sizeof *codes);
    const float *values = fixture(t, "decode.values", 256, sizeof *values);
    dsc_test_tensors given = {0}, wanted = {0};
    float *x = dsc_test_add(t, &given, "x", 2L * COUNT), *rounded = dsc_test_add(t, &wanted, "rounded", 2L * COUNT);
    for (int64_t i = 0; i < COUNT; i++) {
        if (fabsf(inputs[i]) <= 448) x[2 * i] = inputs[i], rounded[2 * i] = values[codes[i]];
        x[2 * i + 1] = rounded[2 * i + 1] = 448;
    }
    const dsc_test_tensors results = run_text(t,
                                              "%x = input {name = \"x\"} : f32[1033,2]\n"
                                              "%q = quantize %x : e4m3<1x128>[1033,2]\n"
                                              "%out = output %q {name = \"rounded\"}\n",
                                              (dsc_pass_options){0}, &given);
    require_same_bits(&wanted, &results, "rounded");
}

enum { ROWS = 200, COLUMNS = 300, ELEMENTS = ROWS * COLUMNS };

/* A quantized tensor reads as code times scale, so any wrong code or scale changes a bit of it. */
static void check_tiling(dsc_test *t, const char *scaling, int tile_rows, int tile_columns) {
    static const char *const kinds[] = {"plain", "pow2"};
    const int64_t across = dsc_ceil_div(COLUMNS, tile_columns), tiles = across * dsc_ceil_div(ROWS, tile_rows);
    dsc_test_tensors given = {0}, wanted = {0};
    give_fixture(t, &given, "quant.input", ELEMENTS);
    const char *text = dsc_arena_printf(&t->arena,
                                        "%%x = input {name = \"quant.input\"} : f32[200,300]\n"
                                        "%%plain = quantize %%x : e4m3<%s>[200,300]\n"
                                        "%%pow2 = quantize %%x {pow2} : e4m3<%s>[200,300]\n"
                                        "%%o0 = output %%plain {name = \"plain\"}\n"
                                        "%%o1 = output %%pow2 {name = \"pow2\"}\n",
                                        scaling, scaling);
    const dsc_test_tensors results = run_text(t, text, (dsc_pass_options){0}, &given);
    for (size_t kind = 0; kind < DSC_COUNT(kinds); kind++) {
        const char *stem = dsc_arena_printf(&t->arena, "quant.%dx%d.%s", tile_rows, tile_columns, kinds[kind]);
        require(stem);
        const e4m3 *codes = fixture(t, dsc_arena_printf(&t->arena, "%s.codes", stem), ELEMENTS, sizeof *codes);
        const float *scales = fixture(t, dsc_arena_printf(&t->arena, "%s.scale", stem), tiles, sizeof *scales);
        float *values = dsc_test_add(t, &wanted, kinds[kind], ELEMENTS);
        for (int i = 0; i < ELEMENTS; i++)
            values[i] = dsc_from_e4m3(codes[i]) * scales[i / COLUMNS / tile_rows * across + i % COLUMNS / tile_columns];
        require_same_bits(&wanted, &results, kinds[kind]);
    }
}

static void every_tiling_quantizes_exactly(void **state) {
    check_tiling(*state, "1x128", 1, 128);
    check_tiling(*state, "128x1", 128, 1);
    check_tiling(*state, "128x128", 128, 128);
    check_tiling(*state, "128x128t", 128, 128);
}

/* The two forms whose rows hold their own scales. An odd width leaves half a byte of E5M6 over. */
static void rows_with_their_own_scales_quantize_exactly(void **state) {
    enum { HEIGHT = 131, WIDTH = 259, COUNT = HEIGHT * WIDTH };
    dsc_test *t = *state;
    dsc_test_tensors given = {0}, wanted = {0};
    float *x = add_random(t, &given, "x", COUNT, DSC_F32);
    for (int i = 0; i < COUNT; i++) x[i] = ldexpf(x[i], i / WIDTH % 9 - i % 29); /* down to subnormal codes */
    float *e5m6 = dsc_test_add(t, &wanted, "e5m6", COUNT), *fp8 = dsc_test_add(t, &wanted, "e4m3", COUNT);
    for (int first = 0, end; first < COUNT; first = end) {
        end = first + (int)dsc_min(DSC_BLOCK, WIDTH - first % WIDTH);
        float largest = 1e-4F;
        for (int i = first; i < end; i++) largest = fmaxf(largest, fabsf(x[i]));
        const float scale = (float)exp2(ceil(log2((double)largest / 448)));
        for (int i = first; i < end; i++) {
            e5m6[i] = nearest_e5m6(x[i] / scale) * scale;
            fp8[i] = dsc_from_e4m3(dsc_to_e4m3(x[i] / scale)) * scale;
        }
    }
    const dsc_test_tensors results = run_text(t,
                                              "%x = input {name = \"x\"} : f32[131,259]\n"
                                              "%twelve = quantize %x {pow2} : e5m6<rows>[131,259]\n"
                                              "%eight = quantize %x {pow2} : e4m3<rows>[131,259]\n"
                                              "%o0 = output %twelve {name = \"e5m6\"}\n"
                                              "%o1 = output %eight {name = \"e4m3\"}\n",
                                              (dsc_pass_options){0}, &given);
    require_same_bits(&wanted, &results, "e5m6");
    require_same_bits(&wanted, &results, "e4m3");
}

enum { TOKENS = 160, INPUTS = 272, OUTPUTS = 144 };

static const char linear_layer[] = "%x = input {name = \"linear.x\"} : f32[160,272]\n"
                                   "%w = param {name = \"linear.w\"} : f32[144,272]\n"
                                   "%dy = input {name = \"linear.dy\"} : f32[160,144]\n"
                                   "%y = matmul %x, %w {tb, lowest = \"fp8\", wide}\n"
                                   "%fprop = output %y {name = \"fprop\"}\n"
                                   "%terms = mul %y, %dy\n"
                                   "%of_rows = sum %terms {axis = 1}\n"
                                   "%loss = sum %of_rows {axis = 0}\n"
                                   "phase backward\n"
                                   "%dx = grad %loss, %x\n"
                                   "%dw = grad %loss, %w\n"
                                   "%dgrad = output %dx {name = \"dgrad\"}\n"
                                   "%wgrad = output %dw {name = \"wgrad\"}\n";

/* Compares the outputs that `names` lists with the fixture's matmuls of one kind of scale. */
static void check_matmuls(dsc_test *t, const char *text, dsc_precision precision, const char *kind,
                          const char *const *names) {
    dsc_test_tensors given = {0};
    give_fixture(t, &given, "linear.x", (int64_t)TOKENS * INPUTS);
    give_fixture(t, &given, "linear.w", (int64_t)OUTPUTS * INPUTS);
    give_fixture(t, &given, "linear.dy", (int64_t)TOKENS * OUTPUTS);
    const dsc_test_tensors results = run_text(t, text, (dsc_pass_options){.precision = precision}, &given);
    for (; *names; names++) {
        const char *stored = dsc_arena_printf(&t->arena, "linear.%s.%s", kind, *names);
        const double *wanted = fixture(t, stored, dsc_test_find(&results, *names)->count, sizeof *wanted);
        require_close(t, &results, *names, wanted, matmul_limit(t, DSC_E4M3), text);
    }
}

static void a_linear_layer_in_fp8_gives_the_three_matmuls(void **state) {
    check_matmuls(*state, linear_layer, DSC_PRECISION_FP8, "plain", (const char *[]){"fprop", "dgrad", "wgrad", NULL});
}

static const char *written_out(dsc_test *t, const char *attributes) {
    static const char *const operands[][3] = {
        {"x_rows", "x", "<1x128>[160,272]"},       {"x_columns", "x", "<128x1>[160,272]"},
        {"x_again", "x_rows", "<128x1>[160,272]"}, {"w_blocks", "w", "<128x128>[144,272]"},
        {"w_turned", "w", "<128x128t>[144,272]"},  {"dy_rows", "dy", "<1x128>[160,144]"},
        {"dy_columns", "dy", "<128x1>[160,144]"},
    };
    static const char *const matmuls[][2] = {{"fprop", "%x_rows, %w_blocks {tb}"},
                                             {"dgrad", "%dy_rows, %w_turned"},
                                             {"wgrad", "%dy_columns, %x_columns {ta}"},
                                             {"wgrad_requant", "%dy_columns, %x_again {ta}"}};
    dsc_text text = {.arena = &t->arena};
    dsc_text_add(&text, "%x = input {name = \"linear.x\"} : f32[160,272]\n"
                        "%w = input {name = \"linear.w\"} : f32[144,272]\n"
                        "%dy = input {name = \"linear.dy\"} : f32[160,144]\n");
    for (size_t i = 0; i < DSC_COUNT(operands); i++)
        dsc_text_printf(&text, "%%%s = quantize %%%s %s : e4m3%s\n", operands[i][0], operands[i][1], attributes,
                        operands[i][2]);
    for (size_t i = 0; i < DSC_COUNT(matmuls); i++)
        dsc_text_printf(&text, "%%p%zu = matmul %s\n%%o%zu = output %%p%zu {name = \"%s\"}\n", i, matmuls[i][1], i, i,
                        matmuls[i][0]);
    require_ok(t, dsc_text_status(&text, &t->err));
    return dsc_text_string(&text);
}

static void matmuls_match_with_either_kind_of_scale_and_tiled_twice(void **state) {
    static const char *const names[] = {"fprop", "dgrad", "wgrad", "wgrad_requant", NULL};
    check_matmuls(*state, written_out(*state, ""), DSC_PRECISION_FP32, "plain", names);
    check_matmuls(*state, written_out(*state, "{pow2}"), DSC_PRECISION_FP32, "pow2", names);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DSC_TEST(every_code_decodes),
        DSC_TEST(values_round_to_the_nearest_code),
        DSC_TEST(e5m6_rounds_ties_to_even),
        DSC_TEST(bf16_rounds_ties_to_even),
        DSC_TEST(the_exponential_is_within_one_unit),
        DSC_TEST(kernels_round_to_the_nearest_code),
        DSC_TEST(every_tiling_quantizes_exactly),
        DSC_TEST(rows_with_their_own_scales_quantize_exactly),
        DSC_TEST(a_linear_layer_in_fp8_gives_the_three_matmuls),
        DSC_TEST(matmuls_match_with_either_kind_of_scale_and_tiled_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
