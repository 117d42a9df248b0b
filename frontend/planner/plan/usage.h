/* Where a pipeline rank's time and memory go. */
#ifndef DSC_FRONTEND_PLANNER_PLAN_USAGE_H
#define DSC_FRONTEND_PLANNER_PLAN_USAGE_H

#include "frontend/planner/plan/plan.h"

typedef enum {
    DSC_MEMORY_WEIGHTS,
    DSC_MEMORY_GRADIENTS,
    DSC_MEMORY_MOMENTS,
    DSC_MEMORY_WORKING_WEIGHTS, /* gathered and cast for the step */
    DSC_MEMORY_ACTIVATIONS,     /* saved for a backward, or on their way between stages, at their most */
    DSC_MEMORY_TEMPORARIES,     /* the rest of the arena */
    DSC_MEMORY_KIND_COUNT
} dsc_memory_kind;

typedef enum {
    DSC_TIME_MATMULS,
    DSC_TIME_ATTENTION,
    DSC_TIME_OTHER_KERNELS,
    DSC_TIME_OPTIMIZER, /* all kernels that run once a step */
    DSC_TIME_EXPERT_WAITS,
    DSC_TIME_PIPELINE_WAITS,
    DSC_TIME_DATA_WAITS, /* these include waiting for slower ranks at the step's end */
    DSC_TIME_KIND_COUNT
} dsc_time_kind;

typedef struct {
    int64_t bytes[DSC_MEMORY_KIND_COUNT]; /* they sum to the arena */
    double seconds[DSC_TIME_KIND_COUNT];  /* they sum to the step; with chunk costs, all work is "other" */
    int64_t *live_bytes;                  /* during each call */
} dsc_usage;

/* As JSON keys. */
const char *dsc_memory_kind_name(dsc_memory_kind kind);
const char *dsc_time_kind_name(dsc_time_kind kind);

/* One for each pipeline rank. NULL when memory runs out. */
dsc_usage *dsc_plan_usage(dsc_arena *arena, const dsc_plan *plan);

/* False if the call is no step of the schedule. */
bool dsc_step_of_call(const dsc_rank_timeline *rank, const dsc_timed_call *call, dsc_step *step);
/* The step that takes most of a rank's time, as dsc_program_function counts: with DualPipe, a pair. */
size_t dsc_main_step(const dsc_rank_timeline *rank);
size_t dsc_busiest_rank(const dsc_simulation *simulation);

#endif
