#include "frontend/model/scalars.h"

#include "ir/support/numbers.h"

#include <math.h>

static double learning_rate(const dsc_train_spec *train, int64_t step) {
    if (train->lr_schedule == DSC_LR_CONSTANT) return train->lr;
    if (step <= train->warmup_steps) return train->lr * (double)step / (double)train->warmup_steps;
    /* Without a warm-up, the first step is the one at the peak. */
    const int64_t peak = train->warmup_steps ? train->warmup_steps : 1;
    const double progress = step > peak ? (double)(step - peak) / (double)(train->steps - peak) : 0;
    const double left = (1 + cos(M_PI * progress)) / 2;
    return train->lr * (train->final_lr_ratio + (1 - train->final_lr_ratio) * left);
}

/* The cosine schedule has its own warm-up. Any other is scaled by one, if the user gave its length. */
static double warmup_factor(const dsc_train_spec *train, int64_t step) {
    const bool is_cosine = train->lr_schedule == DSC_LR_COSINE && !train->piecewise.lr.count;
    if (is_cosine || train->auto_warmup || train->warms_up_only_cosine || step >= train->warmup_steps) return 1;
    return (double)step / (double)train->warmup_steps;
}

bool dsc_model_scalar(const dsc_train_spec *train, dsc_purpose purpose, int64_t step, int64_t sequences,
                      double *value) {
    const struct {
        dsc_purpose purpose;
        double value;
        const dsc_piecewise *points;
    } scalars[] = {
        {DSC_PURPOSE_GLOBAL_BATCH, (double)train->global_batch, &train->piecewise.global_batch},
        {DSC_PURPOSE_LR, learning_rate(train, step), &train->piecewise.lr},
        {DSC_PURPOSE_BETA1_CORRECTION, 1 / (1 - pow(train->beta1, (double)step)), NULL},
        {DSC_PURPOSE_BETA2_CORRECTION, 1 / (1 - pow(train->beta2, (double)step)), NULL},
        {DSC_PURPOSE_BALANCE_ALPHA, train->balance_alpha, &train->piecewise.balance_alpha},
        {DSC_PURPOSE_BIAS_SPEED, train->bias_speed, &train->piecewise.bias_speed},
        {DSC_PURPOSE_MTP_WEIGHT, train->mtp_weight, &train->piecewise.mtp_weight},
    };
    const int64_t tokens = dsc_min(sequences, INT64_MAX / train->seq_len) * train->seq_len;
    for (size_t i = 0; i < DSC_COUNT(scalars); i++) {
        if (scalars[i].purpose != purpose) continue;
        const dsc_piecewise *points = scalars[i].points;
        *value = points && points->count ? dsc_piecewise_at(points, step, tokens) : scalars[i].value;
        if (points == &train->piecewise.lr) *value *= warmup_factor(train, step);
        return true;
    }
    return false;
}
