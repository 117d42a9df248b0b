/* dsc 0.1 passed over some settings that now take effect. A run that it began goes on as it began. */
#ifndef DSC_FRONTEND_CLI_COMMON_LEGACY_RUN_H
#define DSC_FRONTEND_CLI_COMMON_LEGACY_RUN_H

#include "frontend/cli/common/cli.h"
#include "runtime/checkpoint/run_options.h"

/* Suits the spec to the checkpoint that the run goes on from: `named`, or if that is NULL the newest in its folder.
 * Otherwise it adds the setting by which a later start knows that the run is not such a one. */
dsc_status dsc_cli_keep_legacy_training(dsc_cli *cli, const char *named, dsc_settings *settings);

#endif
