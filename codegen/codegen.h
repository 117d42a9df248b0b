/* From a lowered module to an image that the runtime can load. */
#ifndef DSC_CODEGEN_CODEGEN_H
#define DSC_CODEGEN_CODEGEN_H

#include "ir/module.h"
#include "ir/program/image.h"

/* Writes the source of every distinct kernel. It needs no compiler and no device. */
dsc_status dsc_generate(dsc_arena *arena, const dsc_module *module, const dsc_target *target, dsc_image *image,
                        dsc_error *err);

/* The scratch that the hungriest kernel of a fused graph needs. */
dsc_status dsc_max_scratch_bytes(const dsc_graph *graph, const dsc_target *target, int64_t *bytes, dsc_error *err);

typedef struct {
    /* Called as kernels finish compiling, one call at a time, if set. `total` counts those that were not cached. */
    void (*progress)(void *context, size_t done, size_t total);
    void *context;
} dsc_build_options;

/* Gives every kernel its binary: from the cache, or by compiling in parallel. `options` may be NULL. */
dsc_status dsc_build_kernels(dsc_arena *arena, dsc_image *image, const dsc_build_options *options, dsc_error *err);

/* The same for the CUDA target, and *ptx gets each kernel's PTX, in their order. */
dsc_status dsc_build_kernels_with_ptx(dsc_arena *arena, dsc_image *image, const dsc_build_options *options,
                                      dsc_bytes **ptx, dsc_error *err);

#endif
