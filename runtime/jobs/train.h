/* Trains until the run has its steps. frontend/model/model.h says what the program takes and gives. */
#ifndef DSC_RUNTIME_JOBS_TRAIN_H
#define DSC_RUNTIME_JOBS_TRAIN_H

#include "runtime/checkpoint/run.h"
#include "runtime/jobs/train_options.h"

/* The data and the number of steps are the run's. While this runs, the signals of stop.h make it save and give
 * DSC_STOPPED, with a message in `err`. One rank's signal stops all, after the step. A failure that leaves the state
 * sound saves too; ranks other than the one that failed then give DSC_STOPPED. */
dsc_status dsc_train(dsc_executor *executor, dsc_run *run, const dsc_train_options *options, dsc_error *err);

#endif
