/* The folder that --format kernels fills. docs/audit.md describes it. */
#ifndef DSC_FRONTEND_CLI_COMMON_KERNEL_FOLDER_H
#define DSC_FRONTEND_CLI_COMMON_KERNEL_FOLDER_H

#include "frontend/cli/common/cli.h"
#include "frontend/driver/kernel_index.h"

/* Refuses a bad -o before any work, and creates nothing. */
dsc_status dsc_cli_check_kernel_folder(const dsc_cli *cli);
/* `built` and `ptx` are in the index's order. The files that an earlier kernels.json lists go; all others stay. */
dsc_status dsc_cli_write_kernel_folder(const dsc_cli *cli, const dsc_kernel_index *index, const dsc_kernel *built,
                                       const dsc_bytes *ptx);

#endif
