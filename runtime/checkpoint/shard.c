#include "runtime/checkpoint/shard.h"

#include "runtime/checkpoint/checksum.h"
#include "runtime/elements.h"

#include <math.h>

static int64_t element_bytes(const dsc_part *part) { return dsc_dtype_bytes(part->file_tensor.type.dtype); }

dsc_status dsc_find_checkpoint_shard(dsc_arena *arena, const dsc_executor *executor, dsc_tensor_filter *wanted,
                                     dsc_checkpoint_shard *shard, dsc_error *err) {
    dsc_file_tensors file_tensors;
    *shard = (dsc_checkpoint_shard){.has_header = dsc_world_rank(dsc_executor_world(executor)) == 0};
    DSC_TRY(dsc_list_file_tensors(arena, dsc_executor_program(executor), wanted, &file_tensors, err));
    DSC_TRY(dsc_lay_out_file_tensors(arena, &file_tensors, &shard->header, err));
    shard->file_bytes = (int64_t)shard->header.size;
    for (size_t i = 0; i < file_tensors.count; i++) {
        const dsc_file_tensor *file_tensor = &file_tensors.items[i];
        const dsc_share share = dsc_executor_share(executor, file_tensor->tensor);
        const dsc_part part = {*file_tensor, share, dsc_file_tensor_indices(file_tensor, &share).count,
                               dsc_tensor_is_strided(&dsc_executor_program(executor)->layout, file_tensor->tensor)};
        shard->has_strided |= part.is_strided;
        shard->file_bytes += dsc_type_bytes(&file_tensor->type);
        if (!share.is_owner || !part.count) continue;
        if (!DSC_PUSH(arena, shard->parts, part)) return dsc_no_memory(err);
        shard->bytes += part.count * element_bytes(&part);
    }
    return DSC_OK;
}

dsc_status dsc_copy_checkpoint_shard(dsc_executor *executor, const dsc_checkpoint_shard *shard, void *copy,
                                     dsc_error *err) {
    char *to = copy;
    for (size_t i = 0; i < shard->parts.count; i++) {
        const dsc_part *part = &shard->parts.items[i];
        const dsc_range indices = dsc_file_tensor_indices(&part->file_tensor, &part->share);
        DSC_TRY(dsc_executor_read_share(executor, part->file_tensor.tensor, indices.first, indices.count, to, err));
        to += part->count * element_bytes(part);
    }
    return DSC_OK;
}

typedef struct {
    const dsc_checkpoint_shard *shard;
    dsc_executor *executor;
    dsc_shared_file *file;
    uint32_t crc;
} writing;

static bool all_finite(dsc_dtype dtype, const void *raw, int64_t count) {
    float values[DSC_CHUNK];
    dsc_to_floats((dsc_element)dtype, raw, count, values);
    bool finite = true;
    for (int64_t i = 0; i < count; i++) finite &= isfinite(values[i]) != 0;
    return finite;
}

static dsc_status write_part(writing *w, const dsc_part *part, const char *copy, dsc_error *err) {
    const dsc_file_tensor *file_tensor = &part->file_tensor;
    int64_t raw[DSC_CHUNK], end = 0; /* in the file, of the consecutive bytes that `crc` covers */
    uint32_t crc = 0;
    for (dsc_range s = {0}; dsc_next_segment(file_tensor, &part->share, &s);) {
        const int64_t at = (int64_t)w->shard->header.size + file_tensor->offset + s.first * element_bytes(part);
        const dsc_bytes bytes = {copy ? copy : (const char *)raw, (size_t)(s.count * element_bytes(part))};
        if (copy)
            copy += bytes.size;
        else
            DSC_TRY(
                dsc_executor_read(w->executor, file_tensor->tensor, file_tensor->first + s.first, s.count, raw, err));
        if (!all_finite(file_tensor->type.dtype, bytes.data, s.count))
            return dsc_fail(err, "'%s' is not finite, so it was not saved", file_tensor->name);
        DSC_TRY((part->is_strided ? dsc_shared_file_scatter : dsc_shared_file_write)(w->file, bytes, at, err));
        if (end && at != end) w->crc ^= dsc_crc_in_file(crc, w->shard->file_bytes - end), crc = 0;
        crc = dsc_crc(crc, bytes);
        end = at + (int64_t)bytes.size;
    }
    w->crc ^= dsc_crc_in_file(crc, w->shard->file_bytes - end);
    return DSC_OK;
}

static dsc_status write_parts(writing *w, const char *copy, bool strided, dsc_error *err) {
    for (size_t i = 0; i < w->shard->parts.count; i++) {
        const dsc_part *part = &w->shard->parts.items[i];
        if (part->is_strided == strided) DSC_TRY(write_part(w, part, copy, err));
        if (copy) copy += part->count * element_bytes(part);
    }
    return DSC_OK;
}

dsc_status dsc_scatter_checkpoint_shard(const dsc_checkpoint_shard *shard, const void *copy, dsc_executor *executor,
                                        dsc_shared_file *file, uint32_t *crc, dsc_error *err) {
    if (!shard->has_strided) return DSC_OK;
    writing w = {shard, executor, file, *crc};
    DSC_TRY(write_parts(&w, copy, true, err));
    *crc = w.crc;
    return dsc_shared_file_end_scatter(file, err);
}

dsc_status dsc_write_checkpoint_shard(const dsc_checkpoint_shard *shard, const void *copy, dsc_executor *executor,
                                      dsc_shared_file *file, uint32_t *crc, dsc_error *err) {
    writing w = {shard, executor, file, *crc};
    if (shard->has_header) {
        DSC_TRY(dsc_shared_file_write(file, shard->header, 0, err));
        w.crc ^= dsc_crc_in_file(dsc_crc(0, shard->header), shard->file_bytes - (int64_t)shard->header.size);
    }
    DSC_TRY(write_parts(&w, copy, false, err));
    *crc = w.crc;
    return dsc_shared_file_flush(file, err);
}
