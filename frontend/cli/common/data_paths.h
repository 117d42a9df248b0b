/* Which paths a command reads: those of its flags, else those of the spec. */
#ifndef DSC_FRONTEND_CLI_COMMON_DATA_PATHS_H
#define DSC_FRONTEND_CLI_COMMON_DATA_PATHS_H

#include "frontend/cli/common/cli.h"

/* Sets cli->data and cli->val_data, if the command takes them. Call it once the spec is loaded, and before MPI
 * starts. */
void dsc_cli_take_data_paths(dsc_cli *cli);
/* If the spec is a run's, drops what it recorded of its data, which says nothing about other files. */
void dsc_cli_forget_recorded_data(const dsc_cli *cli, dsc_data_spec *data);

#endif
