/* Reads one value as its key's kind, within its key's range. */
#ifndef DSC_FRONTEND_SPEC_SCALAR_H
#define DSC_FRONTEND_SPEC_SCALAR_H

#include "frontend/spec/keys.h"
#include "frontend/spec/value.h"

dsc_status dsc_bind_scalar(dsc_arena *arena, const dsc_key *key, const dsc_value *value, void *field, dsc_error *err);
/* Bad input, which says what the key takes. */
dsc_status dsc_reject_value(dsc_arena *arena, const dsc_key *key, const dsc_value *value, dsc_error *err);

/* A size such as 80GB, in the key's range. */
bool dsc_parse_bytes(const dsc_key *key, const char *text, int64_t *field);
bool dsc_parse_choice(const dsc_key *key, const char *text, int *field);

#endif
