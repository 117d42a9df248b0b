/* A matmul of few rows, or of rows that each pick a matrix. Reading B is the cost, so nothing is packed or transposed.
 * Expects dsc_define_matmul's macros, with K contiguous in both operands; DSC_BATCH and DSC_SCRATCH_BYTES. */
#include "codegen/templates/cpu/dots.h"

#define COLUMNS 32 /* of a task */
#define PARTS DSC_CEIL_DIV(DSC_N, COLUMNS)
#define NONE (-1)

/* The rows of each group form a list. Only the first thread's lists are used. */
typedef struct {
    i32 first[DSC_GROUPS], used[DSC_GROUPS], next[DSC_M];
    float a[DSC_BATCH][DSC_K], b[4][DSC_K];
} workspace;
_Static_assert(sizeof(workspace) <= DSC_SCRATCH_BYTES, "the emitter reserves too little scratch");

DSC_INLINE const float *scaled_line(const void *base, i64 first, i64 scales_at, i64 scale, i64 stride, float *room) {
    const float *line = dsc_line(DSC_IN_DTYPE, base, first, DSC_K, room);
    for (i64 start = 0; DSC_IN_DTYPE == DSC_E4M3 && start < DSC_K; start += 128, scale += stride) {
        const float factor = ((const float *)((const char *)base + scales_at))[scale];
#pragma omp simd
        for (i64 k = start; k < DSC_MIN(start + 128, DSC_K); k++) room[k] *= factor;
    }
    return line;
}

#define LINE(X, group, line, room)                                                                                     \
    scaled_line(operands->at[X], (group)*X##_GROUP + (line)*X##_LINE, X##_SCALES,                                      \
                (group)*X##_SCALE_GROUP + (line) / X##_SCALE_LINES * X##_SCALE_LINE, X##_SCALE_K, room)

DSC_INLINE void multiply(const dsc_operands *operands, i64 group, const i32 *rows, int count, i64 column,
                         workspace *w) {
    const i64 columns = DSC_N % COLUMNS ? DSC_MIN(DSC_N - column, COLUMNS) : COLUMNS;
    const float *a[DSC_BATCH], *b[4];
    float sums[DSC_BATCH][COLUMNS];
    for (int r = 0; r < count; r++) a[r] = LINE(DSC_A, 0, (i64)rows[r], w->a[r]);
    for (i64 c = 0; c < columns; c += 4) {
        for (int i = 0; i < 4; i++) b[i] = LINE(DSC_B, group, DSC_MIN(column + c + i, DSC_N - 1), w->b[i]);
        int r = 0;
        for (; DSC_M > 1 && r + 1 < count; r += 2)
            dsc_dots(2, a + r, b, DSC_K, (float *[]){sums[r] + c, sums[r + 1] + c});
        if (r < count) dsc_dots(1, a + r, b, DSC_K, (float *[]){sums[r] + c});
    }
    void *out = operands->at[DSC_OUT];
    for (int r = 0; r < count; r++) {
        const i64 row = rows[r], first = row * DSC_N + column;
#pragma omp simd
        for (i64 c = 0; c < columns; c++) {
            const float value = dsc_epilogue(operands, sums[r][c], 0, row, column + c);
            dsc_store(DSC_OUT_DTYPE, out, first + c, DSC_ACCUMULATE ? ((float *)out)[first + c] + value : value);
        }
    }
}

/* Gives how many groups have a row. */
DSC_INLINE i64 list_rows(const dsc_operands *operands, workspace *lists) {
    i64 used = 0;
    __builtin_memset(lists->first, NONE, sizeof lists->first);
    for (i32 row = DSC_M - 1; row >= 0; row--) {
#ifdef DSC_PICKS
        const i32 group = DSC_CLAMP(((const i32 *)operands->at[DSC_PICKS])[row], 0, DSC_GROUPS - 1);
#else
        const i32 group = 0;
#endif
        if (lists->first[group] == NONE) lists->used[used++] = group;
        lists->next[row] = lists->first[group];
        lists->first[group] = row;
    }
    return used;
}

void dsc_kernel(void *const *pointers, char *scratch) {
    const dsc_operands operands = *(const dsc_operands *)pointers;
    workspace *lists = (workspace *)scratch;
    const i64 tasks = list_rows(&operands, lists) * PARTS;
#if DSC_M * DSC_N * DSC_K >= 1 << 16
#pragma omp parallel for schedule(static) firstprivate(operands)
#endif
    for (i64 task = 0; task < tasks; task++) {
        const i32 group = lists->used[task / PARTS];
        for (i32 row = lists->first[group]; row != NONE;) {
            i32 rows[DSC_BATCH];
            int count = 0;
            for (; row != NONE && count < DSC_MIN(DSC_BATCH, DSC_M); row = lists->next[row]) rows[count++] = row;
            multiply(&operands, group, rows, count, task % PARTS * COLUMNS, DSC_OWN_SCRATCH(scratch));
        }
    }
}
