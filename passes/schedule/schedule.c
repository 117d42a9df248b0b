/* schedule: gives each pipeline rank its order of steps and transfers, for each size of the batch.
 * Needs:      the programs that lower wrote. With one stage, it does nothing.
 * Guarantees: every micro-batch passes through every routine of its stages, after what that reads. A pair runs its
 *             forward and then its backward. Each transfer has a wait. Each buffer of a micro-batch is in an activation
 *             slot. */
#include "passes/passes.h"
#include "passes/schedule/assemble.h"
#include "passes/schedule/timeline.h"

#include <inttypes.h>

static bool receive_inputs(dsc_assembler *a, const dsc_step *step, dsc_order *order) {
    for (int k = 0; k < 2; k++) {
        dsc_task task = step->tasks[k];
        if (task.letter == 'I') task.letter = 'B';
        if (task.letter && task.letter != 'W' &&
            !dsc_assembler_invoke(a, DSC_HAS_RECEIVED, &(dsc_step){.tasks = {task}}, order))
            return false;
    }
    return true;
}

/* A send has until the next of its kind to finish. */
static bool write_order(dsc_assembler *a, const dsc_timeline *timeline, bool is_counting_pass, dsc_order *order) {
    dsc_step sending[2 * DSC_MAX_CHUNKS] = {0};
    for (size_t i = 0; i < timeline->count; i++) {
        dsc_event event = timeline->items[i];
        dsc_task *task = event.step.tasks;
        if (is_counting_pass) task->letter = 'C';
        dsc_step *earlier = &sending[2 * task->chunk + (task->letter == 'B')];
        if (event.kind == DSC_COMPUTES && !receive_inputs(a, &event.step, order)) return false;
        if (event.kind == DSC_SENDS && earlier->tasks[0].letter &&
            !dsc_assembler_invoke(a, DSC_HAS_SENT, earlier, order))
            return false;
        if (event.kind == DSC_SENDS) *earlier = event.step;
        if (!dsc_assembler_invoke(a, event.kind, &event.step, order)) return false;
    }
    for (size_t i = 0; i < DSC_COUNT(sending); i++)
        if (sending[i].tasks[0].letter && !dsc_assembler_invoke(a, DSC_HAS_SENT, &sending[i], order)) return false;
    return true;
}

typedef struct {
    int64_t micro_batches;
    dsc_timeline *forwards, *steps; /* one for each rank */
} timelines;

static dsc_status make_timelines(dsc_layout layout, int64_t micro_batches, const dsc_steps *own, bool has_backward,
                                 dsc_arena *scratch, timelines *made, dsc_error *err) {
    made->micro_batches = layout.micro_batches = micro_batches;
    if (!dsc_layout_is_valid(&layout))
        return dsc_reject(err, DSC_NOWHERE, "the layout has no order of %" PRId64 " micro-batches", micro_batches);
    dsc_steps *named = NULL;
    if (!own) DSC_TRY(dsc_make_orders(&layout, scratch, &named, err));
    const dsc_steps *orders = own ? own : named;
    DSC_TRY(dsc_make_timelines(&layout, orders, true, scratch, &made->forwards, err));
    return dsc_make_timelines(&layout, orders, !has_backward, scratch, &made->steps, err);
}

static bool write_orders(dsc_program *program, const timelines *all, size_t count, dsc_arena *arena,
                         dsc_arena *scratch) {
    dsc_assembler *a = dsc_assembler_start(program, arena, scratch);
    for (size_t i = 0; a && i < count; i++) {
        dsc_step_orders orders = {.micro_batches = all[i].micro_batches};
        if (!write_order(a, &all[i].forwards[program->rank], true,
                         i ? &orders.counting_order : &program->counting_order) ||
            !write_order(a, &all[i].steps[program->rank], false, i ? &orders.order : &program->order) ||
            (i && !DSC_PUSH(arena, program->ramp, orders)))
            return false;
    }
    return a;
}

dsc_status dsc_pass_schedule(dsc_module *module, const dsc_pass_options *options, dsc_arena *scratch, dsc_error *err) {
    if (dsc_layout_stages(&module->layout) == 1) return DSC_OK;
    bool has_backward = false;
    for (size_t i = 0; i < module->graph.nodes.count; i++)
        has_backward |= module->graph.nodes.items[i]->site.phase == DSC_PHASE_BACKWARD;
    const size_t count = options->ramp_count + 1;
    timelines *all = DSC_NEW(scratch, timelines, count);
    if (!all) return dsc_no_memory(err);
    for (size_t i = 0; i < count; i++)
        DSC_TRY(make_timelines(module->layout, i ? options->ramp[i - 1] : module->layout.micro_batches,
                               i ? NULL : options->orders, has_backward, scratch, &all[i], err));
    for (dsc_program *program = module->program; program < module->program + module->program_count; program++) {
        if (program->order.count || program->slots.count || program->arena_bytes || program->ramp.count)
            return dsc_reject(err, DSC_NOWHERE, "the program is scheduled already");
        if (!write_orders(program, all, count, module->graph.arena, scratch)) return dsc_no_memory(err);
    }
    return DSC_OK;
}
