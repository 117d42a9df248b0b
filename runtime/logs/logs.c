#include "runtime/logs/logs.h"

#include "runtime/logs/events.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static dsc_status cannot_write(const dsc_logs *logs, dsc_log log, dsc_error *err) {
    return dsc_fail(err, "cannot write %s: %s", logs->paths[log], strerror(errno));
}

/* The end of the last whole record of a step up to `last_step`. A crash may have left anything after it. */
static off_t bytes_to_keep(FILE *file, int64_t last_step) {
    off_t kept = 0;
    char *line = NULL;
    size_t capacity = 0;
    rewind(file);
    for (ssize_t length; (length = getline(&line, &capacity, file)) > 0 && line[length - 1] == '\n';) {
        json_t *record = json_loadb(line, (size_t)length, 0, NULL);
        const json_int_t step = json_integer_value(json_object_get(record, "step"));
        json_decref(record);
        if (step > last_step) break;
        if (step > 0) kept = ftello(file);
    }
    free(line);
    return kept;
}

static dsc_status append(dsc_logs *logs, dsc_log log, const dsc_text *text, dsc_error *err) {
    DSC_TRY(dsc_text_status(text, err));
    const bool written = fwrite(text->data, 1, text->length, logs->files[log]) == text->length;
    return written && fflush(logs->files[log]) == 0 ? DSC_OK : cannot_write(logs, log, err);
}

dsc_status dsc_logs_open(dsc_arena *arena, const char *run_folder, int64_t last_step, dsc_logs *logs, dsc_error *err) {
    const char *events = dsc_arena_printf(arena, "%s/" DSC_EVENTS_FOLDER, run_folder);
    if (!events) return dsc_no_memory(err);
    DSC_TRY(dsc_make_folders(events, err));
    DSC_TRY(dsc_events_cut(events, last_step, err));
    *logs = (dsc_logs){.paths = {dsc_arena_printf(arena, "%s/" DSC_METRICS_FILE, run_folder),
                                 dsc_arena_printf(arena, "%s/" DSC_LOADS_FILE, run_folder),
                                 dsc_events_path(arena, events)}};
    for (dsc_log log = 0; log < DSC_LOG_COUNT; log++) {
        if (!logs->paths[log]) return dsc_no_memory(err);
        FILE *file = logs->files[log] = fopen(logs->paths[log], "a+e");
        if (!file) return cannot_write(logs, log, err);
        const off_t kept = bytes_to_keep(file, last_step);
        if (ferror(file) || ftruncate(fileno(file), kept) != 0 || fseeko(file, 0, SEEK_END) != 0)
            return cannot_write(logs, log, err);
    }
    dsc_text start = {.arena = arena};
    dsc_events_start(last_step + 1, &start);
    return append(logs, DSC_LOG_EVENTS, &start, err);
}

void dsc_logs_close(dsc_logs *logs) {
    for (dsc_log log = 0; log < DSC_LOG_COUNT; log++)
        if (logs->files[log]) fclose(logs->files[log]);
    *logs = (dsc_logs){0};
}

static double largest_over_mean(const json_t *list) {
    double sum = 0, largest = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        sum += json_number_value(json_array_get(list, i));
        largest = fmax(largest, json_number_value(json_array_get(list, i)));
    }
    return sum > 0 ? largest * (double)json_array_size(list) / sum : 0;
}

static void add_event(json_t *record, dsc_text *out) {
    DSC_LIST(dsc_event_scalar) scalars = {0};
    const char *name;
    json_t *value;
    json_object_foreach(record, name, value) {
        dsc_event_scalar scalar = {name, json_number_value(value)};
        if (json_is_array(value))
            scalar = (dsc_event_scalar){dsc_arena_printf(out->arena, "largest_over_mean/%s", name),
                                        largest_over_mean(value)};
        if (strcmp(name, "step") != 0 && !json_is_null(value))
            out->failed |= !scalar.tag || !DSC_PUSH(out->arena, scalars, scalar);
    }
    dsc_events_scalars(json_integer_value(json_object_get(record, "step")), scalars.items, scalars.count, out);
}

dsc_status dsc_logs_add(dsc_logs *logs, dsc_log log, json_t *record, dsc_error *err) {
    if (!logs->files[log]) return DSC_OK;
    dsc_arena scratch = {0};
    dsc_text text = {.arena = &scratch}, event = {.arena = &scratch};
    dsc_json_print(json_incref(record), &text);
    dsc_text_add(&text, "\n");
    add_event(record, &event);
    dsc_status status = append(logs, log, &text, err);
    if (status == DSC_OK) status = append(logs, DSC_LOG_EVENTS, &event, err);
    dsc_arena_release(&scratch);
    return status;
}

dsc_status dsc_logs_sync(dsc_logs *logs, dsc_error *err) {
    for (dsc_log log = 0; log < DSC_LOG_COUNT; log++)
        if (logs->files[log] && fsync(fileno(logs->files[log])) != 0) return cannot_write(logs, log, err);
    return DSC_OK;
}
