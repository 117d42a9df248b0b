/* gzip through zlib and zstd through libzstd, behind one call. */
#ifndef DSC_RUNTIME_DATA_DECOMPRESS_H
#define DSC_RUNTIME_DATA_DECOMPRESS_H

#include "ir/support/file.h"

typedef enum { DSC_UNCOMPRESSED, DSC_GZIP, DSC_ZSTD } dsc_compression;

dsc_compression dsc_compression_of(dsc_bytes start); /* by the magic number */
const char *dsc_compression_name(dsc_compression compression);

typedef struct dsc_decompressor dsc_decompressor;

dsc_decompressor *dsc_decompressor_create(dsc_compression compression); /* NULL when memory runs out */
void dsc_decompressor_destroy(dsc_decompressor *decompressor);          /* accepts NULL */
/* Takes from the front of `in`, and writes `*written` bytes. Gives NULL, or the library's word for what is wrong. */
const char *dsc_decompress(dsc_decompressor *decompressor, dsc_bytes *in, char *out, size_t room, size_t *written);
/* Whether the data may end here. A file may hold several members or frames, as `cat` and parallel compressors leave. */
bool dsc_decompressor_is_between_frames(const dsc_decompressor *decompressor);

#endif
