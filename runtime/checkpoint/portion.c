#include "runtime/checkpoint/portion.h"

#include "runtime/checkpoint/checksum.h"
#include "runtime/elements.h"

#include <math.h>

static int64_t element_bytes(const dsc_part *part) { return dsc_dtype_bytes(part->piece.type.dtype); }

dsc_status dsc_find_portion(dsc_arena *arena, const dsc_executor *executor, dsc_tensor_filter *wanted,
                            dsc_portion *portion, dsc_error *err) {
    dsc_pieces pieces;
    *portion = (dsc_portion){.has_header = dsc_world_rank(dsc_executor_world(executor)) == 0};
    DSC_TRY(dsc_list_pieces(arena, dsc_executor_program(executor), wanted, &pieces, err));
    DSC_TRY(dsc_lay_out_pieces(arena, &pieces, &portion->header, err));
    portion->file_bytes = (int64_t)portion->header.size;
    for (size_t i = 0; i < pieces.count; i++) {
        const dsc_piece *piece = &pieces.items[i];
        const dsc_share share = dsc_executor_share(executor, piece->tensor);
        const dsc_part part = {*piece, share, dsc_piece_indices(piece, &share).count,
                               dsc_tensor_is_strided(&dsc_executor_program(executor)->layout, piece->tensor)};
        portion->has_strided |= part.is_strided;
        portion->file_bytes += dsc_type_bytes(&piece->type);
        if (!share.is_owner || !part.count) continue;
        if (!DSC_PUSH(arena, portion->parts, part)) return dsc_no_memory(err);
        portion->bytes += part.count * element_bytes(&part);
    }
    return DSC_OK;
}

dsc_status dsc_copy_portion(dsc_executor *executor, const dsc_portion *portion, void *copy, dsc_error *err) {
    char *to = copy;
    for (size_t i = 0; i < portion->parts.count; i++) {
        const dsc_part *part = &portion->parts.items[i];
        const dsc_range indices = dsc_piece_indices(&part->piece, &part->share);
        DSC_TRY(dsc_executor_read_share(executor, part->piece.tensor, indices.first, indices.count, to, err));
        to += part->count * element_bytes(part);
    }
    return DSC_OK;
}

typedef struct {
    const dsc_portion *portion;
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
    const dsc_piece *piece = &part->piece;
    int64_t raw[DSC_CHUNK], end = 0; /* in the file, of the consecutive bytes that `crc` covers */
    uint32_t crc = 0;
    for (dsc_range s = {0}; dsc_next_segment(piece, &part->share, &s);) {
        const int64_t at = (int64_t)w->portion->header.size + piece->offset + s.first * element_bytes(part);
        const dsc_bytes bytes = {copy ? copy : (const char *)raw, (size_t)(s.count * element_bytes(part))};
        if (copy)
            copy += bytes.size;
        else
            DSC_TRY(dsc_executor_read(w->executor, piece->tensor, piece->first + s.first, s.count, raw, err));
        if (!all_finite(piece->type.dtype, bytes.data, s.count))
            return dsc_fail(err, "'%s' is not finite, so it was not saved", piece->name);
        DSC_TRY((part->is_strided ? dsc_shared_file_scatter : dsc_shared_file_write)(w->file, bytes, at, err));
        if (end && at != end) w->crc ^= dsc_crc_in_file(crc, w->portion->file_bytes - end), crc = 0;
        crc = dsc_crc(crc, bytes);
        end = at + (int64_t)bytes.size;
    }
    w->crc ^= dsc_crc_in_file(crc, w->portion->file_bytes - end);
    return DSC_OK;
}

static dsc_status write_parts(writing *w, const char *copy, bool strided, dsc_error *err) {
    for (size_t i = 0; i < w->portion->parts.count; i++) {
        const dsc_part *part = &w->portion->parts.items[i];
        if (part->is_strided == strided) DSC_TRY(write_part(w, part, copy, err));
        if (copy) copy += part->count * element_bytes(part);
    }
    return DSC_OK;
}

dsc_status dsc_scatter_portion(const dsc_portion *portion, const void *copy, dsc_executor *executor,
                               dsc_shared_file *file, uint32_t *crc, dsc_error *err) {
    if (!portion->has_strided) return DSC_OK;
    writing w = {portion, executor, file, *crc};
    DSC_TRY(write_parts(&w, copy, true, err));
    *crc = w.crc;
    return dsc_shared_file_end_scatter(file, err);
}

dsc_status dsc_write_portion(const dsc_portion *portion, const void *copy, dsc_executor *executor,
                             dsc_shared_file *file, uint32_t *crc, dsc_error *err) {
    writing w = {portion, executor, file, *crc};
    if (portion->has_header) {
        DSC_TRY(dsc_shared_file_write(file, portion->header, 0, err));
        w.crc ^= dsc_crc_in_file(dsc_crc(0, portion->header), portion->file_bytes - (int64_t)portion->header.size);
    }
    DSC_TRY(write_parts(&w, copy, false, err));
    *crc = w.crc;
    return dsc_shared_file_flush(file, err);
}
