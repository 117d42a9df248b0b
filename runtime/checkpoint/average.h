/* The moving average of the weights that this rank owns. It lies in host memory, where a thread updates it while the
 * next step runs. Like Adam's moments it is corrected for its start, so the weights before step 1 have no part in it.
 */
#ifndef DSC_RUNTIME_CHECKPOINT_AVERAGE_H
#define DSC_RUNTIME_CHECKPOINT_AVERAGE_H

#include "runtime/checkpoint/shard.h"
#include "runtime/worker.h"

typedef struct {
    double decay;  /* 0 keeps none */
    int64_t steps; /* that it has taken in */
    const dsc_checkpoint_shard *weights;
    float *values, *latest; /* copies of that shard */
    dsc_worker worker;
} dsc_average;

dsc_status dsc_average_add(dsc_average *average, dsc_executor *executor, dsc_error *err);
const float *dsc_average_values(dsc_average *average); /* waits for the thread */

#endif
