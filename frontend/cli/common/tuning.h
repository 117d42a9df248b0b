/* How fine-tuning departs from the spec, whose learning rate, length and schedules are those of pre-training. A flag
 * still wins, and a rollback or a branch keeps what its run had. */
#ifndef DSC_FRONTEND_CLI_COMMON_TUNING_H
#define DSC_FRONTEND_CLI_COMMON_TUNING_H

#include "frontend/cli/common/cli.h"

#define DSC_GRPO_SETTING "--reward-command" /* only the manifests of grpo have it */

bool dsc_cli_sets(const dsc_cli *cli, const char *key); /* by a flag */
/* Masks documents from one another, unless this executable was compiled otherwise. */
void dsc_cli_mask_examples(dsc_cli *cli);

/* If --data holds prompts and answers, says so in the spec's format and masks them. Call it before opening the data. */
bool dsc_cli_detect_sft(dsc_cli *cli);
/* Before and after the data is opened. */
dsc_status dsc_cli_tune_for_sft(dsc_cli *cli);
void dsc_cli_count_sft_steps(dsc_cli *cli);

void dsc_cli_tune_for_grpo(dsc_cli *cli);

#endif
