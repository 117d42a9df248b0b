/* Reads a setting's list of points. */
#ifndef DSC_FRONTEND_SPEC_BIND_PIECEWISE_H
#define DSC_FRONTEND_SPEC_BIND_PIECEWISE_H

#include "frontend/spec/keys.h"
#include "frontend/spec/value.h"

/* `list` is not empty. The key's number becomes the last point's value. */
dsc_status dsc_bind_piecewise(dsc_arena *arena, const dsc_key *key, const dsc_value *list, dsc_spec *spec,
                              dsc_error *err);

#endif
