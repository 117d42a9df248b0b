/* Replaces the strings of a module that are only for people: scopes, and the names of tensors. */
#ifndef DSC_TESTS_SUPPORT_NAMES_H
#define DSC_TESTS_SUPPORT_NAMES_H

#include "ir/module.h"
#include "tests/support/test.h"

/* Gives each node a scope of its own, and each tensor a new name. Both look like a model's, but mislead. */
void dsc_test_scramble_names(dsc_test *t, dsc_module *module);
/* The module's text, with all those strings made alike. The module is left that way. */
const char *dsc_test_text_without_names(dsc_test *t, dsc_module *module);

#endif
