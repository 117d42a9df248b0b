/* The loads that a placement is made from. */
#ifndef DSC_FRONTEND_PLANNER_PLACE_LOADS_H
#define DSC_FRONTEND_PLANNER_PLACE_LOADS_H

#include "ir/support/arena.h"

typedef struct {
    const char *layer; /* its number; empty for a bare array */
    double *loads;
    size_t experts;
} dsc_layer_loads;

typedef DSC_LIST(dsc_layer_loads) dsc_loads;

/* `path` is a JSON array, a run folder, or a .jsonl log of loads. A log gives each layer's sum over the last tenth of
 * its steps. There is at least one layer. */
dsc_status dsc_read_loads(dsc_arena *arena, const char *path, dsc_loads *loads, dsc_error *err);

#endif
