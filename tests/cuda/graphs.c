/* Which instructions the executor replays as CUDA graphs, on the emulator. */
#include "codegen/codegen.h"
#include "runtime/comm/transport.h"
#include "runtime/device/cuda_state.h"
#include "tests/support/programs.h"

static const char source[] = "struct arguments { float *x; };\n"
                             "extern \"C\" __global__ void add_grid(arguments a) { *a.x += 1; }\n";

static const dsc_device_ops *own_ops;
static struct { int launches, replays; } calls;

static dsc_status count_launch(dsc_device *device, const dsc_bound_kernel *bound, dsc_error *err) {
    calls.launches++;
    return own_ops->launch(device, bound, err);
}

static dsc_status count_replay(dsc_device *device, dsc_device_graph *graph, dsc_error *err) {
    calls.replays++;
    return own_ops->replay(device, graph, err);
}

static dsc_device *open_counting_device(dsc_test *t) {
    static dsc_device_ops counting;
    dsc_device *device = NULL;
    require_ok(t, dsc_cuda_open(&device, &t->err));
    counting = *(own_ops = device->ops);
    counting.launch = count_launch;
    counting.replay = count_replay;
    device->ops = &counting;
    return device;
}

/* One tensor, and a persistent kernel that adds its number of blocks to that. */
static dsc_image image_for(dsc_test *t, const dsc_device *device) {
    static uint32_t kernel_index;
    dsc_image image = dsc_test_manifest(t, &(dsc_tensor){"x", DSC_ROLE_ACCUMULATOR, .type = DSC_TYPE(DSC_F32, 1)}, 1);
    dsc_kernel kernel = {.name = "add_grid", .source = source};
    dsc_call call = {
        .entry = "add_grid", .grid = {9, 1, 1}, .threads = 1, .persistent_multiple = 1, .argument_bytes = 8};
    require(DSC_PUSH(&t->arena, call.fields, (dsc_field){.operand = 0}));
    require(DSC_PUSH(&t->arena, kernel.calls, call) && DSC_PUSH(&t->arena, image.kernels, kernel));
    image.target = device->target;
    image.program.kernel_count = 1;
    image.kernel_index = &kernel_index;
    require_ok(t, dsc_build_kernels(&t->arena, &image, NULL, &t->err));
    return image;
}

static void add(dsc_test *t, dsc_image *image, dsc_instruction_kind kind, int times) {
    dsc_instruction instruction = {kind, .kernel = kind == DSC_LAUNCH, .group = DSC_GROUP_ALL, .count = 1};
    require(DSC_PUSH(&t->arena, instruction.operands, (dsc_operand){.written = true}));
    for (int i = 0; i < times; i++)
        require(DSC_PUSH(&t->arena, image->program.functions[DSC_PHASE_FORWARD], instruction));
}

/* Runs the forward twice, and counts the calls that this takes. */
static void expect(dsc_test *t, dsc_device *device, const dsc_image *image, dsc_executor_options options, float x,
                   int launches, int replays) {
    dsc_executor *executor = NULL;
    require_ok(t, dsc_executor_create_in(device, image, &options, &executor, &t->err));
    calls.launches = calls.replays = 0;
    for (int i = 0; i < 2; i++) require_ok(t, dsc_executor_run(executor, DSC_PHASE_FORWARD, &t->err));
    float got = 0;
    require_ok(t, dsc_executor_read(executor, image->program.tensors.items, 0, 1, &got, &t->err));
    dsc_executor_destroy(executor);
    require(got == x);
    assert_int_equal(calls.launches, launches);
    assert_int_equal(calls.replays, replays);
}

static void a_function_is_one_graph_unless_traced_or_turned_off(void **state) {
    dsc_test *t = *state;
    dsc_device *device = open_counting_device(t);
    dsc_image image = image_for(t, device);
    add(t, &image, DSC_LAUNCH, 2);
    add(t, &image, DSC_CLEAR, 1);
    add(t, &image, DSC_LAUNCH, 3);
    expect(t, device, &image, (dsc_executor_options){0}, 3 * 4, 0, 2);
    expect(t, device, &image, (dsc_executor_options){.trace = true}, 3 * 4, 10, 0);
    setenv("DSC_NO_CUDA_GRAPHS", "1", 1);
    expect(t, device, &image, (dsc_executor_options){0}, 3 * 4, 10, 0);
    unsetenv("DSC_NO_CUDA_GRAPHS");
    device->ops->close(device);
}

static void graphs_end_at_transfers_and_fences_and_leave_the_comm_sms(void **state) {
    enum { LONG_RUN = DSC_LAUNCHES_BETWEEN_FENCES + 2 };
    dsc_test *t = *state;
    dsc_device *device = open_counting_device(t);
    dsc_image image = image_for(t, device);
    add(t, &image, DSC_LAUNCH, 2);
    add(t, &image, DSC_ALL_REDUCE, 1);
    add(t, &image, DSC_LAUNCH, 1);
    add(t, &image, DSC_WAIT, 1);
    add(t, &image, DSC_LAUNCH, LONG_RUN);
    expect(t, device, &image, (dsc_executor_options){.comm_sms = 1}, 2 * (3 + LONG_RUN) * 3, 2, 2 * 3);
    device->ops->close(device);
}

static dsc_cu_result lack_memory(dsc_cu_graph_exec *executable, dsc_cu_graph graph, unsigned long long flags) {
    (void)executable, (void)graph, (void)flags;
    return DSC_CUDA_ERROR_OUT_OF_MEMORY;
}

static void what_does_not_fit_in_graphs_is_launched(void **state) {
    dsc_test *t = *state;
    dsc_device *device = open_counting_device(t);
    dsc_image image = image_for(t, device);
    add(t, &image, DSC_CLEAR, 4095);
    add(t, &image, DSC_LAUNCH, 3);
    expect(t, device, &image, (dsc_executor_options){0}, 3 * 4, 4, 2);
    dsc_as_cuda(device)->driver.cuGraphInstantiateWithFlags = lack_memory;
    expect(t, device, &image, (dsc_executor_options){0}, 3 * 4, 6, 0);
    device->ops->close(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DSC_TEST(a_function_is_one_graph_unless_traced_or_turned_off),
        DSC_TEST(graphs_end_at_transfers_and_fences_and_leave_the_comm_sms),
        DSC_TEST(what_does_not_fit_in_graphs_is_launched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
