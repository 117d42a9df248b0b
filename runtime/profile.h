/* A trace summed up by kernel, by scope and by kind of work. */
#ifndef DSC_RUNTIME_PROFILE_H
#define DSC_RUNTIME_PROFILE_H

#include "ir/cost.h"
#include "runtime/trace.h"

/* All but the name are for a mean step. */
typedef struct {
    const char *name;
    double calls, seconds, flops, bytes;
    double min_seconds; /* that the work takes at the machine's limits */
} dsc_profile_row;

typedef DSC_LIST(dsc_profile_row) dsc_profile_table; /* the slowest first */

typedef struct {
    int64_t steps; /* whole ones in the trace, less the first if there are others; 0 leaves the rest empty */
    double step_seconds;
    dsc_profile_table kinds, scopes, kernels;
} dsc_step_profile;

/* The device must be idle. `machine` gives the peak FLOP/s and the memory's rate. */
dsc_status dsc_profile_of(dsc_arena *arena, const dsc_trace *trace, const dsc_cluster *machine,
                          dsc_step_profile *profile, dsc_error *err);

#endif
