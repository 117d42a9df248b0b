/* What the ranks of a launcher must have in common. Each host reads its own copy of every file, and one that is stale
 * would otherwise train on, wrongly. All ranks call these; with one rank they do nothing. */
#ifndef DSC_FRONTEND_CLI_COMMON_AGREEMENT_H
#define DSC_FRONTEND_CLI_COMMON_AGREEMENT_H

#include "frontend/cli/common/cli.h"

/* The build of dsc, or the compiled executable. */
dsc_status dsc_cli_agree_on_program(dsc_cli *cli);
/* Once the spec is loaded: it, the command line, and which of its files exist. */
dsc_status dsc_cli_agree_on_spec(dsc_cli *cli);
/* Once the device is open. `why_no_gpu` is "" unless --target auto has fallen back to the CPU. */
dsc_status dsc_cli_agree_on_target(dsc_cli *cli, const char *why_no_gpu);
/* Once they are open: the data and the weights, which are NULL for new ones. */
dsc_status dsc_cli_agree_on_inputs(dsc_cli *cli, const char *weights);

#endif
