/* Why a matmul or attention takes a portable template, which has no tensor cores, and what the user can do about it. */
#ifndef DSC_CODEGEN_CUDA_FALLBACK_H
#define DSC_CODEGEN_CUDA_FALLBACK_H

#include "codegen/cuda/fallback_cause.h"
#include "ir/program/image.h"

enum { DSC_CUDA_FEW_ROWS = 8 }; /* in decoding, a matmul of so few has a template of its own, bound by memory */

/* Whether the region is a matmul or attention of the kind that a Hopper template may take. */
bool dsc_wants_tensor_cores(const dsc_region *region);
/* Takes any region and any target. A flag is the cause only if the region would take a Hopper template without it. */
dsc_fallback dsc_find_fallback(const dsc_region *region, const dsc_target *target);

#endif
