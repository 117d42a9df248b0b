#include "runtime/autotune_timing.h"

#include "ir/support/numbers.h"
#include "runtime/device/cuda_state.h"
#include "runtime/random.h"

#include <math.h>
#include <stdlib.h>

enum { ROUNDS = 5, MAX_LAUNCHES = 200, PATTERN_BYTES = 1 << 20 };
#define BATCH_SECONDS 4e-3
#define TIMEOUT_SECONDS 30.0

typedef struct {
    dsc_loaded_kernel *loaded;
    dsc_bound_kernel *bound;
    double seconds[ROUNDS];
} candidate;

typedef struct {
    dsc_device *device;
    dsc_arena *arena;
    const dsc_image *image;
    const dsc_candidates *candidates;
    candidate *items;
    dsc_address memory; /* the operands, then the kernels' scratch */
    int64_t bytes;
    dsc_error *err;
} benchmark;

static int64_t aligned(int64_t bytes) { return dsc_round_up(bytes, DSC_BUFFER_ALIGNMENT); }

static int64_t bytes_needed(const dsc_image *image, const dsc_candidates *candidates) {
    int64_t bytes = 0;
    for (size_t i = 0; i < candidates->kernels.count; i++)
        bytes = dsc_max(bytes, image->kernels.items[candidates->kernels.items[i]].scratch_bytes);
    for (size_t i = 0; i < candidates->operands.count; i++) bytes += aligned(candidates->operands.items[i].bytes);
    return bytes;
}

/* Zeros would draw less power than real data, and so run at a higher clock. Whether these bytes are read as E4M3, BF16
 * or FP32, the value is finite and less than 2 in size. */
static dsc_status fill_with_noise(const benchmark *b) {
    const int64_t first = dsc_min(b->bytes, PATTERN_BYTES);
    uint64_t *pattern = DSC_NEW(b->arena, uint64_t, PATTERN_BYTES / sizeof(uint64_t));
    if (!pattern) return dsc_no_memory(b->err);
    for (size_t i = 0; i < PATTERN_BYTES / sizeof(uint64_t); i++)
        pattern[i] = (dsc_random_bits(0, i) & 0x8f8f8f8f8f8f8f8f) | 0x3030303030303030;
    DSC_TRY(b->device->ops->write(b->device, b->memory, pattern, first, b->err));
    for (int64_t done = first; done < b->bytes; done *= 2)
        DSC_TRY(b->device->ops->copy(b->device, b->memory + (dsc_address)done, b->memory,
                                     dsc_min(done, b->bytes - done), b->err));
    return DSC_OK;
}

static dsc_status set_up(const benchmark *b) {
    dsc_device *device = b->device;
    const size_t count = b->candidates->operands.count;
    dsc_address *addresses = DSC_NEW(b->arena, dsc_address, count), next = b->memory;
    if (!addresses) return dsc_no_memory(b->err);
    DSC_TRY(fill_with_noise(b));
    for (size_t i = 0; i < count; i++) {
        const dsc_autotune_operand *operand = &b->candidates->operands.items[i];
        const int64_t given = (int64_t)(operand->values.count * sizeof(int32_t));
        if (operand->is_integer) DSC_TRY(device->ops->fill(device, next, 0, operand->bytes, b->err));
        if (given) DSC_TRY(device->ops->write(device, next, operand->values.items, given, b->err));
        addresses[i] = next;
        next += (dsc_address)aligned(operand->bytes);
    }
    for (size_t i = 0; i < b->candidates->kernels.count; i++) {
        candidate *c = &b->items[i];
        const dsc_kernel *kernel = &b->image->kernels.items[b->candidates->kernels.items[i]];
        DSC_TRY(device->ops->load(device, b->arena, kernel, &c->loaded, b->err));
        DSC_TRY(device->ops->bind(device, b->arena, c->loaded, addresses, count, next, &c->bound, b->err));
    }
    return DSC_OK;
}

/* An untimed launch goes first. It loads the code, and keeps the card busy while the host queues the rest. */
static dsc_status time_batch(const benchmark *b, const candidate *c, int launches, double *seconds) {
    dsc_device *device = b->device;
    DSC_TRY(device->ops->launch(device, c->bound, b->err));
    dsc_status status = DSC_OK;
    const dsc_mark start = device->ops->mark(device, NULL);
    for (int i = 0; i < launches && status == DSC_OK; i++) status = device->ops->launch(device, c->bound, b->err);
    const dsc_mark end = device->ops->mark(device, NULL);
    if (status == DSC_OK) status = device->ops->wait(device, TIMEOUT_SECONDS, b->err);
    if (status == DSC_OK) *seconds = device->ops->between(device, start, end) / launches;
    device->ops->unmark(device, start);
    device->ops->unmark(device, end);
    return status;
}

/* The candidates take turns, so that a clock that drifts as the card warms up favours none. */
static dsc_status time_rounds(const benchmark *b) {
    double once = 0;
    DSC_TRY(time_batch(b, &b->items[0], 1, &once));
    const int launches = once * MAX_LAUNCHES > BATCH_SECONDS ? (int)ceil(BATCH_SECONDS / once) : MAX_LAUNCHES;
    for (int round = 0; round < ROUNDS; round++)
        for (candidate *c = b->items; c < b->items + b->candidates->kernels.count; c++)
            DSC_TRY(time_batch(b, c, launches, &c->seconds[round]));
    return DSC_OK;
}

/* Persistent kernels get the multiprocessors that they will have beside the run's transfers. */
static dsc_status run(const benchmark *b) {
    DSC_TRY(set_up(b));
    dsc_cuda_device *gpu = dsc_as_cuda(b->device);
    const int reserved = gpu->reserved_multiprocessors;
    gpu->reserved_multiprocessors = b->image->target.comm_sms;
    const dsc_status status = time_rounds(b);
    gpu->reserved_multiprocessors = reserved;
    return status;
}

static int compare_times(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

dsc_status dsc_time_candidates(dsc_device *device, dsc_arena *arena, const dsc_image *image,
                               const dsc_candidates *candidates, const double **seconds, dsc_error *err) {
    const size_t count = candidates->kernels.count;
    benchmark b = {
        device,    arena, image, candidates, DSC_NEW(arena, candidate, count), .bytes = bytes_needed(image, candidates),
        .err = err};
    double *medians = DSC_NEW(arena, double, count);
    *seconds = NULL;
    if (!b.items || !medians) return dsc_no_memory(err);
    dsc_error ignored; /* if memory is that short, the executor will say so */
    if (device->ops->allocate(device, b.bytes, &b.memory, &ignored) != DSC_OK) return DSC_OK;
    const dsc_status status = run(&b);
    for (size_t i = 0; i < count; i++)
        if (b.items[i].loaded) device->ops->unload(device, b.items[i].loaded);
    device->ops->release(device, b.memory);
    DSC_TRY(status);
    for (size_t i = 0; i < count; i++) {
        qsort(b.items[i].seconds, ROUNDS, sizeof(double), compare_times);
        medians[i] = b.items[i].seconds[ROUNDS / 2];
        if (medians[i] <= 0) return DSC_OK;
    }
    *seconds = medians;
    return DSC_OK;
}
