#include "runtime/data/reading.h"

#include <inttypes.h>

dsc_status dsc_skip_if_bad(const dsc_reading *reading, dsc_status status, const dsc_error *err, dsc_skipped *skipped) {
    if (status != DSC_BAD_INPUT || !reading->skips_bad_records) return status;
    if (!skipped->count++) skipped->first = *err;
    return DSC_OK;
}

void dsc_add_skipped(dsc_skipped *total, const dsc_skipped *part) {
    if (!total->count && part->count) total->first = part->first;
    total->count += part->count;
}

static const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

void dsc_report_skipped(const dsc_reading *reading, const char *path, dsc_skipped *in_file, dsc_skipped *total) {
    if (in_file->count && reading->notes)
        fprintf(reading->notes, "%s: skipped %" PRId64 " bad record%s; the first is %s\n", path, in_file->count,
                plural(in_file->count), in_file->first.message);
    dsc_add_skipped(total, in_file);
    in_file->count = 0;
}

dsc_status dsc_finish_skipping(const dsc_reading *reading, const dsc_skipped *total, size_t file_count, bool kept_any,
                               dsc_error *err) {
    if (!total->count) return DSC_OK;
    if (!kept_any) return dsc_reject(err, DSC_NOWHERE, "%s; no record is good", total->first.message);
    if (file_count > 1 && reading->notes)
        fprintf(reading->notes, "skipped %" PRId64 " bad record%s in all\n", total->count, plural(total->count));
    return DSC_OK;
}
