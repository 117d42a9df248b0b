/* The payload of a compiled executable. */
#include "runtime/bundle.h"
#include "tests/support/programs.h"

#include <string.h>
#include <unistd.h>

static const dsc_bytes runner = {"runner", 6};
static const dsc_field field = {
    64, DSC_WORKSPACE, 1LL << 33, true, {DSC_BF16, 3, {4, 5, 6}, {16, 32}, {7, 8, 9}, 128, 256}};

static dsc_image example_image(dsc_test *t, const char *tensor_name) {
    dsc_image image =
        dsc_test_manifest(t, &(dsc_tensor){tensor_name, DSC_ROLE_WEIGHT, .type = DSC_TYPE(DSC_F32, 2), .std = 0.1}, 1);
    image.target = (dsc_target){.kind = DSC_TARGET_CUDA, .arch = "sm_90a", .wgmma = true, .deterministic = true};
    dsc_call call = {"entry", {1, 2, 3}, 384, 1000, 2, 192, {0}};
    dsc_kernel kernel = {"gemm", "source", true, {"a\0b", 3}, 512, 4, .variant = "wgmma"};
    require(DSC_PUSH(&t->arena, call.fields, field) && DSC_PUSH(&t->arena, kernel.calls, call));
    require(DSC_PUSH(&t->arena, image.kernels, (dsc_kernel){0}) && DSC_PUSH(&t->arena, image.kernels, kernel));
    image.program.kernel_count = 3;
    image.kernel_index = dsc_arena_copy(&t->arena, (uint32_t[]){1, 0, 1}, 3, sizeof(uint32_t));
    return image;
}

static const char *write_example(dsc_test *t) {
    dsc_bundle bundle = {0};
    require(DSC_PUSH(&t->arena, bundle.texts, (dsc_named_text){"spec", {"version: 1\n", 11}}));
    require(DSC_PUSH(&t->arena, bundle.images, (dsc_named_image){"train", example_image(t, "w \"1\"")}));
    require(DSC_PUSH(&t->arena, bundle.self_checks,
                     (dsc_self_check){"wgmma", example_image(t, "fast"), example_image(t, "portable")}));
    const char *path = dsc_test_path(t, "exe");
    require_ok(t, dsc_bundle_write(path, runner, &bundle, &t->err));
    return path;
}

static void check_call(const dsc_call *call) {
    assert_string_equal(call->entry, "entry");
    require(call->grid[2] == 3 && call->threads == 384 && call->shared_bytes == 1000);
    require(call->persistent_multiple == 2 && call->argument_bytes == 192 && call->fields.count == 1);
    const dsc_field *got = call->fields.items;
    require(got->position == 64 && got->operand == DSC_WORKSPACE && got->offset == field.offset && got->is_map);
    assert_memory_equal(&got->map, &field.map, sizeof field.map);
}

static void check_image(const dsc_image *image, const char *tensor_name) {
    require(image && image->target.kind == DSC_TARGET_CUDA && image->target.wgmma && image->kernels.count == 2);
    assert_string_equal(image->target.arch, "sm_90a");
    const dsc_tensor *tensor = dsc_program_tensor(&image->program, tensor_name);
    require(tensor && tensor->std == 0.1);
    assert_memory_equal(image->kernel_index, ((uint32_t[]){1, 0, 1}), 12);
    const dsc_kernel *kernel = &image->kernels.items[1];
    require(!strcmp(kernel->name, "gemm") && !strcmp(kernel->variant, "wgmma") && !kernel->source && kernel->contracts);
    require(kernel->binary.size == 3 && !memcmp(kernel->binary.data, "a\0b", 3));
    require(kernel->scratch_bytes == 512 && kernel->cleared_bytes == 4 && kernel->calls.count == 1);
    check_call(kernel->calls.items);
}

static void everything_reads_back(void **state) {
    dsc_test *t = *state;
    const char *path = write_example(t);
    require(access(path, X_OK) == 0 && !memcmp(dsc_test_text(t, path), runner.data, runner.size));
    dsc_bundle bundle;
    require_ok(t, dsc_bundle_read(&t->arena, path, &bundle, &t->err));
    const dsc_bytes *spec = dsc_bundle_text(&bundle, "spec");
    require(spec && !strcmp(spec->data, "version: 1\n"));
    require(!dsc_bundle_text(&bundle, "train") && !dsc_bundle_image(&bundle, "spec"));
    check_image(dsc_bundle_image(&bundle, "train"), "w \"1\"");
    require(bundle.self_checks.count == 1 && !strcmp(bundle.self_checks.items->variant, "wgmma"));
    check_image(&bundle.self_checks.items->fast, "fast");
    check_image(&bundle.self_checks.items->portable, "portable");
}

static void any_damage_is_noticed(void **state) {
    dsc_test *t = *state;
    dsc_bundle bundle;
    dsc_bytes file;
    require_ok(t, dsc_read_file(&t->arena, write_example(t), INT32_MAX, &file, &t->err));
    char *bytes = dsc_arena_string(&t->arena, file.data, file.size);
    require(bytes);
    for (size_t at = file.size - 1; at >= runner.size; at -= at > file.size - 64 || at < 64 ? 1 : 7) {
        const char *cause = at >= file.size - 8    ? "no compiled model"
                            : at >= file.size - 16 ? "has version"
                                                   : "damaged";
        bytes[at] ^= 0x40;
        require_rejected(t, dsc_bundle_read(&t->arena, dsc_test_file(t, "bad", bytes, file.size), &bundle, &t->err),
                         cause);
        bytes[at] ^= 0x40;
    }
    require_rejected(t, dsc_bundle_read(&t->arena, dsc_test_file(t, "cut", bytes, 3), &bundle, &t->err), "cut short");
    require_rejected(t, dsc_bundle_read(&t->arena, DSC_OWN_EXECUTABLE, &bundle, &t->err), "unit_bundle: it holds no");
}

int main(void) {
    const struct CMUnitTest tests[] = {DSC_TEST(everything_reads_back), DSC_TEST(any_damage_is_noticed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
