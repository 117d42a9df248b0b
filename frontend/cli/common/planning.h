/* What plan and tune share. */
#ifndef DSC_FRONTEND_CLI_COMMON_PLANNING_H
#define DSC_FRONTEND_CLI_COMMON_PLANNING_H

#include "frontend/cli/common/compiler.h"
#include "frontend/planner/plan/summary.h"

#define DSC_IMBALANCE_HELP "The busiest rank gets this many times an even share of the routed tokens; 1 by default"
#define DSC_FROM_PROFILE_HELP "Take kernel times from the --trace of a real run"

/* Loads the cluster and the profile, and settles the spec's precision for that cluster. */
dsc_status dsc_cli_assume(dsc_cli *cli, dsc_assumptions *assumptions);
/* Leaves the field alone if the flag was not given. */
dsc_status dsc_cli_number(const dsc_cli *cli, dsc_flag flag, dsc_key range, void *field);

#endif
