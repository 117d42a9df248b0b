/* The emitter of templates/cuda/hopper/gemm*. */
#ifndef DSC_CODEGEN_CUDA_HOPPER_GEMM_H
#define DSC_CODEGEN_CUDA_HOPPER_GEMM_H

#include "codegen/cuda/fallback.h"
#include "codegen/emit.h"

dsc_fallback dsc_hopper_gemm_fallback(const dsc_region *region);
dsc_emit_function dsc_hopper_emit_gemm;

#endif
