/* Compiles each kernel that `dsc ir --format source` printed, as dsc itself would, and says how many there were.
 * It is built without the sanitizers, under which NVRTC takes twice as long. */
#include "codegen/codegen.h"

#include <stdlib.h>
#include <string.h>

enum { SKIPPED = 77 };

static dsc_status read_kernels(dsc_arena *arena, const char *path, dsc_image *image, dsc_error *err) {
    static const char heading[] = "// ==== kernel ";
    dsc_bytes listing;
    DSC_TRY(dsc_read_file(arena, path, SIZE_MAX, &listing, err));
    for (const char *next = strstr(listing.data, heading); next;) {
        const char *name = next + strlen(heading), *source = name + strcspn(name, "\n");
        next = strstr(source, heading);
        dsc_kernel kernel = {.source =
                                 dsc_arena_string(arena, source, next ? (size_t)(next - source) : strlen(source))};
        snprintf(kernel.name, sizeof kernel.name, "%.*s", (int)(source - name), name);
        if (!kernel.source || !DSC_PUSH(arena, image->kernels, kernel)) return dsc_no_memory(err);
    }
    return DSC_OK;
}

static dsc_status compile(dsc_arena *arena, const char *arch, const char *path, dsc_error *err) {
    dsc_image image = {.target.kind = DSC_TARGET_CUDA};
    snprintf(image.target.arch, sizeof image.target.arch, "%s", arch);
    DSC_TRY(read_kernels(arena, path, &image, err));
    DSC_TRY(dsc_build_kernels(arena, &image, NULL, err));
    size_t cubins = 0; /* what the emulator makes starts otherwise */
    for (size_t i = 0; i < image.kernels.count; i++)
        cubins += !strncmp(image.kernels.items[i].binary.data, "\177ELF", 4);
    printf("%zu cubins\n", cubins);
    return DSC_OK;
}

int main(int count, char **words) {
    if (count != 3) {
        fputs("usage: cuda_nvrtc ARCH LISTING\n", stderr);
        return 2;
    }
    dsc_arena arena = {0};
    dsc_error err;
    const dsc_status status = compile(&arena, words[1], words[2], &err);
    dsc_arena_release(&arena);
    if (status == DSC_OK) return 0;
    fprintf(stderr, "%s\n", err.message);
    return strstr(err.message, "cannot load NVRTC") ? SKIPPED : 1;
}
