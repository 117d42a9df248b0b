/* Matmuls on square tiles, in FP32 without tensor cores. Expects DSC_TILE. Each sum runs in order of K. */
#ifndef DSC_PORTABLE_TILE_CUH
#define DSC_PORTABLE_TILE_CUH

#include "codegen/templates/cuda/portable/block.cuh"

constexpr int OWN = 4;                 /* a thread holds OWN x OWN sums */
constexpr int ACROSS = DSC_TILE / OWN; /* neighbouring lanes that share rows */
constexpr int STEP = 32;               /* of K in shared memory at once */
constexpr int PITCH = DSC_TILE + OWN;  /* spreads a column over banks, and keeps rows aligned */
static_assert(ACROSS * ACROSS == DSC_THREADS && ACROSS <= 32, "the threads cover the tile, a row within a warp");

struct __align__(16) Quad {
    float at[OWN];
};
typedef float Sums[OWN][OWN];
typedef float Tile[DSC_TILE][PITCH];
struct __align__(16) Panels {
    float a[STEP][PITCH], b[STEP][PITCH];
};

/* An operand of a matmul. Lines are rows of A or columns of B; those from `lines` on count as zero. */
template <int DTYPE, i64 K_STRIDE> struct MatmulOperand {
    static constexpr bool K_IS_CONTIGUOUS = K_STRIDE == 1;
    const void *base;
    i64 first, line_stride;
    int lines;

    __device__ __forceinline__ float at(int line, i64 k) const {
        return dsc_load(DTYPE, base, first + line * line_stride + k * K_STRIDE);
    }
};

/* Neighbouring threads read neighbouring elements, whichever axis is contiguous. */
template <class F> DSC_INLINE void stage(const F &operand, float (&panel)[STEP][PITCH], i64 from, int depth) {
#pragma unroll 4
    for (int i = threadIdx.x; i < STEP * DSC_TILE; i += DSC_THREADS) {
        const int line = F::K_IS_CONTIGUOUS ? i / STEP : i % DSC_TILE, k = F::K_IS_CONTIGUOUS ? i % STEP : i / DSC_TILE;
        panel[k][line] = line < operand.lines && k < depth ? operand.at(line, from + k) : 0;
    }
}

DSC_INLINE int own_row(int i) { return threadIdx.x / ACROSS * OWN + i; }
DSC_INLINE int own_column(int j) { return threadIdx.x % ACROSS * OWN + j; }
DSC_INLINE int in_tile(i64 start, i64 end) { return (int)DSC_MIN(end - start, DSC_TILE); }

#define EACH_OWN(i) _Pragma("unroll") for (int i = 0; i < OWN; i++)

/* Adds the matmul over K from `begin` to `end`. It starts with a barrier, so an operand may lie in shared memory. */
template <class A, class B> DSC_INLINE void multiply(Sums &sums, Panels &panels, A a, B b, i64 begin, i64 end) {
    const bool has_sums = own_row(0) < a.lines && own_column(0) < b.lines;
#pragma unroll 1
    for (i64 from = begin; from < end; from += STEP) {
        const int depth = (int)DSC_MIN(end - from, STEP);
        __syncthreads();
        stage(a, panels.a, from, depth);
        stage(b, panels.b, from, depth);
        __syncthreads();
        if (!has_sums) continue;
#pragma unroll 4
        for (int k = 0; k < depth; k++) {
            const Quad left = *(const Quad *)&panels.a[k][own_row(0)],
                       right = *(const Quad *)&panels.b[k][own_column(0)];
            EACH_OWN(i) EACH_OWN(j) sums[i][j] = fmaf(left.at[i], right.at[j], sums[i][j]);
        }
    }
}

DSC_INLINE void spread(Tile &tile, const Sums &sums) {
    EACH_OWN(i) EACH_OWN(j) tile[own_row(i)][own_column(j)] = sums[i][j];
}

#endif
