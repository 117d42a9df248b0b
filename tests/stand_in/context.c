/* The stand-in's one device, its context and stream, and its errors. */
#include "tests/stand_in/driver.h"

#include "tests/stand_in/graphs.h"
#include "tests/stand_in/memory.h"
#include "tests/stand_in/pinned.h"

#include <stdio.h>
#include <stdlib.h>

static _Thread_local bool has_context;
static dsc_error refusal, fault;
static stand_in_outcome outcome; /* of the last launch */

dsc_cu_result stand_in_refuse(dsc_cu_result result, const char *format, ...) {
    va_list args;
    va_start(args, format);
    dsc_error_vset(&refusal, DSC_NOWHERE, format, args);
    va_end(args);
    return result;
}

dsc_cu_result stand_in_health(void) {
    stand_in_finish_copy();
    if (!has_context) return stand_in_refuse(DSC_CUDA_ERROR_INVALID_CONTEXT, "this thread has no context");
    if (outcome == STAND_IN_FAULTED) return stand_in_refuse(DSC_CUDA_ERROR_LAUNCH_FAILED, "%s", fault.message);
    return DSC_CUDA_SUCCESS;
}

dsc_cu_result stand_in_enter(void) {
    STAND_IN_TRY(stand_in_forbid_capture());
    return stand_in_health();
}

void stand_in_queue(const stand_in_launch *launch, const char *name) {
    if (outcome != STAND_IN_FINISHED) return;
    outcome = stand_in_run(launch, &fault);
    if (outcome != STAND_IN_FINISHED) dsc_error_append(&fault, " (%s)", name);
    if (outcome == STAND_IN_HUNG) fprintf(stderr, "stand-in: %s\n", fault.message); /* a timeout would not say why */
}

bool stand_in_has_hung(void) { return outcome == STAND_IN_HUNG; }

int stand_in_capability(void) {
    const char *text = getenv("DSC_STAND_IN_CAPABILITY");
    return text ? (int)(strtod(text, NULL) * 10 + 0.01) : 80;
}

unsigned stand_in_shared_limit(void) {
    const int capability = stand_in_capability();
    return capability == 80 ? 163 * 1024 : capability == 90 ? STAND_IN_MOST_SHARED : 99 * 1024;
}

dsc_cu_result cuInit(unsigned flags) {
    STAND_IN_REQUIRE(flags == 0, "cuInit takes no flags");
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && !*visible) return stand_in_refuse(DSC_CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected");
    return DSC_CUDA_SUCCESS;
}

dsc_cu_result cuDriverGetVersion(int *version) {
    const char *given = getenv("DSC_STAND_IN_DRIVER_VERSION");
    *version = given ? (int)strtol(given, NULL, 10) : 13000;
    return DSC_CUDA_SUCCESS;
}

dsc_cu_result cuGetErrorString(dsc_cu_result result, const char **text) {
    *text = result == DSC_CUDA_SUCCESS ? "no error" : refusal.message;
    return DSC_CUDA_SUCCESS;
}

dsc_cu_result cuDeviceGetCount(int *count) {
    *count = 1;
    return DSC_CUDA_SUCCESS;
}

dsc_cu_result cuDeviceGet(int *device, int ordinal) {
    STAND_IN_REQUIRE(ordinal == 0, "there is one device");
    *device = 0;
    return DSC_CUDA_SUCCESS;
}

dsc_cu_result cuDeviceGetName(char *name, int length, int device) {
    STAND_IN_REQUIRE(device == 0 && length > 0, "there is one device");
    snprintf(name, (size_t)length, "stand-in GPU");
    return DSC_CUDA_SUCCESS;
}

dsc_cu_result cuDeviceGetAttribute(int *value, unsigned attribute, int device) {
    STAND_IN_REQUIRE(device == 0, "there is one device");
    switch (attribute) {
    case DSC_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = stand_in_capability() / 10; break;
    case DSC_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = stand_in_capability() % 10; break;
    case DSC_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = STAND_IN_MULTIPROCESSORS; break;
    case DSC_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *value = (int)stand_in_shared_limit(); break;
    default: return stand_in_refuse(DSC_CUDA_ERROR_INVALID_VALUE, "the stand-in lacks device attribute %u", attribute);
    }
    return DSC_CUDA_SUCCESS;
}

/* Unlike a card, this forgets a hang too, so that one program can test several. */
dsc_cu_result cuDevicePrimaryCtxRetain(dsc_cu_context *context, int device) {
    STAND_IN_REQUIRE(device == 0, "there is one device");
    outcome = STAND_IN_FINISHED;
    *context = (dsc_cu_context)&outcome;
    return DSC_CUDA_SUCCESS;
}

dsc_cu_result cuDevicePrimaryCtxRelease_v2(int device) {
    STAND_IN_REQUIRE(device == 0, "there is one device");
    return DSC_CUDA_SUCCESS;
}

dsc_cu_result cuCtxSetCurrent(dsc_cu_context context) {
    has_context = context != NULL;
    return DSC_CUDA_SUCCESS;
}

dsc_cu_result cuStreamCreate(dsc_cu_stream *stream, unsigned flags) {
    STAND_IN_ENTER();
    STAND_IN_REQUIRE(flags <= DSC_CU_STREAM_NON_BLOCKING, "unknown stream flags");
    *stream = (dsc_cu_stream)&outcome;
    return DSC_CUDA_SUCCESS;
}

dsc_cu_result cuStreamCreateWithPriority(dsc_cu_stream *stream, unsigned flags, int priority) {
    (void)priority;
    return cuStreamCreate(stream, flags);
}

dsc_cu_result cuStreamDestroy_v2(dsc_cu_stream stream) {
    STAND_IN_REQUIRE(stream, "the default stream cannot be destroyed");
    return DSC_CUDA_SUCCESS;
}

dsc_cu_result stand_in_reach(uint64_t pinned_copies, bool waits) {
    STAND_IN_ENTER();
    if (outcome != STAND_IN_HUNG) return stand_in_finish_pinned_copies(pinned_copies);
    /* A card would never return from a wait for a hang. */
    return waits ? stand_in_refuse(DSC_CUDA_ERROR_LAUNCH_TIMEOUT, "%s", fault.message) : DSC_CUDA_ERROR_NOT_READY;
}

dsc_cu_result cuStreamQuery(dsc_cu_stream stream) {
    (void)stream;
    return stand_in_reach(stand_in_pinned_copies(), false);
}

dsc_cu_result cuStreamSynchronize(dsc_cu_stream stream) {
    (void)stream;
    return stand_in_reach(stand_in_pinned_copies(), true);
}
