#include "runtime/checkpoint/average.h"

#include <math.h>

static dsc_status blend(void *context, dsc_error *err) {
    (void)err;
    const dsc_average *average = context;
    const double share = (1 - average->decay) / (1 - pow(average->decay, (double)average->steps));
    float *values = average->values;
    for (size_t i = 0; i < (size_t)average->weights->bytes / sizeof *values; i++)
        values[i] = (float)(values[i] + share * ((double)average->latest[i] - values[i]));
    return DSC_OK;
}

dsc_status dsc_average_add(dsc_average *average, dsc_executor *executor, dsc_error *err) {
    if (average->decay == 0) return DSC_OK;
    DSC_TRY(dsc_worker_join(&average->worker, err));
    DSC_TRY(dsc_copy_checkpoint_shard(executor, average->weights, average->latest, err));
    average->steps++;
    return dsc_worker_start(&average->worker, blend, average, err);
}

const float *dsc_average_values(dsc_average *average) {
    dsc_worker_join(&average->worker, &(dsc_error){""});
    return average->values;
}
