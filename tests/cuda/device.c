/* The CUDA device on the emulator, with small hand-written kernels: what it passes to them, and what it reports. */
#include "runtime/device/device.h"
#include "codegen/codegen.h"
#include "runtime/device/cuda_state.h"
#include "tests/emulator/machine.h"
#include "tests/support/test.h"

#include <string.h>

enum { WORDS = 256, BYTES = WORDS * sizeof(int32_t) };

static const char source[] =
    "struct arguments { int *out, *workspace; };\n"
    "struct mapped { int *out; struct __align__(64) { int words[32]; } map; };\n"
    "#define T threadIdx.x\n"
    "extern \"C\" __global__ void count(arguments a) { if (!T) a.out[0] = gridDim.x, a.out[1] = ++*a.workspace; }\n"
    "extern \"C\" __global__ void __launch_bounds__(64) reverse(arguments a) {\n"
    "    DSC_DYNAMIC_SHARED(memory);\n"
    "    int *words = (int *)(memory + 60000);\n"
    "    words[T] = __shfl_xor_sync(~0u, T, 1);\n"
    "    __syncthreads();\n"
    "    a.out[T] = words[63 - T];\n"
    "}\n"
    "extern \"C\" __global__ void copy_map(const __grid_constant__ mapped a) { a.out[T] = a.map.words[T]; }\n"
    "extern \"C\" __global__ void race(arguments a) { a.out[0] = blockIdx.x; }\n"
    "extern \"C\" __global__ void two_barriers(arguments a) {\n"
    "    if (T < 5) __syncthreads();\n"
    "    else __syncthreads();\n"
    "}\n"
    "extern \"C\" __global__ void early_exit(arguments a) { if (T) __syncthreads(); }\n"
    "extern \"C\" __global__ void lone_shuffle(arguments a) { if (T == 3) __shfl_xor_sync(~0u, 1, 1); }\n"
    "extern \"C\" __global__ void hang(arguments a) { emulator::wait_until([] { return false; }); }\n";

typedef struct {
    dsc_test *t;
    dsc_device *device;
    dsc_address memory; /* the output, then the workspace */
    dsc_kernel kernel;
    dsc_call call;
    dsc_field fields[2];
    int32_t out[WORDS];
} bench;

static void open_bench(bench *b, dsc_test *t, const char *capability, const char *entry) {
    setenv("DSC_EMULATOR_CAPABILITY", capability, 1);
    *b = (bench){
        .t = t,
        .kernel = {.name = "sample", .source = source, .calls = {&b->call, 1, 0}},
        .call = {.grid = {1, 1, 1}, .threads = 64, .argument_bytes = 16, .fields = {b->fields, 2, 0}},
        .fields = {{.operand = 0}, {.position = 8, .operand = DSC_WORKSPACE, .offset = 4}},
    };
    snprintf(b->call.entry, sizeof b->call.entry, "%s", entry);
    require_ok(t, dsc_cuda_open(&b->device, &t->err));
    require_ok(t, b->device->ops->allocate(b->device, BYTES + BYTES, &b->memory, &t->err));
    dsc_image image = {.target = b->device->target, .kernels = {&b->kernel, 1, 0}};
    require_ok(t, dsc_build_kernels(&t->arena, &image, NULL, &t->err));
}

static void close_bench(bench *b) {
    b->device->ops->release(b->device, b->memory);
    b->device->ops->close(b->device);
}

static dsc_status run(bench *b) {
    const dsc_device_ops *ops = b->device->ops;
    dsc_error *err = &b->t->err;
    dsc_loaded_kernel *loaded = NULL;
    dsc_bound_kernel *bound = NULL;
    DSC_TRY(ops->load(b->device, &b->t->arena, &b->kernel, &loaded, err));
    dsc_status status = ops->bind(b->device, &b->t->arena, loaded, &b->memory, 1, b->memory + BYTES, &bound, err);
    if (status == DSC_OK) status = ops->launch(b->device, bound, err);
    if (status == DSC_OK) status = ops->wait(b->device, 0.01, err);
    if (status == DSC_OK) status = ops->read(b->device, b->out, b->memory, BYTES, err);
    ops->unload(b->device, loaded);
    return status;
}

static void persistent_grids_fit_the_card_and_the_workspace_is_cleared(void **state) {
    static const uint32_t cases[][3] = {{9, 0, 9}, {9, 1, 4}, {9, 3, 3}, {3, 2, 2}, {1, 2, 2}};
    bench b;
    open_bench(&b, *state, "8.0", "count");
    b.kernel.cleared_bytes = 8;
    for (size_t i = 0; i < DSC_COUNT(cases); i++) {
        b.call.grid[0] = cases[i][0];
        b.call.persistent_multiple = cases[i][1];
        require_ok(b.t, run(&b));
        assert_int_equal(b.out[0], cases[i][2]);
        assert_int_equal(b.out[1], cases[i][2]);
    }
    close_bench(&b);
}

static void shared_memory_is_asked_for_and_bounded(void **state) {
    bench b;
    open_bench(&b, *state, "8.6", "reverse");
    b.call.shared_bytes = 60256;
    require_ok(b.t, run(&b));
    for (int i = 0; i < 64; i++) assert_int_equal(b.out[i], (63 - i) ^ 1);
    b.call.shared_bytes = 120000;
    require_failed(b.t, run(&b), "needs 120000 bytes of shared memory, and emulated GPU (CUDA 13.0) has 101376");
    b.call.shared_bytes = 60252;
    require_failed(b.t, run(&b), "wrote past its 60252 bytes");
    close_bench(&b);
}

static void tensor_maps_are_encoded_in_place(void **state) {
    bench b;
    open_bench(&b, *state, "9.0", "copy_map");
    b.call.threads = 32;
    b.call.argument_bytes = 192;
    b.fields[1] = (dsc_field){64, 0, 16, true, {DSC_BF16, 2, {40, 5}, {96}, {32, 8}, 64, 128}};
    require_ok(b.t, run(&b));
    emulator_tensor_map map;
    memcpy(&map, b.out, sizeof map);
    require((uintptr_t)map.address == b.memory + 16 && map.rank == 2 && map.swizzle_bytes == 64);
    require(map.sizes[0] == 40 && map.sizes[1] == 5 && map.stride_bytes[0] == 2 && map.stride_bytes[1] == 96);
    require(map.box[0] == 32 && map.box[1] == 8);
    b.fields[1].map.stride_bytes[0] = 88;
    require_failed(b.t, run(&b), "tensor map that is argument 1 of copy_map: stride 1 is 88");
    b.fields[1].position = 128;
    require_failed(b.t, run(&b), "argument 1 of copy_map does not fit");
    close_bench(&b);
}

static void bad_launches_and_copies_are_refused(void **state) {
    bench b;
    open_bench(&b, *state, "8.0", "reverse");
    dsc_error *err = &b.t->err;
    b.call.threads = 65;
    require_failed(b.t, run(&b), "cannot launch the kernel sample: a block of 65 threads");
    b.call.grid[1] = 65536;
    require_failed(b.t, run(&b), "the grid (1, 65536, 1)");
    b.call.entry[0] = 'x';
    require_failed(b.t, run(&b), "cannot find xeverse in the kernel sample");
    b.kernel.binary = (dsc_bytes){source, sizeof source};
    require_failed(b.t, run(&b), "the driver may be older");
    require_failed(b.t, b.device->ops->write(b.device, b.memory + BYTES + 1, b.out, BYTES, err), "not within");
    dsc_address address = 0;
    require_failed(b.t, b.device->ops->allocate(b.device, (int64_t)5 << 30, &address, err), "5.00 GiB is needed");
    close_bench(&b);
}

static void a_written_buffer_may_be_reused_at_once(void **state) {
    bench b;
    open_bench(&b, *state, "8.0", "count");
    b.out[0] = 7;
    require_ok(b.t, b.device->ops->write(b.device, b.memory, b.out, BYTES, &b.t->err));
    b.out[0] = 8;
    require_ok(b.t, b.device->ops->read(b.device, b.out, b.memory, BYTES, &b.t->err));
    assert_int_equal(b.out[0], 7);
    close_bench(&b);
}

static void writes_wrap_around_the_staging_ring(void **state) {
    enum { COUNT = (2 * DSC_STAGING_SLOTS + 1) * (DSC_STAGING_SLOT_BYTES / 4) + 3, SIZE = 4 * COUNT };
    bench b;
    open_bench(&b, *state, "8.0", "count");
    const dsc_device_ops *ops = b.device->ops;
    int32_t *values = DSC_NEW(&b.t->arena, int32_t, COUNT);
    dsc_address address = 0;
    require_ok(b.t, ops->allocate(b.device, SIZE, &address, &b.t->err));
    for (int32_t i = 0; i < COUNT; i++) values[i] = i;
    require(ops->write_would_wait(b.device, SIZE));
    require_ok(b.t, ops->write(b.device, address, values, SIZE, &b.t->err));
    memset(values, 0, SIZE);
    require_ok(b.t, ops->read(b.device, values, address, SIZE, &b.t->err));
    for (int32_t i = 0; i < COUNT; i++) require(values[i] == i);
    ops->release(b.device, address);
    close_bench(&b);
}

/* Behind a kernel that never ends, any wait for the stream is an error. */
static void a_write_waits_only_when_the_ring_is_full(void **state) {
    bench b;
    open_bench(&b, *state, "8.0", "hang");
    const dsc_device_ops *ops = b.device->ops;
    require_failed(b.t, run(&b), "did not finish");
    for (int i = 0; i < DSC_STAGING_SLOTS; i++) {
        require(!ops->write_would_wait(b.device, BYTES));
        require(ops->write_would_wait(b.device, DSC_STAGING_SLOT_BYTES + 1) == (i == DSC_STAGING_SLOTS - 1));
        require_ok(b.t, ops->write(b.device, b.memory, b.out, BYTES, &b.t->err));
    }
    require(ops->write_would_wait(b.device, BYTES));
    require_failed(b.t, ops->write(b.device, b.memory, b.out, BYTES, &b.t->err), "cannot copy to the GPU");
    close_bench(&b);
}

static void the_emulator_notices_pinned_memory_that_is_reused_early(void **state) {
    bench b;
    open_bench(&b, *state, "8.0", "count");
    require_ok(b.t, b.device->ops->write(b.device, b.memory, b.out, BYTES, &b.t->err));
    dsc_as_cuda(b.device)->staging.memory[BYTES - 1] ^= 1;
    require_failed(b.t, run(&b), "pinned memory was changed");
    close_bench(&b);
}

typedef struct {
    bench *b;
    dsc_bound_kernel *bound;
    bool reads;
} graph_work;

static dsc_status queue_work(void *context, dsc_error *err) {
    const graph_work *work = context;
    bench *b = work->b;
    const dsc_device_ops *ops = b->device->ops;
    DSC_TRY(ops->launch(b->device, work->bound, err));
    DSC_TRY(ops->copy(b->device, b->memory + 8, b->memory + 4, 4, err));
    DSC_TRY(ops->fill(b->device, b->memory + 4, 0, 4, err));
    return work->reads ? ops->read(b->device, b->out, b->memory, BYTES, err) : DSC_OK;
}

static void a_graph_replays_what_was_captured(void **state) {
    bench b;
    open_bench(&b, *state, "8.0", "count");
    const dsc_device_ops *ops = b.device->ops;
    dsc_error *err = &b.t->err;
    dsc_loaded_kernel *loaded = NULL;
    dsc_device_graph *graph = NULL;
    graph_work work = {&b, .reads = true};
    require_ok(b.t, ops->fill(b.device, b.memory, 0, BYTES + BYTES, err));
    require_ok(b.t, ops->load(b.device, &b.t->arena, &b.kernel, &loaded, err));
    require_ok(b.t, ops->bind(b.device, &b.t->arena, loaded, &b.memory, 1, b.memory + BYTES, &work.bound, err));
    require_failed(b.t, ops->capture(b.device, queue_work, &work, &graph, err), "when stream is capturing");
    require(!graph);

    work.reads = false;
    b.call.grid[0] = 3;
    require_ok(b.t, ops->capture(b.device, queue_work, &work, &graph, err));
    b.call.grid[0] = 1;
    for (int replays = 0; replays < 3; replays++) {
        require_ok(b.t, ops->read(b.device, b.out, b.memory, BYTES, err));
        require(b.out[0] == (replays ? 3 : 0) && b.out[1] == 0 && b.out[2] == 3 * replays);
        require_ok(b.t, ops->replay(b.device, graph, err));
    }
    ops->unload(b.device, loaded);
    require_failed(b.t, ops->replay(b.device, graph, err), "has been unloaded");
    ops->destroy_graph(b.device, graph);
    close_bench(&b);
}

static void blocks_run_in_either_order(void **state) {
    bench b;
    open_bench(&b, *state, "8.0", "race");
    b.call.grid[0] = 2;
    bool ran_last[2] = {false, false};
    for (int i = 0; i < 16; i++) {
        require_ok(b.t, run(&b));
        ran_last[b.out[0] != 0] = true;
    }
    require(ran_last[0] && ran_last[1]);
    close_bench(&b);
}

static void faults_and_hangs_are_reported(void **state) {
    static const char *const cases[][2] = {{"two_barriers", "divergent __syncthreads: threads meet at lines"},
                                           {"early_exit", "divergent __syncthreads"},
                                           {"lone_shuffle", "divergent warp function"},
                                           {"hang", "did not finish within 0.01 s"}};
    for (size_t i = 0; i < DSC_COUNT(cases); i++) {
        bench b;
        open_bench(&b, *state, "8.0", cases[i][0]);
        require_failed(b.t, run(&b), cases[i][1]);
        close_bench(&b);
    }
}

static void a_card_accepts_only_code_that_it_runs(void **state) {
    static const struct {
        const char *capability, *best, *arch;
        bool runs;
    } cases[] = {{"8.6", "sm_86", "sm_80", true},    {"8.6", "sm_86", "sm_89", false},
                 {"9.0", "sm_90a", "sm_90", true},   {"9.0", "sm_90a", "sm_90a", true},
                 {"9.0", "sm_90a", "sm_80", false},  {"8.0", "sm_80", "native", false},
                 {"10.3", "sm_103", "sm_100", true}, {"10.3", "sm_103", "sm_100a", false}};
    dsc_test *t = *state;
    dsc_device *device = NULL;
    for (size_t i = 0; i < DSC_COUNT(cases); i++) {
        setenv("DSC_EMULATOR_CAPABILITY", cases[i].capability, 1);
        require_ok(t, dsc_cuda_open(&device, &t->err));
        assert_string_equal(device->target.arch, cases[i].best);
        require(device->target.wgmma == !strcmp(cases[i].best, "sm_90a"));
        dsc_target target = {.kind = DSC_TARGET_CUDA};
        snprintf(target.arch, sizeof target.arch, "%s", cases[i].arch);
        assert_int_equal(device->ops->accepts(device, &target, &t->err), cases[i].runs ? DSC_OK : DSC_BAD_INPUT);
        device->ops->close(device);
    }
    setenv("DSC_EMULATOR_CAPABILITY", "7.5", 1);
    require_failed(t, dsc_cuda_open(&device, &t->err), "compute capability 7.5, and dsc needs 8.0");
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    require_failed(t, dsc_cuda_open(&device, &t->err), "no CUDA-capable device");
    unsetenv("CUDA_VISIBLE_DEVICES");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DSC_TEST(persistent_grids_fit_the_card_and_the_workspace_is_cleared),
        DSC_TEST(shared_memory_is_asked_for_and_bounded),
        DSC_TEST(tensor_maps_are_encoded_in_place),
        DSC_TEST(bad_launches_and_copies_are_refused),
        DSC_TEST(a_written_buffer_may_be_reused_at_once),
        DSC_TEST(writes_wrap_around_the_staging_ring),
        DSC_TEST(a_write_waits_only_when_the_ring_is_full),
        DSC_TEST(the_emulator_notices_pinned_memory_that_is_reused_early),
        DSC_TEST(a_graph_replays_what_was_captured),
        DSC_TEST(blocks_run_in_either_order),
        DSC_TEST(a_card_accepts_only_code_that_it_runs),
        DSC_TEST(faults_and_hangs_are_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
