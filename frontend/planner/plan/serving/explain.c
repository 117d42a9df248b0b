/* plan --job generate --explain. Layers repeat, so instructions that differ only in where they are share a row. */
#include "frontend/planner/plan/serving/summary.h"
#include "frontend/planner/plan/summary.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_ROWS_SHOWN = 12 };

typedef struct {
    const dsc_instruction *first;
    const dsc_launch_origin *origin; /* of a kernel */
    size_t count;
    double seconds; /* of them all */
} row;

typedef DSC_LIST(row) table;

static bool are_alike(const row *a, const row *b) {
    return (a->origin ? a->origin->kernel : NULL) == (b->origin ? b->origin->kernel : NULL) &&
           a->first->kind == b->first->kind && a->first->group == b->first->group &&
           a->first->count == b->first->count && a->first->dtype == b->first->dtype;
}

static int longest_first(const void *a, const void *b) {
    const row *x = a, *y = b;
    if (x->seconds != y->seconds) return x->seconds < y->seconds ? 1 : -1;
    return (x->first > y->first) - (x->first < y->first);
}

static table tabulate(const dsc_serving_unit *unit, dsc_phase phase, bool of_transfers, dsc_text *out) {
    const dsc_function *function = &unit->module.program->functions[phase];
    const dsc_interval *times = unit->simulation.ranks->functions[phase].instructions;
    table rows = {0};
    dsc_kernel_identities kernels = {0};
    if (!of_transfers)
        out->failed |= dsc_identify_kernels(out->arena, &unit->regions, false, &kernels, &(dsc_error){""}) != DSC_OK;
    for (size_t i = 0; i < function->count && !out->failed; i++) {
        const dsc_instruction *instruction = &function->items[i];
        if (of_transfers ? !dsc_is_transfer(instruction->kind) : instruction->kind != DSC_LAUNCH) continue;
        const row own = {instruction, dsc_launch_origin_of(&kernels, instruction->kernel), 1,
                         times[i].end - times[i].start};
        size_t at = 0;
        while (at < rows.count && !are_alike(&rows.items[at], &own)) at++;
        if (at == rows.count) {
            out->failed |= !DSC_PUSH(out->arena, rows, own);
            continue;
        }
        rows.items[at].count++;
        rows.items[at].seconds += own.seconds;
    }
    if (rows.count) qsort(rows.items, rows.count, sizeof *rows.items, longest_first);
    return rows;
}

static void print_kernel(const dsc_serving_unit *unit, const row *r, dsc_text *out) {
    const size_t kernel = r->first->kernel - 1;
    const dsc_cluster *cluster = unit->conditions.cluster;
    const dsc_work *work = &unit->works[kernel];
    const double running = unit->kernel_seconds[kernel] - cluster->launch, moving = work->bytes / cluster->memory_rate;
    dsc_text_printf(out, " %10s %9.3g  %-8s  %s", dsc_bytes_text(work->bytes).text, work->flops,
                    running < cluster->launch  ? "launch"
                    : running > 1.001 * moving ? "FLOPs"
                                               : "bytes",
                    r->origin->kernel->title);
}

/* What a rank gives to it, with even routing. */
static void print_transfer(const dsc_serving_unit *unit, const row *r, dsc_text *out) {
    const dsc_instruction *transfer = r->first;
    const int64_t members = dsc_group_size(&unit->module.layout, transfer->group);
    const int64_t blocks = transfer->kind == DSC_ALL_TO_ALL || transfer->kind == DSC_REDUCE_SCATTER ? members : 1;
    const int64_t each = transfer->expected_rows ? transfer->expected_rows : blocks * dsc_dtype_bytes(transfer->dtype);
    dsc_text_printf(out, " %10s  %s over %s", dsc_bytes_text((double)(transfer->count * each)).text,
                    dsc_instruction_name(transfer->kind), dsc_group_str(transfer->group).text);
}

static void print_table(const dsc_serving_unit *unit, dsc_phase phase, bool of_transfers, dsc_text *out) {
    const table rows = tabulate(unit, phase, of_transfers, out);
    dsc_text_printf(out, "  %10s %5s %10s %10s%s\n", "in all", "count", "each", "bytes",
                    of_transfers ? "  transfer" : "     FLOPs  bound by  kernel");
    row rest = {0};
    for (size_t i = 0; i < rows.count; i++) {
        const row *r = &rows.items[i];
        if (i >= MAX_ROWS_SHOWN) {
            rest.count += r->count;
            rest.seconds += r->seconds;
            continue;
        }
        dsc_text_printf(out, "  %10s %5zu %10s", dsc_seconds_text(r->seconds).text, r->count,
                        dsc_seconds_text(r->seconds / (double)r->count).text);
        (of_transfers ? print_transfer : print_kernel)(unit, r, out);
        dsc_text_printf(out, ", first in %s", r->first->scope ? r->first->scope : "the phase");
        dsc_print_launch_lines(r->origin, out);
        dsc_text_add(out, "\n");
    }
    if (rest.count) dsc_text_printf(out, "  %10s %5zu shorter ones\n", dsc_seconds_text(rest.seconds).text, rest.count);
}

void dsc_explain_serving(const dsc_serving_plan *plan, dsc_text *out) {
    for (dsc_phase phase = DSC_PHASE_PREFILL; phase <= DSC_PHASE_DRAFT; phase++) {
        const dsc_serving_unit *unit = dsc_unit_of_phase(plan, phase);
        const dsc_phase_time *time = &unit->phases[phase];
        if (!time->kernels) continue;
        dsc_text_printf(out, "\n%s: its %" PRId64 " kernels\n", dsc_phase_name(phase), time->kernels);
        print_table(unit, phase, false, out);
        if (!time->transfers) continue;
        dsc_text_printf(out, "\n%s: its %" PRId64 " transfers take %s, and kernels wait for %s of that\n",
                        dsc_phase_name(phase), time->transfers, dsc_seconds_text(time->moving).text,
                        dsc_seconds_text(time->parts[DSC_SERVING_TRANSFER_WAITS]).text);
        print_table(unit, phase, true, out);
    }
}
