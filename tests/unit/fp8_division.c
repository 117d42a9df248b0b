/* FP8 codes equal round(x / scale) on the tests' target, for every BF16 value at many scales. A GPU multiplies by the
 * reciprocal and corrects the product; without the correction about one of these codes in 20,000 is wrong. */
#include "tests/unit/templates.h"

enum {
    MANTISSAS = 128, /* of BF16: a largest value that is BF16 itself puts the most quotients next to a tie */
    SCALES = MANTISSAS + 32,
    BLOCK_ELEMENTS = DSC_BLOCK * DSC_BLOCK,
    MAX_BLOCKS = 5 * SCALES,
};
static const float floor_of_gradients = 1e-16F;

/* From just above the floor of gradients to 2^125. */
static float largest_value(int number, uint64_t *seed) {
    const float mantissa = number < MANTISSAS ? 1 + (float)number / MANTISSAS : 1.5F + dsc_test_random(seed) / 2;
    return ldexpf(mantissa, number % 16 ? number * 7 % 64 - 52 : 125 - number / 2);
}

/* The diagonal of each block holds its largest value, so all its rows and columns have one scale. Gives the blocks. */
static int64_t fill_blocks(float *x) {
    uint64_t seed = 1;
    int64_t at = 0;
    for (int number = 0; number < SCALES; number++) {
        const float largest = largest_value(number, &seed);
        for (u32 code = 0; code < 2 * (dsc_bits(largest) >> 16) + 2 || at % BLOCK_ELEMENTS; at++) {
            const float value = dsc_from_bf16((bf16)(code / 2 | code % 2 << 15));
            const bool is_diagonal = at / DSC_BLOCK % DSC_BLOCK == at % DSC_BLOCK;
            x[at] = is_diagonal ? largest : fabsf(value) <= largest ? value : 0;
            code += !is_diagonal && code < UINT16_MAX;
        }
    }
    return at / BLOCK_ELEMENTS;
}

static void check_form(dsc_test *t, const dsc_test_tensors *given, const char *form) {
    const float *x = given->items[0].values;
    const long rows = (long)(given->items[0].count / DSC_BLOCK);
    const char *text = dsc_arena_printf(&t->arena,
                                        "%%x = input : f32[%ld,128]\n"
                                        "%%q = quantize %%x {floor = 1e-16} : %s[%ld,128]\n"
                                        "%%read = output %%q\n",
                                        rows, form, rows);
    dsc_test own = {0};
    const dsc_test_tensors results = run_on(&own, dsc_test_device(t), text, (dsc_pass_options){0}, given);
    const float *got = dsc_test_find(&results, "read")->values;
    for (int64_t i = 0; i < given->items[0].count; i++) {
        const float scale = fmaxf(x[i - i % BLOCK_ELEMENTS], floor_of_gradients) / 448, quotient = x[i] / scale;
        const float wanted =
            scale * (form[1] == '5' ? dsc_from_e5m6(dsc_to_e5m6(quotient)) : dsc_from_e4m3(dsc_to_e4m3(quotient)));
        if (dsc_bits(got[i]) != dsc_bits(wanted))
            dsc_test_fail(__FILE__, __LINE__, "in %s at scale %a, %a reads as %a, not %a", form, scale, x[i], got[i],
                          wanted);
    }
    dsc_arena_release(&own.arena);
}

static void codes_are_those_of_the_exact_quotient(void **state) {
    dsc_test *t = *state;
    dsc_test_tensors given = {0};
    float *x = dsc_test_add(t, &given, "x", (int64_t)MAX_BLOCKS * BLOCK_ELEMENTS);
    given.items[0].count = fill_blocks(x) * BLOCK_ELEMENTS;

    int64_t missed = 0;
    for (int64_t i = 0; i < given.items[0].count; i++) {
        const float scale = x[i - i % BLOCK_ELEMENTS] / 448;
        missed += dsc_to_e4m3(x[i] * (1 / scale)) != dsc_to_e4m3(x[i] / scale);
    }
    print_message("a bare reciprocal misses %ld of %ld codes\n", (long)missed, (long)given.items[0].count);
    require(missed > 0);

    static const char *const forms[] = {"e4m3<1x128>", "e4m3<128x1>", "e5m6<rows>"};
    for (size_t i = 0; i < DSC_COUNT(forms); i++) check_form(t, &given, forms[i]);
}

/* A run stops on a loss that is not finite, which it can only do if quantizing keeps the fault. */
static void a_nan_or_an_infinity_spoils_only_its_own_block(void **state) {
    dsc_test *t = *state;
    dsc_test_tensors given = {0};
    float *x = add_random(t, &given, "x", BLOCK_ELEMENTS, DSC_F32);
    x[3 * DSC_BLOCK + 5] = NAN;
    x[70 * DSC_BLOCK + 90] = -INFINITY;
    const dsc_test_tensors results = run_text(t,
                                              "%x = input : f32[128,128]\n"
                                              "%p = quantize %x : e4m3<1x128>[128,128]\n"
                                              "%q = quantize %x {pow2} : e4m3<128x1>[128,128]\n"
                                              "%across = output %p\n%down = output %q\n",
                                              (dsc_pass_options){0}, &given);
    const float *across = dsc_test_find(&results, "across")->values, *down = dsc_test_find(&results, "down")->values;
    for (int i = 0; i < BLOCK_ELEMENTS; i++) {
        require(!isnan(across[i]) == (i / DSC_BLOCK != 3 && i / DSC_BLOCK != 70));
        require(!isnan(down[i]) == (i % DSC_BLOCK != 5 && i % DSC_BLOCK != 90));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {DSC_TEST(codes_are_those_of_the_exact_quotient),
                                       DSC_TEST(a_nan_or_an_infinity_spoils_only_its_own_block)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
