/* The executor on the CPU device, with handwritten programs and kernels. */
#include "codegen/codegen.h"
#include "tests/support/programs.h"

#include <math.h>
#include <omp.h>
#include <string.h>

static void add_instruction(dsc_test *t, dsc_program *program, dsc_phase phase, uint32_t kernel, int64_t offset) {
    dsc_instruction instruction = {.kind = kernel ? DSC_LAUNCH : DSC_CLEAR, .kernel = kernel};
    require(DSC_PUSH(&t->arena, instruction.operands, (dsc_operand){.offset = offset, .written = true}));
    require(DSC_PUSH(&t->arena, program->functions[phase], instruction));
}

/* One tensor, x, and the kernels with these bodies. */
static dsc_image image_of(dsc_test *t, const char *const *bodies, uint32_t count) {
    dsc_image image = dsc_test_manifest(t, &(dsc_tensor){"x", DSC_ROLE_ACCUMULATOR, .type = DSC_TYPE(DSC_F32, 8)}, 1);
    image.program.kernel_count = count;
    image.kernel_index = DSC_NEW(&t->arena, uint32_t, count);
    require(image.kernel_index);
    for (uint32_t i = 0; i < count; i++) {
        dsc_kernel kernel = {.name = "test", .scratch_bytes = 64};
        kernel.source = dsc_arena_printf(
            &t->arena, "void entry(float *const *operands, float *scratch) { float *x = *operands; %s; }", bodies[i]);
        require(DSC_PUSH(&t->arena, kernel.calls, (dsc_call){.entry = "entry"}));
        require(DSC_PUSH(&t->arena, image.kernels, kernel));
        image.kernel_index[i] = i;
    }
    require_ok(t, dsc_build_kernels(&t->arena, &image, NULL, &t->err));
    return image;
}

static void each_launch_runs_its_own_kernel(void **state) {
    dsc_test *t = *state;
    dsc_image image = image_of(t, (const char *[]){"x[0] += 3", "x[0] *= 5"}, 2);
    add_instruction(t, &image.program, DSC_PHASE_SETUP, 1, 0);
    add_instruction(t, &image.program, DSC_PHASE_FORWARD, 2, 0);
    add_instruction(t, &image.program, DSC_PHASE_FORWARD, 1, 16);
    add_instruction(t, &image.program, DSC_PHASE_PREPARE, 0, 0);
    dsc_test_machine *machine = dsc_test_start(t, image);
    require_ok(t, dsc_executor_run(machine->executor, DSC_PHASE_FORWARD, &t->err));
    assert_memory_equal(dsc_test_values(t, machine, "x"), ((float[8]){15, 0, 0, 0, 3}), 32);
    require_ok(t, dsc_executor_run(machine->executor, DSC_PHASE_PREPARE, &t->err));
    assert_memory_equal(dsc_test_values(t, machine, "x"), ((float[8]){0}), 32);
    dsc_test_stop(machine);
}

static void more_kernels_than_descriptors_load(void **state) {
    enum { KERNELS = 1100 };
    dsc_test *t = *state;
    dsc_image image = image_of(t, (const char *[]){"x[0] += 1", "x[1] += 1"}, 2);
    image.program.kernel_count = KERNELS;
    image.kernel_index = DSC_NEW(&t->arena, uint32_t, KERNELS);
    require(image.kernel_index);
    for (uint32_t k = 0; k < KERNELS; k++) {
        const dsc_kernel copy = image.kernels.items[k % 2];
        require(k < 2 || DSC_PUSH(&t->arena, image.kernels, copy));
        image.kernel_index[k] = k;
        add_instruction(t, &image.program, DSC_PHASE_SETUP, k + 1, 0);
    }
    dsc_test_machine *machine = dsc_test_start(t, image);
    assert_memory_equal(dsc_test_values(t, machine, "x"), ((float[2]){550, 550}), 8);
    dsc_test_stop(machine);
}

static void kernels_get_blas_threads_and_poisoned_scratch(void **state) {
    dsc_test *t = *state;
    const char *body = "int omp_get_max_threads(void);"
                       "void dsc_multiply(long, long, long, int, float *, long, float *, long, int, float *, long);"
                       "dsc_multiply(1, 1, 2, 0, (float[]){2, 3}, 2, (float[]){5, 7}, 1, 0, x, 1);"
                       "x[1] = omp_get_max_threads(), x[2] = scratch[3 * 16 - 1]";
    dsc_image image = image_of(t, &body, 1);
    add_instruction(t, &image.program, DSC_PHASE_SETUP, 1, 0);
    omp_set_num_threads(3);
    setenv("DSC_POISON", "1", 1);
    dsc_test_machine *machine = dsc_test_start(t, image);
    const float *x = dsc_test_values(t, machine, "x");
    require(x[0] == 31 && x[1] == 3 && isnan(x[2]));
    dsc_test_stop(machine);
}

static void floats_convert_and_stay_in_bounds(void **state) {
    dsc_test *t = *state;
    const dsc_tensor tensors[] = {{"half", .type = DSC_TYPE(DSC_BF16, 4)}, {"whole", .type = DSC_TYPE(DSC_I32, 4)}};
    dsc_test_machine *machine = dsc_test_start(t, dsc_test_manifest(t, tensors, 2));
    const dsc_tensor *placed = machine->image.program.tensors.items;
    const float values[] = {257, 259, -0x1p40F};
    for (int i = 0; i < 2; i++)
        require_ok(t, dsc_executor_write_floats(machine->executor, &placed[i], 1, 3, values, &t->err));
    assert_memory_equal(dsc_test_values(t, machine, "half"), ((float[]){0, 256, 260, -0x1p40F}), 16);
    assert_memory_equal(dsc_test_values(t, machine, "whole"), ((float[]){0, 257, 259, -0x1p31F}), 16);
    require_failed(t, dsc_executor_write_floats(machine->executor, placed, 2, 3, values, &t->err), "'half'");
    dsc_test_stop(machine);
}

static void what_cannot_run_is_refused(void **state) {
    dsc_test *t = *state;
    dsc_device *cpu;
    dsc_executor *executor;
    require_ok(t, dsc_cpu_open(&cpu, &t->err));
    const dsc_tensor huge = {"w", DSC_ROLE_WEIGHT, .type = DSC_TYPE(DSC_F32, 1000000, 1000000)};
    dsc_image image = dsc_test_manifest(t, (dsc_tensor[]){huge, huge, huge, huge}, 4);
    require_failed(t, dsc_executor_check_fit(cpu, &image.program, &t->err), "16000.00 GB wanted");
    require_failed(t, dsc_executor_create(cpu, &image, &executor, &t->err), "weights take 16000.00 GB");
    assert_null(executor);

    image = image_of(t, (const char *[]){"x[0] += 1"}, 1);
    add_instruction(t, &image.program, DSC_PHASE_FORWARD, 1, 0);
    image.kernels.items[0].binary = (dsc_bytes){"rubbish", 7};
    require_failed(t, dsc_executor_create(cpu, &image, &executor, &t->err), "cannot load the kernel test");
    image.program.buffers.items[0].offset = DSC_UNPLACED;
    require_rejected(t, dsc_executor_create(cpu, &image, &executor, &t->err), "memory pass");
    image.target = (dsc_target){DSC_TARGET_CUDA, "sm_90a", .wgmma = true};
    require_rejected(t, dsc_executor_create(cpu, &image, &executor, &t->err), "for a GPU (sm_90a)");
    cpu->ops->close(cpu);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DSC_TEST(each_launch_runs_its_own_kernel),
        DSC_TEST(more_kernels_than_descriptors_load),
        DSC_TEST(kernels_get_blas_threads_and_poisoned_scratch),
        DSC_TEST(floats_convert_and_stay_in_bounds),
        DSC_TEST(what_cannot_run_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
