/* How a run folder is known, and the files that hold a model. */
#ifndef DSC_RUNTIME_CHECKPOINT_FOLDER_H
#define DSC_RUNTIME_CHECKPOINT_FOLDER_H

#include <stdbool.h>

#define DSC_RUN_MARKER "run.json"
#define DSC_RUN_SPEC "spec.yaml" /* in a run folder, and in each of its checkpoints */
#define DSC_MODEL_FILE "model.safetensors"
#define DSC_MODEL_INDEX "model.safetensors.index.json"

bool dsc_folder_holds(const char *folder, const char *name);
bool dsc_is_run_folder(const char *path);

#endif
