/* Proves that the ranks were given the same things, and names what differs and on which host. */
#ifndef DSC_RUNTIME_COMM_AGREE_H
#define DSC_RUNTIME_COMM_AGREE_H

#include "ir/support/text.h"
#include "runtime/comm/world.h"

/* What one rank has. Start from {.text.arena = ...}. */
typedef struct {
    dsc_text text; /* each fact's key, value and remark, with their NULs */
} dsc_facts;

/* The key says what the fact is about, as the user knows it. The remark, which may be NULL, is shown but not compared:
 * a file may lie at another path on each host. */
void dsc_facts_add(dsc_facts *facts, const char *key, const char *value, const char *remark);

/* All ranks call these. Where one of them refuses, a single rank gets the error and the others DSC_STOPPED. */

dsc_status dsc_facts_are_equal(dsc_world *world, const dsc_facts *facts, bool *are_equal, dsc_error *err);
/* Bad input unless they are. `subject` reads like "the spec". */
dsc_status dsc_agree(dsc_world *world, const char *subject, const dsc_facts *facts, dsc_error *err);
/* Gives DSC_OK if all ranks pass that. A failure that only some have is given the name of their host. */
dsc_status dsc_agree_on_success(dsc_world *world, const char *operation, dsc_status status, dsc_error *err);

#endif
