#include "passes/schedule/orders.h"

#include "ir/support/numbers.h"

#include <inttypes.h>

enum { MAX_CELLS = 1 << 20 }; /* stages x micro-batches */

typedef struct {
    dsc_arena *arena;
    dsc_steps *steps;
    int64_t count;                    /* of each chunk's micro-batches. Tasks for later ones are left out */
    int64_t first[DSC_MAX_CHUNKS];    /* each chunk's first micro-batch */
    int64_t forwards[DSC_MAX_CHUNKS]; /* so far */
    int64_t backwards[DSC_MAX_CHUNKS];
    DSC_LIST(dsc_task) owed; /* a W for each I, oldest first */
    size_t paid;
    bool failed;
} writer;

static void add(writer *w, dsc_task first, dsc_task second) {
    if (!first.letter && !second.letter) return;
    const dsc_step step = {.tasks = {first.letter ? first : second, first.letter ? second : first}};
    w->failed |= !DSC_PUSH(w->arena, *w->steps, step);
}

static dsc_task next(writer *w, char letter, int chunk) {
    const int64_t number = (letter == 'F' ? w->forwards : w->backwards)[chunk]++;
    const dsc_task task = {letter, chunk, w->first[chunk] + number}, none = {0};
    const dsc_task debt = {'W', chunk, task.micro_batch};
    if (letter == 'I') w->failed |= !DSC_PUSH(w->arena, w->owed, number < w->count ? debt : none);
    return number < w->count ? task : none;
}

static void single(writer *w, char letter, int chunk) { add(w, next(w, letter, chunk), (dsc_task){0}); }

static void pair(writer *w, int forward_chunk) {
    const dsc_task forward = next(w, 'F', forward_chunk);
    add(w, forward, next(w, 'B', !forward_chunk));
}

static void weights(writer *w) {
    if (w->paid < w->owed.count) add(w, w->owed.items[w->paid++], (dsc_task){0});
}

/* 1F1B, and ZB1P, where rank r runs each W that many micro-batches late. */
static void one_way(writer *w, int64_t rank, int64_t ranks, bool splits) {
    for (int64_t i = 0; i < ranks - 1 - rank; i++) single(w, 'F', 0);
    for (int64_t i = 0; i < w->count; i++) {
        single(w, 'F', 0);
        single(w, splits ? 'I' : 'B', 0);
        if (i >= rank) weights(w);
    }
    while (w->paid < w->owed.count) weights(w);
}

/* A rank `depth` places from the nearer end of a two-way pipeline of `stages`. `near` is the chunk that enters there.
 * The pattern needs `stages` micro-batches each way. With fewer, it is that pattern less the missing ones' tasks. */
static void two_way(writer *w, int64_t depth, int64_t stages, int near) {
    const int far = !near;
    const int64_t inward = stages / 2 - 1 - depth, outward = depth + 1;
    for (int64_t i = 0; i < 2 * inward; i++) single(w, 'F', near);
    for (int64_t i = 0; i < outward; i++) {
        single(w, 'F', near);
        single(w, 'F', far);
    }
    for (int64_t i = 0; i < inward; i++) {
        single(w, 'I', far);
        weights(w);
        single(w, 'F', far);
    }
    for (int64_t i = 0; i < dsc_max(w->count, stages) - stages + outward; i++) {
        if (i == 0 && inward == 0) { /* its neighbour is waiting for this forward */
            single(w, 'F', near);
            single(w, 'B', far);
        } else {
            pair(w, near);
        }
        pair(w, far);
    }
    for (int64_t i = 0; i < inward; i++) {
        single(w, 'B', far);
        pair(w, far);
    }
    /* The second half of these backwards leave their weights for later. */
    for (int64_t i = 0; i < 2 * outward; i++) single(w, i < outward ? 'B' : 'I', i % 2 ? near : far);
    for (int64_t i = 0; i < inward; i++) {
        weights(w);
        single(w, 'I', near);
    }
    while (w->paid < w->owed.count) weights(w);
}

dsc_status dsc_make_orders(const dsc_layout *layout, dsc_arena *arena, dsc_steps **orders, dsc_error *err) {
    const int64_t stages = dsc_layout_stages(layout), ranks = dsc_max(layout->pp, 1);
    if (!dsc_layout_is_valid(layout)) return dsc_reject(err, DSC_NOWHERE, "the layout of the ranks is impossible");
    if (stages * dsc_max(layout->micro_batches, stages) > MAX_CELLS)
        return dsc_reject(err, DSC_NOWHERE, "stages x micro-batches passes the limit of %d", MAX_CELLS);
    if (!(*orders = DSC_NEW(arena, dsc_steps, (size_t)ranks))) return dsc_no_memory(err);
    for (int64_t rank = 0; rank < ranks; rank++) {
        writer w = {arena, &(*orders)[rank], .count = dsc_max(layout->micro_batches, 1)};
        if (layout->schedule == DSC_SCHEDULE_DUALPIPE) w.first[1] = w.count /= 2;
        if (dsc_layout_chunks(layout) == 2)
            two_way(&w, dsc_min(rank, stages - 1 - rank), stages, rank >= stages / 2);
        else
            one_way(&w, rank, ranks, layout->schedule == DSC_SCHEDULE_ZB1P);
        if (w.failed) return dsc_no_memory(err);
    }
    return DSC_OK;
}

void dsc_print_step(const dsc_layout *layout, const dsc_step *step, dsc_text *out) {
    const int64_t each = layout->schedule == DSC_SCHEDULE_DUALPIPE ? layout->micro_batches / 2 : INT64_MAX;
    for (const dsc_task *task = step->tasks; task < step->tasks + 2 && task->letter; task++)
        dsc_text_printf(out, "%s%c%c%" PRId64, task > step->tasks ? "&" : "", task->letter, 'a' + task->chunk,
                        task->micro_batch % each);
}

void dsc_print_orders(const dsc_layout *layout, const dsc_steps *orders, const char *line_end, dsc_text *out) {
    for (const dsc_steps *rank = orders; rank < orders + dsc_max(layout->pp, 1); rank++)
        for (size_t i = 0; i < rank->count; i++) {
            dsc_print_step(layout, &rank->items[i], out);
            dsc_text_add(out, i + 1 < rank->count ? " " : line_end);
        }
}
