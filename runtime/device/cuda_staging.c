/* Writes from the host. Each is copied to pinned memory and queued from there, so the caller has its buffer back at
 * once, and the host waits for the GPU only when it is a whole ring ahead. */
#include "ir/support/numbers.h"
#include "runtime/device/cuda_state.h"

#include <string.h>

dsc_cu_result dsc_cuda_open_staging(dsc_cuda_device *gpu) {
    void *memory = NULL;
    dsc_cu_result result = gpu->driver.cuMemHostAlloc(&memory, (size_t)DSC_STAGING_SLOTS * DSC_STAGING_SLOT_BYTES, 0);
    if (!result) gpu->staging.memory = memory;
    for (size_t slot = 0; slot < DSC_STAGING_SLOTS && !result; slot++)
        result = gpu->driver.cuEventCreate(&gpu->staging.copied[slot], DSC_CU_EVENT_DISABLE_TIMING);
    return result;
}

void dsc_cuda_close_staging(dsc_cuda_device *gpu) {
    if (gpu->staging.memory && !gpu->stuck) {
        gpu->driver.cuStreamSynchronize(gpu->stream);
        gpu->driver.cuMemFreeHost(gpu->staging.memory);
    }
    /* Destroying an event waits for nothing. */
    for (size_t slot = 0; slot < DSC_STAGING_SLOTS && gpu->staging.copied[slot]; slot++)
        gpu->driver.cuEventDestroy_v2(gpu->staging.copied[slot]);
}

/* An event that was never recorded has passed, so the first turn of the ring needs no case of its own. */
static dsc_cu_result write_slot(dsc_cuda_device *gpu, dsc_address to, const char *from, size_t bytes) {
    dsc_cuda_staging *ring = &gpu->staging;
    dsc_cu_event copied = ring->copied[ring->next];
    char *slot = ring->memory + ring->next * DSC_STAGING_SLOT_BYTES;
    dsc_cu_result result = gpu->driver.cuEventSynchronize(copied);
    if (result) return result;
    memcpy(slot, from, bytes);
    result = gpu->driver.cuMemcpyHtoDAsync_v2(to, slot, bytes, gpu->stream);
    if (result) return result;
    ring->next = (ring->next + 1) % DSC_STAGING_SLOTS;
    return gpu->driver.cuEventRecord(copied, gpu->stream);
}

dsc_status dsc_cuda_write(dsc_device *device, dsc_address to, const void *from, int64_t bytes, dsc_error *err) {
    dsc_cuda_device *gpu = dsc_as_cuda(device);
    dsc_cu_result result = DSC_CUDA_SUCCESS;
    for (int64_t done = 0; done < bytes && !result; done += DSC_STAGING_SLOT_BYTES)
        result = write_slot(gpu, to + (dsc_address)done, (const char *)from + done,
                            (size_t)dsc_min(bytes - done, DSC_STAGING_SLOT_BYTES));
    return dsc_cuda_check(gpu, result, err, "copy to the GPU");
}

/* Slots come free in order, so the last that the write needs speaks for all. */
bool dsc_cuda_write_would_wait(dsc_device *device, int64_t bytes) {
    const dsc_cuda_device *gpu = dsc_as_cuda(device);
    const size_t slots = (size_t)dsc_ceil_div(bytes, DSC_STAGING_SLOT_BYTES);
    if (!slots || slots > DSC_STAGING_SLOTS) return slots > 0;
    dsc_cu_event last = gpu->staging.copied[(gpu->staging.next + slots - 1) % DSC_STAGING_SLOTS];
    return gpu->driver.cuEventQuery(last) == DSC_CUDA_ERROR_NOT_READY;
}
