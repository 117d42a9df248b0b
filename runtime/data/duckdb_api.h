/* The part of DuckDB's C API that reads Parquet. The library loads on first use, so nothing else needs it. */
#ifndef DSC_RUNTIME_DATA_DUCKDB_API_H
#define DSC_RUNTIME_DATA_DUCKDB_API_H

#include "ir/support/error.h"

#include <stdbool.h>

/* Only the library reads these fields. */
typedef struct {
    uint64_t counts[3];
    void *pointers[3];
} dsc_duckdb_result;

enum { DSC_DUCKDB_MAX_INLINED = 12 };

/* A value of a VARCHAR vector. A short one lies where the prefix and the pointer would. */
typedef struct {
    uint32_t length;
    char prefix[4];
    const char *pointer;
} dsc_duckdb_string;

/* Handles are opaque pointers, and a function that gives an int gives 0 on success. */
#define DSC_DUCKDB_FUNCTIONS(X)                                                                                        \
    X(int, duckdb_create_config, void **config)                                                                        \
    X(int, duckdb_set_config, void *config, const char *name, const char *value)                                       \
    X(void, duckdb_destroy_config, void **config)                                                                      \
    X(int, duckdb_open_ext, const char *path, void **database, void *config, char **error)                             \
    X(void, duckdb_close, void **database)                                                                             \
    X(void, duckdb_free, void *memory)                                                                                 \
    X(int, duckdb_connect, void *database, void **connection)                                                          \
    X(void, duckdb_disconnect, void **connection)                                                                      \
    X(int, duckdb_prepare, void *connection, const char *query, void **statement)                                      \
    X(const char *, duckdb_prepare_error, void *statement)                                                             \
    X(void, duckdb_destroy_prepare, void **statement)                                                                  \
    X(int, duckdb_execute_prepared_streaming, void *statement, dsc_duckdb_result *result)                              \
    X(const char *, duckdb_result_error, dsc_duckdb_result *result)                                                    \
    X(void, duckdb_destroy_result, dsc_duckdb_result *result)                                                          \
    X(uint64_t, duckdb_column_count, dsc_duckdb_result *result)                                                        \
    X(const char *, duckdb_column_name, dsc_duckdb_result *result, uint64_t column)                                    \
    X(void *, duckdb_fetch_chunk, dsc_duckdb_result result)                                                            \
    X(void, duckdb_destroy_data_chunk, void **chunk)                                                                   \
    X(uint64_t, duckdb_data_chunk_get_size, void *chunk)                                                               \
    X(void *, duckdb_data_chunk_get_vector, void *chunk, uint64_t column)                                              \
    X(void *, duckdb_vector_get_data, void *vector)                                                                    \
    X(uint64_t *, duckdb_vector_get_validity, void *vector)                                                            \
    X(bool, duckdb_validity_row_is_valid, uint64_t *validity, uint64_t row)

typedef struct {
#define DSC_POINTER(result, name, ...) result (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses) */
    DSC_DUCKDB_FUNCTIONS(DSC_POINTER)
#undef DSC_POINTER
} dsc_duckdb;

/* `path` is the file that needs it, for the message. */
dsc_status dsc_duckdb_load(const char *path, dsc_duckdb *duckdb, dsc_error *err);

#endif
