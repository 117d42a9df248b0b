/* What --resume makes of a SPEC that is a checkpoint or another run. runtime/checkpoint/start.h decides the rest. */
#ifndef DSC_FRONTEND_CLI_COMMON_RESUME_H
#define DSC_FRONTEND_CLI_COMMON_RESUME_H

#include "frontend/cli/common/cli.h"
#include "runtime/checkpoint/run.h"

/* Call it before the spec is loaded. The checkpoint that a run went on from is removed in time, like any other, and the
 * same command must still work. So the run itself then becomes the SPEC. */
dsc_status dsc_cli_replace_removed_checkpoint(dsc_cli *cli);

/* The checkpoint that --resume is to go on from, if SPEC is one; else NULL. */
const char *dsc_cli_named_checkpoint(const dsc_cli *cli);

/* The same, but NULL if -o is a run that has nothing to do with that checkpoint, and so resumes from its own. */
const char *dsc_cli_continued_checkpoint(const dsc_cli *cli);

/* A checkpoint that lacks one of the `required` settings is of another command, and gives only its weights. */
dsc_status dsc_cli_named_start(const dsc_cli *cli, const dsc_setting *required, size_t required_count,
                               dsc_named_start *from);

/* Warns if another total of steps gives the run other learning rates than its checkpoint was trained with. */
void dsc_cli_warn_of_moved_lr(const dsc_cli *cli, const dsc_run *run);

#endif
