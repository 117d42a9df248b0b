/* The checkpoints/ of a run folder. A folder there that is named step-N is always whole. */
#ifndef DSC_RUNTIME_CHECKPOINT_CHECKPOINTS_H
#define DSC_RUNTIME_CHECKPOINT_CHECKPOINTS_H

#include "runtime/checkpoint/manifest.h"

#define DSC_CHECKPOINTS "checkpoints"
/* Where a checkpoint lies while it is written or removed. */
#define DSC_UNFINISHED DSC_CHECKPOINTS "/unfinished.tmp"

typedef DSC_LIST(const char *) dsc_paths;

dsc_status dsc_list_checkpoints(dsc_arena *arena, const char *run_folder, dsc_paths *newest_first, dsc_error *err);
/* Rank 0 alone makes these calls, while it holds the run's lock. The first gives an empty DSC_UNFINISHED. */
dsc_status dsc_checkpoint_begin(const char *run_folder, dsc_error *err);
/* Adds the spec and the manifest to the tensors there, renames the folder, and removes those that expire. */
dsc_status dsc_checkpoint_publish(const dsc_run_options *run, const dsc_manifest *manifest, dsc_error *err);
void dsc_checkpoint_drop(const char *run_folder); /* removes DSC_UNFINISHED */

void dsc_sync_folder(const char *path); /* waits until its names are on the disk */

/* For bad input from `file`: if that is in a run's checkpoint, adds the checkpoint before it to the error. */
dsc_status dsc_offer_older_checkpoint(const char *file, dsc_status status, dsc_error *err);

#endif
