/* The page of `dsc plan --report`. `usage` is dsc_plan_usage's. */
#ifndef DSC_FRONTEND_PAGES_PLAN_H
#define DSC_FRONTEND_PAGES_PLAN_H

#include "frontend/planner/plan/usage.h"

void dsc_print_plan_page(const dsc_plan *plan, const dsc_usage *usage, const char *title, dsc_text *out);

#endif
