/* Kernel times from the trace of a real run. */
#ifndef DSC_FRONTEND_PLANNER_PLAN_PROFILE_H
#define DSC_FRONTEND_PLANNER_PLAN_PROFILE_H

#include "ir/cost.h"
#include "ir/support/table.h"

typedef struct {
    dsc_table kernels; /* by signature */
    bool had_many_ranks;
} dsc_profile;

/* It also sets the cluster's rates to the trace's means, for kernels that the trace lacks. */
dsc_status dsc_read_profile(dsc_arena *arena, const char *path, int64_t comm_sms, dsc_cluster *cluster,
                            dsc_profile *profile, dsc_error *err);
/* False if the trace has no such kernel. */
bool dsc_profile_seconds(const dsc_profile *profile, const dsc_conditions *conditions, const dsc_kernel_work *kernel,
                         double *seconds);

#endif
