/* Chooses the checkpoint that a run starts from: its newest, or one that the command names. This changes no file. */
#ifndef DSC_RUNTIME_CHECKPOINT_START_H
#define DSC_RUNTIME_CHECKPOINT_START_H

#include "runtime/checkpoint/manifest.h"
#include "runtime/checkpoint/rollbacks.h"

typedef struct {
    const char *checkpoint;  /* NULL if there is none */
    dsc_manifest manifest;   /* of that. Its position is past any data that a rollback skips */
    bool is_branch;          /* so the run does not hold that checkpoint */
    dsc_rollbacks rollbacks; /* the run's, with any that this command adds */
    const char *note;        /* for the user, or NULL */
} dsc_start;

dsc_status dsc_choose_start(dsc_arena *arena, const dsc_run_options *options, dsc_start *start, dsc_error *err);

/* Whether `path`, with its links followed, is inside that `part` of the run, such as ".". */
bool dsc_lies_in(const char *path, const char *run_folder, const char *part);

#endif
