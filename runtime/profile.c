#include "runtime/profile.h"

#include "ir/support/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    dsc_profile_table *table;
    dsc_table places; /* from a key to its row's index */
} accumulator;

typedef struct {
    dsc_arena *arena;
    accumulator kinds, scopes, kernels;
} accumulators;

static bool is_routine(const dsc_timed_event *timed, dsc_phase phase) {
    return !strcmp(timed->event.category, "routine") && !strcmp(timed->event.name, dsc_phase_name(phase));
}

static bool add(dsc_arena *arena, accumulator *t, const void *key, size_t key_bytes, dsc_profile_row more) {
    void **slot = more.name ? dsc_table_slot(&t->places, key, key_bytes) : NULL;
    if (!slot) return false;
    if (!*slot) {
        *slot = dsc_arena_copy(arena, &t->table->count, 1, sizeof t->table->count);
        return *slot && DSC_PUSH(arena, *t->table, more);
    }
    dsc_profile_row *row = &t->table->items[*(const size_t *)*slot];
    *row = (dsc_profile_row){row->name,
                             row->calls + more.calls,
                             row->seconds + more.seconds,
                             row->flops + more.flops,
                             row->bytes + more.bytes,
                             row->min_seconds + more.min_seconds};
    return true;
}

static bool add_as(dsc_arena *arena, accumulator *t, const char *name, dsc_profile_row more) {
    more.name = name;
    return add(arena, t, name, strlen(name), more);
}

/* The row has the time of all of a kernel's launches, and the scope and the line of the first in the trace. */
static const char *describe_kernel(dsc_arena *arena, const dsc_trace_event *event, const char *kind,
                                   const char *scope) {
    const dsc_launch_origin *origin = event->origin;
    dsc_text text = {.arena = arena};
    dsc_text_add(&text, origin ? origin->kernel->title : event->name);
    if (event->tensor_core_template) dsc_text_printf(&text, " on %s", event->tensor_core_template);
    dsc_text_printf(&text, ", %s, in ", kind);
    dsc_print_on_one_line(scope, &text);
    if (origin && origin->kernel->scopes.count > 1)
        dsc_text_printf(&text, " and %zu more", origin->kernel->scopes.count - 1);
    dsc_print_launch_lines(origin, &text);
    return text.failed ? NULL : text.data;
}

static bool add_event(accumulators *t, const dsc_trace_event *event, bool is_optimizer, dsc_profile_row row) {
    const dsc_kernel_work *work = event->work;
    const char *scope = event->scope && *event->scope ? event->scope : "(none)";
    const char *kind = is_optimizer                         ? "optimizer"
                       : !work                              ? event->name
                       : work->work.kind == DSC_WORK_MEMORY ? "other kernels"
                                                            : dsc_work_kind_name(work->work.kind);
    if (!add_as(t->arena, &t->kinds, kind, row)) return false;
    if (!work) return true;
    if (!add_as(t->arena, &t->scopes, is_optimizer ? kind : scope, row)) return false;
    const void *kernel = event->origin ? (const void *)event->origin->kernel : work;
    const bool is_known = dsc_table_get(&t->kernels.places, (const void *)&kernel, sizeof kernel);
    row.name = is_known ? "" : describe_kernel(t->arena, event, kind, scope);
    return add(t->arena, &t->kernels, (const void *)&kernel, sizeof kernel, row);
}

static int by_time(const void *a, const void *b) {
    const dsc_profile_row *x = a, *y = b;
    return (x->seconds < y->seconds) - (x->seconds > y->seconds);
}

static void sort(dsc_profile_table *table) {
    if (table->count) qsort(table->items, table->count, sizeof *table->items, by_time);
}

typedef struct {
    size_t first; /* a cursor at its first span */
    double start, end;
} step;

/* A step runs from a prepare to its update. Validation has prepares too, but no update follows them. */
static bool next_step(const dsc_trace *trace, size_t *cursor, step *found) {
    *found = (step){.start = -1};
    dsc_timed_event timed;
    for (size_t at = *cursor; dsc_trace_next(trace, cursor, &timed); at = *cursor) {
        if (is_routine(&timed, DSC_PHASE_PREPARE)) *found = (step){.first = at, .start = timed.start};
        found->end = timed.start + timed.seconds;
        if (is_routine(&timed, DSC_PHASE_UPDATE) && found->start >= 0) return true;
    }
    return false;
}

static bool add_step(accumulators *t, const dsc_trace *trace, const step *s, const dsc_cluster *machine, double share) {
    bool is_optimizer = false;
    dsc_timed_event timed;
    for (size_t i = s->first; dsc_trace_next(trace, &i, &timed);) {
        const dsc_trace_event *event = &timed.event;
        if (event->stream != DSC_STREAM_COMPUTE) continue;
        if (timed.start >= s->end) break;
        if (!strcmp(event->category, "routine")) {
            is_optimizer = is_routine(&timed, DSC_PHASE_PREPARE) || is_routine(&timed, DSC_PHASE_REDUCE) ||
                           is_routine(&timed, DSC_PHASE_UPDATE);
            continue;
        }
        const dsc_work work = event->work ? event->work->work : (dsc_work){0};
        const double least = fmax(work.flops / machine->peak[work.precision], work.bytes / machine->memory_rate);
        const dsc_profile_row row = {NULL,         share, timed.seconds * share, work.flops * share, work.bytes * share,
                                     least * share};
        if (!add_event(t, event, is_optimizer, row)) return false;
    }
    return true;
}

dsc_status dsc_profile_of(dsc_arena *arena, const dsc_trace *trace, const dsc_cluster *machine,
                          dsc_step_profile *profile, dsc_error *err) {
    *profile = (dsc_step_profile){0};
    step s;
    for (size_t i = 0; next_step(trace, &i, &s);) profile->steps++;
    size_t cursor = 0;
    if (profile->steps > 1 && next_step(trace, &cursor, &s)) profile->steps--; /* the first warms up */
    accumulators t = {arena,
                      {&profile->kinds, {.arena = arena}},
                      {&profile->scopes, {.arena = arena}},
                      {&profile->kernels, {.arena = arena}}};
    while (next_step(trace, &cursor, &s)) {
        const double share = 1 / (double)profile->steps;
        profile->step_seconds += (s.end - s.start) * share;
        if (!add_step(&t, trace, &s, machine, share)) return dsc_no_memory(err);
    }
    sort(&profile->kinds);
    sort(&profile->scopes);
    sort(&profile->kernels);
    return DSC_OK;
}
