/* One rank's shard of a safetensors file of whole tensors. */
#ifndef DSC_RUNTIME_CHECKPOINT_SHARD_H
#define DSC_RUNTIME_CHECKPOINT_SHARD_H

#include "runtime/checkpoint/file_tensors.h"
#include "runtime/checkpoint/shared_file.h"
#include "runtime/executor.h"

typedef struct {
    dsc_file_tensor file_tensor;
    dsc_share share; /* of the file tensor's tensor */
    int64_t count;   /* of the file tensor's elements that are in it */
    bool is_strided;
} dsc_part;

/* A copy of a shard, in host memory, is `bytes` long and holds the parts one after another. */
typedef struct {
    DSC_LIST(dsc_part) parts;
    int64_t bytes;
    dsc_bytes header;
    bool has_header;  /* rank 0's */
    bool has_strided; /* on any rank */
    int64_t file_bytes;
} dsc_checkpoint_shard;

dsc_status dsc_find_checkpoint_shard(dsc_arena *arena, const dsc_executor *executor, dsc_tensor_filter *wanted,
                                     dsc_checkpoint_shard *shard, dsc_error *err);
dsc_status dsc_copy_checkpoint_shard(dsc_executor *executor, const dsc_checkpoint_shard *shard, void *copy,
                                     dsc_error *err);
/* These two write from the copy, or if that is NULL from the executor, and flush the file. A value that is not finite
 * is a failure. Each adds its part of the file's CRC to `crc`; see checksum.h.
 * The first writes the strided parts. All ranks call it together, and before the second, which may run on any thread.
 */
dsc_status dsc_scatter_checkpoint_shard(const dsc_checkpoint_shard *shard, const void *copy, dsc_executor *executor,
                                        dsc_shared_file *file, uint32_t *crc, dsc_error *err);
dsc_status dsc_write_checkpoint_shard(const dsc_checkpoint_shard *shard, const void *copy, dsc_executor *executor,
                                      dsc_shared_file *file, uint32_t *crc, dsc_error *err);
/* Fills the copy of a shard of F32 tensors from a file that any layout wrote. All ranks call this. */
dsc_status dsc_load_checkpoint_shard(const dsc_checkpoint_shard *shard, const char *path, dsc_world *world, float *copy,
                                     dsc_error *err);

#endif
