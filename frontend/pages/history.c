#include "frontend/pages/history.h"

#include "runtime/logs/logs.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <string.h>

enum { LONGEST_LINE = 32 << 20 };
static const double largest_value = 1e100;

typedef struct {
    dsc_arena *arena;
    dsc_history *history;
    dsc_error *err;
    char *line; /* with room for LONGEST_LINE */
    dsc_loc loc;
    double step;
} reader;

typedef dsc_status field_reader(reader *r, const char *name, const json_t *value);

static size_t metric_index(const dsc_history *history, const char *name) {
    size_t i = 0;
    while (i < history->metrics.count && strcmp(history->metrics.items[i].name, name) != 0) i++;
    return i;
}

dsc_samples dsc_history_metric(const dsc_history *history, const char *name) {
    const size_t i = metric_index(history, name);
    return i < history->metrics.count ? history->metrics.items[i].samples : (dsc_samples){0};
}

static dsc_status read_metric(reader *r, const char *name, const json_t *value) {
    dsc_history *history = r->history;
    const dsc_sample sample = {r->step, json_number_value(value)};
    if (!json_is_number(value) || !strcmp(name, "step")) return DSC_OK;
    if (fabs(sample.y) > largest_value) return dsc_reject(r->err, r->loc, "'%.64s' is too large to draw", name);
    const size_t i = metric_index(history, name);
    if (i == DSC_MAX_METRICS) return dsc_reject(r->err, r->loc, "past the limit of %d metrics", DSC_MAX_METRICS);
    if (i == history->metrics.count) {
        const dsc_line line = {.name = dsc_arena_printf(r->arena, "%s", name)};
        if (!line.name || !DSC_PUSH(r->arena, history->metrics, line)) return dsc_no_memory(r->err);
    }
    return DSC_PUSH(r->arena, history->metrics.items[i].samples, sample) ? DSC_OK : dsc_no_memory(r->err);
}

static dsc_status find_layer(reader *r, const char *name, dsc_layer_history **layer) {
    dsc_history *history = r->history;
    size_t i = 0;
    while (i < history->layers.count && strcmp(history->layers.items[i].name, name) != 0) i++;
    if (i == DSC_MAX_LOGGED_LAYERS)
        return dsc_reject(r->err, r->loc, "past the limit of %d layers", DSC_MAX_LOGGED_LAYERS);
    if (i == history->layers.count) {
        const dsc_layer_history added = {.name = dsc_arena_printf(r->arena, "%s", name)};
        if (!added.name || !DSC_PUSH(r->arena, history->layers, added)) return dsc_no_memory(r->err);
    }
    *layer = &history->layers.items[i];
    return DSC_OK;
}

static bool note_busiest(dsc_arena *arena, dsc_samples *samples, dsc_sample sample) {
    dsc_sample *last = samples->count ? &samples->items[samples->count - 1] : NULL;
    if (!last || last->x != sample.x) return DSC_PUSH(arena, *samples, sample);
    last->y = fmax(last->y, sample.y);
    return true;
}

static dsc_status read_load(reader *r, const char *name, const json_t *counts) {
    if (strncmp(name, DSC_LOAD_PREFIX, strlen(DSC_LOAD_PREFIX)) != 0) return DSC_OK;
    const size_t experts = json_array_size(counts);
    bool is_valid = experts && experts <= DSC_MAX_LOGGED_EXPERTS;
    double sum = 0, busiest = 0;
    for (size_t i = 0; i < experts; i++) {
        const json_t *count = json_array_get(counts, i);
        is_valid &= json_is_integer(count) && json_integer_value(count) >= 0;
        sum += json_number_value(count);
    }
    if (!is_valid)
        return dsc_reject(r->err, r->loc, "'%.64s' must be a list of 1 to %d counts", name, DSC_MAX_LOGGED_EXPERTS);
    dsc_layer_history *layer;
    DSC_TRY(find_layer(r, name + strlen(DSC_LOAD_PREFIX), &layer));
    layer->last.count = 0;
    for (size_t i = 0; i < experts; i++) {
        const double load = json_number_value(json_array_get(counts, i)) * (double)experts / fmax(sum, 1);
        busiest = fmax(busiest, load);
        if (!DSC_PUSH(r->arena, layer->last, load)) return dsc_no_memory(r->err);
    }
    const dsc_sample sample = {r->step, busiest};
    return note_busiest(r->arena, &layer->busiest, sample) && note_busiest(r->arena, &r->history->busiest, sample)
               ? DSC_OK
               : dsc_no_memory(r->err);
}

static dsc_status read_record(reader *r, json_t *record, field_reader *read_field) {
    const double step = (double)json_integer_value(json_object_get(record, "step"));
    if (step < fmax(r->step, 1)) return dsc_reject(r->err, r->loc, "a line needs a \"step\", from 1 and in order");
    r->step = step;
    const char *name;
    json_t *value;
    json_object_foreach(record, name, value) DSC_TRY(read_field(r, name, value));
    return DSC_OK;
}

static dsc_status read_lines(reader *r, FILE *file, field_reader *read_field) {
    while (fgets(r->line, LONGEST_LINE, file)) {
        r->loc.line++;
        const dsc_bytes line = dsc_without_bom((dsc_bytes){r->line, strlen(r->line)});
        if (line.size && !line.data[strspn(line.data, " \t\r\n")]) continue;
        json_error_t cause;
        json_t *record = json_loads(line.data, 0, &cause);
        if (!record && feof(file)) break; /* the run is writing this line, or died while it did */
        if (!record)
            return dsc_reject(r->err, r->loc, "not a line of JSON within %d MiB: %s", LONGEST_LINE >> 20, cause.text);
        const dsc_status status = read_record(r, record, read_field);
        json_decref(record);
        DSC_TRY(status);
    }
    return ferror(file) ? dsc_reject(r->err, DSC_IN_FILE(r->loc.file), "%s", strerror(errno)) : DSC_OK;
}

static dsc_status read_log(reader r, const char *name, field_reader *read_field) {
    r.loc = (dsc_loc){dsc_arena_printf(r.arena, "%s/%s", r.history->folder, name), 0, 1};
    if (!r.loc.file) return dsc_no_memory(r.err);
    FILE *file = fopen(r.loc.file, "re");
    if (!file && errno == ENOENT) return DSC_OK;
    if (!file) return dsc_reject(r.err, DSC_IN_FILE(r.loc.file), "%s", strerror(errno));
    const dsc_status status = read_lines(&r, file, read_field);
    fclose(file);
    return status;
}

dsc_status dsc_read_history(dsc_arena *arena, const char *folder, dsc_history *history, dsc_error *err) {
    *history = (dsc_history){.folder = folder};
    if (!dsc_is_folder(folder)) return dsc_reject(err, DSC_IN_FILE(folder), "not a run folder");
    dsc_arena scratch = {0};
    const reader r = {arena, history, err, .line = DSC_NEW(&scratch, char, LONGEST_LINE)};
    dsc_status status = r.line ? read_log(r, DSC_METRICS_FILE, read_metric) : dsc_no_memory(err);
    if (status == DSC_OK) status = read_log(r, DSC_LOADS_FILE, read_load);
    dsc_arena_release(&scratch);
    if (status == DSC_OK && !history->metrics.count)
        return dsc_reject(err, DSC_IN_FILE(folder), "no step is logged in a " DSC_METRICS_FILE " here");
    return status;
}
