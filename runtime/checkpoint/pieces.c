#include "runtime/checkpoint/pieces.h"

#include "ir/support/numbers.h"
#include "runtime/elements.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

bool dsc_is_weight(const dsc_tensor *tensor) { return tensor->role == DSC_ROLE_WEIGHT; }
bool dsc_is_moment(const dsc_tensor *tensor) { return tensor->role == DSC_ROLE_MOMENT; }

/* The expert's number replaces a '*' in the name, or else ends it. */
static const char *name_of_expert(dsc_arena *arena, const char *name, int64_t expert) {
    const char *star = strchr(name, '*');
    return star ? dsc_arena_printf(arena, "%.*s%" PRId64 "%s", (int)(star - name), name, expert, star + 1)
                : dsc_arena_printf(arena, "%s.%" PRId64, name, expert);
}

static bool add_pieces(dsc_arena *arena, const dsc_tensor *tensor, dsc_pieces *pieces) {
    dsc_piece piece = {.name = tensor->name, .type = tensor->type, .tensor = tensor};
    if (!tensor->by_expert) return DSC_PUSH(arena, *pieces, piece);
    piece.type.rank--;
    memcpy(piece.type.dims, tensor->type.dims + 1, (size_t)piece.type.rank * sizeof *piece.type.dims);
    for (int64_t i = 0; i < tensor->type.dims[0]; i++) {
        piece.name = name_of_expert(arena, tensor->name, tensor->stored_as ? tensor->stored_as[i] : i);
        piece.first = i * dsc_type_elements(&piece.type);
        if (!piece.name || !DSC_PUSH(arena, *pieces, piece)) return false;
    }
    return true;
}

dsc_status dsc_list_pieces(dsc_arena *arena, const dsc_program *program, dsc_tensor_filter *wanted, dsc_pieces *pieces,
                           dsc_error *err) {
    *pieces = (dsc_pieces){0};
    for (size_t i = 0; i < program->tensors.count; i++)
        if ((!wanted || wanted(&program->tensors.items[i])) && !add_pieces(arena, &program->tensors.items[i], pieces))
            return dsc_no_memory(err);
    return DSC_OK;
}

dsc_range dsc_piece_indices(const dsc_piece *piece, const dsc_share *share) {
    const int64_t first = dsc_share_index(share, piece->first);
    return (dsc_range){first, dsc_share_index(share, piece->first + dsc_type_elements(&piece->type)) - first};
}

bool dsc_next_segment(const dsc_piece *piece, const dsc_share *share, dsc_range *segment) {
    const int64_t index = dsc_share_index(share, piece->first + segment->first + segment->count);
    const int64_t left = dsc_share_index(share, piece->first + dsc_type_elements(&piece->type)) - index;
    if (!left) return false;
    const dsc_range next = dsc_share_segment(share, index);
    *segment = (dsc_range){next.first - piece->first, dsc_min(dsc_min(next.count, left), DSC_CHUNK)};
    return true;
}

static json_t *entry_of(const dsc_piece *piece) {
    json_t *dims = json_array();
    bool whole = true;
    for (int i = 0; i < piece->type.rank; i++)
        whole &= json_array_append_new(dims, json_integer(piece->type.dims[i])) == 0;
    const json_int_t begin = piece->offset, end = begin + dsc_type_bytes(&piece->type);
    json_t *entry = json_pack("{s:s, s:O, s:[II]}", "dtype", dsc_element_name((dsc_element)piece->type.dtype), "shape",
                              whole ? dims : NULL, "data_offsets", begin, end);
    json_decref(dims);
    return entry;
}

static dsc_status place_pieces(dsc_pieces *pieces, json_t *header, dsc_error *err) {
    int64_t offset = 0;
    for (size_t i = 0; i < pieces->count; i++) {
        dsc_piece *piece = &pieces->items[i];
        piece->offset = offset;
        offset += dsc_type_bytes(&piece->type);
        if (json_object_get(header, piece->name) || json_object_set_new(header, piece->name, entry_of(piece)) != 0)
            return dsc_reject(err, DSC_NOWHERE, "cannot store '%s': names must be distinct UTF-8", piece->name);
    }
    return DSC_OK;
}

dsc_status dsc_lay_out_pieces(dsc_arena *arena, dsc_pieces *pieces, dsc_bytes *header, dsc_error *err) {
    json_t *entries = json_pack("{s:{s:s}}", "__metadata__", "format", "pt"); /* which transformers asks for */
    const dsc_status status = place_pieces(pieces, entries, err);
    char *json = status == DSC_OK ? json_dumps(entries, JSON_COMPACT) : NULL;
    json_decref(entries);
    DSC_TRY(status);
    if (!json) return dsc_no_memory(err);
    const int64_t length = dsc_round_up((int64_t)strlen(json), 8); /* so that the data is aligned */
    dsc_text text = {.arena = arena};
    dsc_text_append(&text, (const char *)&length, sizeof length);
    dsc_text_printf(&text, "%-*s", (int)length, json);
    free(json);
    *header = (dsc_bytes){text.data, text.length};
    return dsc_text_status(&text, err);
}
