/* A matmul of few rows, or of rows that each pick a matrix. Reading B is the cost, so a warp streams one line of it, 16
 * bytes a thread where the shapes allow. Expects dsc_define_matmul's macros, with K contiguous in both operands. */
#include "codegen/templates/cuda/portable/block.cuh"
#include "codegen/templates/cuda/portable/warp.cuh"

#ifdef DSC_PICKS
#define TOGETHER 1
#else
#define TOGETHER DSC_M
#endif

#if DSC_IN_DTYPE == DSC_F32
typedef float Element;
#elif DSC_IN_DTYPE == DSC_BF16
typedef bf16 Element;
#else
typedef e4m3 Element;
#endif

constexpr int WIDEST = 16 / sizeof(Element), PACKED = DSC_K % WIDEST ? 1 : WIDEST;

struct alignas(PACKED * sizeof(Element)) Pack {
    Element at[PACKED];
};

#define PACK_OF(X, group, line, k)                                                                                     \
    (*(const Pack *)((const Element *)args.operands.at[X] + (group)*X##_GROUP + (line)*X##_LINE + (k)))
#define SCALE_OF(X, group, line, k)                                                                                    \
    ((const float *)((const char *)args.operands.at[X] +                                                               \
                     X##_SCALES))[(group)*X##_SCALE_GROUP + (line) / X##_SCALE_LINES * X##_SCALE_LINE +                \
                                  (k) / 128 * X##_SCALE_K]

/* Neighbouring blocks take the same columns for other rows, so a matrix that several pick is read from the cache. */
extern "C" __global__ void __launch_bounds__(DSC_THREADS) few_rows(const __grid_constant__ Arguments args) {
    const int lane = threadIdx.x % 32;
    const i64 top = blockIdx.x % (DSC_M / TOGETHER);
    const i64 wanted = (i64)(blockIdx.x / (DSC_M / TOGETHER)) * DSC_WARPS + threadIdx.x / 32,
              column = DSC_MIN(wanted, DSC_N - 1);
#ifdef DSC_PICKS
    const i64 group = DSC_CLAMP(((const i32 *)args.operands.at[DSC_PICKS])[top], 0, DSC_GROUPS - 1);
#else
    const i64 group = 0;
#endif
    float sums[TOGETHER] = {};
#pragma unroll 4
    for (i64 k = lane * PACKED; k < DSC_K; k += 32 * PACKED) {
        const Pack b = PACK_OF(DSC_B, group, column, k);
#pragma unroll
        for (int r = 0; r < TOGETHER; r++) {
            const Pack a = PACK_OF(DSC_A, 0, top + r, k);
            float part = 0;
#pragma unroll
            for (int i = 0; i < PACKED; i++)
                part = fmaf(dsc_load(DSC_IN_DTYPE, a.at, i), dsc_load(DSC_IN_DTYPE, b.at, i), part);
            if (DSC_IN_DTYPE == DSC_E4M3) part *= SCALE_OF(DSC_A, 0, top + r, k) * SCALE_OF(DSC_B, group, column, k);
            sums[r] += part;
        }
    }
    void *out = args.operands.at[DSC_OUT];
#pragma unroll
    for (int r = 0; r < TOGETHER; r++) {
        const float sum = dsc_warp_sum(sums[r]);
        if (lane != r || wanted != column) continue;
        const i64 index = (top + r) * DSC_N + column;
        const float value = dsc_epilogue(&args.operands, sum, 0, top + r, column);
        dsc_store(DSC_OUT_DTYPE, out, index, DSC_ACCUMULATE ? ((float *)out)[index] + value : value);
    }
}
