/* An operand that a template reads in place: its columns are pieces, each of which lies in a buffer of its own. */
#ifndef DSC_PIECES_H
#define DSC_PIECES_H

/* Element (row, head, column) is element offset + row * row_stride + head * head_stride + column - start of the buffer
 * `operand`. A matmul's rows are the lines of A, and its columns run along K. */
typedef struct {
    int number, operand; /* among the input's pieces; in dsc_operands */
    i64 start, width, offset, row_stride, head_stride;
    i64 scales; /* the byte at which an FP8 buffer's scales start */
} dsc_piece;

/* The piece that holds a column of the template's input. The emitter defines it, and the compiler folds it wherever
 * the column is a constant or the input has one piece. */
DSC_INLINE dsc_piece dsc_piece_at(int input, i64 column);

#endif
