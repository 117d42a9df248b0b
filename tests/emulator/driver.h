/* What the files of the emulated libcuda.so.1 share. A kernel runs at once, in the call that queues it. */
#ifndef DSC_TESTS_EMULATOR_DRIVER_H
#define DSC_TESTS_EMULATOR_DRIVER_H

#include "ir/support/error.h"
#include "runtime/device/cuda_api.h"
#include "tests/emulator/fibers.h"

#include <stdbool.h>

#define EMULATOR_EXPORT(name, ...) __attribute__((visibility("default"))) dsc_cu_result name(__VA_ARGS__);
DSC_CUDA_FUNCTIONS(EMULATOR_EXPORT)

/* Gives `result`, and keeps the reason for cuGetErrorString. */
dsc_cu_result emulator_refuse(dsc_cu_result result, const char *format, ...) DSC_PRINTF(2);

#define EMULATOR_REQUIRE(condition, ...)                                                                               \
    do {                                                                                                               \
        if (!(condition)) return emulator_refuse(DSC_CUDA_ERROR_INVALID_VALUE, __VA_ARGS__);                           \
    } while (0)

#define EMULATOR_TRY(call)                                                                                             \
    do {                                                                                                               \
        const dsc_cu_result tried = (call);                                                                            \
        if (tried != DSC_CUDA_SUCCESS) return tried;                                                                   \
    } while (0)

/* Returns from the caller if its thread has no context, a kernel has faulted, or a graph is being captured. */
#define EMULATOR_ENTER() EMULATOR_TRY(emulator_enter())

dsc_cu_result emulator_enter(void);
dsc_cu_result emulator_health(void); /* the same, for the few calls that a graph can hold */
/* Runs a launch unless an earlier one hung. As on a card, a fault shows only in later calls. */
void emulator_queue(const emulator_launch *launch, const char *name);
/* The host asks whether the stream is past its first so many copies from pinned memory, or waits until it is. */
dsc_cu_result emulator_reach(uint64_t pinned_copies, bool waits);
bool emulator_has_hung(void);
int emulator_capability(void); /* 80 for 8.0; set by $DSC_EMULATOR_CAPABILITY, such as "9.0" */
unsigned emulator_shared_limit(void);

#endif
