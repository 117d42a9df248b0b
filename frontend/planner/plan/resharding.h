/* The part of plan --explain that lists the collectives which changes of sharding caused. */
#ifndef DSC_FRONTEND_PLANNER_PLAN_RESHARDING_H
#define DSC_FRONTEND_PLANNER_PLAN_RESHARDING_H

#include "ir/graph.h"
#include "ir/support/text.h"

/* A transfer's cause is its note. Adds nothing if none has one. */
void dsc_explain_resharding(const dsc_graph *graph, dsc_text *out);

#endif
