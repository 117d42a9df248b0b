#include "runtime/autotune.h"

#include "ir/support/hash.h"
#include "runtime/autotune_timing.h"

#include <string.h>

#define MIN_GAIN 1.02 /* a smaller difference is within the noise, and the modelled choice stays */

static const dsc_kernel *candidate_at(const dsc_image *image, const dsc_candidates *candidates, size_t index) {
    return &image->kernels.items[candidates->kernels.items[index]];
}

/* The key covers all that the times depend on. NULL if there is no cache. */
static const char *choice_path(const dsc_device *device, dsc_arena *arena, const dsc_image *image,
                               const dsc_candidates *candidates) {
    dsc_hash hash = dsc_hash_string(DSC_HASH_START, device->name);
    hash = dsc_hash_bytes(hash, &image->target.comm_sms, sizeof image->target.comm_sms);
    for (size_t i = 0; i < candidates->kernels.count; i++) {
        const dsc_bytes binary = candidate_at(image, candidates, i)->binary;
        hash = dsc_hash_bytes(hash, binary.data, binary.size);
    }
    for (size_t i = 0; i < candidates->operands.count; i++) {
        const dsc_autotune_operand *operand = &candidates->operands.items[i];
        hash = dsc_hash_bytes(hash, operand->values.items, operand->values.count * sizeof(int32_t));
    }
    const char *cache = dsc_cache_folder(arena);
    return cache ? dsc_arena_printf(arena, "%s/autotune/%s", cache, dsc_hash_to_hex(hash).text) : NULL;
}

/* The file holds the chosen variant's name. With anything else in it, the candidates are timed again. */
static bool read_choice(dsc_arena *arena, const char *path, const dsc_image *image, const dsc_candidates *candidates,
                        size_t *choice) {
    dsc_bytes name;
    dsc_error ignored;
    if (!path || dsc_read_file(arena, path, sizeof image->kernels.items->variant, &name, &ignored) != DSC_OK)
        return false;
    for (size_t i = 0; i < candidates->kernels.count; i++)
        if (!strcmp(candidate_at(image, candidates, i)->variant, name.data)) return *choice = i, true;
    return false;
}

/* Ranks may race here. The file appears whole, and any rank's choice is as good as another's. */
static void write_choice(dsc_arena *arena, const char *path, const char *variant) {
    dsc_error ignored;
    const char *folder = path ? dsc_folder_of(arena, path) : NULL;
    if (folder && dsc_make_folders(folder, &ignored) == DSC_OK)
        dsc_write_file(path, (dsc_bytes){variant, strlen(variant)}, 0, &ignored);
}

static dsc_status choose(dsc_device *device, dsc_arena *arena, const dsc_image *image, const dsc_candidates *candidates,
                         size_t *choice, dsc_autotune_result *result, dsc_error *err) {
    const char *path = choice_path(device, arena, image, candidates);
    if (read_choice(arena, path, image, candidates, choice)) return DSC_OK;
    const double *seconds;
    DSC_TRY(dsc_time_candidates(device, arena, image, candidates, &seconds, err));
    if (!seconds) return DSC_OK;
    for (size_t i = 1; i < candidates->kernels.count; i++)
        if (seconds[i] * MIN_GAIN < seconds[0] && seconds[i] < seconds[*choice]) *choice = i;
    write_choice(arena, path, candidate_at(image, candidates, *choice)->variant);
    result->timed++;
    return DSC_OK;
}

dsc_status dsc_autotune(dsc_device *device, dsc_arena *arena, const dsc_candidates_list *list, dsc_image *image,
                        dsc_autotune_result *result, dsc_error *err) {
    *result = (dsc_autotune_result){0};
    const size_t launches = image->program.kernel_count;
    uint32_t *kernel_index = dsc_arena_copy(arena, image->kernel_index, launches, sizeof *kernel_index);
    if (!kernel_index) return dsc_no_memory(err);
    for (size_t n = 0; n < list->count; n++) {
        const dsc_candidates *candidates = &list->items[n];
        dsc_arena scratch = {0};
        size_t choice = 0;
        const dsc_status status = choose(device, &scratch, image, candidates, &choice, result, err);
        dsc_arena_release(&scratch);
        if (status != DSC_OK)
            dsc_error_append(err, "\nthis was while timing %s against other tile widths, which --deterministic skips",
                             candidate_at(image, candidates, 0)->variant);
        DSC_TRY(status);
        result->replaced += choice != 0;
        for (size_t i = 0; i < launches; i++)
            if (kernel_index[i] == candidates->kernels.items[0]) kernel_index[i] = candidates->kernels.items[choice];
    }
    image->kernel_index = kernel_index;
    return DSC_OK;
}
