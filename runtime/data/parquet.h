/* A Parquet file as JSONL, a row to a line, so that one parser and one set of messages serve both. */
#ifndef DSC_RUNTIME_DATA_PARQUET_H
#define DSC_RUNTIME_DATA_PARQUET_H

#include "ir/support/file.h"

typedef struct {
    const char *column; /* the only one to read. NULL takes all, and leaves nulls out of the records */
    int64_t max_rows;   /* 0 for all */
} dsc_parquet_selection;

typedef struct dsc_parquet dsc_parquet;

/* `descriptor` is a regular file of `size` bytes, and stays open. Close the result even after a failure. */
dsc_status dsc_parquet_open(const char *path, int descriptor, int64_t size, dsc_parquet_selection selection,
                            dsc_parquet **parquet, dsc_error *err);
/* The line lasts until the next call. It is empty after the last row. */
dsc_status dsc_parquet_next_line(dsc_parquet *parquet, dsc_bytes *line, dsc_error *err);
double dsc_parquet_share_read(const dsc_parquet *parquet); /* of the rows, from 0 to 1 */
void dsc_parquet_close(dsc_parquet *parquet);              /* accepts NULL */

#endif
