/* From the paths that the user gave to files, each with its format. */
#ifndef DSC_RUNTIME_DATA_FILES_H
#define DSC_RUNTIME_DATA_FILES_H

#include "ir/support/arena.h"
#include "runtime/data/reading.h"

typedef enum {
    DSC_DATA_TEXT,
    DSC_DATA_JSONL, /* or Parquet, which is read as that */
    DSC_DATA_IDS,
    DSC_DATA_U16, /* this and the rest are read where they lie */
    DSC_DATA_U32,
    DSC_DATA_LLMC,
    DSC_DATA_MEGATRON,
} dsc_data_format;

static inline bool dsc_is_prose(dsc_data_format format) { return format <= DSC_DATA_JSONL; }
static inline bool dsc_is_binary(dsc_data_format format) { return format >= DSC_DATA_U16; }
const char *dsc_data_format_name(dsc_data_format format);

/* What says that a file has its format. Text that only its name vouches for, or nothing, may turn out to be JSONL. */
typedef enum { DSC_BY_FLAG, DSC_BY_NAME, DSC_BY_DEFAULT } dsc_format_source;

typedef struct {
    const char *path;  /* for megatron, of the .bin */
    const char *index; /* for megatron, the .idx */
    dsc_data_format format;
    dsc_format_source format_source;
    size_t given_as; /* which of the user's paths */
} dsc_data_file;

typedef DSC_LIST(dsc_data_file) dsc_data_files;

/* `format` may be NULL. Gives at least one file. */
dsc_status dsc_list_data_files(dsc_arena *arena, const char *const *paths, size_t path_count, const char *format,
                               const dsc_reading *reading, dsc_data_files *files, dsc_error *err);

#endif
