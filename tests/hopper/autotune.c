/* The choice among tile widths by timing, and its cache. The device's clock is replaced by one that each launch moves
 * on by a time that the test sets. */
#include "codegen/autotune.h"
#include "frontend/driver/self_check.h"
#include "passes/list.h"
#include "runtime/autotune.h"
#include "tests/hopper/compare.h"

#include <string.h>

enum { CANDIDATES = 3, EXPERTS = 3, TOKENS = 600 };

/* The experts' weight gradient. On the two multiprocessors that it is left, all widths are modelled as close. */
static const char text[] = "phase forward\n"
                           "%ids = input : i32[600,1]\n"
                           "%route = route %ids {experts = 3}\n"
                           "%a = input : bf16[600,384]\n"
                           "%b = input : bf16[600,768]\n"
                           "%a0 = dispatch %a, %route\n"
                           "%b0 = dispatch %b, %route\n"
                           "%a1 = quantize %a0 : e4m3<128x1>[%route:896,384]\n"
                           "%b1 = quantize %b0 : e4m3<128x1>[%route:896,768]\n"
                           "%y = grouped_matmul %a1, %b1 {ta}\n"
                           "%out = param : f32[3,384,768]\n"
                           "%sums = accumulate %out, %y\n";
#define VARIANT(tiles) "gemm_fp8_line_grouped_k_add_f32_" tiles
static const char *const variants[CANDIDATES] = {VARIANT("128x4"), VARIANT("256x4"), VARIANT("192x3")};

static dsc_device *gpu;
static const dsc_device_ops *own_ops;
static dsc_device_ops fake_ops;

static struct {
    double seconds[CANDIDATES], now;
    int launches, slow_launch; /* that one takes a second longer */
    bool runs_kernels, launch_fails, lacks_memory;
    int allocations, loaded_count;
    const dsc_bound_kernel *bound[CANDIDATES];
    size_t route_operand;
    int32_t offsets[EXPERTS + 1]; /* as the kernels found them */
} fake;

static dsc_status fake_allocate(dsc_device *device, int64_t bytes, dsc_address *address, dsc_error *err) {
    if (fake.lacks_memory) return dsc_fail(err, "out of GPU memory");
    fake.allocations++;
    return own_ops->allocate(device, bytes, address, err);
}

static void fake_release(dsc_device *device, dsc_address address) {
    fake.allocations--;
    own_ops->release(device, address);
}

/* Candidates are bound in their order. */
static dsc_status fake_bind(dsc_device *device, dsc_arena *arena, const dsc_loaded_kernel *loaded,
                            const dsc_address *operands, size_t count, dsc_address scratch, dsc_bound_kernel **bound,
                            dsc_error *err) {
    DSC_TRY(own_ops->bind(device, arena, loaded, operands, count, scratch, bound, err));
    fake.bound[fake.loaded_count++ % CANDIDATES] = *bound;
    return own_ops->read(device, fake.offsets, operands[fake.route_operand], sizeof fake.offsets, err);
}

static dsc_status fake_launch(dsc_device *device, const dsc_bound_kernel *bound, dsc_error *err) {
    if (fake.launch_fails) return dsc_fail(err, "cannot launch");
    for (int i = 0; i < CANDIDATES; i++)
        if (fake.bound[i] == bound) fake.now += fake.seconds[i];
    if (++fake.launches == fake.slow_launch) fake.now += 1;
    return fake.runs_kernels ? own_ops->launch(device, bound, err) : DSC_OK;
}

static dsc_mark fake_mark(dsc_device *device, void *queue) { return (void)device, (void)queue, (dsc_mark){fake.now}; }
static double fake_between(dsc_device *device, dsc_mark a, dsc_mark b) { return (void)device, b.seconds - a.seconds; }
static void fake_unmark(dsc_device *device, dsc_mark mark) { (void)device, (void)mark; }

static int set_up(void **state) {
    dsc_error err;
    if (dsc_cuda_open(&gpu, &err) != DSC_OK) return -1;
    fake_ops = *(own_ops = gpu->ops);
    fake_ops.allocate = fake_allocate, fake_ops.release = fake_release;
    fake_ops.bind = fake_bind, fake_ops.launch = fake_launch;
    fake_ops.mark = fake_mark, fake_ops.between = fake_between, fake_ops.unmark = fake_unmark;
    memset(&fake, 0, sizeof fake);
    return dsc_test_set_up(state);
}

static int tear_down(void **state) {
    gpu->ops->close(gpu);
    return dsc_test_tear_down(state);
}

typedef struct {
    dsc_image image;
    dsc_candidates_list list;
} program;

static program generate(dsc_test *t, bool deterministic, double min_flops) {
    program p;
    dsc_target target = gpu->target;
    target.comm_sms = 130;
    target.deterministic = deterministic;
    dsc_module module = dsc_test_parse(t, "%s", text);
    require_ok(t, dsc_run_passes(&module, NULL, &(dsc_pass_options){.precision = DSC_PRECISION_FP32}, &t->err));
    require_ok(t, dsc_generate(&t->arena, &module, &target, &p.image, &t->err));
    require_ok(t, dsc_add_candidates(&t->arena, &module, min_flops, &p.image, &p.list, &t->err));
    return p;
}

static program build(dsc_test *t) {
    program p = generate(t, false, 0);
    require(p.list.count == 1 && p.list.items->kernels.count == CANDIDATES);
    for (size_t i = 0; i < CANDIDATES; i++)
        assert_string_equal(p.image.kernels.items[p.list.items->kernels.items[i]].variant, variants[i]);
    while (!p.list.items->operands.items[fake.route_operand].is_integer) fake.route_operand++;
    require_ok(t, dsc_build_kernels(&t->arena, &p.image, NULL, &t->err));
    return p;
}

static void set_milliseconds(double first, double second, double third) {
    fake.seconds[0] = first / 1e3, fake.seconds[1] = second / 1e3, fake.seconds[2] = third / 1e3;
}

/* Choices are remembered in `cache`. Kernels stay in the usual one. */
static dsc_status tune_in(dsc_test *t, const char *cache, const program *p, dsc_image *tuned) {
    const char *usual = dsc_cache_folder(&t->arena);
    require(usual);
    dsc_autotune_result result;
    *tuned = p->image;
    fake.launches = 0;
    setenv("DSC_CACHE", cache, 1);
    gpu->ops = &fake_ops;
    const dsc_status status = dsc_autotune(gpu, &t->arena, &p->list, tuned, &result, &t->err);
    gpu->ops = own_ops;
    setenv("DSC_CACHE", usual, 1);
    assert_int_equal(fake.allocations, 0);
    return status;
}

static const char *launched_variant(const dsc_image *image) {
    for (size_t i = 0; i < image->program.kernel_count; i++) {
        const char *variant = image->kernels.items[image->kernel_index[i]].variant;
        if (*variant) return variant;
    }
    return "";
}

static const char *choice_in(dsc_test *t, const char *cache, const program *p) {
    dsc_image tuned;
    require_ok(t, tune_in(t, cache, p, &tuned));
    return launched_variant(&tuned);
}

static const char *choice(dsc_test *t, const program *p) { return choice_in(t, t->folder, p); }

static void the_fastest_is_launched_and_gives_the_same_bits(void **state) {
    dsc_test *t = *state;
    const program p = build(t);
    dsc_image tuned;
    set_milliseconds(9, 8, 7);
    fake.runs_kernels = true;
    require_ok(t, tune_in(t, t->folder, &p, &tuned));
    assert_string_equal(launched_variant(&tuned), variants[2]);
    assert_string_equal(launched_variant(&p.image), variants[0]);
    assert_memory_equal(fake.offsets, ((int32_t[]){0, 256, 512, 768}), sizeof fake.offsets);

    dsc_test_tensors given = {0};
    float *ids = dsc_test_add(t, &given, "ids", TOKENS);
    for (int i = 0; i < TOKENS; i++) ids[i] = (float)(i % 5 % EXPERTS);
    const dsc_test_tensors before = dsc_test_run(t, gpu, &p.image, &given),
                           after = dsc_test_run(t, gpu, &tuned, &given);
    const dsc_test_tensor *wanted = dsc_test_find(&before, "out"), *got = dsc_test_find(&after, "out");
    assert_memory_equal(got->values, wanted->values, (size_t)wanted->count * sizeof(float));
}

static void noise_does_not_change_the_choice(void **state) {
    dsc_test *t = *state;
    const program p = build(t);
    const char *no_cache = dsc_test_file(t, "not-a-folder", "", 0);
    set_milliseconds(8, 7.9, 9);
    assert_string_equal(choice_in(t, no_cache, &p), variants[0]);
    set_milliseconds(8, 7, 7.5);
    for (fake.slow_launch = fake.launches; fake.slow_launch > 0; fake.slow_launch--)
        assert_string_equal(choice_in(t, no_cache, &p), variants[1]);
}

static void a_choice_is_remembered_for_its_card_and_code(void **state) {
    dsc_test *t = *state;
    program p = build(t);
    set_milliseconds(9, 7, 8);
    assert_string_equal(choice(t, &p), variants[1]);
    set_milliseconds(9, 8, 7);
    assert_string_equal(choice(t, &p), variants[1]);
    assert_int_equal(fake.launches, 0);

    snprintf(gpu->name, sizeof gpu->name, "another card");
    assert_string_equal(choice(t, &p), variants[2]);
    set_milliseconds(9, 7, 8);
    p.image.target.comm_sms--;
    assert_string_equal(choice(t, &p), variants[1]);
    set_milliseconds(7, 8, 9);
    dsc_kernel *last = &p.image.kernels.items[p.image.kernels.count - 1];
    last->source = dsc_arena_printf(&t->arena, "%s\n__device__ int another_build = 1;\n", last->source);
    require(last->source);
    require_ok(t, dsc_build_kernels(&t->arena, &p.image, NULL, &t->err));
    assert_string_equal(choice(t, &p), variants[0]);
}

static void a_damaged_choice_is_made_again(void **state) {
    dsc_test *t = *state;
    const program p = build(t);
    set_milliseconds(9, 7, 8);
    assert_string_equal(choice(t, &p), variants[1]);
    dsc_names files;
    require_ok(t, dsc_list_folder(&t->arena, dsc_arena_printf(&t->arena, "%s/autotune", t->folder), &files, &t->err));
    require(files.count == 1);
    dsc_test_file(t, dsc_arena_printf(&t->arena, "autotune/%s", files.items[0]), "gemm", 4);
    set_milliseconds(9, 8, 7);
    assert_string_equal(choice(t, &p), variants[2]);
    assert_string_equal(choice(t, &p), variants[2]);
    assert_int_equal(fake.launches, 0);
}

static void without_a_measurement_nothing_is_chosen_or_remembered(void **state) {
    dsc_test *t = *state;
    const program p = build(t);
    dsc_image tuned;
    set_milliseconds(9, 0, 8); /* as when events cannot be made */
    assert_string_equal(choice(t, &p), variants[0]);
    set_milliseconds(9, 7, 8);
    fake.lacks_memory = true;
    assert_string_equal(choice(t, &p), variants[0]);
    fake.lacks_memory = false;
    fake.launch_fails = true;
    require_failed(t, tune_in(t, t->folder, &p, &tuned), "--deterministic skips");
    fake.launch_fails = false;
    assert_string_equal(choice(t, &p), variants[1]);
}

static void deterministic_and_small_programs_have_no_candidates(void **state) {
    dsc_test *t = *state;
    const program pinned = generate(t, true, 0), small = generate(t, false, DSC_AUTOTUNE_MIN_FLOPS);
    require(!pinned.list.count && !small.list.count);
    assert_string_equal(hopper_variant(&pinned.image), variants[0]);
}

static void every_candidate_has_a_self_check(void **state) {
    dsc_test *t = *state;
    const program p = generate(t, false, 0);
    dsc_self_check_list checks;
    require_ok(t, dsc_make_self_checks(&t->arena, &p.image, NULL, &checks, &t->err));
    require(checks.count == CANDIDATES);
    for (size_t i = 0; i < CANDIDATES; i++) assert_string_equal(hopper_variant(&checks.items[i].fast), variants[i]);
}

#define ON_GPU(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_GPU(the_fastest_is_launched_and_gives_the_same_bits),
        ON_GPU(noise_does_not_change_the_choice),
        ON_GPU(a_choice_is_remembered_for_its_card_and_code),
        ON_GPU(a_damaged_choice_is_made_again),
        ON_GPU(without_a_measurement_nothing_is_chosen_or_remembered),
        ON_GPU(deterministic_and_small_programs_have_no_candidates),
        ON_GPU(every_candidate_has_a_self_check),
    };
    hopper_skip_without_card();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
