/* Placing things as they are born is quick, and usually close to what is live at once. Where it leaves holes, other
 * rules are tried, since none is best for every order. */
#include "passes/memory/packing.h"

#include "ir/program/program.h"
#include "ir/support/numbers.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_LIVE_TO_RETRY = 1024, /* placing a thing takes this many steps */
    MAX_COUNT_BY_AREA = 2048, /* that rule takes steps in the square of this */
    ROUNDS_BY_AREA = 6,
    TOLERATED_HOLES = 200, /* one part in this many */
    ALIKE_SIZES = 32,      /* sizes within one part in this many take equal slots */
};

/* A rule is a set of these. */
enum { LARGE_FIRST = 1, LOWEST_GAP = 2, BACKWARDS = 4, RULE_COUNT = 8 };

typedef struct {
    int64_t first, last, bytes, offset;
    dsc_lifetime *life;
    double priority;
} block;

typedef struct {
    block *blocks; /* by birth */
    size_t count;
    block *live; /* by offset */
    size_t live_count;
    int64_t floor; /* below it lies what is always live */
    unsigned rule;
} heap;

static int by_birth(const void *a, const void *b) {
    const block *x = a, *y = b;
    return x->first != y->first ? (x->first > y->first) - (x->first < y->first)
                                : (x->life > y->life) - (x->life < y->life);
}

static void make_live(heap *h, block b) {
    size_t at = h->live_count++;
    for (; at && h->live[at - 1].offset > b.offset; at--) h->live[at] = h->live[at - 1];
    h->live[at] = b;
}

/* Takes the smallest or the lowest gap that fits, or the top. It forgets what died before the block's birth. Gives the
 * bytes that are then live. */
static int64_t place(heap *h, block *b) {
    size_t kept = 0;
    int64_t end = h->floor, best_gap = INT64_MAX, live_bytes = h->floor + b->bytes;
    for (size_t i = 0; i < h->live_count; i++) {
        const block other = h->live[i];
        if (other.last < b->first) continue;
        h->live[kept++] = other;
        if (other.first > b->last) continue;
        const int64_t gap = other.offset - end;
        if (gap >= b->bytes && gap < best_gap) best_gap = h->rule & LOWEST_GAP ? 0 : gap, b->offset = end;
        end = dsc_max(end, other.offset + other.bytes);
        live_bytes += other.bytes;
    }
    if (best_gap == INT64_MAX) b->offset = end;
    h->live_count = kept;
    make_live(h, *b);
    return live_bytes;
}

/* Places, in order of birth, the blocks of nearly this size among the larger ones. Gives the next size, or 0. */
static int64_t place_size(heap *h, int64_t size) {
    int64_t next_size = 0;
    size_t seen = 0;
    h->live_count = 0;
    for (block *b = h->blocks; b < h->blocks + h->count; b++) {
        if (b->bytes < size - size / ALIKE_SIZES) next_size = dsc_max(next_size, b->bytes);
        if (b->bytes < size - size / ALIKE_SIZES || b->bytes > size) continue;
        for (; seen < h->count && h->blocks[seen].first <= b->last; seen++)
            if (h->blocks[seen].bytes > size && h->blocks[seen].last >= b->first) make_live(h, h->blocks[seen]);
        b->bytes = size;
        place(h, b);
    }
    return next_size;
}

static void keep_if_lower(const heap *h, int64_t *total) {
    int64_t top = h->floor;
    for (size_t i = 0; i < h->count; i++) top = dsc_max(top, h->blocks[i].offset + h->blocks[i].life->bytes);
    for (size_t i = 0; i < h->count && top < *total; i++) h->blocks[i].life->offset = h->blocks[i].offset;
    *total = dsc_min(*total, top);
}

/* Gives the most that is live at once, and in how many things. */
static int64_t place_by_birth(heap *h, size_t *max_live) {
    int64_t max_bytes = h->floor;
    h->live_count = 0;
    for (block *b = h->blocks; b < h->blocks + h->count; b++) {
        max_bytes = dsc_max(max_bytes, place(h, b));
        if (h->live_count > *max_live) *max_live = h->live_count;
    }
    return max_bytes;
}

static void retry(heap *h) {
    int64_t largest = 0;
    for (block *b = h->blocks; b < h->blocks + h->count; b++) {
        if (h->rule == BACKWARDS) *b = (block){-b->last, -b->first, .life = b->life};
        largest = dsc_max(largest, b->bytes = b->life->bytes);
    }
    if (h->rule == BACKWARDS) qsort(h->blocks, h->count, sizeof *h->blocks, by_birth);
    if (!(h->rule & LARGE_FIRST)) place_by_birth(h, &(size_t){0});
    while (largest && h->rule & LARGE_FIRST) largest = place_size(h, largest);
}

static int by_priority(const void *a, const void *b) {
    const block *x = a, *y = b;
    return x->priority != y->priority ? (x->priority < y->priority) - (x->priority > y->priority) : by_birth(a, b);
}

/* Each takes the lowest gap. */
static void place_by_priority(heap *h) {
    qsort(h->blocks, h->count, sizeof *h->blocks, by_priority);
    h->live_count = 0;
    for (block *b = h->blocks; b < h->blocks + h->count; b++) {
        b->offset = h->floor;
        for (size_t i = 0; i < h->live_count && h->live[i].offset < b->offset + b->bytes; i++) {
            const block *other = &h->live[i];
            if (other->first <= b->last && b->first <= other->last)
                b->offset = dsc_max(b->offset, other->offset + other->bytes);
        }
        make_live(h, *b);
    }
}

/* What is large for long goes first. A block that ends up too high goes earlier in the next round. */
static void retry_by_area(heap *h, int64_t enough, int64_t *total) {
    for (block *b = h->blocks; b < h->blocks + h->count; b++) {
        *b = (block){b->life->first, b->life->last, b->life->bytes, .life = b->life};
        b->priority = (double)b->bytes * ((double)b->last - (double)b->first + 1);
    }
    for (int round = 0; round < ROUNDS_BY_AREA && enough < *total; round++) {
        place_by_priority(h);
        keep_if_lower(h, total);
        for (block *b = h->blocks; b < h->blocks + h->count; b++)
            if (b->offset + b->bytes > enough) b->priority *= 1.3;
    }
}

dsc_status dsc_pack(dsc_lifetime *lives, size_t count, int64_t free_bytes, dsc_arena *scratch, int64_t *total,
                    dsc_error *err) {
    size_t used = 0;
    for (size_t i = 0; i < count; i++) used += lives[i].bytes > 0;
    heap h = {DSC_NEW(scratch, block, used), .live = DSC_NEW(scratch, block, used)};
    if (!h.blocks || !h.live) return dsc_no_memory(err);
    int64_t sum = 0;
    for (dsc_lifetime *life = lives; life < lives + count; life++) {
        if (!life->bytes) continue;
        life->bytes = dsc_round_up(life->bytes, DSC_BUFFER_ALIGNMENT);
        if ((sum += life->bytes) > INT64_MAX / 4) return dsc_reject(err, DSC_NOWHERE, "the program needs over 2 EiB");
        life->offset = h.floor;
        if (life->first)
            h.blocks[h.count++] = (block){life->first, life->last, life->bytes, .life = life};
        else
            h.floor += life->bytes;
    }
    qsort(h.blocks, h.count, sizeof *h.blocks, by_birth);
    size_t max_live = 0;
    const int64_t least = place_by_birth(&h, &max_live), enough = dsc_max(free_bytes, least + least / TOLERATED_HOLES);
    *total = INT64_MAX;
    keep_if_lower(&h, total);
    for (h.rule = 1; h.rule<RULE_COUNT && * total> enough && max_live <= MAX_LIVE_TO_RETRY; h.rule++) {
        retry(&h);
        keep_if_lower(&h, total);
    }
    if (h.count <= MAX_COUNT_BY_AREA) retry_by_area(&h, enough, total);
    return DSC_OK;
}
