/* --schedule FILE. */
#ifndef DSC_FRONTEND_CLI_COMMON_ORDER_FLAG_H
#define DSC_FRONTEND_CLI_COMMON_ORDER_FLAG_H

#include "frontend/cli/common/cli.h"

/* Checks the file, and turns the flag into the keys that hold its order. So a saved spec does not need the file. */
dsc_status dsc_cli_expand_order_flag(dsc_cli *cli);

#endif
