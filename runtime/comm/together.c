#include "runtime/comm/together.h"

#include "runtime/comm/watchdog.h"

dsc_status dsc_go_on_together(dsc_world *world, const char *operation, dsc_status status, dsc_error *err) {
    if (!world) return status;
    const bool has_failed = status != DSC_OK && status != DSC_STOPPED;
    int64_t votes[] = {status != DSC_OK, has_failed ? world->size - world->rank : 0};
    DSC_TRY(dsc_world_maximum(world, operation, votes, DSC_COUNT(votes), err));
    if (!votes[0]) return DSC_OK;
    world->has_stopped_together = true;
    return votes[1] == world->size - world->rank ? status : DSC_STOPPED;
}

bool dsc_stopped_together(const dsc_world *world) { return !world || world->has_stopped_together; }
