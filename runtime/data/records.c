#include "runtime/data/records.h"

#include "runtime/data/input.h"
#include "runtime/data/json_line.h"
#include "runtime/data/limits.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    dsc_data_input *input;
    char *line; /* with room for DSC_LINE_LIMIT and a NUL */
    dsc_loc loc;
    const dsc_reading *reading;
    dsc_skipped *skipped;
} reader;

/* Gives a NULL line at the end of the file. */
static dsc_status read_line(reader *r, dsc_bytes *line, dsc_error *err) {
    size_t size = 0;
    const char *newline = NULL;
    r->loc.line++;
    while (!newline) {
        dsc_bytes next;
        DSC_TRY(dsc_data_input_peek(r->input, &next, err));
        if (!next.size) break;
        newline = memchr(next.data, '\n', next.size);
        const size_t count = newline ? (size_t)(newline - next.data) : next.size;
        if (size + count > DSC_LINE_LIMIT)
            return dsc_reject(err, r->loc, "this line passes the limit of %d MiB", DSC_LINE_LIMIT >> 20);
        memcpy(r->line + size, next.data, count);
        size += count;
        dsc_data_input_consume(r->input, count + !!newline);
    }
    r->line[size] = 0;
    *line = newline || size ? dsc_without_bom((dsc_bytes){r->line, size}) : (dsc_bytes){0};
    return DSC_OK;
}

static dsc_status take_line(dsc_bytes line, dsc_loc loc, dsc_record_taker *take, void *context, dsc_error *err) {
    json_t *record;
    DSC_TRY(dsc_parse_json_line(line, 0, loc, &record, err));
    const dsc_status status = json_is_object(record) ? take(context, record, loc, err)
                                                     : dsc_reject(err, loc, "a record must be a JSON object");
    json_decref(record);
    return status;
}

static dsc_status take_lines(reader *r, int64_t most, dsc_record_taker *take, void *context, dsc_error *err) {
    int64_t count = 0;
    while (!most || count < most) {
        dsc_bytes line;
        DSC_TRY(read_line(r, &line, err));
        if (!line.data) break;
        if (strspn(line.data, " \t\r") >= line.size) continue;
        DSC_TRY(dsc_skip_if_bad(r->reading, take_line(line, r->loc, take, context, err), err, r->skipped));
        count++;
    }
    return count ? DSC_OK : dsc_reject(err, DSC_IN_FILE(r->loc.file), "the file has no records");
}

dsc_status dsc_read_good_records(const char *path, int64_t most, const dsc_reading *reading, dsc_skipped *skipped,
                                 dsc_record_taker *take, void *context, dsc_error *err) {
    reader r = {.line = malloc(DSC_LINE_LIMIT + 1), .loc = {path, 0, 1}, .reading = reading, .skipped = skipped};
    if (!r.line) return dsc_no_memory(err);
    dsc_status status = dsc_data_input_open(path, (dsc_data_input_options){.parquet.max_rows = most}, &r.input, err);
    if (status == DSC_OK) status = take_lines(&r, most, take, context, err);
    dsc_data_input_close(r.input);
    free(r.line);
    return status;
}

dsc_status dsc_read_records(const char *path, int64_t most, dsc_record_taker *take, void *context, dsc_error *err) {
    return dsc_read_good_records(path, most, &(dsc_reading){0}, NULL, take, context, err);
}
