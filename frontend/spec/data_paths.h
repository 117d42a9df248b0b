/* The paths of data that a spec names, and that a run records in its own. */
#ifndef DSC_FRONTEND_SPEC_DATA_PATHS_H
#define DSC_FRONTEND_SPEC_DATA_PATHS_H

#include "frontend/spec/options.h"
#include "frontend/spec/spec.h"

/* Makes them absolute, from the spec's folder or, where a flag set them, from the working one. */
dsc_status dsc_locate_data_paths(dsc_arena *arena, const char *spec_file, const dsc_spec_options *options,
                                 dsc_data_spec *data, dsc_error *err);
/* Sets them for a run's spec. It forgets them instead if a spec cannot hold them, or they cannot be read again. */
dsc_status dsc_record_data_paths(dsc_arena *arena, dsc_names paths, dsc_names val_paths, dsc_data_spec *data,
                                 dsc_error *err);
/* Also drops what describes only those files, their format and weights, but keeps whatever `options` override. */
void dsc_forget_data_paths(const dsc_spec_options *options, dsc_data_spec *data);

#endif
