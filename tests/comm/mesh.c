/* Runs a handwritten program on the ranks of its layout, which it starts itself:
 *   comm_mesh PROGRAM cpu|cuda OUT [WEIGHTS]
 * It runs prepare, draws the weights or loads them, and runs forward. Each rank then prints its outputs to OUT.RANK.
 * Together they write the weights to OUT.dump as --dump-tensors does, and to OUT.saved as a checkpoint does. */
#include "runtime/checkpoint/checksum.h"
#include "runtime/checkpoint/shard.h"
#include "runtime/checkpoint/weights.h"
#include "runtime/checkpoint/writer.h"
#include "runtime/comm/launch.h"

#include <inttypes.h>
#include <string.h>

enum { TIMEOUT_SECONDS = 60, MAX_PRINTED = 64, TEXT_LIMIT = 1 << 16 };

static dsc_arena arena;
static dsc_error err;
static dsc_world *world;
static dsc_device *device;
static dsc_executor *executor;
static dsc_image image;

/* Element i of an input is 32 * rank + i + 1, which BF16 holds exactly. */
static dsc_status feed(const dsc_tensor *input) {
    for (int64_t i = 0; i < dsc_type_elements(&input->type); i++) {
        const float value = (float)(32 * dsc_world_rank(world) + i + 1);
        DSC_TRY(dsc_executor_write_floats(executor, input, i, 1, &value, &err));
    }
    return DSC_OK;
}

static dsc_status print_outputs(const char *path) {
    dsc_text text = {.arena = &arena};
    for (size_t i = 0; i < image.program.tensors.count; i++) {
        const dsc_tensor *tensor = &image.program.tensors.items[i];
        const int64_t count = dsc_type_elements(&tensor->type);
        if ((tensor->role != DSC_ROLE_OUTPUT && tensor->role != DSC_ROLE_RANK) || count > MAX_PRINTED) continue;
        float values[MAX_PRINTED];
        DSC_TRY(dsc_executor_read_floats(executor, tensor, 0, count, values, &err));
        dsc_text_add(&text, tensor->name);
        for (int64_t k = 0; k < count; k++) dsc_text_printf(&text, " %g", values[k]);
        dsc_text_add(&text, "\n");
    }
    return dsc_write_file(path, (dsc_bytes){dsc_text_string(&text), text.length}, 0, &err);
}

static dsc_status write_shared(dsc_shared_file *file, const char *path, const dsc_checkpoint_shard *checkpoint_shard,
                               const void *copy, uint32_t *crc) {
    if (!dsc_world_rank(world)) DSC_TRY(dsc_shared_file_open(file, world, path, &err));
    DSC_TRY(dsc_world_barrier(world, "a test", &err));
    if (dsc_world_rank(world)) DSC_TRY(dsc_shared_file_open(file, world, path, &err));
    DSC_TRY(dsc_scatter_checkpoint_shard(checkpoint_shard, copy, executor, file, crc, &err));
    DSC_TRY(dsc_write_checkpoint_shard(checkpoint_shard, copy, executor, file, crc, &err));
    DSC_TRY(dsc_shared_file_exchange(file, &err));
    DSC_TRY(dsc_shared_file_finish(file, &err));
    return dsc_world_barrier(world, "a test", &err);
}

/* Drawn weights are saved from a copy, and loaded ones from the device. The file must give that copy back. */
static dsc_status save(const char *path, bool from_copy) {
    dsc_checkpoint_shard checkpoint_shard;
    DSC_TRY(dsc_find_checkpoint_shard(&arena, executor, dsc_is_weight, &checkpoint_shard, &err));
    const size_t count = (size_t)checkpoint_shard.bytes / sizeof(float);
    float *copy = DSC_NEW(&arena, float, count + 1), *again = DSC_NEW(&arena, float, count + 1);
    if (!copy || !again) return dsc_no_memory(&err);
    DSC_TRY(dsc_copy_checkpoint_shard(executor, &checkpoint_shard, copy, &err));
    dsc_shared_file file = {0};
    uint32_t written = 0, read = 0;
    const dsc_status status = write_shared(&file, path, &checkpoint_shard, from_copy ? copy : NULL, &written);
    dsc_shared_file_close(&file);
    DSC_TRY(status);
    DSC_TRY(dsc_read_back(path, checkpoint_shard.file_bytes, world, &read, &err));
    uint64_t sums[] = {read, written};
    DSC_TRY(dsc_world_xor(world, "a test", sums, DSC_COUNT(sums), &err));
    DSC_TRY(dsc_check_read_back(path, (uint32_t)sums[0], (uint32_t)sums[1], &err));
    DSC_TRY(dsc_load_checkpoint_shard(&checkpoint_shard, path, world, again, &err));
    return memcmp(copy, again, (size_t)checkpoint_shard.bytes)
               ? dsc_fail(&err, "the portion did not load as it was saved")
               : DSC_OK;
}

static dsc_status play(const char *target, const char *out, const char *weights) {
    DSC_TRY(strcmp(target, "cuda") ? dsc_cpu_open(&device, &err) : dsc_cuda_open(&device, &err));
    image.target = device->target;
    DSC_TRY(dsc_executor_create_in(device, &image, &(dsc_executor_options){world, .comm_sms = 1}, &executor, &err));
    for (size_t i = 0; i < image.program.tensors.count; i++)
        if (image.program.tensors.items[i].role == DSC_ROLE_INPUT) DSC_TRY(feed(&image.program.tensors.items[i]));
    DSC_TRY(dsc_executor_run(executor, DSC_PHASE_PREPARE, &err));
    DSC_TRY(weights ? dsc_load_weights(executor, weights, &err) : dsc_draw_weights(executor, 7, &err));
    DSC_TRY(dsc_executor_run(executor, DSC_PHASE_FORWARD, &err));
    const char *printed = dsc_arena_printf(&arena, "%s.%" PRId64, out, dsc_world_rank(world));
    const char *dump = dsc_arena_printf(&arena, "%s.dump", out), *saved = dsc_arena_printf(&arena, "%s.saved", out);
    if (!printed || !dump || !saved) return dsc_no_memory(&err);
    DSC_TRY(print_outputs(printed));
    DSC_TRY(dsc_write_tensors(executor, dsc_is_weight, dump, &err));
    return save(saved, !weights);
}

static dsc_status start(char **argv) {
    dsc_bytes text;
    DSC_TRY(dsc_read_file(&arena, argv[1], TEXT_LIMIT, &text, &err));
    DSC_TRY(dsc_program_parse(&arena, argv[1], text, &image.program, &err));
    const int64_t ranks = dsc_layout_ranks(&image.program.layout);
    if (ranks > 1 && !dsc_launcher_size()) return dsc_launch(ranks, argv, &err);
    DSC_TRY(dsc_world_join(TIMEOUT_SECONDS, &world, &err));
    return play(argv[2], argv[3], argv[4]);
}

int main(int argc, char **argv) {
    if (argc < 4) return DSC_BAD_INPUT;
    dsc_status status = start(argv);
    dsc_executor_destroy(executor);
    status = dsc_world_leave(world, status, &err);
    if (status != DSC_OK && err.message[0]) fprintf(stderr, "%s\n", err.message);
    dsc_world_linger(world);
    if (device) device->ops->close(device);
    dsc_arena_release(&arena);
    return (int)status;
}
