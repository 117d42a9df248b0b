/* Keeps a run's state: loads it, averages its weights and saves it. All ranks make the same calls.
 *
 * In a save the ranks write their portions into one unfinished folder, finish the pages that they share, and read the
 * files back. Then rank 0 publishes the folder. No rank begins a phase until all have ended the one before. In the
 * background each phase runs on a thread, and the ranks compare notes between steps. */
#ifndef DSC_RUNTIME_CHECKPOINT_KEEPER_H
#define DSC_RUNTIME_CHECKPOINT_KEEPER_H

#include "runtime/checkpoint/manifest.h"
#include "runtime/executor.h"

typedef struct dsc_keeper dsc_keeper;

/* Takes all the host memory that it will need, or says how much that is. */
dsc_status dsc_keeper_create(dsc_arena *arena, const dsc_run_options *options, dsc_executor *executor,
                             dsc_keeper **keeper, dsc_error *err);
/* Waits for this rank's threads, and drops a save that the ranks have not finished together. Accepts NULL. */
void dsc_keeper_stop(dsc_keeper *keeper);

dsc_status dsc_keeper_load(dsc_keeper *keeper, const char *checkpoint, dsc_error *err);
dsc_status dsc_keeper_after_update(dsc_keeper *keeper, dsc_error *err);

/* Finishes the save before, and begins this one. The keeper adds the manifest's checksums and average. */
dsc_status dsc_keeper_save(dsc_keeper *keeper, const dsc_manifest *manifest, bool in_background, dsc_error *err);
dsc_status dsc_keeper_finish(dsc_keeper *keeper, dsc_error *err);
int64_t dsc_keeper_published_step(const dsc_keeper *keeper); /* 0 if it has published nothing */

#endif
