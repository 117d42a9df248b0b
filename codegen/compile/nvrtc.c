/* CUDA kernels: NVRTC, loaded on first use, makes a cubin of each. */
#include "codegen/compile/compiler.h"
#include "codegen/compile/nvrtc_api.h"
#include "ir/support/library.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
#define MEMBER(result, name, ...) result (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses): a declarator */
    DSC_NVRTC_FUNCTIONS(MEMBER)
} functions;

/* Written once. The library stays loaded until the process ends. */
static functions nvrtc;
static struct {
    dsc_status status;
    dsc_error err;
    int major, minor;
    dsc_hash identity;
} loaded;

static void *open_in(const char *root, const char *folder) {
    static const char *const names[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"};
    void *library = NULL;
    for (size_t i = 0; i < DSC_COUNT(names) && root && !library; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s%s%s", root, folder, names[i]);
        library = dlopen(path, RTLD_NOW);
    }
    return library;
}

/* Patch releases report the same version, so the file's size and date count too. */
static dsc_hash identity_of(void *library) {
    struct link_map *map = NULL;
    struct stat file = {0};
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) == 0) stat(map->l_name, &file);
    const int64_t facts[] = {loaded.major, loaded.minor, file.st_size, file.st_mtime};
    return dsc_hash_bytes(DSC_HASH_START, facts, sizeof facts);
}

/* NVRTC opens this library by bare name, which fails when its own folder is not on the loader's path. */
static void load_builtins(void *library) {
    char folder[PATH_MAX], path[2 * PATH_MAX];
    if (dlinfo(library, RTLD_DI_ORIGIN, folder) != 0) return;
    snprintf(path, sizeof path, "%s/libnvrtc-builtins.so.%d.%d", folder, loaded.major, loaded.minor);
    dlopen(path, RTLD_NOW);
}

static dsc_status load(dsc_error *err) {
#define SYMBOL(result, name, ...) {#name, offsetof(functions, name)},
    static const dsc_symbol symbols[] = {DSC_NVRTC_FUNCTIONS(SYMBOL)};
    void *library = open_in("", "");
    if (!library) library = open_in(getenv("CUDA_HOME"), "/lib64/");
    if (!library) library = open_in("/usr/local/cuda", "/lib64/");
    if (!library)
        return dsc_fail(err, "cannot load NVRTC (libnvrtc.so.13 or .12), which compiles CUDA kernels: install the CUDA "
                             "Toolkit, or name its folder in $CUDA_HOME");
    DSC_TRY(dsc_find_symbols(library, "NVRTC", symbols, DSC_COUNT(symbols), &nvrtc, err));
    nvrtc.nvrtcVersion(&loaded.major, &loaded.minor);
    loaded.identity = identity_of(library);
    load_builtins(library);
    return DSC_OK;
}

static void load_once(void) { loaded.status = load(&loaded.err); }

typedef struct {
    dsc_nvrtc_result (*size)(dsc_nvrtc_program program, size_t *size);
    dsc_nvrtc_result (*copy)(dsc_nvrtc_program program, char *to);
} product;

/* Empty if there is none, or no memory for it. A NUL follows. */
static dsc_bytes fetch(dsc_arena *arena, dsc_nvrtc_program program, product wanted) {
    size_t size = 0;
    char *data = wanted.size(program, &size) == DSC_NVRTC_SUCCESS ? DSC_NEW(arena, char, size + 1) : NULL;
    return data && wanted.copy(program, data) == DSC_NVRTC_SUCCESS ? (dsc_bytes){data, size} : (dsc_bytes){"", 0};
}

static dsc_status compile(const dsc_compiler *compiler, dsc_arena *arena, const dsc_kernel *kernel,
                          dsc_compiled *output, dsc_error *err) {
    const dsc_words *flags = &compiler->flags[kernel->contracts];
    dsc_nvrtc_program program = NULL;
    dsc_nvrtc_result result = nvrtc.nvrtcCreateProgram(&program, kernel->source, "kernel.cu", 0, NULL, NULL);
    if (result != DSC_NVRTC_SUCCESS) return dsc_fail(err, "NVRTC: %s", nvrtc.nvrtcGetErrorString(result));
    result = nvrtc.nvrtcCompileProgram(program, (int)flags->count, flags->items);
    const char *log = fetch(arena, program, (product){nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog}).data;
    if (result == DSC_NVRTC_SUCCESS) {
        output->binary = fetch(arena, program, (product){nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN});
        output->ptx = fetch(arena, program, (product){nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX});
        output->ptx.size = strlen(output->ptx.data); /* NVRTC counts the NUL */
    }
    nvrtc.nvrtcDestroyProgram(&program);
    if (result == DSC_NVRTC_ERROR_INVALID_OPTION)
        return dsc_reject(err, DSC_NOWHERE, "NVRTC %d.%d does not know the arch '%s': %s", loaded.major, loaded.minor,
                          strchr(compiler->flags[0].items[0], '=') + 1, log);
    if (result != DSC_NVRTC_SUCCESS || !output->binary.size || !output->ptx.size)
        return dsc_fail(err, "NVRTC could not compile the kernel %s (%s):\n%s", kernel->name,
                        nvrtc.nvrtcGetErrorString(result), log);
    return DSC_OK;
}

static bool list_flags(dsc_arena *arena, const dsc_target *target, bool contracts, dsc_words *words) {
    const char *const flags[] = {dsc_arena_printf(arena, "--gpu-architecture=%s", target->arch),
                                 "--std=c++17",
                                 "--prec-div=true",
                                 "--prec-sqrt=true",
                                 "--ftz=false",
                                 "--diag-suppress=177", /* unused helpers, whose warnings would bury an error */
                                 contracts ? "--fmad=true" : "--fmad=false"};
    *words = (dsc_words){dsc_arena_copy(arena, flags, DSC_COUNT(flags), sizeof *flags), DSC_COUNT(flags), 0};
    return flags[0] && words->items;
}

dsc_status dsc_nvrtc_open(dsc_arena *arena, const dsc_target *target, dsc_compiler *compiler, dsc_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (strncmp(target->arch, "sm_", 3) != 0 || strtol(target->arch + 3, NULL, 10) < 80)
        return dsc_reject(err, DSC_NOWHERE, "the CUDA target needs an arch of sm_80 or later, not '%s'", target->arch);
    pthread_once(&once, load_once);
    if (loaded.status != DSC_OK) return dsc_fail(err, "%s", loaded.err.message);
    *compiler = (dsc_compiler){.identity = loaded.identity, .compile = compile};
    if (!list_flags(arena, target, false, &compiler->flags[0]) || !list_flags(arena, target, true, &compiler->flags[1]))
        return dsc_no_memory(err);
    return DSC_OK;
}
