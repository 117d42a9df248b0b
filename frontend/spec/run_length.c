#include "frontend/spec/run_length.h"

#include "frontend/spec/layout.h"
#include "ir/support/numbers.h"

#include <inttypes.h>

enum { MAX_STEPS = 1000000000 };

static bool has_points_ahead(const dsc_piecewise *points, int64_t step, int64_t tokens) {
    for (size_t i = 0; i < points->count; i++)
        if ((points->items[i].by_tokens ? tokens : step) < points->items[i].at) return true;
    return false;
}

int64_t dsc_steps_for_tokens(const dsc_train_spec *train) {
    const dsc_piecewise *ramp = &train->piecewise.global_batch;
    int64_t steps = 0, tokens = 0;
    while (tokens < train->tokens && steps <= MAX_STEPS && has_points_ahead(ramp, steps + 1, tokens))
        tokens += (int64_t)dsc_piecewise_at(ramp, ++steps, tokens) * train->seq_len;
    if (tokens < train->tokens) steps += dsc_ceil_div(train->tokens - tokens, train->global_batch * train->seq_len);
    return dsc_min(steps, MAX_STEPS + 1);
}

dsc_status dsc_settle_run_length(const dsc_value *root, const dsc_spec_options *options, dsc_train_spec *train,
                                 dsc_error *err) {
    if (!train->tokens) return DSC_OK;
    const dsc_origin origin = dsc_origin_of(root, "train.tokens");
    const bool has_flag = dsc_is_overridden(options, "train.tokens");
    if (dsc_is_overridden(options, "train.steps")) {
        train->tokens = 0;
        return has_flag ? dsc_reject_at(err, origin, "give --tokens or --steps, not both") : DSC_OK;
    }
    const int64_t steps = dsc_steps_for_tokens(train);
    if (steps > MAX_STEPS) return dsc_reject_at(err, origin, "so many tokens pass the limit of %d steps", MAX_STEPS);
    if (options->notes && !has_flag && dsc_value_find(root, "train.steps") && steps != train->steps)
        dsc_text_printf(options->notes, "warning: train.tokens takes %" PRId64 " steps, so train.steps is not used\n",
                        steps);
    train->steps = steps;
    return DSC_OK;
}
