/* Searches for the settings that give the shortest simulated step within the memory limit. */
#ifndef DSC_FRONTEND_PLANNER_TUNE_TUNE_H
#define DSC_FRONTEND_PLANNER_TUNE_TUNE_H

#include "frontend/planner/plan/plan.h"

typedef struct {
    dsc_spec spec;
    dsc_verdict verdict;
    int64_t *stage_layers;                     /* as they were cut */
    size_t busiest, idlest, fullest, emptiest; /* pipeline ranks */
} dsc_trial;

typedef DSC_LIST(dsc_trial) dsc_trials;

typedef struct {
    dsc_assumptions assumptions;
    int64_t ranks;
    bool is_exhaustive;
    /* `best` is NULL until something fits. `total` is the most that there may be, and `done` in the last call. */
    void (*progress)(void *context, size_t done, size_t total, const dsc_trial *best);
    void *context;
} dsc_tuning;

/* Gives every trial: those that fit, from the fastest, and then the rest, from the smallest. The result does not depend
 * on the number of threads. */
dsc_status dsc_tune(dsc_arena *arena, const dsc_spec *spec, const dsc_tuning *tuning, dsc_trials *trials,
                    dsc_error *err);

#endif
