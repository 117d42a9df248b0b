/* Two plans that differ along one axis show what that change does to time and memory. A point is estimated from a good
 * plan and the changes that lead from there to it. A change that has not been seen is hoped to help. */
#include "frontend/planner/tune/search_strategy.h"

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

struct dsc_search_strategy {
    const dsc_space *space;
    int64_t limit;
    bool *is_taken;
    double *estimates;
    known *plans;
    size_t plan_count;
    effect effects[DSC_AXIS_COUNT][DSC_MAX_AXIS_VALUES][DSC_MAX_AXIS_VALUES];
};

double dsc_soft_score(double seconds, double bytes, int64_t limit) {
    const double excess = bytes / (double)limit;
    return excess > 1 ? 1.02 * seconds * excess * excess : seconds;
}

dsc_search_strategy *dsc_search_start(dsc_arena *arena, const dsc_space *space, int64_t memory_limit) {
    dsc_search_strategy *strategy = DSC_NEW(arena, dsc_search_strategy, 1);
    if (!strategy) return NULL;
    strategy->space = space;
    strategy->limit = memory_limit;
    strategy->is_taken = DSC_NEW(arena, bool, space->points.count);
    strategy->estimates = DSC_NEW(arena, double, space->points.count);
    strategy->plans = DSC_NEW(arena, known, space->points.count);
    return strategy->is_taken && strategy->estimates && strategy->plans ? strategy : NULL;
}

bool dsc_search_take(dsc_search_strategy *strategy, size_t point) {
    const bool was_free = !strategy->is_taken[point];
    strategy->is_taken[point] = true;
    return was_free;
}

static void compare(dsc_search_strategy *strategy, const known *from, const known *to) {
    int differences = 0;
    effect *seen = NULL;
    for (dsc_axis axis = 0; axis < DSC_AXIS_COUNT; axis++)
        if (from->point.at[axis] != to->point.at[axis])
            differences++, seen = &strategy->effects[axis][from->point.at[axis]][to->point.at[axis]];
    const double score = fmin(from->score, to->score);
    if (differences == 1 && (!seen->score || score <= seen->score))
        *seen = (effect){to->verdict.seconds / from->verdict.seconds,
                         (double)to->verdict.needed_bytes / (double)from->verdict.needed_bytes, score};
}

void dsc_search_learn(dsc_search_strategy *strategy, size_t point, dsc_verdict verdict) {
    const known own = {strategy->space->points.items[point], verdict,
                       dsc_soft_score(verdict.seconds, (double)verdict.needed_bytes, strategy->limit)};
    for (const known *other = strategy->plans; other < strategy->plans + strategy->plan_count; other++) {
        compare(strategy, other, &own);
        compare(strategy, &own, other);
    }
    strategy->plans[strategy->plan_count++] = own;
}

static double estimate_from(const dsc_search_strategy *strategy, const known *baseline, dsc_trial_point point) {
    double seconds = baseline->verdict.seconds, bytes = (double)baseline->verdict.needed_bytes,
           hope = hoped_time / doubt;
    bool is_seen = true;
    for (dsc_axis axis = 0; axis < DSC_AXIS_COUNT; axis++)
        for (int at = baseline->point.at[axis], goal = point.at[axis], next; at != goal; at = next) {
            /* The longest stride that has been seen, else a single one. */
            const int back = goal > at ? -1 : 1;
            for (next = goal;
                 axis != DSC_AXIS_SCHEDULE && next + back != at && !strategy->effects[axis][at][next].score;)
                next += back;
            const effect *e = &strategy->effects[axis][at][next];
            if (e->score) {
                seconds *= e->time;
                bytes *= e->memory;
            } else {
                is_seen = false;
                hope *= doubt;
            }
        }
    const bool needs_room = baseline->verdict.needed_bytes > strategy->limit;
    return is_seen ? dsc_soft_score(seconds, bytes, strategy->limit)
                   : dsc_soft_score(seconds * hope, bytes * (needs_room ? hoped_memory : 1), strategy->limit);
}

/* The best plan for each pp and each schedule is a baseline, so that the search does not cling to one shape. */
static void make_estimates(dsc_search_strategy *strategy) {
    for (size_t i = 0; i < strategy->space->points.count; i++) strategy->estimates[i] = INFINITY;
    for (dsc_axis axis = DSC_AXIS_PP; axis <= DSC_AXIS_SCHEDULE; axis++)
        for (int value = 0; value < strategy->space->counts[axis]; value++) {
            const known *baseline = NULL;
            for (const known *plan = strategy->plans; plan < strategy->plans + strategy->plan_count; plan++)
                if (plan->point.at[axis] == value && (!baseline || plan->score < baseline->score)) baseline = plan;
            for (size_t i = 0; baseline && i < strategy->space->points.count; i++)
                strategy->estimates[i] =
                    fmin(strategy->estimates[i], estimate_from(strategy, baseline, strategy->space->points.items[i]));
        }
}

size_t dsc_search_choose(dsc_search_strategy *strategy, size_t most, size_t *points) {
    make_estimates(strategy);
    for (size_t count = 0; count < most; count++) {
        size_t best = SIZE_MAX;
        for (size_t i = 0; i < strategy->space->points.count; i++)
            if (!strategy->is_taken[i] && (best == SIZE_MAX || strategy->estimates[i] < strategy->estimates[best]))
                best = i;
        if (best == SIZE_MAX) return count;
        strategy->is_taken[points[count] = best] = true;
    }
    return most;
}
