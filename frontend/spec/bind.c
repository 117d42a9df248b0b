#include "frontend/spec/bind.h"

#include "frontend/spec/bind_piecewise.h"
#include "frontend/spec/keys.h"
#include "frontend/spec/scalar.h"
#include "frontend/spec/unsupported.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(dsc_precision) == sizeof(int), "choices are stored as int");

typedef struct {
    dsc_arena *arena;
    dsc_error *err;
    bool with_model;
} binder;

/* A list, or "3,4,5" as a flag gives it. */
static dsc_status bind_numbers(const binder *b, const dsc_key *key, const dsc_value *value, void *list) {
    if (value->kind == DSC_VALUE_SCALAR) {
        const char *text = dsc_arena_printf(b->arena, "[%s]", value->text);
        if (!text) return dsc_no_memory(b->err);
        DSC_TRY(
            dsc_read_yaml(b->arena, value->origin.loc.file, false, (dsc_bytes){text, strlen(text)}, &value, b->err));
    }
    if (value->kind != DSC_VALUE_LIST) return dsc_reject_value(b->arena, key, value, b->err);
    for (size_t i = 0; i < value->entries.count; i++) {
        const dsc_value *item = value->entries.items[i].value;
        union {
            int64_t integer;
            double real;
        } number = {0};
        DSC_TRY(dsc_bind_scalar(b->arena, key, item, &number, b->err));
        if (key->kind == DSC_KEY_REALS ? !DSC_PUSH(b->arena, *(dsc_real_list *)list, number.real)
                                       : !DSC_PUSH(b->arena, *(dsc_integer_list *)list, number.integer))
            return dsc_no_memory(b->err);
    }
    return DSC_OK;
}

/* A list, or its one item. */
static dsc_status bind_texts(const binder *b, const dsc_key *key, const dsc_value *value, dsc_names *list) {
    const bool is_list = value->kind == DSC_VALUE_LIST;
    for (size_t i = 0; i < (is_list ? value->entries.count : 1); i++) {
        const dsc_value *item = is_list ? value->entries.items[i].value : value;
        const char *text = NULL;
        DSC_TRY(dsc_bind_scalar(b->arena, key, item, (void *)&text, b->err));
        if (!DSC_PUSH(b->arena, *list, text)) return dsc_no_memory(b->err);
    }
    return DSC_OK;
}

static dsc_status bind_leaf(const binder *b, const dsc_key *key, const dsc_value *value, char *base) {
    if (value->kind == DSC_VALUE_NULL && (key->traits & DSC_KEY_NULLABLE)) return DSC_OK;
    if (key->auto_offset && value->kind == DSC_VALUE_SCALAR && !strcmp(value->text, "auto")) {
        *(bool *)(base + key->auto_offset) = true;
        return DSC_OK;
    }
    void *field = base + key->offset;
    if (key->kind == DSC_KEY_TEXTS) return bind_texts(b, key, value, field);
    if (key->kind == DSC_KEY_INTEGERS || key->kind == DSC_KEY_REALS) return bind_numbers(b, key, value, field);
    if (key->piecewise_offset && value->kind == DSC_VALUE_LIST && value->entries.count)
        return dsc_bind_piecewise(b->arena, key, value, (dsc_spec *)base, b->err);
    return dsc_bind_scalar(b->arena, key, value, field, b->err);
}

static dsc_status bind_default(const binder *b, const dsc_key *parent, const dsc_key *key, dsc_origin origin,
                               char *base) {
    if (key->same_as) {
        const dsc_key *sibling = dsc_key_child(parent, key->same_as, strlen(key->same_as));
        memcpy(base + key->offset, base + sibling->offset, sizeof(int64_t));
        return DSC_OK;
    }
    if (!key->fallback) return dsc_reject_at(b->err, origin, "the key '%s' is missing", key->path);
    const dsc_value value = {.kind = strcmp(key->fallback, "null") ? DSC_VALUE_SCALAR : DSC_VALUE_NULL,
                             .text = key->fallback};
    return bind_leaf(b, key, &value, base);
}

static dsc_status reject_unknown(const binder *b, const dsc_key *parent, const dsc_entry *entry) {
    const char *feature = dsc_unsupported_feature(entry->key);
    if (feature) return dsc_reject_at(b->err, entry->origin, "'%.64s': %s is not supported", entry->key, feature);
    dsc_suggestion suggestion = {.typed = entry->key};
    for (const dsc_key *key = NULL; (key = dsc_key_next_child(parent, key));)
        dsc_suggestion_offer(&suggestion, dsc_key_name(key));
    for (size_t i = 0; i < dsc_key_count; i++) /* the right name in the wrong place */
        if (!strcmp(dsc_key_name(&dsc_keys[i]), entry->key)) {
            suggestion = (dsc_suggestion){.typed = entry->key, .nearest = dsc_keys[i].path};
            break;
        }
    return dsc_reject_near(b->err, entry->origin, &suggestion, "unknown key '%.64s'%s%s", entry->key,
                           parent ? " in " : "", parent ? parent->path : "");
}

static dsc_status bind_map(const binder *b, const dsc_key *parent, const dsc_value *map, char *base);

static dsc_status bind_layers(const binder *b, const dsc_key *key, const dsc_value *list, dsc_model_spec *model) {
    if (list->kind != DSC_VALUE_LIST || !list->entries.count) return dsc_reject_value(b->arena, key, list, b->err);
    int64_t total = 0;
    for (size_t i = 0; i < list->entries.count; i++) {
        const dsc_entry *entry = &list->entries.items[i];
        dsc_layer_spec layer = {0};
        if (entry->value->kind != DSC_VALUE_MAP)
            return dsc_reject_at(b->err, entry->origin, "a layer must be a mapping, with 'attention' and 'ffn'");
        DSC_TRY(bind_map(b, key, entry->value, (char *)&layer));
        total += layer.repeat;
        if (total > DSC_LAYER_LIMIT)
            return dsc_reject_at(b->err, entry->origin, "the model passes the limit of %d layers", DSC_LAYER_LIMIT);
        if (!DSC_PUSH(b->arena, model->layers, layer)) return dsc_no_memory(b->err);
    }
    return DSC_OK;
}

static dsc_status bind_section(const binder *b, const dsc_key *key, const dsc_value *value, char *base) {
    if (value->kind != DSC_VALUE_MAP && value->kind != DSC_VALUE_NULL)
        return dsc_reject_value(b->arena, key, value, b->err);
    if (key->traits & DSC_KEY_LOCATED) *(dsc_loc *)(base + key->offset) = value->origin.loc;
    return bind_map(b, key, value, base);
}

static dsc_status bind_key(const binder *b, const dsc_key *parent, const dsc_key *key, const dsc_value *map,
                           char *base) {
    const dsc_entry *entry = dsc_value_entry(map, dsc_key_name(key), strlen(dsc_key_name(key)));
    if (!b->with_model && !strcmp(key->path, "model")) return DSC_OK;
    if (!dsc_key_applies(key, base)) {
        if (!entry || entry->value->kind == DSC_VALUE_NULL) return DSC_OK;
        return dsc_reject_at(b->err, entry->origin, "'%s' needs an ffn of 'type: moe'", entry->key);
    }
    if (key->kind == DSC_KEY_SECTION)
        return bind_section(b, key, entry ? entry->value : &(dsc_value){.origin = map->origin}, base);
    if (!entry) return bind_default(b, parent, key, map->origin, base);
    if (key->kind == DSC_KEY_LAYERS) return bind_layers(b, key, entry->value, &((dsc_spec *)base)->model);
    return bind_leaf(b, key, entry->value, base);
}

/* Before the block's other keys, since a type that dsc lacks brings keys that it does not know. */
static dsc_status check_type(const binder *b, const dsc_key *parent, const dsc_value *map) {
    const dsc_key *key = dsc_key_child(parent, "type", strlen("type"));
    const dsc_value *type = key ? dsc_value_find(map, "type") : NULL;
    if (!type || type->kind != DSC_VALUE_SCALAR || dsc_parse_choice(key, type->text, &(int){0})) return DSC_OK;
    dsc_text choices = {.arena = b->arena};
    dsc_key_describe(key, &choices);
    return dsc_reject_at(b->err, type->origin, "%s of type '%.64s' is not supported; type must be %s",
                         dsc_key_name(parent), type->text, dsc_text_string(&choices));
}

static dsc_status bind_map(const binder *b, const dsc_key *parent, const dsc_value *map, char *base) {
    DSC_TRY(check_type(b, parent, map));
    for (size_t i = 0; i < map->entries.count; i++) {
        const dsc_entry *entry = &map->entries.items[i];
        if (!dsc_key_child(parent, entry->key, strlen(entry->key))) return reject_unknown(b, parent, entry);
    }
    for (const dsc_key *key = NULL; (key = dsc_key_next_child(parent, key));)
        DSC_TRY(bind_key(b, parent, key, map, base));
    return DSC_OK;
}

dsc_status dsc_bind_spec(dsc_arena *arena, const dsc_value *root, bool with_model, dsc_spec *spec, dsc_error *err) {
    /* First, because a newer format has keys that this one lacks. */
    const dsc_value *version = dsc_value_find(root, "version");
    if (version && version->text && strtod(version->text, NULL) > DSC_SPEC_VERSION)
        return dsc_reject_at(err, version->origin, "spec version %.20s needs a newer dsc; this one reads version %d",
                             version->text, DSC_SPEC_VERSION);
    *spec = (dsc_spec){.source = root};
    return bind_map(&(binder){arena, err, with_model}, NULL, root, (char *)spec);
}
