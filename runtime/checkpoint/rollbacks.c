#include "runtime/checkpoint/rollbacks.h"

#include "runtime/checkpoint/checkpoints.h"
#include "runtime/json.h"
#include "runtime/logs/logs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FIELDS "{s:s, s:I, s:I, s:s, s:I, s:b, s:b}"

static const dsc_stored_format format = {"dsc-rollbacks", 1};

static dsc_status unpack(dsc_arena *arena, const char *path, json_t *list, dsc_rollbacks *rollbacks, dsc_error *err) {
    if (!json_is_array(list)) return dsc_reject(err, DSC_IN_FILE(path), "'rollbacks' must be a list");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name, *request;
        json_int_t step, crc, skipped;
        int is_branch, is_finished;
        json_error_t cause;
        if (json_unpack_ex(json_array_get(list, i), &cause, 0, FIELDS, "checkpoint", &name, "step", &step,
                           "model_crc32", &crc, "request", &request, "skipped_sequences", &skipped, "branch",
                           &is_branch, "finished", &is_finished) != 0)
            return dsc_reject(err, DSC_IN_FILE(path), "%s", cause.text);
        if (step < 0 || skipped < 0 || skipped > DSC_MAX_SKIPPED_SEQUENCES)
            return dsc_reject(err, DSC_IN_FILE(path), "'step' or 'skipped_sequences' is impossible");
        name = dsc_arena_string(arena, name, strlen(name));
        request = dsc_arena_string(arena, request, strlen(request));
        const dsc_rollback rollback = {name, step, crc, request, skipped, is_branch, is_finished};
        if (!name || !request || !DSC_PUSH(arena, *rollbacks, rollback)) return dsc_no_memory(err);
    }
    return DSC_OK;
}

dsc_status dsc_read_rollbacks(dsc_arena *arena, const char *run_folder, dsc_rollbacks *rollbacks, dsc_error *err) {
    *rollbacks = (dsc_rollbacks){0};
    const char *path = dsc_arena_printf(arena, "%s/" DSC_ROLLBACKS_FILE, run_folder);
    if (!path) return dsc_no_memory(err);
    dsc_refresh_lookups(run_folder);
    if (!dsc_exists(path)) return DSC_OK;
    json_t *document;
    DSC_TRY(dsc_json_read_versioned(path, format, &document, err));
    const dsc_status status = unpack(arena, path, json_object_get(document, "rollbacks"), rollbacks, err);
    json_decref(document);
    return status;
}

static dsc_status record(dsc_arena *arena, const char *run_folder, const dsc_rollbacks *rollbacks, dsc_error *err) {
    const char *path = dsc_arena_printf(arena, "%s/" DSC_ROLLBACKS_FILE, run_folder);
    if (!path) return dsc_no_memory(err);
    json_t *list = json_array();
    for (const dsc_rollback *r = rollbacks->items; r < rollbacks->items + rollbacks->count; r++) {
        json_t *fields =
            json_pack(FIELDS, "checkpoint", r->name, "step", (json_int_t)r->step, "model_crc32",
                      (json_int_t)r->model_crc, "request", r->request, "skipped_sequences",
                      (json_int_t)r->skipped_sequences, "branch", r->is_branch, "finished", r->is_finished);
        if (json_array_append_new(list, fields) == 0) continue;
        json_decref(list);
        return dsc_reject(err, DSC_IN_FILE(r->name), "cannot record this name: it is not UTF-8");
    }
    DSC_TRY(dsc_json_write_versioned(path, format, json_pack("{s:o}", "rollbacks", list), err));
    dsc_sync_folder(run_folder);
    return DSC_OK;
}

bool dsc_sets_aside(const dsc_rollback *rollback, const char *checkpoint) {
    return rollback->is_branch || strtoll(strrchr(checkpoint, '-') + 1, NULL, 10) > rollback->step;
}

/* The run keeps the steps up to its own checkpoint, which opening the logs sees to. A branch starts them anew. */
static dsc_status set_log_aside(dsc_arena *arena, const char *run_folder, const char *aside, const char *name,
                                bool is_branch, dsc_error *err) {
    const char *from = dsc_arena_printf(arena, "%s/%s", run_folder, name);
    const char *to = dsc_arena_printf(arena, "%s/%s", aside, name);
    if (!from || !to) return dsc_no_memory(err);
    if (!dsc_exists(from)) return DSC_OK;
    if (is_branch) return rename(from, to) == 0 ? DSC_OK : dsc_fail(err, "cannot write %s: %s", to, strerror(errno));
    dsc_bytes text;
    DSC_TRY(dsc_read_file(arena, from, SIZE_MAX / 2, &text, err));
    return dsc_write_file(to, text, DSC_DURABLE, err);
}

static dsc_status set_aside(dsc_arena *arena, const char *run_folder, const dsc_rollback *rollback, size_t number,
                            dsc_error *err) {
    const char *own = dsc_arena_printf(arena, "%s/" DSC_CHECKPOINTS, run_folder);
    const char *aside = dsc_arena_printf(arena, "%s/" DSC_SET_ASIDE "/%zu", run_folder, number);
    if (!own || !aside) return dsc_no_memory(err);
    dsc_paths checkpoints;
    DSC_TRY(dsc_list_checkpoints(arena, run_folder, &checkpoints, err));
    if (!checkpoints.count) return DSC_OK;
    DSC_TRY(dsc_make_folders(aside, err));
    DSC_TRY(set_log_aside(arena, run_folder, aside, DSC_METRICS_FILE, rollback->is_branch, err));
    DSC_TRY(set_log_aside(arena, run_folder, aside, DSC_LOADS_FILE, rollback->is_branch, err));
    for (size_t i = 0; i < checkpoints.count && dsc_sets_aside(rollback, checkpoints.items[i]); i++) {
        const char *to = dsc_arena_printf(arena, "%s/%s", aside, basename(checkpoints.items[i]));
        if (!to) return dsc_no_memory(err);
        if (rename(checkpoints.items[i], to) != 0) return dsc_fail(err, "cannot write %s: %s", to, strerror(errno));
    }
    dsc_sync_folder(aside);
    dsc_sync_folder(own);
    return DSC_OK;
}

static dsc_status finish(dsc_arena *arena, const char *run_folder, dsc_rollbacks *rollbacks, dsc_error *err) {
    dsc_rollback *last = &rollbacks->items[rollbacks->count - 1];
    DSC_TRY(record(arena, run_folder, rollbacks, err));
    DSC_TRY(set_aside(arena, run_folder, last, rollbacks->count, err));
    last->is_finished = true;
    return record(arena, run_folder, rollbacks, err);
}

dsc_status dsc_finish_rollback(const char *run_folder, dsc_rollbacks *rollbacks, dsc_error *err) {
    if (!rollbacks->count || rollbacks->items[rollbacks->count - 1].is_finished) return DSC_OK;
    dsc_arena scratch = {0};
    const dsc_status status = finish(&scratch, run_folder, rollbacks, err);
    dsc_arena_release(&scratch);
    return status;
}
