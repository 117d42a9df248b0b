/* From a file or a folder, and the command line's changes to it, to a checked spec. */
#ifndef DSC_FRONTEND_SPEC_LOAD_H
#define DSC_FRONTEND_SPEC_LOAD_H

#include "frontend/spec/options.h"
#include "frontend/spec/spec.h"

/* `path` is a YAML spec, a config.json, a checkpoint folder or a run folder. */
dsc_status dsc_load_spec(dsc_arena *arena, const char *path, const dsc_spec_options *options, dsc_spec *spec,
                         dsc_error *err);
/* The same for a file's contents, which end with a NUL. Both they and the name must outlive the spec. */
dsc_status dsc_parse_spec(dsc_arena *arena, const char *file, dsc_bytes text, const dsc_spec_options *options,
                          dsc_spec *spec, dsc_error *err);
/* The defaults and the overrides with no model, for commands that take IR. */
dsc_status dsc_default_spec(dsc_arena *arena, const dsc_spec_options *options, dsc_spec *spec, dsc_error *err);

#endif
