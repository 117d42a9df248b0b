/* The plan of a fused loop. A loop nest visits each position of one shape within a row and keeps some nodes' values.
 * Every other node is computed wherever it is wanted. A later loop nest may read what an earlier one kept of the same
 * row. */
#ifndef DSC_CODEGEN_FUSED_LOOP_NESTS_H
#define DSC_CODEGEN_FUSED_LOOP_NESTS_H

#include "codegen/emit.h"

typedef enum {
    DSC_NOT_KEPT,
    DSC_KEPT_BY_ELEMENT,
    DSC_KEPT_BY_LINE,   /* the loop nest visits its input, and the target then reduces each line of that */
    DSC_KEPT_BY_BLOCK,  /* the loop nest visits its input, and the target then quantizes each block of that */
    DSC_KEPT_BY_COLUMN, /* a sum of each group of rows: the loop nest visits those, and the target adds them in order */
} dsc_keeping;

typedef struct {
    dsc_keeping keeping;
    size_t nest;
    bool in_memory; /* else a kept node's row is own->kept<member> */
} dsc_member;

typedef struct {
    const dsc_type *shape;
    int first_axis; /* that lies within a row */
    DSC_LIST(const dsc_node *) nodes;
} dsc_loop_nest;

typedef struct {
    const dsc_region *region;
    dsc_member *members;
    DSC_LIST(dsc_loop_nest) nests;
    int64_t rows;
    const dsc_node *route; /* whose last offset is the number of rows at run time, or NULL */
    bool quantizes;        /* then there is one loop nest */
    bool reduces_lines;
    int64_t row_group; /* rows that one worker must take in order, for DSC_KEPT_BY_COLUMN; else 1 */
    int64_t work;      /* positions visited, at most */
} dsc_loop_nests;

/* Says which sums and maxima the target reduces itself. The others become serial loops. */
typedef bool dsc_reduction_rule(const dsc_region *region, const dsc_node *reduction);
dsc_reduction_rule dsc_reduces_long_lines;

dsc_status dsc_plan_loop_nests(dsc_emitter *e, dsc_reduction_rule *by_line, dsc_loop_nests *plan);

size_t dsc_member_number(const dsc_loop_nests *plan, const dsc_node *node);
const dsc_member *dsc_member_of(const dsc_loop_nests *plan, const dsc_node *node);
/* What the loop nest computes for a kept node: the node, or its input. */
const dsc_node *dsc_visited_node(const dsc_loop_nests *plan, const dsc_node *node);
/* The first node of the loop nest that quantizes the same value, and whose buffer this one shares. */
const dsc_node *dsc_first_quantizer(const dsc_loop_nests *plan, const dsc_node *quantize);

int dsc_first_swept_axis(const dsc_type *type); /* 1 if axis 0 counts rows, else 0 */
int64_t dsc_row_length(const dsc_type *type);

/* Text for the kernel, where `operands`, `own` and `row` are in scope. */
const char *dsc_rows_text(dsc_emitter *e, const dsc_loop_nests *plan);
const char *dsc_kept_row_text(dsc_emitter *e, const dsc_loop_nests *plan, const dsc_node *node);
const char *dsc_c_type(dsc_dtype dtype); /* in memory */
/* An initialiser for the dsc_blocks of templates/blocks.h. */
const char *dsc_blocks_text(dsc_emitter *e, const dsc_node *quantize);
const char *dsc_emitter_text(dsc_emitter *e, const char *format, ...) DSC_PRINTF(2); /* never NULL */

#endif
