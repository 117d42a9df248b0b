/* A module is a shared object that the stand-in's NVRTC made. Launches are checked as a driver checks them. */
#include "tests/stand_in/graphs.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SHARED_WITHOUT_ASKING = 48 * 1024, MOST_MODULES = 4096, MOST_FUNCTIONS = 32 };

struct CUfunc_st {
    char name[64];
    const stand_in_module *module;
    const stand_in_entry *entry;
    long static_shared, dynamic_limit;
};

struct CUmod_st {
    void *library;
    struct CUfunc_st functions[MOST_FUNCTIONS];
};

static struct CUmod_st modules[MOST_MODULES];

static void *open_object(const void *bytes, size_t size) {
    char path[] = P_tmpdir "/dsc-stand-in-XXXXXX";
    const int descriptor = mkstemp(path);
    if (descriptor < 0) return NULL;
    void *library = write(descriptor, bytes, size) == (ssize_t)size ? dlopen(path, RTLD_NOW) : NULL;
    close(descriptor);
    unlink(path);
    return library;
}

dsc_cu_result cuModuleLoadData(dsc_cu_module *module, const void *image) {
    STAND_IN_ENTER();
    const stand_in_image *header = image;
    if (header->magic != STAND_IN_MAGIC)
        return stand_in_refuse(DSC_CUDA_ERROR_INVALID_IMAGE, "the image did not come from the stand-in's NVRTC");
    const int own = stand_in_capability();
    if (header->version / 10 != own / 10 || header->version > own || (header->exact && header->version != own))
        return stand_in_refuse(DSC_CUDA_ERROR_NO_BINARY_FOR_GPU, "no kernel image is available for this device");
    dsc_cu_module unused = modules;
    while (unused->library) STAND_IN_REQUIRE(++unused < modules + MOST_MODULES, "too many modules are loaded");
    unused->library = open_object(header + 1, header->bytes);
    if (!unused->library) return stand_in_refuse(DSC_CUDA_ERROR_INVALID_IMAGE, "%s", dlerror());
    *module = unused;
    return DSC_CUDA_SUCCESS;
}

dsc_cu_result cuModuleUnload(dsc_cu_module module) {
    dlclose(module->library);
    *module = (struct CUmod_st){0};
    return DSC_CUDA_SUCCESS;
}

dsc_cu_result cuModuleGetFunction(dsc_cu_function *function, dsc_cu_module module, const char *name) {
    STAND_IN_ENTER();
    char symbol[128];
    snprintf(symbol, sizeof symbol, "stand_in_entry_%s", name);
    const stand_in_entry *entry = dlsym(module->library, symbol);
    if (!entry) return stand_in_refuse(DSC_CUDA_ERROR_NOT_FOUND, "named symbol not found");
    dsc_cu_function f = module->functions;
    while (f->entry && f->entry != entry)
        STAND_IN_REQUIRE(++f < module->functions + MOST_FUNCTIONS, "the module has too many functions");
    *function = f;
    if (f->entry) return DSC_CUDA_SUCCESS;
    *f = (struct CUfunc_st){.module = dlsym(module->library, "stand_in_exports"), .entry = entry};
    snprintf(f->name, sizeof f->name, "%s", name);
    f->static_shared = f->module->static_shared_end - f->module->static_shared; /* the whole module's */
    f->dynamic_limit = SHARED_WITHOUT_ASKING - f->static_shared;
    return DSC_CUDA_SUCCESS;
}

dsc_cu_result cuFuncSetAttribute(dsc_cu_function function, unsigned attribute, int value) {
    STAND_IN_ENTER();
    STAND_IN_REQUIRE(attribute == DSC_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, "unknown function attribute");
    STAND_IN_REQUIRE(value >= 0 && value + function->static_shared <= stand_in_shared_limit(),
                     "%d dynamic and %ld static bytes of shared memory are too many", value, function->static_shared);
    function->dynamic_limit = value;
    return DSC_CUDA_SUCCESS;
}

dsc_cu_result cuLaunchKernel(dsc_cu_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                             dsc_cu_stream stream, void **arguments, void **extra) {
    (void)stream;
    STAND_IN_TRY(stand_in_health());
    const stand_in_entry *entry = function->entry;
    STAND_IN_REQUIRE(entry, "the function's module has been unloaded");
    STAND_IN_REQUIRE(block_y == 1 && block_z == 1 && !extra, "the stand-in takes only flat blocks and one argument");
    STAND_IN_REQUIRE(grid_x >= 1 && grid_x <= INT32_MAX && grid_y >= 1 && grid_y <= 65535 && grid_z >= 1 &&
                         grid_z <= 65535,
                     "the grid (%u, %u, %u) is out of range", grid_x, grid_y, grid_z);
    STAND_IN_REQUIRE(block_x >= 1 && block_x <= STAND_IN_MOST_THREADS && block_x <= entry->most_threads,
                     "a block of %u threads is out of range", block_x);
    STAND_IN_REQUIRE(function->static_shared <= SHARED_WITHOUT_ASKING, "too much static shared memory");
    STAND_IN_REQUIRE(shared_bytes <= function->dynamic_limit, "%u bytes of shared memory were not asked for",
                     shared_bytes);
    STAND_IN_REQUIRE(grid_x % entry->cluster_blocks == 0, "the grid does not divide into clusters");
    STAND_IN_REQUIRE(STAND_IN_MULTIPROCESSORS % entry->cluster_blocks == 0 &&
                         (entry->cluster_blocks == 1 || !function->static_shared),
                     "the stand-in lacks clusters of this size, or with static shared memory");
    STAND_IN_REQUIRE(entry->argument_bytes <= STAND_IN_MAX_ARGUMENT_BYTES, "the argument is over 4096 bytes");

    if (stand_in_is_capturing()) {
        stand_in_node node = {
            STAND_IN_KERNEL, function, {grid_x, grid_y, grid_z}, block_x, .shared_bytes = shared_bytes};
        memcpy(node.argument, arguments[0], entry->argument_bytes);
        return stand_in_record(&node);
    }
    static _Alignas(128) char argument[STAND_IN_MAX_ARGUMENT_BYTES];
    memcpy(argument, arguments[0], entry->argument_bytes);
    const stand_in_launch launch = {function->module, entry, argument, {grid_x, grid_y, grid_z}, block_x, shared_bytes};
    stand_in_queue(&launch, function->name);
    return DSC_CUDA_SUCCESS;
}
