/* How a run trains, beyond what its folder records. */
#ifndef DSC_RUNTIME_JOBS_TRAIN_OPTIONS_H
#define DSC_RUNTIME_JOBS_TRAIN_OPTIONS_H

#include "runtime/checkpoint/run_options.h"
#include "runtime/checkpoint/store.h"
#include "runtime/jobs/validate.h"

typedef struct {
    int64_t save_every; /* in steps; 0 saves only at the end, or when stopped */
    bool never_saves;   /* not even then */
    /* A run with no checkpoint starts from these weights (see weights.h), or if NULL from ones drawn from the seed. */
    const char *weights;
    uint64_t seed;
    /* Gives each scalar input but `tokens` and `sequences`, and "global_batch", for the step that follows `done`. False
     * for an unknown name. */
    bool (*scalar)(const void *context, const char *name, dsc_position done, double *value);
    const void *context;
    const dsc_store *replay; /* the routing of step 1, for a program that takes it (see replay.h); or NULL */
    const char *dump_path;   /* --dump-tensors, or NULL */
    FILE *messages;          /* progress and notes; NULL for none */
    dsc_validation validation;
    int64_t max_skipped_steps; /* in a row, for metrics that are not finite or a spike; 0 skips none */
    double spike_factor;       /* over the running average of the gradient's norm; 0 finds no spikes */
} dsc_train_options;

#endif
