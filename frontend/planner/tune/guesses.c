/* Two plans that differ along one axis show what that change does to time and memory. A point is guessed from a good
 * plan and the changes that lead from there to it. A change that has not been seen is hoped to help. */
#include "frontend/planner/tune/guesses.h"

#include <math.h>
#include <stdlib.h>

static const double hoped_time = 0.97, hoped_memory = 0.8, doubt = 1.015;

typedef struct {
    double time, memory; /* ratios */
    double score;        /* of the better plan that showed it; 0 if none has */
} effect;

typedef struct {
    dsc_trial_point point;
    dsc_verdict verdict;
    double score;
} known;

struct dsc_guesser {
    const dsc_space *space;
    int64_t limit;
    bool *is_taken;
    double *guesses;
    known *plans;
    size_t plan_count;
    effect effects[DSC_AXIS_COUNT][DSC_MOST_AXIS_VALUES][DSC_MOST_AXIS_VALUES];
};

double dsc_soft_score(double seconds, double bytes, int64_t limit) {
    const double excess = bytes / (double)limit;
    return excess > 1 ? 1.02 * seconds * excess * excess : seconds;
}

dsc_guesser *dsc_guesser_start(dsc_arena *arena, const dsc_space *space, int64_t memory_limit) {
    dsc_guesser *g = DSC_NEW(arena, dsc_guesser, 1);
    if (!g) return NULL;
    g->space = space;
    g->limit = memory_limit;
    g->is_taken = DSC_NEW(arena, bool, space->points.count);
    g->guesses = DSC_NEW(arena, double, space->points.count);
    g->plans = DSC_NEW(arena, known, space->points.count);
    return g->is_taken && g->guesses && g->plans ? g : NULL;
}

bool dsc_guesser_take(dsc_guesser *g, size_t point) {
    const bool was_free = !g->is_taken[point];
    g->is_taken[point] = true;
    return was_free;
}

static void compare(dsc_guesser *g, const known *from, const known *to) {
    int differences = 0;
    effect *seen = NULL;
    for (dsc_axis axis = 0; axis < DSC_AXIS_COUNT; axis++)
        if (from->point.at[axis] != to->point.at[axis])
            differences++, seen = &g->effects[axis][from->point.at[axis]][to->point.at[axis]];
    const double score = fmin(from->score, to->score);
    if (differences == 1 && (!seen->score || score <= seen->score))
        *seen = (effect){to->verdict.seconds / from->verdict.seconds,
                         (double)to->verdict.needed_bytes / (double)from->verdict.needed_bytes, score};
}

void dsc_guesser_learn(dsc_guesser *g, size_t point, dsc_verdict verdict) {
    const known own = {g->space->points.items[point], verdict,
                       dsc_soft_score(verdict.seconds, (double)verdict.needed_bytes, g->limit)};
    for (const known *other = g->plans; other < g->plans + g->plan_count; other++) {
        compare(g, other, &own);
        compare(g, &own, other);
    }
    g->plans[g->plan_count++] = own;
}

static double guess_from(const dsc_guesser *g, const known *anchor, dsc_trial_point point) {
    double seconds = anchor->verdict.seconds, bytes = (double)anchor->verdict.needed_bytes, hope = hoped_time / doubt;
    bool is_seen = true;
    for (dsc_axis axis = 0; axis < DSC_AXIS_COUNT; axis++)
        for (int at = anchor->point.at[axis], goal = point.at[axis], next; at != goal; at = next) {
            /* The longest stride that has been seen, else a single one. */
            const int back = goal > at ? -1 : 1;
            for (next = goal; axis != DSC_AXIS_SCHEDULE && next + back != at && !g->effects[axis][at][next].score;)
                next += back;
            const effect *e = &g->effects[axis][at][next];
            if (e->score) {
                seconds *= e->time;
                bytes *= e->memory;
            } else {
                is_seen = false;
                hope *= doubt;
            }
        }
    const bool needs_room = anchor->verdict.needed_bytes > g->limit;
    return is_seen ? dsc_soft_score(seconds, bytes, g->limit)
                   : dsc_soft_score(seconds * hope, bytes * (needs_room ? hoped_memory : 1), g->limit);
}

/* The best plan for each pp and each schedule is an anchor, so that the search does not cling to one shape. */
static void make_guesses(dsc_guesser *g) {
    for (size_t i = 0; i < g->space->points.count; i++) g->guesses[i] = INFINITY;
    for (dsc_axis axis = DSC_AXIS_PP; axis <= DSC_AXIS_SCHEDULE; axis++)
        for (int value = 0; value < g->space->counts[axis]; value++) {
            const known *anchor = NULL;
            for (const known *plan = g->plans; plan < g->plans + g->plan_count; plan++)
                if (plan->point.at[axis] == value && (!anchor || plan->score < anchor->score)) anchor = plan;
            for (size_t i = 0; anchor && i < g->space->points.count; i++)
                g->guesses[i] = fmin(g->guesses[i], guess_from(g, anchor, g->space->points.items[i]));
        }
}

size_t dsc_guesser_choose(dsc_guesser *g, size_t most, size_t *points) {
    make_guesses(g);
    for (size_t count = 0; count < most; count++) {
        size_t best = SIZE_MAX;
        for (size_t i = 0; i < g->space->points.count; i++)
            if (!g->is_taken[i] && (best == SIZE_MAX || g->guesses[i] < g->guesses[best])) best = i;
        if (best == SIZE_MAX) return count;
        g->is_taken[points[count] = best] = true;
    }
    return most;
}
