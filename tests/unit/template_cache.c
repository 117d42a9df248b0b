/* The templates of generating, against their definitions: store and attend, and matmuls of few rows. */
#include "tests/unit/templates.h"

typedef struct {
    int dtype;
    bool is_shared;
    int heads, qk_dim, v_dim;
} attend_case;

enum { SLOTS = 2, CONTEXT = 70, ROWS = 6 };

static void attend_by_definition(const attend_case *c, const float *q, const float *cache, int64_t cache_slot,
                                 int64_t head, double *out) {
    const int64_t key_heads = c->is_shared ? 1 : c->heads;
    double total = 0;
    for (int64_t at = cache_slot / CONTEXT * CONTEXT; at <= cache_slot; at++) {
        const float *key = cache + (at * key_heads + head % key_heads) * c->qk_dim;
        double score = 0;
        for (int i = 0; i < c->qk_dim; i++) score += (double)q[i] * key[i];
        total += score = exp(score / 4);
        for (int i = 0; i < c->v_dim; i++) out[i] += score * key[i];
    }
    for (int i = 0; i < c->v_dim; i++) out[i] /= total;
}

static void check_attend(dsc_test *t, attend_case c) {
    static const int cache_slots[ROWS] = {0, -1, 2 * CONTEXT - 1, CONTEXT + 2, 2 * CONTEXT, CONTEXT + 2};
    const char *type = c.dtype == DSC_BF16 ? "bf16" : "f32";
    const int width = (c.is_shared ? 1 : c.heads) * c.qk_dim;
    const char *text = dsc_arena_printf(
        &t->arena,
        "%%cache = state {role = \"cache\"} : %s[2,70,%d]\n%%old = input : %s[2,70,%d]\n%%new = input : f32[6,%d]\n"
        "%%q = input : %s[6,%d,%d]\n%%places = input : i32[6]\n%%filled = assign %%cache, %%old\n"
        "%%stored = store %%filled, %%new, %%places\n%%apart = reshape %%stored : %s[2,70,%d,%d]\n"
        "%%mixed = attend %%q, %%%s, %%%s, %%places {scale = 0.25} : %s[6,%d,%d]\n%%out = output %%mixed\n",
        type, width, type, width, width, type, c.heads, c.qk_dim, type, width / c.qk_dim, c.qk_dim,
        c.is_shared ? "stored" : "apart", c.is_shared ? "stored" : "apart", type, c.heads, c.v_dim);
    dsc_test_tensors given = {0};
    float *cache = add_random(t, &given, "old", (int64_t)SLOTS * CONTEXT * width, c.dtype);
    const float *fresh = add_random(t, &given, "new", (int64_t)ROWS * width, c.dtype);
    const float *q = add_random(t, &given, "q", (int64_t)ROWS * c.heads * c.qk_dim, c.dtype);
    float *given_cache_slots = dsc_test_add(t, &given, "places", ROWS);
    for (int row = 0; row < ROWS; row++) given_cache_slots[row] = (float)cache_slots[row];
    const dsc_test_tensors results = run_text(t, text, (dsc_pass_options){0}, &given);

    double *wanted = zeroed(t, (int64_t)ROWS * c.heads * c.v_dim, sizeof *wanted);
    for (int64_t row = 0; row < ROWS; row++)
        if (cache_slots[row] >= 0 && cache_slots[row] < SLOTS * CONTEXT)
            memcpy(cache + (int64_t)cache_slots[row] * width, fresh + row * width, (size_t)width * sizeof *cache);
    for (int64_t i = 0; i < (int64_t)ROWS * c.heads; i++)
        if (cache_slots[i / c.heads] >= 0 && cache_slots[i / c.heads] < SLOTS * CONTEXT)
            attend_by_definition(&c, q + i * c.qk_dim, cache, cache_slots[i / c.heads], i % c.heads,
                                 wanted + i * c.v_dim);
    require(dsc_test_distance(dsc_test_find(&results, "cache")->values, cache, (int64_t)SLOTS * CONTEXT * width) == 0);
    require_close(t, &results, "out", wanted, c.dtype == DSC_BF16 ? 0x1p-9 : 1e-6, text);
}

static void rows_see_their_slot_up_to_their_cache_slot(void **state) {
    check_attend(*state, (attend_case){DSC_BF16, true, 2, 300, 270});
    check_attend(*state, (attend_case){DSC_F32, false, 3, 11, 7});
}

/* The program gives back its rounded operands, so one limit holds at every precision. */
static void check_matmul(dsc_test *t, const char *x_form, const char *w_form, int64_t m, int64_t k, bool picks) {
    enum { N = 131, GROUPS = 3 };
    const char *w_shape = dsc_arena_printf(&t->arena, "[%s131,%d]", picks ? "3," : "", (int)k);
    const char *text = dsc_arena_printf(
        &t->arena,
        "%%x = input : f32[%d,%d]\n%%w = input : f32%s\n%%picks = input : i32[%d]\n%%bias = input : f32[%d,131]\n"
        "%%a = %s %%x : %s[%d,%d]\n%%b = %s %%w : %s%s\n%%product = matmul %%a, %%b%s {tb}\n"
        "%%sum = add %%product, %%bias\n%%out = output %%sum\n%%rounded_x = output %%a\n%%rounded_w = output %%b\n",
        (int)m, (int)k, w_shape, (int)m, (int)m, *x_form == 'e' ? "quantize" : "cast", x_form, (int)m, (int)k,
        *x_form == 'e' ? "quantize" : "cast", w_form, w_shape, picks ? ", %picks" : "");
    require(text);
    dsc_test_tensors given = {0};
    const float *chosen = add_indices(t, &given, "picks", m, -1, GROUPS),
                *bias = add_random(t, &given, "bias", m * N, DSC_F32);
    dsc_module module = dsc_test_parse(t, "phase decode\n%s", text);
    dsc_device *device = dsc_test_device(t);
    const dsc_image image = dsc_test_compile(t, &module, &(dsc_pass_options){0}, &device->target);
    const dsc_test_tensors results = dsc_test_run(t, device, &image, &given);
    const float *x = dsc_test_find(&results, "rounded_x")->values, *w = dsc_test_find(&results, "rounded_w")->values;
    double *wanted = zeroed(t, m * N, sizeof *wanted);
    for (int64_t i = 0; i < m * N; i++) {
        const int64_t row = i / N, group = picks ? DSC_CLAMP((int64_t)chosen[row], 0, GROUPS - 1) : 0;
        wanted[i] = bias[i];
        for (int64_t j = 0; j < k; j++) wanted[i] += (double)x[row * k + j] * w[(group * N + i % N) * k + j];
    }
    require_close(t, &results, "out", wanted, 1e-6, text);
}

static void few_rows_meet_their_matrices(void **state) {
    check_matmul(*state, "f32", "f32", 3, 203, false);
    check_matmul(*state, "e4m3<1x128>", "e4m3<128x128>", 37, 144, true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DSC_TEST(rows_see_their_slot_up_to_their_cache_slot),
        DSC_TEST(few_rows_meet_their_matrices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
