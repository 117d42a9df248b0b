#include "runtime/checkpoint/health.h"

#include <math.h>

enum { WINDOW = 10 }; /* the first so many updates count equally, and later ones fade at this scale */

void dsc_health_add(dsc_health *health, double loss, double grad_norm) {
    const double share = 1 / fmin((double)++health->updates, WINDOW);
    health->loss = (float)(health->loss + share * (loss - health->loss));
    health->min_loss = health->updates == 1 ? health->loss : fminf(health->min_loss, health->loss);
    /* Equal rewards give GRPO no gradient, and beside a stretch of those any other would be a spike. */
    if (health->grad_norm == 0) health->grad_norm = (float)grad_norm;
    if (grad_norm > 0) health->grad_norm = (float)(health->grad_norm + share * (grad_norm - health->grad_norm));
    health->skipped_in_a_row = 0;
    health->has_jumped = loss > health->min_loss + fabsf(health->min_loss) / 2 + 0.5;
}

bool dsc_is_spike(const dsc_health *health, double grad_norm, double factor) {
    return health->updates >= WINDOW && factor * health->grad_norm > 0 && grad_norm > factor * health->grad_norm;
}

/* The constant keeps noise in a loss near zero from counting. */
static double max_expected_loss(const dsc_health *health) {
    return health->min_loss + fabsf(health->min_loss) / 4 + 0.1;
}

bool dsc_is_expected_loss(const dsc_health *health, double loss) {
    return health->updates >= WINDOW && isfinite(loss) && loss <= max_expected_loss(health);
}

bool dsc_loss_has_diverged(const dsc_health *health) { return health->loss > max_expected_loss(health); }
bool dsc_is_healthy(const dsc_health *health) {
    return !health->skipped_in_a_row && !health->has_jumped && !dsc_loss_has_diverged(health);
}
