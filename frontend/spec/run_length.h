/* A run's length in tokens, as steps. */
#ifndef DSC_FRONTEND_SPEC_RUN_LENGTH_H
#define DSC_FRONTEND_SPEC_RUN_LENGTH_H

#include "frontend/spec/options.h"
#include "frontend/spec/spec.h"
#include "frontend/spec/value.h"

/* The fewest steps that read train->tokens, under any ramp of the batch. Past the limit, it gives one more than that.
 */
int64_t dsc_steps_for_tokens(const dsc_train_spec *train);
/* Sets the steps from the tokens, unless a flag gives the steps. */
dsc_status dsc_settle_run_length(const dsc_value *root, const dsc_spec_options *options, dsc_train_spec *train,
                                 dsc_error *err);

#endif
