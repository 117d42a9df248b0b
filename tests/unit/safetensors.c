/* Reading, writing and comparing tensor files, and the weights that come from them or from a seed. */
#include "runtime/checkpoint/checksum.h"
#include "runtime/checkpoint/shard.h"
#include "runtime/checkpoint/store.h"
#include "runtime/checkpoint/weights.h"
#include "runtime/jobs/diff.h"
#include "tests/support/programs.h"

#include <math.h>
#include <string.h>

#define FIXTURES DSC_SOURCE_DIR "/tests/fixtures/"
/* Headers are written with ' for ". */
#define ENTRY(name, dtype, shape, begin, end)                                                                          \
    "'" name "':{'dtype':'" dtype "','shape':[" shape "],'data_offsets':[" #begin "," #end "]}"

static const char zeros[64];

static void add_json(dsc_text *out, const char *json) {
    for (; *json; json++) dsc_text_append(out, *json == '\'' ? "\"" : json, 1);
}

static const char *make_file(dsc_test *t, const char *name, const char *entries, const void *body, size_t size) {
    const uint64_t length = strlen(entries) + 2;
    dsc_text file = {.arena = &t->arena};
    dsc_text_append(&file, (const char *)&length, sizeof length);
    add_json(&file, dsc_arena_printf(&t->arena, "{%s}", entries));
    dsc_text_append(&file, body, size);
    return dsc_test_file(t, name, file.data, file.length);
}

static void every_dtype_reads_as_floats(void **state) {
    const struct {
        const char *entry;
        const void *body;
        size_t size;
        float values[3];
    } cases[] = {
        {ENTRY("x", "F16", "3", 0, 6), (uint16_t[]){0xc500, 0x0001, 0x7c00}, 6, {-5, 0x1p-24F, INFINITY}},
        {ENTRY("x", "BF16", "3", 0, 6), (uint16_t[]){0xc0a0, 0x3f81, 0}, 6, {-5, 1 + 0x1p-7F, 0}},
        {ENTRY("x", "F64", "3", 0, 24), (double[]){-5, 0.1, 3}, 24, {-5, 0.1F, 3}},
        {ENTRY("x", "I32", "3", 0, 12), (int32_t[]){-5, 70000, 3}, 12, {-5, 70000, 3}},
        {ENTRY("x", "I64", "3", 0, 24), (int64_t[]){-5, 1LL << 40, 3}, 24, {-5, 0x1p40F, 3}},
        {ENTRY("x", "U8", "3", 0, 3), (uint8_t[]){255, 0, 3}, 3, {255, 0, 3}},
    };
    dsc_test *t = *state;
    for (size_t i = 0; i < DSC_COUNT(cases); i++) {
        const char *path = make_file(t, "x", cases[i].entry, cases[i].body, cases[i].size);
        assert_memory_equal(dsc_test_stored(t, path, "x", "[3]"), cases[i].values, sizeof cases[i].values);
    }
    const float *wanted = dsc_test_stored(t, FIXTURES "fp8_numerics/expected.safetensors", "decode.values", "[256]");
    for (int code = 0; code < 256; code++) {
        float value;
        dsc_to_floats(DSC_ELEMENT_E4M3, &(uint8_t){(uint8_t)code}, 1, &value);
        require(value == wanted[code] || (isnan(value) && isnan(wanted[code])));
    }
}

static void fp8_weights_take_the_scale_of_their_block(void **state) {
    enum { ROWS = 129, COLUMNS = 130 }; /* more than a chunk, so that a read starts within a row */
    struct {
        float scales[4];
        uint8_t codes[ROWS * COLUMNS];
    } body = {{1, 2, 3, 4}, {0}};
    memset(body.codes, 0x3c, sizeof body.codes); /* 1.5 */
    dsc_test *t = *state;
    const char *path =
        make_file(t, "w", ENTRY("w_scale_inv", "F32", "2,2", 0, 16) "," ENTRY("w", "F8_E4M3", "129,130", 16, 16786),
                  &body, sizeof body.scales + sizeof body.codes);
    const dsc_tensor weight = {"w", DSC_ROLE_WEIGHT, .type = DSC_TYPE(DSC_F32, ROWS, COLUMNS)};
    dsc_test_machine *machine = dsc_test_start(t, dsc_test_manifest(t, &weight, 1));
    require_ok(t, dsc_load_weights(machine->executor, path, &t->err));
    const float *values = dsc_test_values(t, machine, "w");
    for (int i = 0; i < ROWS * COLUMNS; i++)
        require(values[i] == 1.5F * body.scales[i / COLUMNS / 128 * 2 + i % COLUMNS / 128]);
    dsc_test_stop(machine);
}

static void bad_files_name_the_tensor(void **state) {
    static const struct {
        const char *entries;
        size_t size;
        const char *message;
    } cases[] = {
        {ENTRY("w", "F32", "2,2", 0, 16), 15, "bad: tensor 'w' is truncated"},
        {ENTRY("w", "F32", "2,2", 0, 16), 17, "bad: its last 1 bytes belong to no tensor"},
        {ENTRY("w", "F32", "2,2", 4, 20), 20, "tensor 'w' follows 4 bytes"},
        {ENTRY("w", "F32", "2,2", 0, 12), 12, "tensor 'w' has 12 bytes, but F32 of shape [2,2] needs 16"},
        {ENTRY("w", "F32", "2,2", 16, 0), 16, "tensor 'w' has the impossible offsets"},
        {ENTRY("w", "F32", "-2,-2", 0, 16), 16, "tensor 'w' has an impossible size"},
        {ENTRY("w", "F32", "4294967296,4294967296", 0, 0), 0, "tensor 'w' has an impossible size"},
        {ENTRY("w", "F32", "1,1,1,1,1,2,2", 0, 16), 16, "tensor 'w' needs a shape of at most 6"},
        {ENTRY("v", "F32", "2", 0, 8) "," ENTRY("w", "F32", "2,2", 4, 20), 20, "tensor 'w' overlaps 'v'"},
        {ENTRY("w", "F32", "2,2", 0, 16) "," ENTRY("w", "F32", "2,2", 0, 16), 16, "duplicate"},
        {"'w':{'dtype':'F32'}", 0, "tensor 'w' has a malformed entry"},
        {"'w'", 0, "bad: its header is malformed"},
        {ENTRY("v", "F32", "2,2", 0, 16), 16, "bad: tensor 'w' is missing"},
        {ENTRY("w", "F32", "4", 0, 16), 16, "tensor 'w' has shape [4], but the model needs [2,2]"},
        {ENTRY("w", "I32", "2,2", 0, 16), 16, "tensor 'w' is I32"},
        {ENTRY("w", "F8_E5M2", "2,2", 0, 4), 4, "tensor 'w' has the dtype F8_E5M2"},
        {ENTRY("w", "F8_E4M3", "2,2", 0, 4), 4, "tensor 'w_scale_inv' is missing"},
        {ENTRY("w", "F8_E4M3", "2,2", 0, 4) "," ENTRY("w_scale_inv", "F32", "2,1", 4, 12), 12,
         "need F32 of shape [1,1]"},
    };
    dsc_test *t = *state;
    const dsc_image image =
        dsc_test_manifest(t, &(dsc_tensor){"w", DSC_ROLE_WEIGHT, .type = DSC_TYPE(DSC_F32, 2, 2)}, 1);
    for (size_t i = 0; i < DSC_COUNT(cases); i++) {
        const char *path = make_file(t, "bad", cases[i].entries, zeros, cases[i].size);
        require_rejected(t, dsc_check_weights(path, &image.program, &t->err), cases[i].message);
    }
    const char *path =
        make_file(t, "good", ENTRY("w", "F32", "2,2", 0, 16) "," ENTRY("unused", "BOOL", "", 16, 17), zeros, 17);
    require_ok(t, dsc_check_weights(path, &image.program, &t->err));
    dsc_bytes whole;
    require_ok(t, dsc_read_file(&t->arena, path, 1000, &whole, &t->err));
    for (size_t size = 0; size < whole.size; size++)
        require_rejected(t, dsc_check_weights(dsc_test_file(t, "cut", whole.data, size), NULL, &t->err), "truncated");
    const char pointer[] = "version https://git-lfs.github.com/spec/v1\n";
    require_rejected(t, dsc_check_weights(dsc_test_file(t, "lfs", pointer, strlen(pointer)), NULL, &t->err), "Git LFS");
}

static dsc_status check_index(dsc_test *t, const char *weight_map) {
    dsc_text index = {.arena = &t->arena};
    add_json(&index, dsc_arena_printf(&t->arena, "\357\273\277{'weight_map':\r\n%s}", weight_map));
    dsc_test_file(t, DSC_MODEL_INDEX, index.data, index.length);
    return dsc_check_weights(t->folder, NULL, &t->err);
}

static void shards_must_match_their_index(void **state) {
    dsc_test *t = *state;
    require_rejected(t, dsc_check_weights(t->folder, NULL, &t->err), "no weights");
    make_file(t, "1", ENTRY("a", "F32", "", 0, 4), &(float){1}, 4);
    make_file(t, "2", ENTRY("b", "F32", "", 0, 4), &(float){2}, 4);
    make_file(t, "3", ENTRY("b", "F32", "", 0, 4), &(float){3}, 4);
    require_ok(t, check_index(t, "{'a':'1','b':'2'}"));
    require(*dsc_test_stored(t, t->folder, "a", "[]") == 1 && *dsc_test_stored(t, t->folder, "b", "[]") == 2);
    require_rejected(t, check_index(t, "{'a':'1','b':'1'}"), "/1: tensor 'b' is missing");
    require_rejected(t, check_index(t, "{'b':'2','c':'3'}"), "/3: tensor 'b' is also in");
    require_rejected(t, check_index(t, "{'a':'4'}"), "/4: this shard is missing; it should hold tensor 'a'");
    require_rejected(t, check_index(t, "{'a':'../1'}"), "a file in this folder");
    require_rejected(t, check_index(t, "[]"), "'weight_map' must be an object");
    require_rejected(t, check_index(t, "?"), DSC_MODEL_INDEX ":2:1:");
    require_ok(t, dsc_check_weights(FIXTURES "no_q_lora", NULL, &t->err));
}

static dsc_test_machine *drawn(dsc_test *t, int64_t experts, uint64_t seed) {
    const dsc_tensor tensors[] = {
        {"e.*.w", DSC_ROLE_WEIGHT, .type = DSC_TYPE(DSC_F32, experts, 100, 200), .mean = 3, .std = 2,
         .by_expert = true},
        {"norm", DSC_ROLE_WEIGHT, .type = DSC_TYPE(DSC_F32, 3), .mean = 1},
        {"m", DSC_ROLE_MOMENT, .type = DSC_TYPE(DSC_BF16, 3)},
    };
    dsc_test_machine *machine = dsc_test_start(t, dsc_test_manifest(t, tensors, DSC_COUNT(tensors)));
    require_ok(t, dsc_draw_weights(machine->executor, seed, &t->err));
    return machine;
}

enum { EXPERT = 100 * 200 };

static void drawn_weights_are_normal_and_keyed_by_name(void **state) {
    dsc_test *t = *state;
    dsc_test_machine *machines[] = {drawn(t, 2, 7), drawn(t, 1, 7), drawn(t, 1, 8)};
    const float *w = dsc_test_values(t, machines[0], "e.*.w");
    double sum = 0, squares = 0, fourths = 0, products = 0;
    for (int i = 0; i < EXPERT; i++) {
        const double z = (w[i] - 3) / 2;
        sum += z, squares += z * z, fourths += z * z * z * z, products += z * (w[EXPERT + i] - 3) / 2;
    }
    require(fabs(sum / EXPERT) < 0.03 && fabs(squares / EXPERT - 1) < 0.04); /* four standard errors each */
    require(fabs(fourths / EXPERT - 3) < 0.28 && fabs(products / EXPERT) < 0.03);
    assert_memory_equal(dsc_test_values(t, machines[0], "norm"), ((float[]){1, 1, 1}), 12);
    assert_memory_equal(w, dsc_test_values(t, machines[1], "e.*.w"), EXPERT * sizeof *w);
    assert_memory_not_equal(w, dsc_test_values(t, machines[2], "e.*.w"), 16);
    for (size_t i = 0; i < DSC_COUNT(machines); i++) dsc_test_stop(machines[i]);
}

static void written_tensors_load_back(void **state) {
    dsc_test *t = *state;
    dsc_test_machine *from = drawn(t, 2, 1), *to = drawn(t, 2, 2);
    const dsc_tensor *moment = dsc_program_tensor(&from->image.program, "m");
    const char *path = dsc_test_path(t, "saved");
    require_ok(t, dsc_executor_write_floats(from->executor, moment, 0, 3, (float[]){1, -2.5F, 3}, &t->err));
    dsc_checkpoint_shard all;
    uint32_t crc = 0;
    dsc_bytes file;
    require_ok(t, dsc_find_checkpoint_shard(&t->arena, from->executor, NULL, &all, &t->err));
    dsc_shared_file shared;
    require_ok(t, dsc_shared_file_open(&shared, NULL, path, &t->err));
    require_ok(t, dsc_write_checkpoint_shard(&all, NULL, from->executor, &shared, &crc, &t->err));
    require_ok(t, dsc_shared_file_finish(&shared, &t->err));
    dsc_shared_file_close(&shared);
    require_ok(t, dsc_read_file(&t->arena, path, 1 << 20, &file, &t->err));
    require(crc == dsc_crc(0, file) && dsc_crc(0, (dsc_bytes){"123456789", 9}) == 0xcbf43926);
    require(strstr(dsc_test_text(t, path) + 8, "\"m\":{\"dtype\":\"BF16\""));
    const float *w = dsc_test_values(t, from, "e.*.w");
    assert_memory_equal(dsc_test_stored(t, path, "e.1.w", "[100,200]"), w + EXPERT, EXPERT * sizeof *w);

    require_ok(t, dsc_executor_write_floats(from->executor, moment, 0, 1, &(float){NAN}, &t->err));
    require_ok(t, dsc_shared_file_open(&shared, NULL, dsc_test_path(t, "other"), &t->err));
    require_failed(t, dsc_write_checkpoint_shard(&all, NULL, from->executor, &shared, &crc, &t->err),
                   "'m' is not finite");
    dsc_shared_file_close(&shared);
    require_ok(t, dsc_load_weights(to->executor, path, &t->err));
    require_ok(t, dsc_load_moments(to->executor, path, &t->err));
    assert_memory_equal(dsc_test_values(t, to, "e.*.w"), w, sizeof *w * 2 * EXPERT);
    assert_memory_equal(dsc_test_values(t, to, "m"), ((float[]){1, -2.5F, 3}), 12);
    dsc_test_stop(from);
    dsc_test_stop(to);
}

/* Against x = [3,4] and zero = 0. */
static dsc_status diff(dsc_test *t, const char *entries, const float values[3], double tolerance, const char *line) {
    const dsc_diff_options options = {
        make_file(t, "got", entries, values, 12),
        make_file(t, "wanted", ENTRY("x", "I32", "2", 0, 8) "," ENTRY("zero", "I32", "", 8, 12), (int[]){3, 4, 0}, 12),
        tolerance >= 0, tolerance};
    char text[4096] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    const dsc_status status = dsc_diff(&options, out, &t->err);
    fclose(out);
    if (!strstr(text, line)) dsc_test_fail(__FILE__, __LINE__, "no \"%s\" in:\n%s", line, text);
    return status;
}

static void diff_measures_each_shared_tensor(void **state) {
    dsc_test *t = *state;
    const char *both = ENTRY("x", "F32", "2", 0, 8) "," ENTRY("zero", "F32", "", 8, 12);
    const char *extra = ENTRY("x", "F32", "2", 0, 8) "," ENTRY("y", "F32", "", 8, 12);
    require_ok(t, diff(t, both, (float[]){3, 4, 0}, 0, "worst of 2: 0.000e+00"));
    require_ok(t, diff(t, extra, (float[]){3, 5, 0}, 0.21, "2.000e-01   1.000e+00  x\n"));
    require_ok(t, diff(t, extra, (float[]){3, 5, 0}, -1, "/got: y\n"));
    require_failed(t, diff(t, extra, (float[]){3, 5, 0}, 0.19, "/wanted: zero\n"), "the worst is 'x'");
    require_failed(t, diff(t, both, (float[]){3, NAN, 0}, 1, "inf  x\n"), "1 of 2");
    require_failed(t, diff(t, both, (float[]){3, 4, 1}, 1, "inf   1.000e+00  zero\n"), "'zero'");
    require_failed(t, diff(t, ENTRY("x", "F32", "3", 0, 12), (float[3]){0}, 1, "x: [3] against [2]"), "'x'");
    require_failed(t, diff(t, ENTRY("y", "F32", "3", 0, 12), (float[3]){0}, 1, "only in"), "no tensor in common");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DSC_TEST(every_dtype_reads_as_floats),
        DSC_TEST(fp8_weights_take_the_scale_of_their_block),
        DSC_TEST(bad_files_name_the_tensor),
        DSC_TEST(shards_must_match_their_index),
        DSC_TEST(drawn_weights_are_normal_and_keyed_by_name),
        DSC_TEST(written_tensors_load_back),
        DSC_TEST(diff_measures_each_shared_tensor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
