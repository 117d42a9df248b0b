/* The checkpoints/ of a run folder. A folder there that is named step-N is always whole. */
#ifndef DSC_RUNTIME_CHECKPOINT_CHECKPOINTS_H
#define DSC_RUNTIME_CHECKPOINT_CHECKPOINTS_H

#include "runtime/checkpoint/manifest.h"

#define DSC_CHECKPOINTS "checkpoints"

typedef DSC_LIST(const char *) dsc_paths;

dsc_status dsc_list_checkpoints(dsc_arena *arena, const char *run_folder, dsc_paths *newest_first, dsc_error *err);
/* Bad input if the run has saved none. */
dsc_status dsc_newest_checkpoint(dsc_arena *arena, const char *run_folder, const char **checkpoint, dsc_error *err);
/* Rank 0 alone makes these calls, while it holds the run's lock. The first makes an empty folder with a new name. */
dsc_status dsc_checkpoint_begin(const char *run_folder, char unfinished[PATH_MAX], dsc_error *err);
/* Adds the spec and the manifest to the tensors there, which the caller has read back. Reads those back too, renames
 * the folder, and removes the checkpoints that expire. */
dsc_status dsc_checkpoint_publish(const dsc_run_options *run, const char *unfinished, const dsc_manifest *manifest,
                                  dsc_error *err);
void dsc_checkpoint_drop(const char *run_folder); /* removes every unfinished folder */

void dsc_sync_folder(const char *path); /* waits until its names are on the disk */

/* For bad input from `file`: if that is in a run's checkpoint, adds the checkpoint before it to the error. */
dsc_status dsc_offer_older_checkpoint(const char *file, dsc_status status, dsc_error *err);

#endif
