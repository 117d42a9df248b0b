/* No query holds the user's text. The file goes by its descriptor, so DuckDB sees no glob, URL or partition in its
 * name, and a column goes by its position. */
#include "runtime/data/parquet.h"

#include "ir/support/text.h"
#include "runtime/data/duckdb_api.h"
#include "runtime/data/limits.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES_A_ROW = 16 }; /* what a row counts for besides its values, so that empty ones reach the limit too */

typedef struct {
    uint64_t position; /* from 1 */
    const char *key;   /* its name, as a JSON string */
} column;

struct dsc_parquet {
    dsc_arena arena;
    dsc_duckdb api;
    const char *path, *table;
    dsc_parquet_selection selection;
    DSC_LIST(column) columns;
    void *database, *connection, *statement, *chunk;
    dsc_duckdb_result result;
    uint64_t row; /* the next of the chunk */
    int64_t rows, rows_read;
    dsc_text line;
};

static dsc_status open_database(dsc_parquet *p, dsc_error *err) {
    static const char *const settings[][2] = {
        {"autoinstall_known_extensions", "false"},
        {"autoload_known_extensions", "false"},
        {"threads", "1"},       /* more would decode ahead, and hold what they decode */
        {"temp_directory", ""}, /* the default is a folder in the working one */
    };
    void *config = NULL;
    char *cause = NULL;
    int failed = p->api.duckdb_create_config(&config);
    for (size_t i = 0; !failed && i < DSC_COUNT(settings); i++)
        failed = p->api.duckdb_set_config(config, settings[i][0], settings[i][1]);
    if (!failed) {
        /* Versions before 1.3 have no such cache, which keeps all that was read. */
        p->api.duckdb_set_config(config, "enable_external_file_cache", "false");
        failed = p->api.duckdb_open_ext(NULL, &p->database, config, &cause) ||
                 p->api.duckdb_connect(p->database, &p->connection);
    }
    if (failed) dsc_error_set(err, DSC_IN_FILE(p->path), "cannot start DuckDB: %s", cause ? cause : "no cause given");
    p->api.duckdb_free(cause);
    p->api.duckdb_destroy_config(&config);
    return failed ? DSC_FAILED : DSC_OK;
}

static dsc_status reject_file(const dsc_parquet *p, const char *cause, dsc_error *err) {
    if (!cause) cause = "no cause given";
    return dsc_reject(err, DSC_IN_FILE(p->path), "cannot read this Parquet file: %.*s", (int)strcspn(cause, "\n"),
                      cause);
}

static void end_query(dsc_parquet *p) {
    p->api.duckdb_destroy_data_chunk(&p->chunk);
    p->api.duckdb_destroy_result(&p->result);
    p->api.duckdb_destroy_prepare(&p->statement);
}

static dsc_status start_query(dsc_parquet *p, const dsc_text *query, dsc_error *err) {
    end_query(p);
    DSC_TRY(dsc_text_status(query, err));
    if (p->api.duckdb_prepare(p->connection, dsc_text_string(query), &p->statement))
        return reject_file(p, p->api.duckdb_prepare_error(p->statement), err);
    if (p->api.duckdb_execute_prepared_streaming(p->statement, &p->result))
        return reject_file(p, p->api.duckdb_result_error(&p->result), err);
    return DSC_OK;
}

/* The chunk is NULL after the last. */
static dsc_status next_chunk(dsc_parquet *p, dsc_error *err) {
    p->api.duckdb_destroy_data_chunk(&p->chunk);
    p->chunk = p->api.duckdb_fetch_chunk(p->result);
    p->row = 0;
    const char *cause = p->chunk ? NULL : p->api.duckdb_result_error(&p->result);
    return cause ? reject_file(p, cause, err) : DSC_OK;
}

static bool add_column(dsc_parquet *p, uint64_t position, const char *name) {
    json_t *string = json_string(name);
    char *key = json_dumps(string, JSON_ENCODE_ANY);
    const column added = {position, key ? dsc_arena_string(&p->arena, key, strlen(key)) : NULL};
    free(key);
    json_decref(string);
    return added.key && DSC_PUSH(&p->arena, p->columns, added);
}

static dsc_status choose_columns(dsc_parquet *p, dsc_error *err) {
    dsc_text query = {.arena = &p->arena}, names = {.arena = &p->arena};
    dsc_text_printf(&query, "SELECT * FROM %s LIMIT 0", p->table);
    DSC_TRY(start_query(p, &query, err));
    const char *wanted = p->selection.column;
    for (uint64_t i = 0; i < p->api.duckdb_column_count(&p->result); i++) {
        const char *name = p->api.duckdb_column_name(&p->result, i);
        dsc_text_add(&names, i ? ", " : "");
        dsc_text_quoted(&names, name);
        if ((!wanted || !strcmp(wanted, name)) && !add_column(p, i + 1, name)) return dsc_no_memory(err);
    }
    if (p->columns.count) return DSC_OK;
    return dsc_reject(err, DSC_IN_FILE(p->path), "it has no column \"%s\"; --text-key names one of %s",
                      wanted ? wanted : "", dsc_text_string(&names));
}

/* DuckDB copies 2048 rows at a time, however long, and a dictionary lets a small file repeat a huge value. So the
 * lengths are summed first, which copies no text. */
static dsc_status check_limits(dsc_parquet *p, int64_t size, dsc_error *err) {
    const int64_t max_bytes = dsc_max_expanded_bytes(size);
    dsc_text query = {.arena = &p->arena};
    dsc_text_printf(&query, "SELECT count(*), coalesce(sum(n), 0)::BIGINT, coalesce(max(n), 0)::BIGINT FROM (SELECT %d",
                    BYTES_A_ROW);
    for (size_t i = 0; i < p->columns.count; i++)
        dsc_text_printf(&query, " + coalesce(strlen(#%" PRIu64 "::VARCHAR), 0)", p->columns.items[i].position);
    dsc_text_printf(&query, " AS n FROM %s LIMIT %" PRId64 ")", p->table,
                    p->selection.max_rows ? p->selection.max_rows : max_bytes / BYTES_A_ROW + 1);
    DSC_TRY(start_query(p, &query, err));
    DSC_TRY(next_chunk(p, err));
    if (!p->chunk) return reject_file(p, NULL, err);
    enum { ROWS, BYTES, LONGEST, SUMS };
    int64_t sums[SUMS];
    for (uint64_t i = 0; i < SUMS; i++)
        sums[i] = *(const int64_t *)p->api.duckdb_vector_get_data(p->api.duckdb_data_chunk_get_vector(p->chunk, i));
    p->rows = sums[ROWS];
    if (sums[LONGEST] > DSC_LINE_LIMIT)
        return dsc_reject(err, DSC_IN_FILE(p->path), "a row passes the limit of %d MiB", DSC_LINE_LIMIT >> 20);
    return sums[BYTES] > max_bytes ? dsc_reject_expansion(err, p->path) : DSC_OK;
}

static dsc_status start_rows(dsc_parquet *p, dsc_error *err) {
    dsc_text query = {.arena = &p->arena};
    /* The buffer's size leaves strings out of account, so by default it holds dozens of chunks. */
    dsc_text_add(&query, "SET streaming_buffer_size = '1KB'");
    DSC_TRY(start_query(p, &query, err));
    query.length = 0;
    for (size_t i = 0; i < p->columns.count; i++)
        dsc_text_printf(&query, "%s to_json(#%" PRIu64 ")", i ? "," : "SELECT", p->columns.items[i].position);
    dsc_text_printf(&query, " FROM %s", p->table);
    /* Only where it is needed, because DuckDB gathers all the rows of such a query before it gives one. */
    if (p->selection.max_rows) dsc_text_printf(&query, " LIMIT %" PRId64, p->rows);
    DSC_TRY(start_query(p, &query, err));
    return next_chunk(p, err);
}

dsc_status dsc_parquet_open(const char *path, int descriptor, int64_t size, dsc_parquet_selection selection,
                            dsc_parquet **parquet, dsc_error *err) {
    dsc_duckdb api;
    *parquet = NULL;
    DSC_TRY(dsc_duckdb_load(path, &api, err));
    dsc_parquet *p = *parquet = malloc(sizeof *p);
    if (!p) return dsc_no_memory(err);
    *p = (dsc_parquet){.api = api, .path = path, .selection = selection, .line.arena = &p->arena};
    /* Some writers do not mark their text as UTF-8. Among all columns, though, some may really be binary. */
    p->table = dsc_arena_printf(&p->arena, "read_parquet('/proc/self/fd/%d', binary_as_string = %s)", descriptor,
                                selection.column ? "true" : "false");
    if (!p->table) return dsc_no_memory(err);
    DSC_TRY(open_database(p, err));
    DSC_TRY(choose_columns(p, err));
    DSC_TRY(check_limits(p, size, err));
    return start_rows(p, err);
}

/* Its data is NULL for a null. */
static dsc_bytes value_at(const dsc_parquet *p, uint64_t index) {
    void *vector = p->api.duckdb_data_chunk_get_vector(p->chunk, index);
    uint64_t *validity = p->api.duckdb_vector_get_validity(vector);
    if (validity && !p->api.duckdb_validity_row_is_valid(validity, p->row)) return (dsc_bytes){0};
    const dsc_duckdb_string *value = (const dsc_duckdb_string *)p->api.duckdb_vector_get_data(vector) + p->row;
    const char *inlined = (const char *)value + offsetof(dsc_duckdb_string, prefix);
    return (dsc_bytes){value->length <= DSC_DUCKDB_MAX_INLINED ? inlined : value->pointer, value->length};
}

dsc_status dsc_parquet_next_line(dsc_parquet *p, dsc_bytes *line, dsc_error *err) {
    *line = (dsc_bytes){0};
    while (p->chunk && p->row == p->api.duckdb_data_chunk_get_size(p->chunk)) DSC_TRY(next_chunk(p, err));
    if (!p->chunk) return p->rows_read == p->rows ? DSC_OK : reject_file(p, "its rows end early", err);
    dsc_text *text = &p->line;
    text->length = 0;
    dsc_text_add(text, "{");
    for (size_t i = 0; i < p->columns.count; i++) {
        dsc_bytes value = value_at(p, i);
        if (!value.data && !p->selection.column) continue;
        if (!value.data) value = (dsc_bytes){"null", strlen("null")};
        dsc_text_add(text, text->length > 1 ? "," : "");
        dsc_text_add(text, p->columns.items[i].key);
        dsc_text_add(text, ":");
        dsc_text_append(text, value.data, value.size);
    }
    dsc_text_add(text, "}\n");
    DSC_TRY(dsc_text_status(text, err));
    /* A column of the type JSON comes as it was written, perhaps on several lines. */
    for (char *at = text->data, *end = at + text->length - 1; (at = memchr(at, '\n', (size_t)(end - at)));) *at = ' ';
    p->row++;
    p->rows_read++;
    *line = (dsc_bytes){text->data, text->length};
    return DSC_OK;
}

double dsc_parquet_share_read(const dsc_parquet *p) { return p->rows ? (double)p->rows_read / (double)p->rows : 1; }

void dsc_parquet_close(dsc_parquet *p) {
    if (!p) return;
    end_query(p);
    p->api.duckdb_disconnect(&p->connection);
    p->api.duckdb_close(&p->database);
    dsc_arena_release(&p->arena);
    free(p);
}
