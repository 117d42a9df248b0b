/* The TMA + wgmma templates of sm_90a. docs/hopper.md says which shapes they cover. */
#ifndef DSC_CODEGEN_CUDA_HOPPER_H
#define DSC_CODEGEN_CUDA_HOPPER_H

#include "codegen/cuda/fallback_cause.h"
#include "codegen/emit.h"

/* For a matmul or attention: what keeps it from its template, or DSC_NO_FALLBACK if it is covered. */
dsc_fallback dsc_hopper_unmet_condition(const dsc_region *region);
/* Emits a covered region whole: its definitions, text, calls, scratch, name and variant. */
dsc_status dsc_hopper_emit(dsc_emitter *e);

#endif
