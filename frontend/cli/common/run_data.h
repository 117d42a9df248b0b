/* Opens a run's data by the rules that the run began with. */
#ifndef DSC_FRONTEND_CLI_COMMON_RUN_DATA_H
#define DSC_FRONTEND_CLI_COMMON_RUN_DATA_H

#include "frontend/cli/common/cli.h"

/* A setting in each checkpoint of a run that does not read by the legacy rules; see runtime/data/reading.h. */
#define DSC_READING_SETTING "version of the rules for reading data"

/* `open` sets cli->data_set. If the run goes on from a checkpoint of dsc 0.1.0, `open` is first tried with the legacy
 * rules, which stay if they give that checkpoint's data. Otherwise `cli` is restored, and `open` is called again. */
dsc_status dsc_cli_open_run_data(dsc_cli *cli, const char *weights, dsc_status (*open)(dsc_cli *cli, void *context),
                                 void *context);

#endif
