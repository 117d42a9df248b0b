#include "codegen/emit.h"

#include "ir/support/embedded.h"
#include "ir/support/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

extern const dsc_embedded_file dsc_templates[];

static bool is_first_use(dsc_emitter *e, const char *name) {
    for (size_t i = 0; i < e->included.count; i++)
        if (e->included.items[i] == name) return false;
    if (!DSC_PUSH(e->arena, e->included, name)) e->text.failed = true;
    return !e->text.failed;
}

static void expand(dsc_emitter *e, const char *name, size_t length, bool repeats) {
    static const char include[] = "#include \"codegen/templates/";
    const dsc_embedded_file *file = dsc_templates;
    while (file->name && (strncmp(file->name, name, length) != 0 || file->name[length])) file++;
    if (!file->name) dsc_text_printf(&e->text, "#error \"there is no template %.*s\"\n", (int)length, name);
    if (!file->name || !(is_first_use(e, file->name) || repeats)) return;
    const char *rest = file->contents.data;
    for (const char *line; (line = strstr(rest, include)); rest = line + strcspn(line, "\n")) {
        dsc_text_append(&e->text, rest, (size_t)(line - rest));
        const char *path = line + strlen(include);
        expand(e, path, strcspn(path, "\""), false);
    }
    dsc_text_add(&e->text, rest);
}

void dsc_emit_template(dsc_emitter *e, const char *name) { expand(e, name, strlen(name), false); }
void dsc_repeat_template(dsc_emitter *e, const char *name) { expand(e, name, strlen(name), true); }

void dsc_define(dsc_emitter *e, const char *name, int64_t value) {
    dsc_text_printf(&e->text, "#define %s %" PRId64 "\n", name, value);
}

void dsc_define_real(dsc_emitter *e, const char *name, double value) {
    dsc_text_printf(&e->text, "#define %s %s\n", name, dsc_float_literal((float)value).text);
}

void dsc_define_operand(dsc_emitter *e, const char *name, const dsc_node *node) {
    dsc_define(e, name, dsc_region_operand_of(e->region, node));
}

void dsc_define_dtype(dsc_emitter *e, const char *name, dsc_dtype dtype) {
    static const char *const macros[DSC_DTYPE_COUNT] = {"DSC_F32", "DSC_BF16", "DSC_E4M3", "DSC_I32", "DSC_I64"};
    dsc_text_printf(&e->text, "#define %s %s\n", name, macros[dtype]);
}

dsc_literal dsc_float_literal(float value) {
    dsc_literal literal;
    char digits[24];
    snprintf(digits, sizeof digits, "%.9g", fabsf(value));
    const char *magnitude = isinf(value) ? "DSC_INFINITY" : digits;
    const char *suffix = isinf(value) ? "" : strpbrk(digits, ".e") ? "f" : ".0f";
    snprintf(literal.text, sizeof literal.text, signbit(value) ? "(-%s%s)" : "%s%s", magnitude, suffix);
    return literal;
}

void dsc_add_call(dsc_emitter *e, const char *entry, int64_t grid_x, int64_t grid_y, int64_t threads,
                  int64_t shared_bytes) {
    enum { POINTER_BYTES = 8 };
    dsc_call call = {.grid = {(uint32_t)dsc_min(grid_x, UINT32_MAX), (uint32_t)dsc_min(grid_y, UINT32_MAX), 1},
                     .threads = (uint32_t)threads,
                     .shared_bytes = (uint32_t)shared_bytes};
    snprintf(call.entry, sizeof call.entry, "%s", entry);
    const size_t count = e->region->operands.count;
    for (size_t i = 0; e->target->kind == DSC_TARGET_CUDA && i <= count; i++) {
        const dsc_field field = {.position = call.argument_bytes, .operand = i < count ? (int32_t)i : DSC_WORKSPACE};
        if (!DSC_PUSH(e->arena, call.fields, field)) e->text.failed = true;
        call.argument_bytes += POINTER_BYTES;
    }
    if (!DSC_PUSH(e->arena, e->kernel.calls, call)) e->text.failed = true;
}

dsc_status dsc_emit_loops(dsc_emitter *e, dsc_status (*emit_loop)(dsc_emitter *e, size_t index), size_t *count) {
    const dsc_region *whole = e->region;
    *count = 0;
    for (dsc_region loop = {0}; dsc_region_next_loop(whole, &loop);) {
        e->region = &loop;
        const dsc_status status = emit_loop(e, (*count)++);
        e->region = whole;
        DSC_TRY(status);
    }
    return DSC_OK;
}
