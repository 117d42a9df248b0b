/* Writes nested blocks of C, for either target. A value is named once, in the outermost block that can compute it. */
#ifndef DSC_CODEGEN_FUSED_CODE_H
#define DSC_CODEGEN_FUSED_CODE_H

#include "ir/support/table.h"
#include "ir/support/text.h"

enum { DSC_MAX_BLOCKS = 96 };

typedef struct {
    const char *text; /* a name or a literal */
    int depth;        /* of the block that it lives in */
    uint32_t block;
} dsc_value;

typedef struct {
    dsc_arena *arena;
    const char *index_type;
    struct {
        dsc_text text;
        uint32_t number;
    } blocks[DSC_MAX_BLOCKS];
    int depth, margin; /* the margin is how deep block 0 is indented */
    uint32_t block_count, name_count;
    dsc_table known;
    bool failed; /* memory ran out */
} dsc_code;

void dsc_code_start(dsc_code *code, dsc_arena *arena, const char *index_type, int margin);
/* Appends block 0, which is the only one still open. */
void dsc_code_finish(dsc_code *code, dsc_text *out);

const char *dsc_code_text(dsc_code *code, const char *format, ...) DSC_PRINTF(2); /* never NULL */
/* Opens a block under a header such as "for (...)". The caller keeps the depth below DSC_MAX_BLOCKS. */
void dsc_code_open(dsc_code *code, const char *header);
void dsc_code_close(dsc_code *code);
void dsc_code_line(dsc_code *code, const char *format, ...) DSC_PRINTF(2); /* in the innermost block */

/* Something that the block at `depth` defines, such as its loop's counter. */
dsc_value dsc_code_value(const dsc_code *code, int depth, const char *text);
const char *dsc_code_name(dsc_code *code, const char *prefix); /* a new one */
/* `depth` is that of the innermost value in the expression, which has no side effect. */
dsc_value dsc_code_let(dsc_code *code, const char *type, int depth, const char *format, ...) DSC_PRINTF(4);

/* Keeps a value under a key for as long as its block is open. */
void dsc_code_remember(dsc_code *code, const char *key, dsc_value value);
bool dsc_code_recall(const dsc_code *code, const char *key, dsc_value *value);

#endif
