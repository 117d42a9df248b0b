/* What `dsc report` compares of a run: its logs, its settings, and the tokens and the time up to each step. */
#ifndef DSC_FRONTEND_PAGES_RUN_H
#define DSC_FRONTEND_PAGES_RUN_H

#include "frontend/pages/history.h"
#include "frontend/spec/fields.h"

typedef enum { DSC_RUN_PRETRAINING, DSC_RUN_SFT, DSC_RUN_GRPO } dsc_run_kind;

typedef struct {
    dsc_history history;
    dsc_spec_fields settings; /* of its latest start */
    const char *spec_problem; /* why there are none, or NULL */
    /* Totals by step, which never fall. Either is empty if the folder does not tell. */
    dsc_samples tokens, seconds;
    size_t starts; /* 0 if unknown */
    dsc_run_kind kind;
    bool is_time_estimated; /* from tokens_per_s, for want of event files */
} dsc_reported_run;

dsc_status dsc_read_reported_run(dsc_arena *arena, const char *folder, dsc_reported_run *run, dsc_error *err);

/* Replaces each sample's step by the total at that step, over `unit`. Steps without a total are left out. False when
 * memory runs out. */
bool dsc_samples_against(dsc_arena *arena, dsc_samples by_step, dsc_samples totals, double unit, dsc_samples *result);

#endif
