/* From a tree of values to a spec. */
#ifndef DSC_FRONTEND_SPEC_BIND_H
#define DSC_FRONTEND_SPEC_BIND_H

#include "frontend/spec/keys.h"
#include "frontend/spec/value.h"

/* Fills the spec from the table of keys, checking each value alone. */
dsc_status dsc_bind_spec(dsc_arena *arena, const dsc_value *root, bool with_model, dsc_spec *spec, dsc_error *err);

#endif
