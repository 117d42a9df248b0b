#include "frontend/spec/json.h"

#include "frontend/spec/keys.h"

#include <float.h>

static json_t *real_json(double value) { return dsc_json_number(value, DBL_DECIMAL_DIG); }

static json_t *points_json(const dsc_piecewise *points) {
    json_t *all = json_array();
    for (const dsc_point *point = points->items; point < points->items + points->count; point++) {
        json_t *one = json_pack("{s:I, s:o}", point->by_tokens ? "tokens" : "step", (json_int_t)point->at, "value",
                                real_json(point->value));
        if (point->ramp) dsc_json_set(&one, "ramp", json_string(dsc_ramp_names[point->ramp]));
        if (point->increment) dsc_json_set(&one, "increment", json_integer(point->increment));
        dsc_json_append(&all, one);
    }
    return all;
}

/* These three give null for an empty list. */
static json_t *integers_json(const dsc_integer_list *list) {
    json_t *all = list->count ? json_array() : json_null();
    for (size_t i = 0; i < list->count; i++) dsc_json_append(&all, json_integer(list->items[i]));
    return all;
}

static json_t *reals_json(const dsc_real_list *list) {
    json_t *all = list->count ? json_array() : json_null();
    for (size_t i = 0; i < list->count; i++) dsc_json_append(&all, real_json(list->items[i]));
    return all;
}

static json_t *texts_json(const dsc_names *list) {
    json_t *all = list->count ? json_array() : json_null();
    for (size_t i = 0; i < list->count; i++) dsc_json_append(&all, dsc_json_string(list->items[i]));
    return all;
}

static json_t *leaf_json(const dsc_key *key, const char *base) {
    if (key->auto_offset && *(const bool *)(base + key->auto_offset)) return json_string("auto");
    const dsc_piecewise *points = dsc_key_points(key, base);
    if (points) return points_json(points);
    const void *field = base + key->offset;
    switch (key->kind) {
    case DSC_KEY_REAL: return real_json(*(const double *)field);
    case DSC_KEY_BOOL: return json_boolean(*(const bool *)field);
    case DSC_KEY_CHOICE: return json_string(key->choices[*(const int *)field]);
    case DSC_KEY_TEXT: return *(const char *const *)field ? dsc_json_string(*(const char *const *)field) : json_null();
    case DSC_KEY_INTEGERS: return integers_json(field);
    case DSC_KEY_REALS: return reals_json(field);
    case DSC_KEY_TEXTS: return texts_json(field);
    case DSC_KEY_BYTES:
    case DSC_KEY_TOKENS: return *(const int64_t *)field ? json_integer(*(const int64_t *)field) : json_null();
    default: return json_integer(*(const int64_t *)field);
    }
}

static json_t *section_json(const dsc_key *parent, const void *base) {
    json_t *section = json_object();
    for (const dsc_key *key = NULL; (key = dsc_key_next_child(parent, key));) {
        if (!dsc_key_applies(key, base)) continue;
        json_t *value;
        if (key->kind == DSC_KEY_LAYERS) {
            const dsc_model_spec *model = &((const dsc_spec *)base)->model;
            value = json_array();
            for (size_t i = 0; i < model->layers.count; i++)
                dsc_json_append(&value, section_json(key, &model->layers.items[i]));
        } else {
            value = key->kind == DSC_KEY_SECTION ? section_json(key, base) : leaf_json(key, base);
        }
        dsc_json_set(&section, dsc_key_name(key), value);
    }
    return section;
}

json_t *dsc_spec_json(const dsc_spec *spec) { return section_json(NULL, spec); }
