/* The launcher that started this process, as its environment tells: mpirun, srun, or none. Nothing here starts MPI. */
#ifndef DSC_RUNTIME_COMM_LAUNCHER_H
#define DSC_RUNTIME_COMM_LAUNCHER_H

#include "ir/support/error.h"

#include <stdbool.h>

#define DSC_CHILD_VARIABLE "DSC_STARTED_BY_DSC" /* set in the ranks that dsc_launch starts */

/* With no launcher, all are 0. A Slurm step of one task, and the shell of `srun --pty`, count as none. */
int64_t dsc_launcher_size(void);
int64_t dsc_launcher_rank(void);
int64_t dsc_launcher_local_rank(void); /* among the ranks on this machine */

/* Refuses a launcher under which MPI cannot connect the ranks. Only rank 0 gets a message. */
dsc_status dsc_launcher_check(dsc_error *err);
/* Whether Slurm was asked to show each task only its own GPU. */
bool dsc_launcher_binds_gpus(void);

/* After a failure, mpirun waits without end for a host that is cut off. This finds the mpirun that started this rank,
 * if it is on this host and some ranks are not. */
void dsc_launcher_find_mpirun(void);
/* Leaves a process that ends that mpirun, unless it ends by itself within seconds. Safe in a signal handler. */
void dsc_launcher_end_mpirun(void);

#endif
