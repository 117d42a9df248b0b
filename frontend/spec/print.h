/* Specs as text. */
#ifndef DSC_FRONTEND_SPEC_PRINT_H
#define DSC_FRONTEND_SPEC_PRINT_H

#include "frontend/spec/keys.h"

/* Every key, defaults included. It parses back to the same spec. */
void dsc_spec_print(const dsc_spec *spec, dsc_text *out);
/* One key's value, as YAML. `base` is the struct that the key's offset counts from. */
void dsc_spec_print_value(const dsc_key *key, const void *base, dsc_text *out);
/* The tables of docs/spec.md. */
void dsc_spec_print_reference(dsc_text *out);

#endif
