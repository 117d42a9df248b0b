/* --recompute auto. The choices are the same for any limit, and each is compiled and simulated. So the result fits if
 * any does, and more memory never makes it slower. */
#include "frontend/planner/plan/plan.h"
#include "ir/support/numbers.h"

#include <math.h>
#include <omp.h>

typedef struct {
    dsc_recompute recompute;
    double memory_price;
} choice;

/* At about 3 a norm is worth computing again, at 30 attention or an expert's matmul, and at 100 a transfer. */
static const choice choices[] = {
    {DSC_RECOMPUTE_PAPER, 0}, {DSC_RECOMPUTE_FULL, 0},  {DSC_RECOMPUTE_AUTO, 0},   {DSC_RECOMPUTE_AUTO, 0.5},
    {DSC_RECOMPUTE_AUTO, 1},  {DSC_RECOMPUTE_AUTO, 2},  {DSC_RECOMPUTE_AUTO, 4},   {DSC_RECOMPUTE_AUTO, 8},
    {DSC_RECOMPUTE_AUTO, 16}, {DSC_RECOMPUTE_AUTO, 24}, {DSC_RECOMPUTE_AUTO, 32},  {DSC_RECOMPUTE_AUTO, 48},
    {DSC_RECOMPUTE_AUTO, 64}, {DSC_RECOMPUTE_AUTO, 96}, {DSC_RECOMPUTE_AUTO, 160}, {DSC_RECOMPUTE_AUTO, 400},
};

typedef struct {
    dsc_verdict verdict;
    dsc_status status;
    dsc_error err;
} trial;

static void try_choice(const dsc_spec *spec, const dsc_cluster *cluster, dsc_pass_options options, choice c, trial *t) {
    dsc_arena arena = {0};
    dsc_plan plan;
    options.recompute = c.recompute;
    options.memory_price = c.memory_price;
    options.after_pass = NULL;
    t->status = dsc_make_plan(&arena, spec, &options, &(dsc_assumptions){cluster, .imbalance = 1}, &plan, &t->err);
    t->verdict = plan.verdict;
    dsc_arena_release(&arena);
}

static dsc_status status_of(const trial *t, dsc_error *err) {
    if (t->status != DSC_OK) *err = t->err;
    return t->status;
}

dsc_status dsc_choose_recomputation(const dsc_spec *spec, const dsc_cluster *cluster, dsc_pass_options *options,
                                    dsc_error *err) {
    if (options->recompute != DSC_RECOMPUTE_AUTO || !spec->compile.searches_price) return DSC_OK;
    const int64_t limit = dsc_memory_capacity(spec, cluster);
    choice best = {DSC_RECOMPUTE_NONE, 0};
    trial plain, trials[DSC_COUNT(choices)];
    try_choice(spec, cluster, *options, best, &plain);
    DSC_TRY(status_of(&plain, err));
    const size_t count = plain.verdict.needed_bytes > limit ? DSC_COUNT(choices) : 0;
#pragma omp parallel for schedule(dynamic) num_threads((int)dsc_min(omp_get_max_threads(), DSC_MAX_PLANS_AT_ONCE))
    for (size_t i = 0; i < count; i++) try_choice(spec, cluster, *options, choices[i], &trials[i]);
    dsc_verdict least = plain.verdict;
    for (size_t i = 0; i < count; i++) {
        DSC_TRY(status_of(&trials[i], err));
        /* In a tiny model a choice can beat `none` by a hair. Taking it would make ample memory look slower. */
        dsc_verdict own = trials[i].verdict;
        if (choices[i].recompute == DSC_RECOMPUTE_AUTO && own.seconds < plain.verdict.seconds) own.seconds = INFINITY;
        if (dsc_is_better(own, least, limit)) least = own, best = choices[i];
    }
    options->recompute = best.recompute;
    options->memory_price = best.memory_price;
    return DSC_OK;
}
