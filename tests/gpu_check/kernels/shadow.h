/* A device that runs a program on the CPU, and repeats its launches on the GPU to check them. */
#ifndef DSC_TESTS_GPU_CHECK_SHADOW_H
#define DSC_TESTS_GPU_CHECK_SHADOW_H

#include "ir/module.h"
#include "runtime/device/device.h"

typedef struct {
    const char *name; /* this program's argv[0] */
    const char *only; /* an extended regular expression that a kernel's description must match, or NULL */
    int64_t seconds;  /* that a launch may take */
} check_options;

/* Compiles the module for both targets, and gives the image to run on the device. */
dsc_status check_shadow_open(dsc_arena *arena, const dsc_module *module, const dsc_target *gpu_target,
                             const check_options *options, dsc_device **device, dsc_image *image, dsc_error *err);

/* A kernel that fails is printed at once. This prints the others, and fails if any did. */
dsc_status check_shadow_report(const dsc_device *device, dsc_error *err);

#endif
