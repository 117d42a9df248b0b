/* Why a matmul or attention takes a portable template, which has no tensor cores, and what the user can do about it. */
#ifndef DSC_CODEGEN_CUDA_FALLBACK_H
#define DSC_CODEGEN_CUDA_FALLBACK_H

#include "ir/program/image.h"

enum { DSC_CUDA_FEW_ROWS = 8 }; /* in decoding, a matmul of so few has a template of its own, bound by memory */

typedef enum {
    DSC_NO_FALLBACK,
    DSC_FALLBACK_ARCH,
    DSC_FALLBACK_FP32,
    DSC_FALLBACK_HEAD_SIZES,
    DSC_FALLBACK_UNALIGNED,
    DSC_FALLBACK_TOO_SMALL,
    DSC_FALLBACK_TOO_LARGE,
    DSC_FALLBACK_FORM,
    DSC_FALLBACK_NO_WGMMA,
    DSC_FALLBACK_DETERMINISTIC,
    DSC_FALLBACK_COUNT
} dsc_fallback;

/* Whether the region is a matmul or attention of the kind that a Hopper template may take. */
bool dsc_wants_tensor_cores(const dsc_region *region);
/* Takes any region and any target. A flag is the cause only if the region would take a Hopper template without it. */
dsc_fallback dsc_find_fallback(const dsc_region *region, const dsc_target *target);

#endif
