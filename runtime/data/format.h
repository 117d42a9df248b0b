/* A file of data, and its format. */
#ifndef DSC_RUNTIME_DATA_FORMAT_H
#define DSC_RUNTIME_DATA_FORMAT_H

#include <stdbool.h>
#include <stddef.h>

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

/* What says that a file has its format. Text that only its name vouches for, or nothing, may turn out to be JSONL. */
typedef enum { DSC_BY_FLAG, DSC_BY_NAME, DSC_BY_DEFAULT } dsc_format_source;

typedef struct {
    const char *path;  /* for megatron, of the .bin */
    const char *index; /* for megatron, the .idx */
    dsc_data_format format;
    dsc_format_source format_source;
    size_t given_as; /* which of the user's paths */
} dsc_data_file;

#endif
