/* The names under which `dsc compile` stores things in a bundle, and the runner finds them. */
#ifndef DSC_FRONTEND_DRIVER_PAYLOAD_H
#define DSC_FRONTEND_DRIVER_PAYLOAD_H

#include "frontend/model/model.h"

#define DSC_PAYLOAD_SPEC "spec"
#define DSC_PAYLOAD_TOKENIZER "tokenizer" /* absent unless the spec names a file */
/* A safetensors file. It is empty if the spec's weights were too large, and absent if it had none. */
#define DSC_PAYLOAD_WEIGHTS "weights"

static inline const char *dsc_job_name(dsc_job job) {
    if (dsc_job_generates(job)) return job == DSC_JOB_GENERATE ? "generate" : "speculate";
    return job == DSC_JOB_TRAIN ? "train" : job == DSC_JOB_EVAL ? "eval" : "logits";
}

#endif
