/* What each rank holds of a manifest's tensor, and how a program's text says so. */
#include "ir/program/communicators.h"
#include "ir/program/share.h"
#include "tests/support/test.h"

#include <string.h>

#define LAYOUT "layout pp 2 dp 3 cp 2 tp 2 ep 4 node 2 schedule dualpipe micro_batches 2"

static dsc_status parse(dsc_test *t, const char *lines, dsc_program *program) {
    const char *text = dsc_arena_printf(&t->arena,
                                        "program kernels 0 arena 4096 rank 0 of " LAYOUT
                                        "\nbuffer @0 bytes 2048 at 0\nbuffer @1 bytes 256 at 2048\n%s\n",
                                        lines);
    require(text);
    return dsc_program_parse(&t->arena, "test.ir", (dsc_bytes){text, strlen(text)}, program, &t->err);
}

/* By the definition: the element's index in the rank's buffer, or -1. */
static int64_t place_of(const dsc_layout *layout, const dsc_tensor *tensor, int64_t rank, int64_t element) {
    int64_t index = 0, size = 1;
    for (int dim = tensor->type.rank; dim-- > 0; element /= tensor->type.dims[dim]) {
        const dsc_split split = tensor->sharding.dims[dim];
        const int64_t whole = !dim && tensor->padded_rows ? tensor->padded_rows : tensor->type.dims[dim];
        const int64_t length = whole / dsc_split_parts(layout, split), at = element % tensor->type.dims[dim];
        if (at / length != dsc_split_index(layout, split, rank)) return -1;
        index += at % length * size;
        size *= length;
    }
    const dsc_group flat = tensor->sharding.flat;
    const int64_t shard = dsc_shard_length(size, dsc_group_size(layout, flat));
    return index / shard == dsc_group_index(layout, flat, rank) ? index % shard : -1;
}

/* Adds 1 to each element that the rank owns. */
static void check_share(const dsc_layout *layout, const dsc_tensor *tensor, int64_t rank, int *owners) {
    const dsc_share share = dsc_tensor_share(layout, tensor, rank);
    const int64_t elements = dsc_type_elements(&tensor->type);
    int64_t held = 0;
    for (int64_t element = 0; element < elements; element++) {
        require(dsc_share_index(&share, element) == held);
        const int64_t index = place_of(layout, tensor, rank, element);
        if (index < 0) continue;
        const dsc_range segment = dsc_share_segment(&share, index);
        require(index == held++ && segment.first == element && segment.count > 0);
        require(place_of(layout, tensor, rank, element + segment.count - 1) == index + segment.count - 1);
        require(element + segment.count == elements || place_of(layout, tensor, rank, element + segment.count) < 0);
        owners[element] += share.is_owner;
    }
    require(share.count == held && dsc_share_index(&share, elements) == held);
    require(held <= dsc_tensor_capacity(layout, tensor));
}

static void each_element_has_one_owner_and_its_place(void **state) {
    dsc_test *t = *state;
    dsc_program program;
    require_ok(t, parse(t,
                        "tensor weight \"scalar\" f32[] in @0 over data_mirrored\n"
                        "tensor weight \"heads\" f32[8,5]{0:tp.cp} in @0 over mirror.dp\n"
                        "tensor weight \"columns\" f32[7,10]{1:tp, flat:mirror.dp.cp} in @0 over mirror.dp.cp\n"
                        "tensor weight \"two\" f32[4,3,6]{0:cp, 2:tp, flat:mirror.dp} in @0 over mirror.dp\n"
                        "tensor weight \"middle\" f32[3,8,5]{1:cp.tp} in @0 over mirror.dp\n"
                        "tensor weight \"short\" f32[11,5]{0:tp, flat:mirror.dp.cp} in @0 padded 14 over mirror.dp.cp\n"
                        "tensor weight \"absent\" f32[3,4]{0:cp, 1:tp} in @0 padded 8 over mirror.dp\n"
                        "tensor weight \"experts\" f32[8,3,3]{0:ep, flat:expert_mirrored} in @0 over expert_mirrored",
                        &program));
    for (const dsc_tensor *tensor = program.tensors.items; tensor < program.tensors.items + program.tensors.count;
         tensor++) {
        int owners[128] = {0};
        for (int64_t rank = 0; rank < dsc_layout_ranks(&program.layout); rank++)
            check_share(&program.layout, tensor, rank, owners);
        for (int64_t i = 0; i < dsc_type_elements(&tensor->type); i++) require(owners[i] == 1);
    }
}

static void the_text_reads_back(void **state) {
    dsc_test *t = *state;
    static const char *const lines[] = {
        "tensor moment \"m\" bf16[11,4]{0:tp.cp, flat:dp} in @0 padded 12 over dp\n",
        "tensor rank \"index\" i32[] in @1 over cp.tp\n",
        "  all_to_all out @0, @1 count 32 of bf16 over cp.tp\n",
    };
    for (size_t i = 0; i < DSC_COUNT(lines); i++) {
        dsc_program program;
        dsc_text text = {.arena = &t->arena};
        require_ok(t, parse(t, lines[i], &program));
        dsc_program_print(&program, &text);
        require(strstr(dsc_text_string(&text), lines[i]) && strstr(dsc_text_string(&text), LAYOUT));
    }
}

static void what_cannot_be_is_refused(void **state) {
    dsc_test *t = *state;
    static const char *const cases[][2] = {
        {"tensor weight \"w\" f32[4,4]{0:tp, 1:tp} in @0", "impossible"},
        {"tensor weight \"w\" f32[4,4]{2:tp} in @0", "impossible"},
        {"tensor weight \"w\" f32[4,4]{0:dp} in @0", "split by"},
        {"tensor weight \"w\" f32[4,4]{0:ep, 1:tp} in @0", "impossible"},
        {"tensor weight \"w\" f32[4,4]{0:tp, 0:cp} in @0", "twice"},
        {"tensor weight \"w\" f32[4,4] in @0 over tq", "unknown group 'tq'"},
        {"tensor weight \"w\" f32[3,4]{0:tp} in @0", "sharded"},
        {"tensor weight \"w\" f32[5,4]{0:tp} in @0 padded 4", "sharded"},
        {"tensor weight \"w\" f32[4,4]{partial:tp} in @0", "sharded"},
        {"tensor weight \"w\" f32[4,4]{flat:dp} in @0 over data", "sharded"},
        {"tensor weight \"w\" f32[4,4]{0:tp} in @0 over data", "sharded"},
        {"tensor weight \"w\" f32[4,16]{0:tp} in @1 padded 10", "does not fit"},
        {"tensor rank \"index\" f32[] in @1 over tp", "i32[]"},
        {"all_to_all out @0, @1 count 33 of bf16 over cp.tp", "instruction 1"},
        {"all_to_all out @1, @0 count 33 of bf16 over cp.tp", "instruction 1"},
        {"all_reduce out @0 count 4 of bf16 over tp", "instruction 1"},
    };
    for (size_t i = 0; i < DSC_COUNT(cases); i++)
        require_rejected(t, parse(t, cases[i][0], &(dsc_program){0}), cases[i][1]);
}

static void equal_groups_on_a_stream_share_a_communicator(void **state) {
    dsc_test *t = *state;
    dsc_program program;
    require_ok(t, parse(t,
                        "all_reduce out @0 count 1 over tp\nall_gather out @0, @1 count 1 over node\n"
                        "all_reduce out @0 count 1 over cp\nall_reduce out @0 count 1 over all\n"
                        "all_reduce out @0 count 1 over data_mirrored\nall_reduce out @0 count 1 over pipeline\n"
                        "all_reduce out @0 count 1 over mirror",
                        &program));
    const dsc_communicators list = dsc_list_communicators(&program, 1);
    require(list.of[DSC_GROUP_NODE] == DSC_GROUP_TP && !list.is_used[DSC_GROUP_NODE] && list.moves_much[DSC_GROUP_TP]);
    require(list.of[DSC_GROUP_CP] == DSC_GROUP_CP && !list.moves_much[DSC_GROUP_CP]);
    require(list.of[DSC_GROUP_ALL] == DSC_GROUP_DATA_MIRRORED);
    require(list.is_used[DSC_GROUP_PIPELINE] && list.is_used[DSC_GROUP_MIRROR]); /* whose streams differ */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DSC_TEST(each_element_has_one_owner_and_its_place),
        DSC_TEST(the_text_reads_back),
        DSC_TEST(what_cannot_be_is_refused),
        DSC_TEST(equal_groups_on_a_stream_share_a_communicator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
