/* Fused loops on the tests' target, against the CPU with every op as a kernel of its own. The sizes take each path of
 * the CUDA emitter: whole vectors and tiles, clamped edges, and unaligned rows. Inputs are small whole numbers, so
 * every order of a sum is exact and the bits must be equal. */
#include "tests/unit/templates.h"

#include <stdio.h>

typedef struct {
    int64_t rows, columns;
} size;

/* R and C in the text stand for the sizes, wherever they follow a bracket or a comma. */
static const char *sized(dsc_test *t, const char *text, size s) {
    dsc_text out = {.arena = &t->arena};
    for (const char *c = text; *c; c++) {
        if (c > text && strchr("[,", c[-1]) && strchr("RC", *c))
            dsc_text_printf(&out, "%ld", (long)(*c == 'R' ? s.rows : s.columns));
        else
            dsc_text_append(&out, c, 1);
    }
    require_ok(t, dsc_text_status(&out, &t->err));
    return dsc_text_string(&out);
}

static dsc_test_tensors whole_numbers(dsc_test *t, const dsc_program *program) {
    dsc_test_tensors given = {0};
    for (const dsc_tensor *tensor = program->tensors.items; tensor < program->tensors.items + program->tensors.count;
         tensor++) {
        if (tensor->role != DSC_ROLE_INPUT && tensor->role != DSC_ROLE_MOMENT) continue;
        const int64_t count = dsc_type_elements(&tensor->type);
        float *values = add_random(t, &given, tensor->name, count, DSC_F32);
        for (int64_t i = 0; i < count; i++) values[i] = floorf(values[i] * 6) + 2;
    }
    return given;
}

/* `launches` is how many kernels fusion must leave, so that the case takes the path that it is meant for. */
static void check(dsc_test *t, const char *pattern, size s, uint32_t launches) {
    const char *text = sized(t, pattern, s);
    dsc_device *cpu = NULL, *device = dsc_test_device(t);
    dsc_module module = dsc_test_parse(t, "%s", text);
    const dsc_image image = dsc_test_compile(t, &module, &(dsc_pass_options){0}, &device->target);
    print_message("%ld x %ld\n", (long)s.rows, (long)s.columns);
    assert_int_equal(image.program.kernel_count, launches);
    const dsc_test_tensors given = whole_numbers(t, &image.program), got = dsc_test_run(t, device, &image, &given);
    require_ok(t, dsc_cpu_open(&cpu, &t->err));
    const dsc_test_tensors wanted = run_on(t, cpu, text, (dsc_pass_options){.no_fuse = true}, &given);
    cpu->ops->close(cpu);
    for (size_t i = 0; i < got.count; i++) require_same_bits(&wanted, &got, got.items[i].name);
}

/* One kernel quantizes two values in four forms, and sums the rows of a third. Others read the results. */
static void a_tile_gives_every_form(void **state) {
    static const char text[] = "%x = input : bf16[R,C]\n"
                               "%r = input : f32[R,1]\n"
                               "%w = input : f32[C]\n"
                               "%y = mul %x, %r\n"
                               "%z = add %y, %w\n"
                               "%across = quantize %y : e4m3<1x128>[R,C]\n"
                               "%down = quantize %y {pow2} : e4m3<128x1>[R,C]\n"
                               "%turned = quantize %z : e4m3<128x1>[R,C]\n"
                               "%twelve = quantize %z {pow2} : e5m6<rows>[R,C]\n"
                               "%terms = mul %x, %z\n"
                               "%sums = sum %terms {axis = 1}\n"
                               "phase backward\n"
                               "%a = output %across\n%b = output %down\n%c = output %turned\n%d = output %twelve\n"
                               "%e = output %sums\n";
    check(*state, text, (size){256, 384}, 6);
    check(*state, text, (size){132, 200}, 6);
    check(*state, text, (size){131, 259}, 6);
}

/* Threads past the edge repeat the last elements, which their owner may have updated already. */
static void an_update_is_quantized_in_blocks(void **state) {
    static const char text[] = "%g = input : f32[2,R,C]\n"
                               "%s = state {role = \"moment\"} : f32[2,R,C]\n"
                               "%new = add %s, %g\n"
                               "%plain = quantize %new : e4m3<128x128>[2,R,C]\n"
                               "%turned = quantize %new : e4m3<128x128t>[2,R,C]\n"
                               "%next = assign %s, %new\n"
                               "%a = output %plain\n%b = output %turned\n";
    check(*state, text, (size){128, 256}, 3);
    check(*state, text, (size){136, 132}, 3);
    check(*state, text, (size){3, 5}, 3);
}

static void few_rows_take_a_small_block(void **state) {
    static const char text[] = "%x = input : bf16[R,C]\n"
                               "%q = quantize %x : e4m3<1x128>[R,C]\n"
                               "%a = output %q\n";
    for (int64_t rows = 1; rows < 40; rows += rows + rows / 2) check(*state, text, (size){rows, 136}, 2);
}

/* As in RoPE: part of each head is rotated, by swapping neighbours. */
static void a_concat_branches_once_a_vector(void **state) {
    static const char text[] = "%x = input : bf16[R,3,C]\n"
                               "%y = input : bf16[R,3,8,2]\n"
                               "%table = input : f32[R,1,16]\n"
                               "%swapped = reverse %y {axis = 3}\n"
                               "%flat = reshape %swapped : bf16[R,3,16]\n"
                               "%turned = mul %flat, %table\n"
                               "%joined = concat %x, %turned, %x {axis = 2}\n"
                               "%a = output %joined\n";
    check(*state, text, (size){40, 24}, 1);
    check(*state, text, (size){40, 6}, 1);
    check(*state, text, (size){7, 5}, 1);
}

static void rows_are_reduced_in_registers_or_in_rounds(void **state) {
    static const char text[] = "%x = input : bf16[R,C]\n"
                               "%y = input : bf16[R,C]\n"
                               "%top = amax %x {axis = 1}\n"
                               "%shifted = sub %x, %top\n"
                               "%total = sum %shifted {axis = 1}\n"
                               "%mixed = add %total, %y\n"
                               "%both = add %mixed, %shifted\n"
                               "%a = output %both\n";
    static const int64_t widths[] = {33, 1024, 7176, 16392, 16385};
    for (size_t i = 0; i < DSC_COUNT(widths); i++) check(*state, text, (size){64, widths[i]}, 1);
}

/* With so few distinct values, most choices are ties, which go to the lower index. */
static void top_k_selects_by_warp_or_by_rank(void **state) {
    static const char text[] = "%x = input : f32[70,R,C]\n"
                               "%best = topk %x : i32[70,R,8]\n"
                               "%a = output %best\n";
    check(*state, text, (size){1, 256}, 1);
    check(*state, text, (size){5, 70}, 1);
    check(*state, text, (size){3, 12}, 1);
}

static void a_block_sums_a_whole_column(void **state) {
    check(*state, "%x = input : f32[R,1]\n%total = sum %x\n%a = output %total\n", (size){4099, 1}, 1);
}

/* As in RMSNorm's backward, at the least size where the weight's gradient joins the kernel of the rows. */
static void groups_of_rows_are_summed_on_the_way(void **state) {
    static const char text[] = "%x = input : bf16[R,C]\n"
                               "%terms = mul %x, %x\n"
                               "%of_row = sum %terms {axis = 1}\n"
                               "%centred = sub %x, %of_row\n"
                               "%narrow = cast %centred : bf16[R,C]\n"
                               "%largest = amax %narrow {axis = 1}\n"
                               "%a = output %largest\n"
                               "%groups = reshape %terms : f32[128,4,C]\n"
                               "%of_groups = sum %groups {axis = 1}\n"
                               "%total = sum %of_groups\n"
                               "%b = output %total\n";
    check(*state, text, (size){512, 6152}, 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DSC_TEST(a_tile_gives_every_form),
        DSC_TEST(an_update_is_quantized_in_blocks),
        DSC_TEST(few_rows_take_a_small_block),
        DSC_TEST(a_concat_branches_once_a_vector),
        DSC_TEST(rows_are_reduced_in_registers_or_in_rounds),
        DSC_TEST(top_k_selects_by_warp_or_by_rank),
        DSC_TEST(a_block_sums_a_whole_column),
        DSC_TEST(groups_of_rows_are_summed_on_the_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
