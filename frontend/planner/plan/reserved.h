/* The part of a rank's memory that its arena cannot have. */
#ifndef DSC_FRONTEND_PLANNER_PLAN_RESERVED_H
#define DSC_FRONTEND_PLANNER_PLAN_RESERVED_H

#include "frontend/spec/spec.h"
#include "ir/cost.h"
#include "ir/module.h"
#include "ir/program/image.h"

/* In bytes, on the rank that needs most. A CPU has only a total. */
typedef struct {
    int64_t context, nccl, scratch;
    int64_t total; /* their sum, or the cluster's `reserved` if that is more */
    int64_t limit; /* of an arena: --memory-limit, else what the total leaves, which may be 0 */
} dsc_reserved;

/* The module has been through the memory pass. */
dsc_status dsc_find_reserved(const dsc_spec *spec, const dsc_cluster *cluster, const dsc_module *module,
                             const dsc_target *target, dsc_reserved *reserved, dsc_error *err);

#endif
