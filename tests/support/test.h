/* What every cmocka program needs. */
#ifndef DSC_TESTS_SUPPORT_TEST_H
#define DSC_TESTS_SUPPORT_TEST_H

#include "ir/support/arena.h"

#include <setjmp.h>
#include <stdlib.h>

#include <cmocka.h>

/* The state of a test declared with DSC_TEST. */
typedef struct {
    dsc_arena arena;
    dsc_error err;
    const char *folder; /* empty at first, and removed afterwards */
} dsc_test;

int dsc_test_set_up(void **state);
int dsc_test_tear_down(void **state);
#define DSC_TEST(function) cmocka_unit_test_setup_teardown(function, dsc_test_set_up, dsc_test_tear_down)

/* Unlike cmocka's assertions, these tell static analysis that they do not return. */
_Noreturn void dsc_test_fail(const char *file, int line, const char *format, ...) DSC_PRINTF(3);
#define require(condition) ((condition) ? (void)0 : dsc_test_fail(__FILE__, __LINE__, "%s", #condition))
#define require_ok(t, call) ((call) == DSC_OK ? (void)0 : dsc_test_fail(__FILE__, __LINE__, "%s", (t)->err.message))
/* The call gives DSC_BAD_INPUT, with a message that holds `part`. */
#define require_rejected(t, call, part) dsc_test_check_error(t, call, DSC_BAD_INPUT, part, __FILE__, __LINE__)
#define require_failed(t, call, part) dsc_test_check_error(t, call, DSC_FAILED, part, __FILE__, __LINE__)
void dsc_test_check_error(const dsc_test *t, dsc_status got, dsc_status wanted, const char *part, const char *file,
                          int line);

/* A file of the checkout, such as "tests/fixtures/basic". $DSC_SOURCE_DIR names a copy of it, on another machine. */
const char *dsc_test_source(dsc_test *t, const char *name);

/* Writes a file in the test's folder, and gives its path. */
const char *dsc_test_file(dsc_test *t, const char *name, const void *bytes, size_t size);

#endif
