/* Runs one launch on the CPU and, from the same inputs, on the GPU. */
#ifndef DSC_TESTS_GPU_CHECK_LAUNCH_H
#define DSC_TESTS_GPU_CHECK_LAUNCH_H

#include "runtime/device/device.h"
#include "tests/gpu_check/kernels/worker.h"

typedef struct {
    const dsc_region *region;
    const dsc_kernel *kernel; /* the GPU's */
    dsc_device *cpu;
    dsc_bound_kernel *on_cpu;
    char **operands; /* the CPU's */
} check_site;

typedef enum { CHECK_OK, CHECK_WRONG, CHECK_FAULT } check_verdict;

typedef struct {
    check_verdict verdict;
    double distance; /* the largest relative L2 distance of an operand */
    dsc_error cause;
} check_outcome;

/* The CPU's memory ends as the CPU's launch leaves it. Fails only if the check itself cannot go on. */
dsc_status check_both(check_worker *worker, const check_site *site, check_outcome *outcome, dsc_error *err);

#endif
