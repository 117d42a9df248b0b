#include "runtime/device/cuda_state.h"

#include <stdio.h>

dsc_status dsc_cuda_check(const dsc_cuda_device *gpu, dsc_cu_result result, dsc_error *err, const char *action, ...) {
    if (result == DSC_CUDA_SUCCESS) return DSC_OK;
    char doing[256];
    va_list args;
    va_start(args, action);
    vsnprintf(doing, sizeof doing, action, args);
    va_end(args);
    const char *text = NULL;
    gpu->driver.cuGetErrorString(result, &text);
    return dsc_fail(err, "cannot %s: %s (CUDA error %u)", doing, text ? text : "unknown error", result);
}
