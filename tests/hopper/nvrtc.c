/* Every variant compiles with NVIDIA's NVRTC, and ptxas's report of it is what the launch relies on.
 * With an argument, only the variants whose names contain it. */
#include "codegen/compile/compiler.h"
#include "codegen/compile/nvrtc_api.h"
#include "codegen/self_check.h"
#include "frontend/driver/self_check.h"
#include "ir/support/library.h"
#include "tests/support/test.h"

#include <dlfcn.h>
#include <string.h>

enum { SKIPPED = 77, MAX_FLAGS = 16, REPORT_BYTES = 4096 };

/* With fewer registers at the launch, a consumer that asks for its share would wait for ever. */
enum { LAUNCH_REGISTERS = 168 };
enum { MAX_SPILLED_BYTES = 16 }; /* a few scalars, but no array of sums */

static const dsc_target hopper = {DSC_TARGET_CUDA, "sm_90a", .wgmma = true};
static dsc_compiler compiler;
static const char *filter = "";

typedef struct {
#define MEMBER(result, name, ...) result (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses): a declarator */
    DSC_NVRTC_FUNCTIONS(MEMBER)
} functions;

typedef struct {
    const dsc_kernel *kernel;
    dsc_nvrtc_result result;
    char report[REPORT_BYTES];
} job;

typedef struct {
    dsc_test *t;
    DSC_LIST(job) jobs;
} collection;

static void collect(void *context, const char *variant) {
    collection *all = context;
    dsc_test *t = all->t;
    dsc_self_check check;
    if (!strstr(variant, filter)) return;
    require_ok(t, dsc_generate_self_check(&t->arena, variant, hopper, &check, &t->err));
    const dsc_kernel *kernel = check.fast.kernels.items;
    while (strcmp(kernel->variant, variant) != 0) kernel++;
    require(DSC_PUSH(&t->arena, all->jobs, (job){.kernel = kernel}));
}

/* Of the library that dsc has loaded. dsc keeps no log of a compilation that succeeds. */
static functions loaded_nvrtc(dsc_test *t) {
#define SYMBOL(result, name, ...) {#name, offsetof(functions, name)},
    static const dsc_symbol symbols[] = {DSC_NVRTC_FUNCTIONS(SYMBOL)};
    void *library = dlopen("libnvrtc.so.13", RTLD_NOW | RTLD_NOLOAD);
    if (!library) library = dlopen("libnvrtc.so.12", RTLD_NOW | RTLD_NOLOAD);
    require(library);
    functions nvrtc;
    require_ok(t, dsc_find_symbols(library, "NVRTC", symbols, DSC_COUNT(symbols), &nvrtc, &t->err));
    return nvrtc;
}

static void compile(const functions *nvrtc, job *j) {
    const dsc_words *usual = &compiler.flags[j->kernel->contracts];
    const char *flags[MAX_FLAGS] = {"--ptxas-options=-v"};
    int count = 1, major = 0, minor = 0;
    nvrtc->nvrtcVersion(&major, &minor);
    if (10 * major + minor >= 129) flags[count++] = "--no-cache"; /* a hit in the driver's cache has no report */
    for (size_t i = 0; i < usual->count && count < MAX_FLAGS; i++) flags[count++] = usual->items[i];

    dsc_nvrtc_program program = NULL;
    size_t size = 0;
    j->result = nvrtc->nvrtcCreateProgram(&program, j->kernel->source, "kernel.cu", 0, NULL, NULL);
    if (j->result != DSC_NVRTC_SUCCESS) return;
    j->result = nvrtc->nvrtcCompileProgram(program, count, flags);
    nvrtc->nvrtcGetProgramLogSize(program, &size);
    char *log = calloc(size + 1, 1);
    if (log && nvrtc->nvrtcGetProgramLog(program, log) == DSC_NVRTC_SUCCESS)
        snprintf(j->report, sizeof j->report, "%s", log);
    free(log);
    nvrtc->nvrtcDestroyProgram(&program);
}

/* The number before the next `unit`, or -1. */
static long figure(const char *text, const char *unit) {
    const char *end = strstr(text, unit);
    if (!end) return -1;
    while (end[-1] != ' ') end--;
    return strtol(end, NULL, 10);
}

static const char *fault_of(const job *j) {
    if (j->result != DSC_NVRTC_SUCCESS) return "does not compile";
    if (strstr(j->report, "Performance Loss")) return "has its wgmmas serialised, or its setmaxnreg ignored";
    if (strstr(j->report, " bytes smem")) return "has static shared memory, and the launch takes all there is";
    const dsc_call *call = &j->kernel->calls.items[j->kernel->calls.count - 1];
    char heading[96];
    snprintf(heading, sizeof heading, "entry function '%s'", call->entry);
    const char *section = strstr(j->report, heading);
    if (!section) return "lacks its entry point";
    if (figure(section, " registers") != LAUNCH_REGISTERS) return "starts with another number of registers";
    const long stack = figure(section, " bytes stack frame");
    return stack < 0 || stack > MAX_SPILLED_BYTES ? "spills" : NULL;
}

static void every_variant_fits_its_launch(void **state) {
    dsc_test *t = *state;
    collection all = {.t = t};
    dsc_for_each_variant(collect, &all);
    require(all.jobs.count > 0);
    const functions nvrtc = loaded_nvrtc(t);
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < all.jobs.count; i++) compile(&nvrtc, &all.jobs.items[i]);
    int faults = 0;
    for (const job *j = all.jobs.items; j < all.jobs.items + all.jobs.count; j++) {
        const char *fault = fault_of(j);
        if (fault) fprintf(stderr, "%s %s:\n%s\n", j->kernel->variant, fault, j->report);
        faults += fault != NULL;
    }
    assert_int_equal(faults, 0);
}

int main(int count, char **words) {
    if (count > 1) filter = words[1];
    const struct CMUnitTest tests[] = {DSC_TEST(every_variant_fits_its_launch)};
    dsc_arena arena = {0};
    dsc_error err;
    int result = SKIPPED;
    if (dsc_nvrtc_open(&arena, &hopper, &compiler, &err) == DSC_OK)
        result = cmocka_run_group_tests(tests, NULL, NULL);
    else
        printf("skipped: %s\n", err.message);
    dsc_arena_release(&arena);
    return result;
}
