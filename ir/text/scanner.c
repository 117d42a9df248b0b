#include "ir/text/scanner.h"

#include "ir/graph.h"
#include "ir/support/suggest.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

dsc_scanner dsc_scanner_start(dsc_arena *arena, const char *file, dsc_bytes text, dsc_error *err) {
    text = dsc_without_bom(text);
    dsc_scanner s = {.arena = arena,
                     .at = text.data,
                     .end = text.data + text.size,
                     .line_start = text.data,
                     .file = dsc_arena_string(arena, file, strlen(file)),
                     .line = 1,
                     .nodes = {.arena = arena},
                     .err = err};
    if (!s.file) dsc_scan_no_memory(&s);
    return s;
}

static void skip_blanks(dsc_scanner *s) {
    while (s->at < s->end && (*s->at == ' ' || *s->at == '\t' || *s->at == '\r')) s->at++;
    if (s->at < s->end && *s->at == '#')
        while (s->at < s->end && *s->at != '\n' && *s->at != '\r') s->at++;
    while (s->at < s->end && *s->at == '\r') s->at++;
}

dsc_loc dsc_scan_loc(dsc_scanner *s) {
    skip_blanks(s);
    return (dsc_loc){s->file, s->line, (uint32_t)(s->at - s->line_start) + 1};
}

void dsc_scan_reject(dsc_scanner *s, dsc_loc loc, const char *format, ...) {
    s->at = s->end;
    if (s->status != DSC_OK) return;
    va_list args;
    va_start(args, format);
    dsc_error_vset(s->err, loc, format, args);
    va_end(args);
    s->status = DSC_BAD_INPUT;
}

void dsc_scan_no_memory(dsc_scanner *s) {
    s->at = s->end;
    if (s->status == DSC_OK) s->status = dsc_no_memory(s->err);
}

bool dsc_scan_sees(dsc_scanner *s, char next) {
    skip_blanks(s);
    return s->at < s->end && *s->at == next;
}

bool dsc_scan_statement(dsc_scanner *s) {
    while (dsc_scan_sees(s, '\n')) {
        s->line_start = ++s->at;
        s->line++;
    }
    return s->at < s->end && s->status == DSC_OK;
}

void dsc_scan_line_end(dsc_scanner *s) {
    if (!dsc_scan_sees(s, '\n') && s->at < s->end) dsc_scan_reject(s, dsc_scan_loc(s), "expected the end of the line");
}

static bool is_in_word(char c) { return isalnum((unsigned char)c) || c == '_' || c == '.'; }

bool dsc_scan_accept(dsc_scanner *s, const char *token) {
    skip_blanks(s);
    const size_t length = strlen(token), left = (size_t)(s->end - s->at);
    if (length > left || memcmp(s->at, token, length) != 0) return false;
    if (is_in_word(*token) && length < left && is_in_word(s->at[length])) return false;
    s->at += length;
    return true;
}

void dsc_scan_expect(dsc_scanner *s, const char *token) {
    if (!dsc_scan_accept(s, token)) dsc_scan_reject(s, dsc_scan_loc(s), "expected '%s'", token);
}

static dsc_bytes scan_run(dsc_scanner *s, bool with_signs) {
    skip_blanks(s);
    const char *start = s->at;
    while (s->at < s->end && (is_in_word(*s->at) || (with_signs && (*s->at == '-' || *s->at == '+')))) s->at++;
    return (dsc_bytes){start, (size_t)(s->at - start)};
}

dsc_bytes dsc_scan_word(dsc_scanner *s) { return scan_run(s, false); }

/* The next token as a string; empty if it is too long to be a keyword or a number. */
static dsc_label scan_short(dsc_scanner *s) {
    const dsc_bytes run = scan_run(s, true);
    dsc_label token = {0};
    if (run.size < sizeof token.text) memcpy(token.text, run.data, run.size);
    return token;
}

int dsc_scan_choice(dsc_scanner *s, const char *kind, const char *(*name)(int), int count) {
    const dsc_loc loc = dsc_scan_loc(s);
    const dsc_label token = scan_short(s);
    for (int i = 0; i < count; i++)
        if (!strcmp(name(i), token.text)) return i;
    if (s->status != DSC_OK) return 0;
    dsc_suggestion suggestion = {.typed = token.text};
    for (int i = 0; i < count; i++) dsc_suggestion_offer(&suggestion, name(i));
    dsc_scan_reject(s, loc, "unknown %s '%s'", kind, token.text);
    dsc_suggestion_append(&suggestion, s->err);
    return 0;
}

int64_t dsc_scan_integer(dsc_scanner *s, int64_t lowest, int64_t highest) {
    const dsc_loc loc = dsc_scan_loc(s);
    const dsc_label token = scan_short(s);
    char *end;
    errno = 0;
    const int64_t value = strtoll(token.text, &end, 10);
    if (*token.text && !*end && !errno && value >= lowest && value <= highest) return value;
    dsc_scan_reject(s, loc, "expected a whole number from %" PRId64 " to %" PRId64, lowest, highest);
    return lowest;
}

double dsc_scan_real(dsc_scanner *s) {
    const dsc_loc loc = dsc_scan_loc(s);
    const dsc_label token = scan_short(s);
    char *end;
    const double value = strtod(token.text, &end);
    if (*token.text && !*end && !isnan(value)) return value;
    dsc_scan_reject(s, loc, "expected a number");
    return 0;
}

/* The character after a backslash, or 0 if there is no valid escape. */
static char scan_escape(dsc_scanner *s) {
    if (s->at < s->end && (*s->at == '"' || *s->at == '\\')) return *s->at++;
    if (s->end - s->at < 3 || *s->at != 'x' || !isxdigit((unsigned char)s->at[1]) || !isxdigit((unsigned char)s->at[2]))
        return 0;
    s->at += 3;
    return (char)strtol((char[]){s->at[-2], s->at[-1], 0}, NULL, 16);
}

const char *dsc_scan_string(dsc_scanner *s) {
    const dsc_loc loc = dsc_scan_loc(s);
    dsc_scan_expect(s, "\"");
    char text[PATH_MAX];
    for (size_t length = 0; s->at < s->end && *s->at != '\n' && length < sizeof text; length++) {
        text[length] = *s->at++;
        if (text[length] == '"') {
            const char *copy = dsc_arena_string(s->arena, text, length);
            if (!copy) dsc_scan_no_memory(s);
            return copy ? copy : "";
        }
        if (text[length] == '\\') text[length] = scan_escape(s);
        if (!text[length]) break;
    }
    dsc_scan_reject(s, loc, "a string must end on its line within %d bytes; its escapes are \\\", \\\\ and \\xHH",
                    PATH_MAX);
    return "";
}

dsc_node *dsc_scan_node(dsc_scanner *s) {
    const dsc_loc loc = dsc_scan_loc(s);
    dsc_scan_expect(s, "%");
    const dsc_bytes label = dsc_scan_word(s);
    dsc_node *node = dsc_table_get(&s->nodes, label.data, label.size);
    if (!node) dsc_scan_reject(s, loc, "%%%.*s is not defined above", (int)label.size, label.data);
    return node;
}

static const char *dtype_name(int i) { return dsc_dtype_name((dsc_dtype)i); }
static const char *scaling_name(int i) { return dsc_scaling_name((dsc_scaling)(i + 1)); }

static void scan_dims(dsc_scanner *s, dsc_type *type) {
    do type->dims[type->rank++] = dsc_scan_integer(s, 1, DSC_MAX_ELEMENTS);
    while (type->rank < DSC_MAX_RANK && dsc_scan_accept(s, ","));
    if (dsc_scan_sees(s, ',')) dsc_scan_reject(s, dsc_scan_loc(s), "a tensor has at most %d axes", DSC_MAX_RANK);
    dsc_scan_expect(s, "]");
}

dsc_group dsc_scan_group(dsc_scanner *s) {
    const dsc_loc loc = dsc_scan_loc(s);
    const dsc_label token = scan_short(s);
    const dsc_group group = dsc_group_parse(token.text, strlen(token.text));
    if (group != DSC_GROUP_COUNT) return group;
    dsc_scan_reject(s, loc, "unknown group '%s'", token.text);
    return DSC_GROUP_SELF;
}

/* Here the order of the axes counts, so "tp.cp" is no group. */
static dsc_split scan_split(dsc_scanner *s) {
    const dsc_loc loc = dsc_scan_loc(s);
    const dsc_label token = scan_short(s);
    const char *rest = token.text;
    dsc_split split = {0};
    for (int i = 0; i < DSC_MAX_SPLITS; i++) {
        const size_t length = strcspn(rest, ".");
        const dsc_group axis = dsc_group_parse(rest, length);
        if (axis != DSC_GROUP_CP && axis != DSC_GROUP_TP && axis != DSC_GROUP_EP) break;
        split.by[i] = (uint8_t)axis;
        if (!rest[length]) return split;
        rest += length + 1;
    }
    dsc_scan_reject(s, loc, "a dimension is split by cp, tp or ep, or by two of them as in cp.tp, not by '%s'",
                    token.text);
    return split;
}

static void scan_sharding_field(dsc_scanner *s, dsc_sharding *sharding) {
    const dsc_loc loc = dsc_scan_loc(s);
    uint8_t *group = dsc_scan_accept(s, "partial") ? &sharding->partial
                     : dsc_scan_accept(s, "flat")  ? &sharding->flat
                                                   : NULL;
    dsc_split *split = group ? NULL : &sharding->dims[dsc_scan_integer(s, 0, DSC_MAX_RANK - 1)];
    if (group ? *group : split->by[0]) dsc_scan_reject(s, loc, "this is given twice");
    dsc_scan_expect(s, ":");
    if (group)
        *group = (uint8_t)dsc_scan_group(s);
    else
        *split = scan_split(s);
}

static dsc_sharding scan_sharding(dsc_scanner *s, int rank) {
    const dsc_loc loc = dsc_scan_loc(s);
    dsc_sharding sharding = {0};
    if (!dsc_scan_accept(s, "{")) return sharding;
    do scan_sharding_field(s, &sharding);
    while (dsc_scan_accept(s, ","));
    dsc_scan_expect(s, "}");
    /* A flat shard is a vector, whose splits count the dimensions of the whole tensor. */
    if (!dsc_sharding_is_valid(&sharding, sharding.flat ? DSC_MAX_RANK : rank))
        dsc_scan_reject(s, loc,
                        "this sharding is impossible: it needs dimensions that the tensor has, each axis of the "
                        "mesh at most once, and ep without dp, cp or tp");
    return sharding;
}

dsc_type dsc_scan_type(dsc_scanner *s) {
    dsc_type type = {.dtype = (dsc_dtype)dsc_scan_choice(s, "element type", dtype_name, DSC_DTYPE_COUNT)};
    if (dsc_scan_accept(s, "<")) {
        type.scaling = (dsc_scaling)(1 + dsc_scan_choice(s, "scaling", scaling_name, DSC_SCALING_COUNT - 1));
        dsc_scan_expect(s, ">");
    }
    dsc_scan_expect(s, "[");
    if (dsc_scan_sees(s, '%')) {
        type.route = dsc_scan_node(s);
        dsc_scan_expect(s, ":");
    }
    if (type.route || !dsc_scan_accept(s, "]")) scan_dims(s, &type);
    type.sharding = scan_sharding(s, type.rank);
    return type;
}

dsc_type dsc_scan_shape(dsc_scanner *s) {
    dsc_type shape = {0};
    dsc_scan_expect(s, "[");
    if (!dsc_scan_accept(s, "]")) scan_dims(s, &shape);
    return shape;
}

int dsc_scan_enum(dsc_scanner *s, dsc_attr_kind kind) {
    if (kind == DSC_KIND_GROUP) return (int)dsc_scan_group(s);
    const dsc_enum *values = dsc_kind_enum(kind);
    return dsc_scan_choice(s, values->noun, values->name, values->count);
}

dsc_phase dsc_scan_phase(dsc_scanner *s) { return (dsc_phase)dsc_scan_enum(s, DSC_KIND_PHASE); }
