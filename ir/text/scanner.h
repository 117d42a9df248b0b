/* Reads IR text, which has a statement a line. The first error is kept and ends the text, so callers check once. */
#ifndef DSC_IR_TEXT_SCANNER_H
#define DSC_IR_TEXT_SCANNER_H

#include "ir/op.h"
#include "ir/program/program.h"
#include "ir/support/table.h"

typedef struct {
    dsc_arena *arena;
    const char *at, *end, *line_start;
    const char *file;
    uint32_t line;
    size_t slot_places; /* so far: each invocation has one for each activation slot of its program */
    dsc_table nodes;    /* by label */
    dsc_status status;
    dsc_error *err;
} dsc_scanner;

dsc_scanner dsc_scanner_start(dsc_arena *arena, const char *file, dsc_bytes text, dsc_error *err);
dsc_loc dsc_scan_loc(dsc_scanner *s); /* of the next token */
void dsc_scan_reject(dsc_scanner *s, dsc_loc loc, const char *format, ...) DSC_PRINTF(3);
void dsc_scan_no_memory(dsc_scanner *s);

/* Skips blank lines and comments. False at the end of the text or after an error. */
bool dsc_scan_statement(dsc_scanner *s);
void dsc_scan_line_end(dsc_scanner *s);
bool dsc_scan_sees(dsc_scanner *s, char next);
/* A keyword or a mark. */
bool dsc_scan_accept(dsc_scanner *s, const char *token);
void dsc_scan_expect(dsc_scanner *s, const char *token);

dsc_bytes dsc_scan_word(dsc_scanner *s); /* letters, digits, '_' and '.'; may be empty */
/* One of name(0) to name(count - 1). `kind` says in an error what it is. */
int dsc_scan_choice(dsc_scanner *s, const char *kind, const char *(*name)(int), int count);
int64_t dsc_scan_integer(dsc_scanner *s, int64_t lowest, int64_t highest);
double dsc_scan_real(dsc_scanner *s);
const char *dsc_scan_string(dsc_scanner *s);
dsc_node *dsc_scan_node(dsc_scanner *s); /* NULL after an error */
dsc_type dsc_scan_type(dsc_scanner *s);
dsc_type dsc_scan_shape(dsc_scanner *s); /* as in [8,64] */
int dsc_scan_enum(dsc_scanner *s, dsc_attr_kind kind);
dsc_group dsc_scan_group(dsc_scanner *s);
dsc_phase dsc_scan_phase(dsc_scanner *s);

void dsc_layout_print(const dsc_layout *layout, dsc_text *out);
dsc_layout dsc_scan_layout(dsc_scanner *s); /* what follows the keyword `layout` */
/* What follows the keyword `program`. Gives true if it ends at that keyword again, and not at the end of the text. */
bool dsc_scan_program(dsc_scanner *s, dsc_program *program);

#endif
