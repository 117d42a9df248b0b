/* What every reader of data files takes, whatever their format. Zeroed, it is strict and silent. */
#ifndef DSC_RUNTIME_DATA_READING_H
#define DSC_RUNTIME_DATA_READING_H

#include "ir/support/error.h"

#include <stdbool.h>
#include <stdio.h>

typedef struct {
    bool skips_bad_records;
    /* The rules of dsc 0.1.0, for runs that began under them: no subfolders, no compression, no Parquet, and a file's
     * name alone tells text from JSONL. */
    bool is_legacy;
    FILE *notes; /* is told what was passed over or skipped; NULL for none */
} dsc_reading;

typedef struct {
    int64_t count;
    dsc_error first;
} dsc_skipped;

/* Gives DSC_OK, and counts the record, if `status` is bad input that may be skipped. Otherwise it gives `status`. */
dsc_status dsc_skip_if_bad(const dsc_reading *reading, dsc_status status, const dsc_error *err, dsc_skipped *skipped);
void dsc_add_skipped(dsc_skipped *total, const dsc_skipped *part);
/* Reports a file's, and moves them into the total. */
void dsc_report_skipped(const dsc_reading *reading, const char *path, dsc_skipped *in_file, dsc_skipped *total);
/* Reports the total of `file_count` files. It is bad input if no record was good. */
dsc_status dsc_finish_skipping(const dsc_reading *reading, const dsc_skipped *total, size_t file_count, bool kept_any,
                               dsc_error *err);

#endif
