/* A user's own order of steps, from text. */
#include "ir/support/numbers.h"
#include "passes/schedule/timeline.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r"

typedef struct {
    dsc_arena *arena;
    dsc_error *err;
    DSC_LIST(dsc_steps) ranks;
    int chunks;
    int64_t count; /* of each chunk's micro-batches */
    bool splits;
    dsc_pipeline_schedule stated; /* by a comment; DSC_SCHEDULE_COUNT for none */
} reader;

static bool scan_task(const char **at, dsc_task *task) {
    const char *text = *at;
    if (!text[0] || !strchr("FBIW", text[0]) || (text[1] != 'a' && text[1] != 'b') || !isdigit((unsigned char)text[2]))
        return false;
    char *end;
    *task = (dsc_task){text[0], text[1] - 'a', strtoll(text + 2, &end, 10)};
    *at = end;
    return true;
}

static dsc_status read_step(reader *r, const char *word, size_t length, dsc_step *step) {
    const char *at = word;
    dsc_task *tasks = step->tasks;
    const int shown = (int)dsc_min((int64_t)length, 40);
    const bool is_read = scan_task(&at, &tasks[0]) && (*at != '&' || (at++, scan_task(&at, &tasks[1])));
    if (!is_read || at != word + length)
        return dsc_reject(
            r->err, step->loc,
            "'%.*s' is no step; a step is F, B, I or W, then a or b, then a micro-batch, as in Fa3 or Fa3&Bb1", shown,
            word);
    if (tasks[1].letter == 'F') *step = (dsc_step){{tasks[1], tasks[0]}, step->loc};
    if (tasks[1].letter &&
        (tasks[0].letter != 'F' || !strchr("BI", tasks[1].letter) || tasks[0].chunk == tasks[1].chunk))
        return dsc_reject(r->err, step->loc, "%.*s cannot overlap: a pair is one chunk's F and the other's B or I",
                          shown, word);
    if (dsc_max(tasks[0].micro_batch, tasks[1].micro_batch) >= DSC_MAX_MICRO_BATCHES / 2)
        return dsc_reject(r->err, step->loc, "%.*s passes the limit of %d micro-batches", shown, word,
                          DSC_MAX_MICRO_BATCHES / 2);
    if (tasks[0].chunk || tasks[1].chunk) r->chunks = 2;
    r->splits |= tasks[0].letter == 'W';
    return DSC_OK;
}

static void read_comment(reader *r, const char *text) {
    static const char keyword[] = "schedule ";
    text += strspn(text, "#" BLANKS);
    if (strncmp(text, keyword, strlen(keyword)) != 0) return;
    text += strlen(keyword);
    const size_t length = strcspn(text, ",;\n" BLANKS);
    for (dsc_pipeline_schedule s = DSC_SCHEDULE_DUALPIPE; s <= DSC_SCHEDULE_DUALPIPEV; s++)
        if (strlen(dsc_schedule_name(s)) == length && !strncmp(text, dsc_schedule_name(s), length)) r->stated = s;
}

static dsc_status read_lines(reader *r, const char *file, dsc_bytes text) {
    dsc_loc loc = {file, 1, 1};
    bool is_open = false;
    for (const char *at = text.data, *line = at; at < text.data + text.size;) {
        loc.column = (uint32_t)(at - line) + 1;
        const size_t length = strcspn(at, *at == '#' ? "\n" : "#;\n" BLANKS);
        if (!*at) return dsc_reject(r->err, loc, "a NUL byte; save the order as UTF-8");
        if (*at == '\n') line = at + 1, loc.line++;
        if (*at == '\n' || *at == ';') is_open = false;
        if (*at == '#') read_comment(r, at);
        if (*at != '#' && length) {
            dsc_step step = {.loc = loc};
            DSC_TRY(read_step(r, at, length, &step));
            if (!is_open && r->ranks.count == DSC_ORDER_RANK_LIMIT)
                return dsc_reject(r->err, loc, "an order has at most %d ranks", DSC_ORDER_RANK_LIMIT);
            if ((!is_open && !DSC_PUSH(r->arena, r->ranks, (dsc_steps){0})) || !r->ranks.items)
                return dsc_no_memory(r->err);
            dsc_steps *steps = &r->ranks.items[r->ranks.count - 1];
            if (!DSC_PUSH(r->arena, *steps, step)) return dsc_no_memory(r->err);
            is_open = true;
        }
        at += length ? length : 1;
    }
    return DSC_OK;
}

static int by_value(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* Each rank should have as many forwards and as many backwards of each chunk. The median lets a slip be named as one.
 */
static int64_t count_micro_batches(const reader *r) {
    int64_t accumulators[DSC_ORDER_RANK_LIMIT * DSC_MAX_CHUNKS * 2] = {0};
    for (size_t rank = 0; rank < r->ranks.count; rank++)
        for (size_t i = 0; i < 2 * r->ranks.items[rank].count; i++) {
            const dsc_task *task = &r->ranks.items[rank].items[i / 2].tasks[i % 2];
            if (task->letter && task->letter != 'W')
                accumulators[(rank * (size_t)r->chunks + (size_t)task->chunk) * 2 + (task->letter != 'F')]++;
        }
    const size_t count = r->ranks.count * (size_t)r->chunks * 2;
    qsort(accumulators, count, sizeof *accumulators, by_value);
    return dsc_max(accumulators[count / 2], 1);
}

/* The steps that a micro-batch has had on a rank. */
typedef struct {
    const dsc_step *forward, *backward, *weights;
    bool is_split;
} history;

static dsc_status check_task(const reader *r, const dsc_step *step, const dsc_task *task, history *all) {
    const char chunk = (char)('a' + task->chunk);
    const int64_t number = task->micro_batch;
    if (number >= r->count)
        return dsc_reject(r->err, step->loc,
                          "%c%c%" PRId64 " is past the %" PRId64 " micro-batches that the rest of the order has",
                          task->letter, chunk, number, r->count);
    history *h = &all[task->chunk * r->count + number];
    const dsc_step **own = task->letter == 'F' ? &h->forward : task->letter == 'W' ? &h->weights : &h->backward;
    if (*own)
        return dsc_reject(r->err, step->loc, "%c%c%" PRId64 " is repeated: the step in column %u has done it",
                          task->letter, chunk, number, (*own)->loc.column);
    *own = step;
    if (task->letter == 'B') h->weights = step;
    h->is_split |= task->letter == 'I';
    return DSC_OK;
}

static dsc_status check_history(const reader *r, const dsc_steps *steps, const history *h, char chunk, int64_t number) {
    const dsc_step *const taken[] = {h->forward, h->backward, h->weights};
    const char *letters = h->is_split || (h->weights && !h->backward) ? "FIW" : "FBW";
    const dsc_step *near = h->backward ? h->backward : h->forward ? h->forward : &steps->items[steps->count - 1];
    for (size_t i = 0; i < DSC_COUNT(taken); i++) {
        if (!taken[i])
            return dsc_reject(r->err, near->loc, "%c%c%" PRId64 " is missing from rank %td", letters[i], chunk, number,
                              steps - r->ranks.items);
        if (i && taken[i] < taken[i - 1])
            return dsc_reject(r->err, taken[i]->loc,
                              "deadlock: %c%c%" PRId64 " waits for %c%c%" PRId64 ", which comes after it", letters[i],
                              chunk, number, letters[i - 1], chunk, number);
    }
    if (h->is_split || h->weights == h->backward) return DSC_OK;
    return dsc_reject(r->err, h->backward->loc, "B%c%" PRId64 " repeats W%c%" PRId64, chunk, number, chunk, number);
}

static dsc_status check_ranks(const reader *r) {
    const size_t count = (size_t)(r->chunks * r->count);
    history *all = DSC_NEW(r->arena, history, count);
    if (!all) return dsc_no_memory(r->err);
    for (const dsc_steps *steps = r->ranks.items; steps < r->ranks.items + r->ranks.count; steps++) {
        memset(all, 0, count * sizeof *all);
        for (size_t i = 0; i < 2 * steps->count; i++)
            if (steps->items[i / 2].tasks[i % 2].letter)
                DSC_TRY(check_task(r, &steps->items[i / 2], &steps->items[i / 2].tasks[i % 2], all));
        for (int64_t i = 0; i < (int64_t)count; i++)
            DSC_TRY(check_history(r, steps, &all[i], (char)('a' + i / r->count), i % r->count));
    }
    return DSC_OK;
}

/* Only DualPipe can start the last rank on chunk b. */
static dsc_pipeline_schedule schedule_of(const reader *r) {
    if (r->chunks == 1) return r->splits ? DSC_SCHEDULE_ZB1P : DSC_SCHEDULE_1F1B;
    if (r->stated != DSC_SCHEDULE_COUNT) return r->stated;
    const bool starts_with_b = r->ranks.items[r->ranks.count - 1].items[0].tasks[0].chunk;
    return starts_with_b && r->ranks.count % 2 == 0 ? DSC_SCHEDULE_DUALPIPE : DSC_SCHEDULE_DUALPIPEV;
}

static void number_second_stream(const reader *r) {
    for (const dsc_steps *steps = r->ranks.items; steps < r->ranks.items + r->ranks.count; steps++)
        for (size_t i = 0; i < 2 * steps->count; i++) {
            dsc_task *task = &steps->items[i / 2].tasks[i % 2];
            task->micro_batch += task->chunk * r->count;
        }
}

dsc_status dsc_read_orders(dsc_arena *arena, const char *file, dsc_bytes text, bool knows_schedule, dsc_layout *layout,
                           dsc_steps **orders, dsc_error *err) {
    reader r = {arena, err, .chunks = 1, .stated = DSC_SCHEDULE_COUNT};
    if (text.size > DSC_ORDER_FILE_LIMIT)
        return dsc_reject(err, DSC_IN_FILE(file), "an order has at most %d bytes", DSC_ORDER_FILE_LIMIT);
    DSC_TRY(read_lines(&r, file, dsc_without_bom(text)));
    if (!r.ranks.count) return dsc_reject(err, ((dsc_loc){file, 1, 1}), "the order has no step");
    r.count = count_micro_batches(&r);
    DSC_TRY(check_ranks(&r));

    if (!knows_schedule) layout->schedule = schedule_of(&r);
    const bool is_two_way = layout->schedule == DSC_SCHEDULE_DUALPIPE;
    layout->pp = (int64_t)r.ranks.count;
    layout->micro_batches = r.count * (is_two_way ? 2 : 1);
    const dsc_loc first = r.ranks.items[0].items[0].loc;
    if (dsc_layout_chunks(layout) != r.chunks || (r.splits && layout->schedule == DSC_SCHEDULE_1F1B))
        return dsc_reject(err, first, "these are not the kinds of step that %s has",
                          dsc_schedule_name(layout->schedule));
    if (is_two_way && layout->pp % 2) return dsc_reject(err, first, "dualpipe needs an even number of ranks");
    if (is_two_way) number_second_stream(&r);
    *orders = r.ranks.items;
    dsc_timeline *timelines;
    return dsc_make_timelines(layout, *orders, false, arena, &timelines, err);
}
