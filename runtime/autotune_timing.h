/* Times candidates on a GPU, on made-up operands. */
#ifndef DSC_RUNTIME_AUTOTUNE_TIMING_H
#define DSC_RUNTIME_AUTOTUNE_TIMING_H

#include "ir/program/autotune.h"
#include "runtime/device/device.h"

/* Gives the time of one launch of each candidate, or NULL if the device lacks the memory or gave no time. */
dsc_status dsc_time_candidates(dsc_device *device, dsc_arena *arena, const dsc_image *image,
                               const dsc_candidates *candidates, const double **seconds, dsc_error *err);

#endif
