/* The folder of a training run: its spec, its metrics and its checkpoints. docs/runs.md describes it. */
#ifndef DSC_RUNTIME_CHECKPOINT_RUN_H
#define DSC_RUNTIME_CHECKPOINT_RUN_H

#include "runtime/checkpoint/folder.h"
#include "runtime/checkpoint/run_options.h"
#include "runtime/executor.h"
#include "runtime/logs/logs.h"

typedef struct dsc_run dsc_run;

/* Creates or locks the folder, and refuses changes. It needs no program, so call it before compiling. It overwrites
 * nothing: a folder that is not a run is refused if it holds a model, or a name that a run would write. */
dsc_status dsc_run_open(dsc_arena *arena, const dsc_run_options *options, dsc_run **run, dsc_error *err);
void dsc_run_close(dsc_run *run); /* accepts NULL */

const dsc_run_options *dsc_run_options_of(const dsc_run *run);
const char *dsc_run_first_checkpoint(const dsc_run *run); /* that it starts from, perhaps another run's; or NULL */
const char *dsc_run_note(const dsc_run *run);             /* for the user, on a checkpoint that was named; or NULL */
dsc_position dsc_run_position(const dsc_run *run);        /* of the checkpoint that it starts from; zeros without one */
int64_t dsc_run_saved_step(const dsc_run *run);           /* of the newest one that is published */

/* All ranks make the calls from here to dsc_run_end.
 * Loads the first checkpoint, if any. Only then rolls back, writes the spec, and drops the logs of later steps. */
dsc_status dsc_run_begin(dsc_run *run, dsc_executor *executor, dsc_error *err);
dsc_status dsc_run_log(dsc_run *run, json_t *record, dsc_error *err);
dsc_logs *dsc_run_logs(dsc_run *run); /* open on rank 0 alone */
/* A log that cannot be written stops neither a step nor a save. The first call takes the status of a write to the logs,
 * and gives DSC_OK for such a failure; dsc_run_log does the same. The second gives that failure. */
dsc_status dsc_run_defer_log_failure(dsc_run *run, dsc_status status, const dsc_error *err);
dsc_status dsc_run_check_logs(const dsc_run *run, dsc_error *err);
/* Adds the weights to their average, and moves a save along. One that has failed in the background fails this. */
dsc_status dsc_run_after_update(dsc_run *run, dsc_error *err);
/* Each publishes a checkpoint and removes all but the newest few. The first may return before that has happened.
 * Neither saves a step that the run holds already. */
dsc_status dsc_run_start_save(dsc_run *run, dsc_position position, dsc_error *err);
dsc_status dsc_run_save(dsc_run *run, dsc_position position, dsc_error *err);
dsc_status dsc_run_finish_save(dsc_run *run, dsc_error *err); /* if one was started */
/* Waits for the run's threads, and for no other rank. Call it before destroying the executor, even after a failure. */
void dsc_run_end(dsc_run *run);

/* Whether the folder is a run or a checkpoint, and the name one that those keep for themselves. */
bool dsc_is_file_of_run(const char *folder, const char *name);

#endif
