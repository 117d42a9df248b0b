/* Scores held-out data during a run. It uses the training program short of its update, so it needs no memory of its
 * own, and touches only what the next step clears. */
#ifndef DSC_RUNTIME_JOBS_VALIDATE_H
#define DSC_RUNTIME_JOBS_VALIDATE_H

#include "runtime/data/data.h"
#include "runtime/executor.h"
#include "runtime/jobs/progress.h"
#include "runtime/json.h"

/* Some of the data, with a loss of its own. */
typedef struct {
    const char *name;     /* UTF-8 */
    const dsc_data *data; /* NULL if it is too little to score */
} dsc_validation_part;

typedef DSC_LIST(dsc_validation_part) dsc_validation_parts;

typedef struct {
    const dsc_data *data; /* NULL for none */
    int64_t every;        /* in steps; 0 scores only at the end */
    dsc_validation_parts parts;
} dsc_validation;

/* All ranks call it after a step's update. If a score is due, it adds the field val_loss to the step's record, and
 * val_loss/NAME for each part, and shows them. The total of `progress` is the run's last step. */
dsc_status dsc_validate(const dsc_validation *validation, dsc_executor *executor, int64_t step, dsc_progress *progress,
                        json_t **record, dsc_error *err);

#endif
