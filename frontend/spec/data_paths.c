#include "frontend/spec/data_paths.h"

#include "frontend/spec/layout.h"
#include "runtime/checkpoint/manifest.h"
#include "runtime/data/input.h"
#include "runtime/tokenizer/utf8.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Only the folder is resolved. A file's link must stay, since its target may lack the extension, as in a hub's cache.
 */
static dsc_status make_absolute(dsc_arena *arena, const char *folder, dsc_names *paths, dsc_error *err) {
    char whole[PATH_MAX];
    dsc_names absolute = {0};
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        if (*path != '/' && strcmp(path, DSC_STDIN_PATH) != 0) {
            if (!realpath(folder, whole)) return dsc_reject(err, DSC_IN_FILE(folder), "%s", strerror(errno));
            path = dsc_arena_printf(arena, "%s/%s", whole[1] ? whole : "", path);
        }
        if (!path || !DSC_PUSH(arena, absolute, path)) return dsc_no_memory(err);
    }
    *paths = absolute;
    return DSC_OK;
}

dsc_status dsc_locate_data_paths(dsc_arena *arena, const char *spec_file, const dsc_spec_options *options,
                                 dsc_data_spec *data, dsc_error *err) {
    const char *folder = dsc_folder_of(arena, spec_file);
    if (!folder) return dsc_no_memory(err);
    data->is_recorded = data->paths.count && (dsc_is_run_folder(folder) || dsc_is_checkpoint(folder));
    DSC_TRY(make_absolute(arena, dsc_is_overridden(options, "data.paths") ? "." : folder, &data->paths, err));
    return make_absolute(arena, dsc_is_overridden(options, "data.val_paths") ? "." : folder, &data->val_paths, err);
}

static bool can_record(dsc_names paths) {
    size_t bytes = 0;
    for (size_t i = 0; i < paths.count; i++) {
        const dsc_bytes path = {paths.items[i], strlen(paths.items[i])};
        const bool is_descriptor = !strcmp(path.data, "/dev/stdin") || !strncmp(path.data, "/dev/fd/", 8);
        if (is_descriptor || dsc_is_stream(path.data) || !dsc_is_spec_text(path.data)) return false;
        if (dsc_valid_utf8(path) < path.size) return false;
        bytes += path.size;
    }
    return bytes <= DSC_SPEC_FILE_LIMIT / 8; /* which leaves room for both lists, however they are quoted */
}

dsc_status dsc_record_data_paths(dsc_arena *arena, dsc_names paths, dsc_names val_paths, dsc_data_spec *data,
                                 dsc_error *err) {
    data->paths = paths;
    data->val_paths = val_paths;
    DSC_TRY(make_absolute(arena, ".", &data->paths, err));
    DSC_TRY(make_absolute(arena, ".", &data->val_paths, err));
    if (!can_record(data->val_paths)) data->val_paths.count = 0;
    if (!can_record(data->paths)) dsc_forget_data_paths(&(dsc_spec_options){0}, data);
    return DSC_OK;
}

void dsc_forget_data_paths(const dsc_spec_options *options, dsc_data_spec *data) {
    if (!dsc_is_overridden(options, "data.paths")) data->paths.count = 0;
    if (!dsc_is_overridden(options, "data.val_paths")) data->val_paths.count = 0;
    if (!dsc_is_overridden(options, "data.format")) data->format = NULL;
    if (!dsc_is_overridden(options, "data.weights")) data->weights.count = 0;
    if (!dsc_is_overridden(options, "data.skip_bad_records")) data->skip_bad_records = false;
}
