/* The prompts of a command line, as tokens. */
#ifndef DSC_FRONTEND_CLI_COMMON_PROMPTS_H
#define DSC_FRONTEND_CLI_COMMON_PROMPTS_H

#include "frontend/cli/common/cli.h"

typedef struct {
    DSC_LIST(dsc_tokens) tokens;
    DSC_LIST(bool) is_text;
    const dsc_tokenizer *tokenizer; /* NULL if there is none that dsc can read; then no prompt is text */
    int32_t eos;                    /* or DSC_NO_TOKEN */
} dsc_prompts;

/* From --prompt, --prompt-ids or --prompts, checked against the spec. `weights` is NULL for new ones. */
dsc_status dsc_cli_read_prompts(dsc_cli *cli, const char *weights, dsc_prompts *prompts);

#endif
