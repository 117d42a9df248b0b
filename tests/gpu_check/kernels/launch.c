#include "tests/gpu_check/kernels/launch.h"

#include "ir/support/numbers.h"
#include "tests/gpu_check/kernels/compare.h"

#include <inttypes.h>
#include <string.h>

enum { GUARD_BYTES = 4096, POISON = 0xff };

static int64_t bytes_of(const check_site *site, size_t operand) {
    return dsc_operand_bytes(&site->region->operands.items[operand]);
}

/* Packs the operands with guards between them. They keep their alignment, and those that overlap still do. */
static void lay_out(const check_site *site, check_launch *launch) {
    const size_t count = site->region->operands.count;
    *launch = (check_launch){site->region->nodes[0]->kernel, count, .bytes = 0};
    size_t order[DSC_MAX_OPERANDS];
    for (size_t i = 0, k; i < count; order[k] = i++)
        for (k = i; k && site->operands[order[k - 1]] > site->operands[i]; k--) order[k] = order[k - 1];
    const char *end = NULL; /* on the CPU, of what is at launch->bytes on the GPU */
    for (size_t k = 0; k < count; k++) {
        const char *start = site->operands[order[k]];
        if (!end || start >= end) {
            launch->bytes = dsc_round_up(launch->bytes + GUARD_BYTES, DSC_BUFFER_ALIGNMENT) +
                            (int64_t)((uintptr_t)start % DSC_BUFFER_ALIGNMENT);
            end = start;
        }
        const int64_t overlap = end - start, added = dsc_max(bytes_of(site, order[k]) - overlap, 0);
        launch->offsets[order[k]] = launch->bytes - overlap;
        launch->bytes += added;
        end += added;
    }
    launch->bytes += GUARD_BYTES;
}

/* What the kernel does not read stays NaNs, so that an element that it never writes shows. */
static void copy_inputs(const check_site *site, const check_launch *launch, char *memory) {
    memset(memory, POISON, (size_t)launch->bytes);
    for (size_t i = 0; i < launch->operand_count; i++)
        if (!dsc_region_contains(site->region, site->region->operands.items[i].node))
            memcpy(memory + launch->offsets[i], site->operands[i], (size_t)bytes_of(site, i));
}

static void name_operand(const check_site *site, size_t operand, dsc_error *err) {
    const dsc_node *node = site->region->operands.items[operand].node;
    const char *name = dsc_node_text(dsc_node_origin(node), DSC_ATTR_NAME);
    dsc_error_set(err, DSC_NOWHERE, "operand %zu (%s %s%s%s : %s): ", operand, dsc_node_label(node).text,
                  dsc_node_name(node), *name ? " " : "", name, dsc_type_str(&node->type).text);
}

/* `expected` holds the memory from before the launch, and is overwritten. */
static bool has_stray_write(const check_site *site, const check_launch *launch, char *expected, const char *after,
                            dsc_error *cause) {
    const int64_t *offsets = launch->offsets;
    for (size_t i = 0; i < launch->operand_count; i++)
        if (site->region->operands.items[i].written)
            memcpy(expected + offsets[i], after + offsets[i], (size_t)bytes_of(site, i));
    if (!memcmp(expected, after, (size_t)launch->bytes)) return false;
    int64_t place = 0, least = INT64_MAX;
    while (expected[place] == after[place]) place++;
    for (size_t i = 0; i < launch->operand_count; i++) {
        const int64_t gap = dsc_max(offsets[i] - place, place - offsets[i] - bytes_of(site, i));
        if (gap >= least) continue;
        least = gap;
        name_operand(site, i, cause);
        dsc_error_append(cause, "a write outside the kernel's results, at byte %" PRId64 " of its %" PRId64,
                         place - offsets[i], bytes_of(site, i));
    }
    return true;
}

static bool has_wrong_result(const check_site *site, const check_launch *launch, const char *after,
                             check_outcome *outcome) {
    const char *gpu[DSC_MAX_OPERANDS];
    for (size_t i = 0; i < launch->operand_count; i++) gpu[i] = after + launch->offsets[i];
    const check_results results = {site->region, site->kernel, (const char *const *)site->operands, gpu};
    for (size_t i = 0; i < launch->operand_count; i++) {
        double distance = 0;
        dsc_error how;
        if (site->region->operands.items[i].written && check_compare(&results, i, &distance, &how) != DSC_OK) {
            name_operand(site, i, &outcome->cause);
            dsc_error_append(&outcome->cause, "%s", how.message);
            return true;
        }
        if (distance > outcome->distance) outcome->distance = distance;
    }
    return false;
}

static dsc_status run_both(dsc_arena *arena, check_worker *worker, const check_site *site, check_outcome *outcome,
                           dsc_error *err) {
    check_launch launch;
    lay_out(site, &launch);
    char *before = DSC_NEW(arena, char, (size_t)launch.bytes), *after = DSC_NEW(arena, char, (size_t)launch.bytes);
    if (!before || !after) return dsc_no_memory(err);
    copy_inputs(site, &launch, before);
    memcpy(after, before, (size_t)launch.bytes);
    DSC_TRY(site->cpu->ops->launch(site->cpu, site->on_cpu, err));

    const dsc_status status = check_worker_run(worker, &launch, after, &outcome->cause);
    if (status == DSC_BAD_INPUT) return dsc_fail(err, "%s", outcome->cause.message);
    if (status != DSC_OK)
        outcome->verdict = CHECK_FAULT;
    else if (has_wrong_result(site, &launch, after, outcome) ||
             has_stray_write(site, &launch, before, after, &outcome->cause))
        outcome->verdict = CHECK_WRONG;
    return DSC_OK;
}

dsc_status check_both(check_worker *worker, const check_site *site, check_outcome *outcome, dsc_error *err) {
    dsc_arena arena = {0};
    *outcome = (check_outcome){CHECK_OK, .distance = 0};
    const dsc_status status = run_both(&arena, worker, site, outcome, err);
    dsc_arena_release(&arena);
    return status;
}
