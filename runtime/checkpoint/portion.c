#include "runtime/checkpoint/portion.h"

#include "ir/support/numbers.h"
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
        const dsc_share share = dsc_piece_share(piece, dsc_executor_share(executor, piece->tensor));
        const dsc_part part = {*piece, share.first, share.count};
        portion->file_bytes += dsc_type_bytes(&piece->type);
        if (!share.is_owner || !share.count) continue;
        if (!DSC_PUSH(arena, portion->parts, part)) return dsc_no_memory(err);
        portion->bytes += part.count * element_bytes(&part);
    }
    return DSC_OK;
}

static dsc_status read_part(dsc_executor *executor, const dsc_part *part, int64_t from, int64_t count, void *to,
                            dsc_error *err) {
    return dsc_executor_read(executor, part->piece.tensor, part->piece.first + part->first + from, count, to, err);
}

dsc_status dsc_copy_portion(dsc_executor *executor, const dsc_portion *portion, void *copy, dsc_error *err) {
    char *to = copy;
    for (size_t i = 0; i < portion->parts.count; i++) {
        const dsc_part *part = &portion->parts.items[i];
        DSC_TRY(read_part(executor, part, 0, part->count, to, err));
        to += part->count * element_bytes(part);
    }
    return DSC_OK;
}

typedef struct {
    const dsc_portion *portion;
    const char *copy; /* moves on with each write */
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

static dsc_status write_part(writing *w, const dsc_part *part, dsc_error *err) {
    int64_t raw[DSC_CHUNK];
    int64_t at = (int64_t)w->portion->header.size + part->piece.offset + part->first * element_bytes(part);
    uint32_t crc = 0;
    for (int64_t done = 0; done < part->count; done += DSC_CHUNK) {
        const int64_t count = dsc_min(DSC_CHUNK, part->count - done);
        const dsc_bytes bytes = {w->copy ? w->copy : (const char *)raw, (size_t)(count * element_bytes(part))};
        if (w->copy)
            w->copy += bytes.size;
        else
            DSC_TRY(read_part(w->executor, part, done, count, raw, err));
        if (!all_finite(part->piece.type.dtype, bytes.data, count))
            return dsc_fail(err, "'%s' is not finite, so it was not saved", part->piece.name);
        DSC_TRY(dsc_shared_file_write(w->file, bytes, at, err));
        crc = dsc_crc(crc, bytes);
        at += (int64_t)bytes.size;
    }
    w->crc ^= dsc_crc_in_file(crc, w->portion->file_bytes - at);
    return DSC_OK;
}

static dsc_status write_parts(writing *w, dsc_error *err) {
    const dsc_portion *portion = w->portion;
    if (portion->has_header) {
        DSC_TRY(dsc_shared_file_write(w->file, portion->header, 0, err));
        w->crc = dsc_crc_in_file(dsc_crc(0, portion->header), portion->file_bytes - (int64_t)portion->header.size);
    }
    for (size_t i = 0; i < portion->parts.count; i++) DSC_TRY(write_part(w, &portion->parts.items[i], err));
    return dsc_shared_file_flush(w->file, err);
}

dsc_status dsc_write_portion(const dsc_portion *portion, const void *copy, dsc_executor *executor,
                             dsc_shared_file *file, uint32_t *crc, dsc_error *err) {
    writing w = {portion, copy, executor, file, 0};
    const dsc_status status = write_parts(&w, err);
    *crc = w.crc;
    return status;
}
