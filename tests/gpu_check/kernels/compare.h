/* Compares what one kernel wrote on the GPU with what it wrote on the CPU. docs/gpu-check.md gives the limits. */
#ifndef DSC_TESTS_GPU_CHECK_COMPARE_H
#define DSC_TESTS_GPU_CHECK_COMPARE_H

#include "ir/program/image.h"

typedef struct {
    const dsc_region *region;
    const dsc_kernel *kernel; /* the GPU's */
    /* Each operand of the region, after the launch. */
    const char *const *cpu, *const *gpu;
} check_results;

/* Gives the relative L2 distance of a written operand. Fails, with the first bad element, if it is past its limits. */
dsc_status check_compare(const check_results *results, size_t operand, double *distance, dsc_error *err);

#endif
