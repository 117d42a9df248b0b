/* The run-time inputs of training that come from the spec, so that changing one compiles nothing. */
#ifndef DSC_FRONTEND_MODEL_SCALARS_H
#define DSC_FRONTEND_MODEL_SCALARS_H

#include "frontend/spec/spec.h"
#include "ir/role.h"

/* The global batch, or an input such as the learning rate, in a step counted from 1, before which the run has read
 * `sequences`. False for a purpose that it does not know. */
bool dsc_model_scalar(const dsc_train_spec *train, dsc_purpose purpose, int64_t step, int64_t sequences, double *value);

#endif
