/* Prints completions as their tokens come, in the order of the prompts. */
#ifndef DSC_FRONTEND_CLI_COMMON_COMPLETIONS_H
#define DSC_FRONTEND_CLI_COMMON_COMPLETIONS_H

#include "frontend/cli/common/prompts.h"
#include "runtime/jobs/generate.h"

typedef struct {
    const dsc_prompts *prompts;
    const dsc_generation *generation;
    bool as_json;
    size_t prompt, printed; /* the one that is being printed, and how many of its tokens are out */
    dsc_decoder decoder;
} dsc_completion_printer;

/* An `on_token`, whose context is the printer. */
dsc_status dsc_print_completions(void *context, size_t prompt, const dsc_completion *so_far, const float *logits,
                                 dsc_error *err);

#endif
