/* Times each kernel's candidates the first time that a card meets them, and remembers the fastest. */
#ifndef DSC_RUNTIME_AUTOTUNE_H
#define DSC_RUNTIME_AUTOTUNE_H

#include "ir/program/autotune.h"
#include "runtime/device/device.h"

typedef struct {
    size_t timed;    /* lists of candidates whose choice was not in the cache */
    size_t replaced; /* lists, timed or not, in which another candidate took the place of the first */
} dsc_autotune_result;

/* Gives the image a new kernel_index, which launches the fastest of each list. Call it on a GPU, after the self-checks
 * and before creating the image's executor: it works in memory of its own, which it frees. Where that memory cannot be
 * had, the first candidate stays. Choices are kept in the cache folder, if that can be written. */
dsc_status dsc_autotune(dsc_device *device, dsc_arena *arena, const dsc_candidates_list *list, dsc_image *image,
                        dsc_autotune_result *result, dsc_error *err);

#endif
