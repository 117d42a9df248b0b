/* The changes that would help a plan that does not fit. */
#ifndef DSC_FRONTEND_PLANNER_PLAN_ADVICE_H
#define DSC_FRONTEND_PLANNER_PLAN_ADVICE_H

#include "frontend/planner/plan/usage.h"

/* Lists them, from the one that is estimated to free most of the fullest rank's memory, whose usage is given. */
void dsc_print_advice(const dsc_plan *plan, const dsc_usage *fullest, dsc_text *out);

#endif
