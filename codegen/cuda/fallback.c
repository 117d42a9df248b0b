#include "codegen/cuda/fallback.h"

#include "codegen/cuda/hopper.h"

#include <string.h>

bool dsc_wants_tensor_cores(const dsc_region *region) {
    if (!region->templated || dsc_has_few_rows(region, DSC_CUDA_FEW_ROWS)) return false;
    const dsc_op op = region->templated->op;
    return op == DSC_OP_MATMUL || op == DSC_OP_GROUPED_MATMUL || op == DSC_OP_ATTENTION || op == DSC_OP_ATTENTION_GRAD;
}

dsc_fallback dsc_find_fallback(const dsc_region *region, const dsc_target *target) {
    if (target->kind != DSC_TARGET_CUDA || !dsc_wants_tensor_cores(region)) return DSC_NO_FALLBACK;
    if (!target->wgmma && strcmp(target->arch, DSC_HOPPER_ARCH) != 0) return DSC_FALLBACK_ARCH;
    if (region->templated->inputs[0]->type.dtype == DSC_F32) return DSC_FALLBACK_FP32;
    const dsc_fallback unmet = dsc_hopper_unmet_condition(region);
    if (unmet != DSC_NO_FALLBACK) return unmet;
    if (!target->wgmma) return DSC_FALLBACK_NO_WGMMA;
    /* Hopper's gradient of attention adds each block's part of dQ as it finishes. */
    const bool is_barred = target->deterministic && region->templated->op == DSC_OP_ATTENTION_GRAD;
    return is_barred ? DSC_FALLBACK_DETERMINISTIC : DSC_NO_FALLBACK;
}
