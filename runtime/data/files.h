/* From the paths that the user gave to files, each with its format. */
#ifndef DSC_RUNTIME_DATA_FILES_H
#define DSC_RUNTIME_DATA_FILES_H

#include "ir/support/arena.h"
#include "runtime/data/format.h"
#include "runtime/data/reading.h"

typedef DSC_LIST(dsc_data_file) dsc_data_files;

const char *dsc_data_format_name(dsc_data_format format);

/* `format` may be NULL. Gives at least one file. */
dsc_status dsc_list_data_files(dsc_arena *arena, const char *const *paths, size_t path_count, const char *format,
                               const dsc_reading *reading, dsc_data_files *files, dsc_error *err);

#endif
