/* train --profile. */
#ifndef DSC_FRONTEND_CLI_COMMON_PROFILE_H
#define DSC_FRONTEND_CLI_COMMON_PROFILE_H

#include "frontend/cli/common/cli.h"
#include "ir/cost.h"

/* The limits of the device that was chosen: the cluster's, and on a CPU those of all its threads. */
dsc_status dsc_cli_load_machine(const dsc_cli *cli, dsc_cluster *machine);
/* Of rank 0, to stdout. */
dsc_status dsc_cli_print_profile(const dsc_cli *cli, dsc_executor *executor, const dsc_cluster *machine);

#endif
