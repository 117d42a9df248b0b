/* A run's record of each time that it went back to a checkpoint of its own, or branched from another run's.
 *
 * A rollback is recorded as unfinished before anything is moved, and from then on the checkpoints that it sets aside
 * no longer count. So after a kill, the next start either finds the run as it was, or finishes the rollback. */
#ifndef DSC_RUNTIME_CHECKPOINT_ROLLBACKS_H
#define DSC_RUNTIME_CHECKPOINT_ROLLBACKS_H

#include "ir/support/file.h"

#define DSC_ROLLBACKS_FILE "rollbacks.json"
#define DSC_SET_ASIDE "rolled-back" /* has a folder for each rollback, with the later checkpoints and the logs */

typedef struct {
    const char *name;          /* of the checkpoint, as the command had it */
    int64_t step, model_crc;   /* these tell the checkpoint under any name */
    const char *request;       /* a hash of what else the command asked for */
    int64_t skipped_sequences; /* from here on, in all */
    bool is_branch, is_finished;
} dsc_rollback;

typedef DSC_LIST(dsc_rollback) dsc_rollbacks;

dsc_status dsc_read_rollbacks(dsc_arena *arena, const char *run_folder, dsc_rollbacks *rollbacks, dsc_error *err);
bool dsc_sets_aside(const dsc_rollback *rollback, const char *checkpoint); /* one of the run's own */
/* Records and carries out the last of the list, unless it is finished. For rank 0, while it holds the run's lock. */
dsc_status dsc_finish_rollback(const char *run_folder, dsc_rollbacks *rollbacks, dsc_error *err);

#endif
