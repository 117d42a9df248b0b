#include "runtime/data/json_line.h"

#include "ir/support/numbers.h"
#include "ir/support/text.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_word(dsc_bytes word, const char *wanted) {
    return word.size == strlen(wanted) && !memcmp(word.data, wanted, word.size);
}

static bool is_long_integer(dsc_bytes word) {
    char *end;
    errno = 0;
    (void)strtoll(word.data, &end, 10);
    return errno == ERANGE && end == word.data + word.size;
}

static bool is_not_finite(dsc_bytes word) {
    char *end;
    if (is_word(word, "NaN") || is_word(word, "Infinity") || is_word(word, "-Infinity")) return true;
    return isinf(strtod(word.data, &end)) && end == word.data + word.size && strchr("0123456789", end[-1]);
}

/* Rewrites the numbers that Jansson cannot hold. As a string, a hash or a large answer keeps every digit. */
static bool rewrite_numbers(dsc_bytes line, bool has_integers, dsc_text *out) {
    bool in_string = false, is_changed = false;
    for (size_t at = 0, size; at < line.size; at += size) {
        const char *next = line.data + at;
        const dsc_bytes word = {next, in_string ? 0 : strspn(next, "+-.0123456789eENaInfity")};
        const bool needs_quotes = word.size && has_integers && is_long_integer(word);
        const bool is_null = word.size && !needs_quotes && is_not_finite(word);
        size = word.size ? word.size : *next == '\\' && at + 1 < line.size ? 2 : 1;
        in_string ^= *next == '"';
        is_changed |= needs_quotes || is_null;
        dsc_text_append(out, "\"", needs_quotes);
        dsc_text_append(out, is_null ? "null" : next, is_null ? strlen("null") : size);
        dsc_text_append(out, "\"", needs_quotes);
    }
    return is_changed;
}

dsc_status dsc_parse_json_line(dsc_bytes line, size_t flags, dsc_loc loc, json_t **value, dsc_error *err) {
    json_error_t cause;
    flags |= JSON_DECODE_ANY | JSON_ALLOW_NUL;
    *value = json_loadb(line.data, line.size, flags, &cause);
    if (*value) return DSC_OK;
    dsc_arena scratch = {0};
    dsc_text rewritten = {.arena = &scratch};
    if (rewrite_numbers(line, !(flags & JSON_DECODE_INT_AS_REAL), &rewritten) && !rewritten.failed)
        *value = json_loadb(rewritten.data, rewritten.length, flags, &cause);
    dsc_arena_release(&scratch);
    if (*value) return DSC_OK;
    if (rewritten.failed || json_error_code(&cause) == json_error_out_of_memory) return dsc_no_memory(err);
    loc.column = (uint32_t)dsc_max(cause.column, 1);
    const bool opens_array = loc.line == 1 && *line.data == '[';
    return dsc_reject(err, loc, "this line is not a JSON record: %s%s", cause.text,
                      opens_array ? "; jq -c '.[]' turns a JSON array into lines" : "");
}

/* Moves past blanks, and then past `wanted` if that comes next. */
static bool accept(const char **at, const char *end, char wanted) {
    while (*at < end && **at && strchr(" \t\r\n", **at)) ++*at;
    const bool is_there = *at < end && **at == wanted;
    *at += is_there;
    return is_there;
}

/* As in {"key": */
static bool opens_object(const char *at, const char *end) {
    if (!accept(&at, end, '{') || !accept(&at, end, '"')) return false;
    while (at < end && *at != '"' && *at != '\n') at++;
    return accept(&at, end, '"') && accept(&at, end, ':');
}

bool dsc_looks_like_json(dsc_bytes start) {
    const char *at = start.data, *end = at + start.size;
    accept(&at, end, '[');
    if (opens_object(at, end)) return true;
    /* A comment may come first, or the rest of a record that `split` cut. */
    size_t records = 0, others = 0;
    for (at = start.data; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at)), *line_end = newline ? newline : end;
        if (opens_object(at, line_end))
            records++;
        else if (!accept(&at, line_end, '\n') && at < line_end)
            others++;
        at = line_end + !!newline;
    }
    return records && records >= others;
}
