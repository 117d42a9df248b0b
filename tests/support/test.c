#include "tests/support/test.h"

#include "ir/support/file.h"

#include <ftw.h>
#include <string.h>

int dsc_test_set_up(void **state) {
    dsc_test *t = *state = calloc(1, sizeof *t);
    char *pattern = t ? dsc_arena_printf(&t->arena, "%s/dsc-test-XXXXXX", P_tmpdir) : NULL;
    if (pattern) t->folder = mkdtemp(pattern);
    return pattern && t->folder ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int dsc_test_tear_down(void **state) {
    dsc_test *t = *state;
    const int removed = nftw(t->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    dsc_arena_release(&t->arena);
    free(t);
    return removed;
}

void dsc_test_fail(const char *file, int line, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vprint_error(format, args);
    va_end(args);
    print_error("\n");
    _fail(file, line);
    abort();
}

void dsc_test_check_error(const dsc_test *t, dsc_status got, dsc_status wanted, const char *part, const char *file,
                          int line) {
    if (got != wanted || !strstr(t->err.message, part))
        dsc_test_fail(file, line, "wanted status %d with \"%s\", got %d with \"%s\"", wanted, part, got,
                      got == DSC_OK ? "" : t->err.message);
}

const char *dsc_test_source(dsc_test *t, const char *name) {
    const char *copy = getenv("DSC_SOURCE_DIR");
    const char *path = dsc_arena_printf(&t->arena, "%s/%s", copy ? copy : DSC_SOURCE_DIR, name);
    require(path);
    return path;
}

const char *dsc_test_file(dsc_test *t, const char *name, const void *bytes, size_t size) {
    const char *path = dsc_arena_printf(&t->arena, "%s/%s", t->folder, name);
    require(path);
    require_ok(t, dsc_write_file(path, (dsc_bytes){bytes, size}, 0, &t->err));
    return path;
}
