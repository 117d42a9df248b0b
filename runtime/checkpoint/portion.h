/* One rank's portion of a safetensors file of whole tensors. */
#ifndef DSC_RUNTIME_CHECKPOINT_PORTION_H
#define DSC_RUNTIME_CHECKPOINT_PORTION_H

#include "runtime/checkpoint/pieces.h"
#include "runtime/checkpoint/shared_file.h"
#include "runtime/executor.h"

typedef struct {
    dsc_piece piece;
    int64_t first, count; /* of the piece's elements */
} dsc_part;

/* A copy of a portion, in host memory, is `bytes` long and holds the parts one after another. */
typedef struct {
    DSC_LIST(dsc_part) parts;
    int64_t bytes;
    dsc_bytes header;
    bool has_header; /* rank 0's */
    int64_t file_bytes;
} dsc_portion;

dsc_status dsc_find_portion(dsc_arena *arena, const dsc_executor *executor, dsc_tensor_filter *wanted,
                            dsc_portion *portion, dsc_error *err);
dsc_status dsc_copy_portion(dsc_executor *executor, const dsc_portion *portion, void *copy, dsc_error *err);
/* Writes from the copy, or if that is NULL from the executor, and flushes the file. A value that is not finite is a
 * failure. `crc` gets what the portion adds to the file's; see checksum.h. */
dsc_status dsc_write_portion(const dsc_portion *portion, const void *copy, dsc_executor *executor,
                             dsc_shared_file *file, uint32_t *crc, dsc_error *err);
/* Fills the copy of a portion of F32 tensors from a file that any layout wrote. All ranks call this. */
dsc_status dsc_load_portion(const dsc_portion *portion, const char *path, dsc_world *world, float *copy,
                            dsc_error *err);

#endif
