/* Operands that a template reads in place. Such an operand is made of slices, reshapes, broadcasts and concats along
 * the last axis, and is never stored: the template reads each piece of its columns from the tensor that holds it. */
#ifndef DSC_IR_VIEW_H
#define DSC_IR_VIEW_H

#include "ir/graph.h"

enum { DSC_MAX_PIECES = 4 };

/* Columns `start` to `start + width - 1`. With strides s, element (i, j, column) is element
 * offset + i * s[0] + j * s[1] + column - start of the source. A source with scales is always taken whole. */
typedef struct {
    const dsc_node *source;
    int64_t start, width, offset;
    int64_t strides[DSC_MAX_RANK]; /* 0 along an axis that is broadcast */
} dsc_piece;

typedef struct {
    int rank;
    size_t count;
    dsc_piece pieces[DSC_MAX_PIECES];
} dsc_view;

/* Attention does for its queries, keys and values, and a matmul for a first operand whose columns are K. */
bool dsc_template_takes_views(const dsc_node *node, size_t input);

/* The pieces of a template's operand; one in memory is its own piece. In a fused graph it looks through the nodes of
 * the template's kernel, and before that through all. There are no pieces if the template cannot read those nodes. */
dsc_view dsc_operand_view(const dsc_node *templated, size_t input);

/* Whether TMA can read the pieces: 16-byte alignment, and no seam inside what would be a whole panel of 64 columns. */
bool dsc_view_suits_tma(const dsc_view *view);

/* Before fusion: whether the operand is a view, and better read in place than copied. */
bool dsc_reads_in_place(const dsc_node *templated, size_t input);

/* A concat that keeps its operands' codes and scales. Only a matmul reads it, and always in place. */
bool dsc_is_scaled_concat(const dsc_node *node);

#endif
