/* What a spec asks of the passes. */
#ifndef DSC_FRONTEND_DRIVER_PASS_OPTIONS_H
#define DSC_FRONTEND_DRIVER_PASS_OPTIONS_H

#include "frontend/model/job.h"
#include "frontend/spec/spec.h"
#include "passes/passes.h"

/* The spec's precision must be settled. Recomputation stays `auto` until dsc_choose_recomputation has run. */
dsc_status dsc_spec_pass_options(dsc_arena *arena, const dsc_spec *spec, dsc_job job, dsc_pass_options *options,
                                 dsc_error *err);

#endif
