#include "frontend/spec/print.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* YAML 1.1 readers take 1e-06 for text, and 1.0e-06 for a number. */
static void print_real(double value, dsc_text *out) {
    dsc_text digits = {.arena = out->arena};
    dsc_text_real(&digits, value);
    out->failed |= digits.failed;
    const char *text = dsc_text_string(&digits);
    const size_t whole = strcspn(text, ".e");
    dsc_text_printf(out, "%.*s%s%s", (int)whole, text, text[whole] == 'e' ? ".0" : "", text + whole);
}

static void print_word(const char *word, dsc_text *out) {
    if (!word)
        dsc_text_add(out, "null");
    else if (word[strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789_-./")] || *word == '-' || !strcmp(word, "null"))
        dsc_text_quoted(out, word);
    else
        dsc_text_add(out, word);
}

static void print_integers(const dsc_integer_list *list, dsc_text *out) {
    for (size_t i = 0; i < list->count; i++) dsc_text_printf(out, "%s%" PRId64, i ? ", " : "[", list->items[i]);
    dsc_text_add(out, list->count ? "]" : "null");
}

static void print_reals(const dsc_real_list *list, dsc_text *out) {
    for (size_t i = 0; i < list->count; i++) {
        dsc_text_add(out, i ? ", " : "[");
        print_real(list->items[i], out);
    }
    dsc_text_add(out, list->count ? "]" : "null");
}

static void print_texts(const dsc_names *list, dsc_text *out) {
    for (size_t i = 0; i < list->count; i++) {
        dsc_text_add(out, i ? ", " : "[");
        dsc_text_quoted(out, list->items[i]);
    }
    dsc_text_add(out, list->count ? "]" : "null");
}

static void print_point(const dsc_point *point, dsc_text *out) {
    dsc_text_printf(out, "{%s: %" PRId64 ", value: ", point->by_tokens ? "tokens" : "step", point->at);
    if (point->value == trunc(point->value) && point->value < 1e9)
        dsc_text_printf(out, "%.0f", point->value);
    else
        print_real(point->value, out);
    if (point->ramp) dsc_text_printf(out, ", ramp: %s", dsc_ramp_names[point->ramp]);
    if (point->increment) dsc_text_printf(out, ", increment: %" PRId64, point->increment);
    dsc_text_add(out, "}");
}

static void print_piecewise(const dsc_piecewise *points, dsc_text *out) {
    for (size_t i = 0; i < points->count; i++) {
        dsc_text_add(out, i ? ", " : "[");
        print_point(&points->items[i], out);
    }
    dsc_text_add(out, "]");
}

static void print_leaf(const dsc_key *key, const char *base, dsc_text *out) {
    const void *field = base + key->offset;
    if (key->auto_offset && *(const bool *)(base + key->auto_offset)) {
        print_word("auto", out);
        return;
    }
    if (dsc_key_points(key, base)) {
        print_piecewise(dsc_key_points(key, base), out);
        return;
    }
    switch (key->kind) {
    case DSC_KEY_REAL: print_real(*(const double *)field, out); break;
    case DSC_KEY_BOOL: dsc_text_add(out, *(const bool *)field ? "true" : "false"); break;
    case DSC_KEY_CHOICE: print_word(key->choices[*(const int *)field], out); break;
    case DSC_KEY_TEXT: print_word(*(const char *const *)field, out); break;
    case DSC_KEY_INTEGERS: print_integers(field, out); break;
    case DSC_KEY_REALS: print_reals(field, out); break;
    case DSC_KEY_TEXTS: print_texts(field, out); break;
    default:
        if ((key->kind == DSC_KEY_BYTES || key->kind == DSC_KEY_TOKENS) && !*(const int64_t *)field)
            dsc_text_add(out, "null");
        else
            dsc_text_printf(out, "%" PRId64, *(const int64_t *)field);
    }
}

void dsc_spec_print_value(const dsc_key *key, const void *base, dsc_text *out) { print_leaf(key, base, out); }

static bool needs_version_2(const dsc_key *key, const void *base, dsc_arena *arena) {
    if (!(key->traits & DSC_KEY_SINCE_2)) return false;
    dsc_text value = {.arena = arena};
    print_leaf(key, base, &value);
    return value.failed || strcmp(dsc_text_string(&value), key->fallback) != 0;
}

static void print_yaml(const dsc_key *parent, const void *base, int indent, dsc_text *out) {
    bool opens_item = parent && parent->kind == DSC_KEY_LAYERS;
    for (const dsc_key *key = NULL; (key = dsc_key_next_child(parent, key)); opens_item = false) {
        if (!dsc_key_applies(key, base)) continue;
        if ((key->traits & DSC_KEY_SINCE_2) && !needs_version_2(key, base, out->arena)) continue;
        dsc_text_printf(out, "%*s%s:", indent, opens_item ? "- " : "", dsc_key_name(key));
        if (key->kind == DSC_KEY_SECTION) {
            dsc_text_add(out, "\n");
            print_yaml(key, base, indent + 2, out);
        } else if (key->kind == DSC_KEY_LAYERS) {
            const dsc_model_spec *model = &((const dsc_spec *)base)->model;
            dsc_text_add(out, "\n");
            for (size_t i = 0; i < model->layers.count; i++) print_yaml(key, &model->layers.items[i], indent + 4, out);
        } else if (dsc_key_points(key, base)) {
            for (size_t i = 0; i < dsc_key_points(key, base)->count; i++) {
                dsc_text_printf(out, "\n%*s", indent + 4, "- ");
                print_point(&dsc_key_points(key, base)->items[i], out);
            }
            dsc_text_add(out, "\n");
        } else {
            dsc_text_add(out, " ");
            print_leaf(key, base, out);
            dsc_text_add(out, "\n");
        }
    }
}

void dsc_spec_print(const dsc_spec *spec, dsc_text *out) {
    dsc_spec printed = *spec;
    for (const dsc_key *key = dsc_keys; key < dsc_keys + dsc_key_count; key++)
        if (!strchr(key->path, '*') && needs_version_2(key, spec, out->arena)) printed.version = 2;
    print_yaml(NULL, &printed, 0, out);
}

static void print_reference_row(const dsc_key *key, dsc_text *out) {
    const char *dot = strchr(key->path, '.');
    dsc_text_printf(out, "| `%s` | ", dot ? dot + 1 : key->path);
    dsc_key_describe(key, out);
    if (key->fallback || key->same_as)
        dsc_text_printf(out, " | %s`%s` | ", key->same_as ? "as " : "", key->same_as ? key->same_as : key->fallback);
    else
        dsc_text_add(out, " | required | ");
    if (key->flag) dsc_text_printf(out, "`%s` ", key->flag);
    dsc_text_printf(out, "| %s%s |\n", key->help, key->traits & DSC_KEY_MOE ? " (`moe` only)" : "");
}

void dsc_spec_print_reference(dsc_text *out) {
    static const char header[] = "| Key | Takes | Default | Flag | Meaning |\n|---|---|---|---|---|\n";
    dsc_text_add(out, header);
    for (const dsc_key *key = dsc_keys; key < dsc_keys + dsc_key_count; key++) {
        if (key->kind != DSC_KEY_SECTION && key->kind != DSC_KEY_LAYERS)
            print_reference_row(key, out);
        else if (key->help)
            dsc_text_printf(out, "\n### `%s`\n%s\n\n%s", key->path, key->help, header);
    }
}
