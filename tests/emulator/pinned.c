#include "tests/emulator/pinned.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ALLOCATIONS = 64, MAX_IN_FLIGHT = 1024 };

static struct {
    char *start;
    size_t bytes;
} allocations[MAX_ALLOCATIONS];

static struct {
    const char *from;
    void *contents; /* as they were when the copy was queued */
    size_t bytes;
} copies[MAX_IN_FLIGHT];
static uint64_t queued, finished;

dsc_cu_result cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) {
    EMULATOR_ENTER();
    EMULATOR_REQUIRE(bytes > 0 && !flags, "the emulator pins memory only with no flags");
    size_t i = 0;
    while (i < MAX_ALLOCATIONS && allocations[i].start) i++;
    *memory = i < MAX_ALLOCATIONS ? malloc(bytes) : NULL;
    if (!*memory) return emulator_refuse(DSC_CUDA_ERROR_OUT_OF_MEMORY, "out of pinned memory");
    allocations[i].start = *memory, allocations[i].bytes = bytes;
    return DSC_CUDA_SUCCESS;
}

/* As on a card, this waits for the copies in flight. */
dsc_cu_result cuMemFreeHost(void *memory) {
    size_t i = 0;
    while (i < MAX_ALLOCATIONS && allocations[i].start != memory) i++;
    EMULATOR_REQUIRE(memory && i < MAX_ALLOCATIONS, "the memory was not pinned");
    const dsc_cu_result result = emulator_finish_pinned_copies(queued);
    free(memory);
    allocations[i].start = NULL, allocations[i].bytes = 0;
    return result;
}

bool emulator_is_pinned(const void *start, size_t bytes) {
    for (size_t i = 0; i < MAX_ALLOCATIONS; i++) {
        const size_t offset = (uintptr_t)start - (uintptr_t)allocations[i].start;
        if (offset < allocations[i].bytes && bytes <= allocations[i].bytes - offset) return true;
    }
    return false;
}

dsc_cu_result emulator_copy_pinned(void *to, const void *from, size_t bytes) {
    EMULATOR_REQUIRE(queued - finished < MAX_IN_FLIGHT, "so many copies in flight would block the host");
    void *contents = malloc(bytes);
    if (!contents) return emulator_refuse(DSC_CUDA_ERROR_OUT_OF_MEMORY, "the host is out of memory");
    const size_t i = queued++ % MAX_IN_FLIGHT;
    copies[i].from = from, copies[i].contents = memcpy(contents, from, bytes), copies[i].bytes = bytes;
    memcpy(to, from, bytes);
    return DSC_CUDA_SUCCESS;
}

uint64_t emulator_pinned_copies(void) { return queued; }

dsc_cu_result emulator_finish_pinned_copies(uint64_t count) {
    bool changed = false;
    for (; finished < count; finished++) {
        const size_t i = finished % MAX_IN_FLIGHT;
        changed |= memcmp(copies[i].from, copies[i].contents, copies[i].bytes) != 0;
        free(copies[i].contents);
    }
    EMULATOR_REQUIRE(!changed, "pinned memory was changed while a copy from it could still be running");
    return DSC_CUDA_SUCCESS;
}
