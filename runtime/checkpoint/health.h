/* Running averages of a run's loss and gradient norm, by which it tells a bad step and a diverged checkpoint. Each
 * checkpoint stores them, so that a resumed run decides as an unbroken one does. */
#ifndef DSC_RUNTIME_CHECKPOINT_HEALTH_H
#define DSC_RUNTIME_CHECKPOINT_HEALTH_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t updates; /* that the averages have taken in */
    float loss, grad_norm;
    float min_loss; /* the least that the average has been */
    int64_t skipped_in_a_row;
    bool has_jumped; /* the last loss is far above that least, which the average takes a few steps to show */
} dsc_health;

void dsc_health_add(dsc_health *health, double loss, double grad_norm); /* of an update that is applied */

/* These two are false until the averages have taken in enough updates. A factor of 0 finds no spike. */
bool dsc_is_spike(const dsc_health *health, double grad_norm, double factor);
bool dsc_is_expected_loss(const dsc_health *health, double loss);

bool dsc_loss_has_diverged(const dsc_health *health);
bool dsc_is_healthy(const dsc_health *health); /* not diverged, nor after a jump or a skipped step */

#endif
