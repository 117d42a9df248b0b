/* The emitter of templates/cuda/hopper/attention*. */
#ifndef DSC_CODEGEN_CUDA_HOPPER_ATTENTION_H
#define DSC_CODEGEN_CUDA_HOPPER_ATTENTION_H

#include "codegen/cuda/fallback_cause.h"
#include "codegen/emit.h"

dsc_fallback dsc_hopper_attention_fallback(const dsc_region *region);
dsc_emit_function dsc_hopper_emit_attention;

#endif
