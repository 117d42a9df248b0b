/* Runs single launches on the GPU, in another process. A fault or a hang ruins a CUDA context, so it ends only that
 * process, and the next launch starts a new one. */
#ifndef DSC_TESTS_GPU_CHECK_WORKER_H
#define DSC_TESTS_GPU_CHECK_WORKER_H

#include "ir/program/image.h"

#include <sys/types.h>

#define CHECK_WORKER_COMMAND "worker"

typedef struct {
    const char *name; /* this program's argv[0] */
    dsc_target target;
    dsc_bytes module; /* lowered, as text */
    int64_t seconds;  /* that a launch may take */
    pid_t process;    /* 0 if none runs */
    int socket;
} check_worker;

typedef struct {
    uint64_t kernel; /* as in dsc_instruction */
    uint64_t operand_count;
    int64_t offsets[DSC_MAX_OPERANDS];
    int64_t bytes;
} check_launch;

/* Copies `memory` to the GPU, launches on it and copies it back. A failure is the kernel's; DSC_BAD_INPUT means that no
 * worker could start. */
dsc_status check_worker_run(check_worker *worker, const check_launch *launch, char *memory, dsc_error *err);
void check_worker_stop(check_worker *worker);

/* The other process's main. */
int check_worker_serve(void);

#endif
