#include "frontend/spec/bind.h"

#include "frontend/spec/keys.h"
#include "frontend/spec/unsupported.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

_Static_assert(sizeof(dsc_precision) == sizeof(int), "choices are stored as int");

typedef struct {
    dsc_arena *arena;
    dsc_error *err;
    bool with_model;
} binder;

static dsc_status reject_value(const binder *b, const dsc_key *key, const dsc_value *value) {
    dsc_text text = {.arena = b->arena};
    dsc_key_describe(key, &text);
    dsc_text_add(&text, ", not ");
    if (value->kind == DSC_VALUE_SCALAR && *value->text)
        dsc_text_printf(&text, value->quoted ? "the text \"%.64s\"" : "'%.64s'", value->text);
    else if (!value->entries.count)
        dsc_text_add(&text, "empty");
    else
        dsc_text_add(&text, value->kind == DSC_VALUE_MAP ? "a mapping" : "a list");
    return dsc_reject_at(b->err, value->origin, "%s must be %s", dsc_key_name(key), dsc_text_string(&text));
}

/* Reads a decimal number made of `characters`, in which '_' may group digits, and moves *text past it. */
static bool scan_number(const char **text, const char *characters, long double *number) {
    char digits[64] = "";
    size_t length = 0;
    for (; **text && length + 1 < sizeof digits && (strchr(characters, **text) || (length && **text == '_')); ++*text)
        if (**text != '_') digits[length++] = **text;
    char *end = NULL;
    *number = strchr(characters, '.') ? strtod(digits, &end) : strtold(digits, &end);
    return length && !*end;
}

#define INTEGER_CHARACTERS "+-0123456789"
#define REAL_CHARACTERS INTEGER_CHARACTERS ".eE"

static bool in_range(const dsc_key *key, long double number) {
    return (key->traits & DSC_KEY_ABOVE_MIN ? number > key->min : number >= key->min) &&
           (key->traits & DSC_KEY_BELOW_MAX ? number < key->max : number <= key->max);
}

static bool parse_integer(const dsc_key *key, const char *text, int64_t *field) {
    long double number = 0;
    if (!scan_number(&text, INTEGER_CHARACTERS, &number) || *text || !in_range(key, number)) return false;
    *field = (int64_t)number;
    return true;
}

static bool parse_real(const dsc_key *key, const char *text, double *field) {
    long double number = 0;
    if (!scan_number(&text, REAL_CHARACTERS, &number) || *text || !in_range(key, number)) return false;
    *field = (double)number;
    return true;
}

typedef struct {
    const char *name;
    double size;
} unit;

static const unit byte_units[] = {{"", 1},      {"B", 1},        {"kB", 1e3},     {"MB", 1e6},     {"GB", 1e9},
                                  {"TB", 1e12}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40},
                                  {0}};
static const unit token_units[] = {{"", 1}, {"K", 1e3}, {"M", 1e6}, {"B", 1e9}, {"T", 1e12}, {0}};

static bool parse_amount(const dsc_key *key, const unit *units, const char *text, int64_t *field) {
    long double number = 0;
    if (!scan_number(&text, REAL_CHARACTERS, &number)) return false;
    text += strspn(text, " ");
    for (; units->name; units++)
        if (!strcasecmp(text, units->name) && in_range(key, number * units->size)) {
            *field = llroundl(number * units->size);
            return true;
        }
    return false;
}

bool dsc_parse_bytes(const dsc_key *key, const char *text, int64_t *field) {
    return parse_amount(key, byte_units, text, field);
}

static bool parse_bool(const char *text, bool *field) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < DSC_COUNT(words); i++)
        if (!strcasecmp(text, words[i])) {
            *field = i % 2;
            return true;
        }
    return false;
}

static bool parse_choice(const dsc_key *key, const char *text, int *field) {
    for (*field = 0; key->choices[*field]; ++*field)
        if (!strcmp(text, key->choices[*field])) return true;
    return false;
}

bool dsc_is_spec_text(const char *text) {
    for (const char *c = text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f) return false;
    return *text;
}

static bool parse_text(const dsc_key *key, const char *text, const char **field) {
    *field = text;
    return dsc_is_spec_text(text) && (!key->choices || parse_choice(key, text, &(int){0}));
}

static bool parse_scalar(const dsc_key *key, const dsc_value *value, void *field) {
    if (value->kind != DSC_VALUE_SCALAR) return false;
    switch (key->kind) {
    case DSC_KEY_CHOICE: return parse_choice(key, value->text, field);
    case DSC_KEY_TEXTS:
    case DSC_KEY_TEXT: return parse_text(key, value->text, field);
    case DSC_KEY_BYTES: return dsc_parse_bytes(key, value->text, field);
    case DSC_KEY_TOKENS: return parse_amount(key, token_units, value->text, field);
    case DSC_KEY_REALS:
    case DSC_KEY_REAL: return !value->quoted && parse_real(key, value->text, field);
    case DSC_KEY_BOOL: return !value->quoted && parse_bool(value->text, field);
    default: return !value->quoted && parse_integer(key, value->text, field);
    }
}

dsc_status dsc_bind_scalar(dsc_arena *arena, const dsc_key *key, const dsc_value *value, void *field, dsc_error *err) {
    return parse_scalar(key, value, field) ? DSC_OK : reject_value(&(binder){.arena = arena, .err = err}, key, value);
}

/* A list, or "3,4,5" as a flag gives it. */
static dsc_status bind_numbers(const binder *b, const dsc_key *key, const dsc_value *value, void *list) {
    if (value->kind == DSC_VALUE_SCALAR) {
        const char *text = dsc_arena_printf(b->arena, "[%s]", value->text);
        if (!text) return dsc_no_memory(b->err);
        DSC_TRY(
            dsc_read_yaml(b->arena, value->origin.loc.file, false, (dsc_bytes){text, strlen(text)}, &value, b->err));
    }
    if (value->kind != DSC_VALUE_LIST) return reject_value(b, key, value);
    for (size_t i = 0; i < value->entries.count; i++) {
        const dsc_value *item = value->entries.items[i].value;
        union {
            int64_t integer;
            double real;
        } number = {0};
        if (!parse_scalar(key, item, &number)) return reject_value(b, key, item);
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
        if (!parse_scalar(key, item, (void *)&text)) return reject_value(b, key, item);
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
    if (list->kind != DSC_VALUE_LIST || !list->entries.count) return reject_value(b, key, list);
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
    if (value->kind != DSC_VALUE_MAP && value->kind != DSC_VALUE_NULL) return reject_value(b, key, value);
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
    if (!type || type->kind != DSC_VALUE_SCALAR || parse_choice(key, type->text, &(int){0})) return DSC_OK;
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
