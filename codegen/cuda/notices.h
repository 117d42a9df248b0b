/* What to tell the user about large ops that take a portable template: a notice for each cause. */
#ifndef DSC_CODEGEN_CUDA_NOTICES_H
#define DSC_CODEGEN_CUDA_NOTICES_H

#include "codegen/cuda/fallback.h"

typedef struct {
    dsc_fallback cause;
    const char *name;   /* of the cause, for programs to read */
    size_t kernels;     /* the large ones with this cause */
    const dsc_node *op; /* of the largest */
    const char *message;
} dsc_fallback_notice;

typedef DSC_LIST(dsc_fallback_notice) dsc_fallback_notices;

dsc_status dsc_list_fallback_notices(dsc_arena *arena, const dsc_region_list *regions, const dsc_target *target,
                                     dsc_fallback_notices *notices, dsc_error *err);

#endif
