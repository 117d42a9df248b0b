#include "frontend/spec/value.h"

#include <stdlib.h>
#include <string.h>

enum { SHOWN_BYTES = 160 };

dsc_value *dsc_value_new(dsc_arena *arena, dsc_value_kind kind, dsc_origin origin, const char *text) {
    dsc_value *value = DSC_NEW(arena, dsc_value, 1);
    if (value) *value = (dsc_value){.kind = kind, .origin = origin, .text = text};
    return value;
}

const dsc_entry *dsc_value_entry(const dsc_value *map, const char *key, size_t length) {
    for (size_t i = 0; map && map->kind == DSC_VALUE_MAP && i < map->entries.count; i++) {
        const dsc_entry *entry = &map->entries.items[i];
        if (!strncmp(entry->key, key, length) && !entry->key[length]) return entry;
    }
    return NULL;
}

const dsc_value *dsc_value_find(const dsc_value *map, const char *path) {
    const size_t length = strcspn(path, ".");
    const dsc_entry *entry = dsc_value_entry(map, path, length);
    if (!entry) return NULL;
    return path[length] ? dsc_value_find(entry->value, path + length + 1) : entry->value;
}

/* Sets what follows the first part of `path` within *child. */
static dsc_status set_below(dsc_arena *arena, const dsc_value **child, const char *path, const dsc_value *value,
                            dsc_error *err) {
    const char *dot = strchr(path, '.');
    if (dot) return dsc_value_set(arena, child, dot + 1, value, err);
    *child = value;
    return DSC_OK;
}

static dsc_status set_in_list(dsc_arena *arena, dsc_value *list, const char *path, const dsc_value *value,
                              dsc_error *err) {
    const size_t length = strcspn(path, "."), index = strtoul(path, NULL, 10);
    const bool all = length == 1 && path[0] == '*';
    if (!all && (!length || strspn(path, "0123456789") != length || index >= list->entries.count))
        return dsc_reject_at(err, value->origin, "'%.*s' is neither '*' nor an index, from 0, into a list of %zu",
                             (int)length, path, list->entries.count);
    for (size_t i = 0; i < list->entries.count; i++)
        if (all || i == index) DSC_TRY(set_below(arena, &list->entries.items[i].value, path, value, err));
    return DSC_OK;
}

static dsc_status set_in_map(dsc_arena *arena, dsc_value *map, const char *path, const dsc_value *value,
                             dsc_error *err) {
    const size_t length = strcspn(path, ".");
    const dsc_entry *found = dsc_value_entry(map, path, length);
    const size_t index = found ? (size_t)(found - map->entries.items) : map->entries.count;
    if (index >= map->entries.count) {
        const dsc_entry entry = {.key = dsc_arena_string(arena, path, length), .origin = value->origin};
        if (!entry.key || !DSC_PUSH(arena, map->entries, entry)) return dsc_no_memory(err);
    }
    return set_below(arena, &map->entries.items[index].value, path, value, err);
}

dsc_status dsc_value_set(dsc_arena *arena, const dsc_value **root, const char *path, const dsc_value *value,
                         dsc_error *err) {
    const dsc_value *old = *root && (*root)->kind != DSC_VALUE_NULL ? *root : NULL;
    if (old && old->kind == DSC_VALUE_SCALAR)
        return dsc_reject_at(err, value->origin, "cannot set '%s' inside the value '%.40s'", path, old->text);
    dsc_value *copy = dsc_value_new(arena, old ? old->kind : DSC_VALUE_MAP, old ? old->origin : value->origin, NULL);
    if (!copy) return dsc_no_memory(err);
    for (size_t i = 0; old && i < old->entries.count; i++)
        if (!DSC_PUSH(arena, copy->entries, old->entries.items[i])) return dsc_no_memory(err);
    *root = copy;
    return (copy->kind == DSC_VALUE_LIST ? set_in_list : set_in_map)(arena, copy, path, value, err);
}

static const char *find_line(const char *source, uint32_t number) {
    for (uint32_t line = 1; line < number && *source; line++) {
        source += strcspn(source, "\r\n");
        source += source[0] == '\r' && source[1] == '\n' ? 2 : *source != '\0';
    }
    return source;
}

static void show_line(dsc_origin origin, dsc_error *err) {
    const char *line = find_line(origin.source, origin.loc.line);
    const size_t length = strcspn(line, "\r\n"), column = origin.loc.column - 1;
    const size_t first = column > SHOWN_BYTES * 3 / 4 ? column - SHOWN_BYTES / 2 : 0;
    if (first >= length) return;
    dsc_error_append(err, "\n  ");
    for (size_t i = first; i < length && i < first + SHOWN_BYTES; i++)
        dsc_error_append(err, "%c", (unsigned char)line[i] < ' ' ? ' ' : line[i]);
    dsc_error_append(err, "\n  %*s^", (int)(column - first), "");
}

void dsc_origin_error(dsc_error *err, dsc_origin origin, const dsc_suggestion *suggestion, const char *format, ...) {
    va_list args;
    va_start(args, format);
    dsc_error_vset(err, origin.loc, format, args);
    va_end(args);
    if (suggestion) dsc_suggestion_append(suggestion, err);
    if (origin.source && origin.loc.line) show_line(origin, err);
}

dsc_origin dsc_origin_of(const dsc_value *map, const char *path) {
    const size_t length = strcspn(path, ".");
    const dsc_entry *entry = dsc_value_entry(map, path, length);
    if (!entry) return map->origin;
    return path[length] ? dsc_origin_of(entry->value, path + length + 1) : entry->value->origin;
}

bool dsc_is_spec_text(const char *text) {
    for (const char *c = text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f) return false;
    return *text;
}
