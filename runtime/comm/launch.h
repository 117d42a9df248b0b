/* How dsc starts local ranks itself, through mpirun. Nothing here starts MPI. */
#ifndef DSC_RUNTIME_COMM_LAUNCH_H
#define DSC_RUNTIME_COMM_LAUNCH_H

#include "runtime/comm/launcher.h"

enum { DSC_MAX_LOCAL_RANKS = 64 };

#define DSC_TERMINAL_VARIABLE "DSC_RANK_TERMINAL" /* how dsc_launch tells its ranks where its stderr is */

/* Runs this executable as `ranks` local ranks, with the arguments argv[1] up to NULL, and gives their exit status. The
 * message is "" if they have printed their own. The signals that stop a run reach them as SIGUSR1, and they end if this
 * process does. More than DSC_MAX_LOCAL_RANKS is bad input. */
dsc_status dsc_launch(int64_t ranks, char *const *argv, dsc_error *err);

#endif
