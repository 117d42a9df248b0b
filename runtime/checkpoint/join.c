#include "runtime/checkpoint/join.h"

#include "runtime/json.h"

#include <string.h>

static json_t *entry_json(const dsc_stored *tensor, size_t offset) {
    json_t *shape = json_array();
    for (int i = 0; i < tensor->shape.rank; i++) dsc_json_append(&shape, json_integer(tensor->shape.dims[i]));
    const size_t end = offset + tensor->bytes.size;
    return json_pack("{s:s, s:o, s:[II]}", "dtype", tensor->dtype, "shape", shape, "data_offsets", (json_int_t)offset,
                     (json_int_t)end);
}

dsc_status dsc_join_tensors(dsc_arena *arena, const dsc_store *store, size_t max_bytes, dsc_bytes *file,
                            dsc_error *err) {
    json_t *entries = json_object();
    size_t size = 0;
    for (size_t i = 0; i < store->tensors.count; i++) {
        dsc_json_set(&entries, store->tensors.items[i]->name, entry_json(store->tensors.items[i], size));
        size += store->tensors.items[i]->bytes.size;
    }
    dsc_text header = {.arena = arena};
    dsc_json_print(entries, &header);
    *file = (dsc_bytes){"", 0};
    if (size > max_bytes) return DSC_OK;
    dsc_text_printf(&header, "%*s", (int)(-header.length % 8), ""); /* aligns the tensors */
    const uint64_t header_size = header.length;
    char *end = DSC_NEW(arena, char, sizeof header_size + header.length + size);
    if (!end || header.failed) return dsc_no_memory(err);
    *file = (dsc_bytes){end, sizeof header_size + header.length + size};
    end = mempcpy(mempcpy(end, &header_size, sizeof header_size), header.data, header.length);
    for (size_t i = 0; i < store->tensors.count; i++)
        end = mempcpy(end, store->tensors.items[i]->bytes.data, store->tensors.items[i]->bytes.size);
    return DSC_OK;
}
