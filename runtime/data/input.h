/* The text in a data file or a pipe. Its first bytes, not its name, say whether it is gzip, zstd or Parquet. */
#ifndef DSC_RUNTIME_DATA_INPUT_H
#define DSC_RUNTIME_DATA_INPUT_H

#include "runtime/data/parquet.h"

#define DSC_STDIN_PATH "-"

typedef struct {
    bool is_raw; /* the bytes as they are stored, whatever they hold */
    dsc_parquet_selection parquet;
} dsc_data_input_options;

typedef struct dsc_data_input dsc_data_input;

/* Close the result even after a failure. */
dsc_status dsc_data_input_open(const char *path, dsc_data_input_options options, dsc_data_input **input,
                               dsc_error *err);
void dsc_data_input_close(dsc_data_input *input); /* accepts NULL */

/* The next bytes, which last until the next peek. They are empty only at the end. */
dsc_status dsc_data_input_peek(dsc_data_input *input, dsc_bytes *bytes, dsc_error *err);
void dsc_data_input_consume(dsc_data_input *input, size_t count); /* of those */
/* Gives fewer than `room` bytes only at the end. */
dsc_status dsc_data_input_read(dsc_data_input *input, char *buffer, size_t room, size_t *size, dsc_error *err);

bool dsc_data_input_is_parquet(const dsc_data_input *input);
int64_t dsc_data_input_stored_bytes_read(const dsc_data_input *input); /* for progress */

bool dsc_is_parquet_file(const char *path); /* false for a pipe, which is left unread */
/* Whether the path is stdin, a pipe or a device, which can be read only once. */
bool dsc_is_stream(const char *path);

#endif
