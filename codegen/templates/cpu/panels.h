/* FP32 panels in a thread's scratch, and their matmuls. A matmul reads its operands where they lie, and B is never
 * transposed. OpenBLAS does that only under a million multiply-adds, so templates keep each matmul that small. */
#ifndef DSC_CPU_PANELS_H
#define DSC_CPU_PANELS_H

/* target[r][c] = source[first + r * stride + c] */
DSC_INLINE void dsc_load_panel(float *restrict target, i64 target_stride, int dtype, const void *restrict source,
                               i64 first, i64 stride, i64 rows, i64 columns) {
    const i64 size = dtype == DSC_F32 ? 4 : dtype == DSC_BF16 ? 2 : 1, ahead = 12;
    for (i64 r = 0; r < rows; r++) {
        /* Rows are too short and too far apart for the CPU to see them coming. */
        const char *coming = (const char *)source + (first + DSC_MIN(r + ahead, rows - 1) * stride) * size;
        for (i64 byte = 0; byte < columns * size; byte += 64) __builtin_prefetch(coming + byte);
#pragma omp simd
        for (i64 c = 0; c < columns; c++)
            target[r * target_stride + c] = dsc_load(dtype, source, first + r * stride + c);
    }
}

/* The process has these; see runtime/device/cpu_panels.h. */
enum { DSC_AS_STORED, DSC_TRANSPOSED };
void dsc_multiply(i64 m, i64 n, i64 k, int a_form, const float *a, i64 a_stride, const float *b, i64 b_stride, int adds,
                  float *c, i64 c_stride);
void dsc_transpose(float *target, i64 target_stride, const float *source, i64 stride, i64 rows, i64 columns);

#endif
