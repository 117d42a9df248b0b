/* Reductions across threads. Every thread of the warp or the block must reach them. Their order is fixed, so a run
 * repeats bit for bit. */
#ifndef DSC_CUDA_REDUCTIONS_CUH
#define DSC_CUDA_REDUCTIONS_CUH

#include "codegen/templates/cuda/fused/vectors.cuh"

struct dsc_sum {
    DSC_INLINE float identity() { return 0; }
    DSC_INLINE float of(float a, float b) { return a + b; }
};
struct dsc_amax {
    DSC_INLINE float identity() { return -DSC_INFINITY; }
    DSC_INLINE float of(float a, float b) { return fmaxf(a, b); }
};
/* A NaN reaches the scale, and so is not lost. */
struct dsc_max_magnitude {
    DSC_INLINE float identity() { return 0; }
    DSC_INLINE float of(float a, float b) { return max_or_nan(fabsf(a), fabsf(b)); }
};

/* Over the lanes whose numbers differ only in the bits from FIRST up to END. Each gets the result. */
template <class Op, int FIRST, int END> DSC_INLINE float dsc_reduce_lanes(float value) {
#pragma unroll
    for (int bit = FIRST; bit < END; bit *= 2) value = Op::of(value, __shfl_xor_sync(~0u, value, bit));
    return value;
}

/* Reduces each of COUNT values over COUNT neighbouring lanes, and gives lane l the result for value l % COUNT. At each
 * step a lane hands half of its values to another, so it takes COUNT - 1 shuffles in all. */
template <class Op, int COUNT> DSC_INLINE float dsc_reduce_scatter(const float *values) {
    if constexpr (COUNT == 1) {
        return values[0];
    } else {
        constexpr int HALF = COUNT / 2;
        const bool keeps_upper = threadIdx.x & HALF;
        float kept[HALF];
        DSC_EACH(i, HALF) {
            const float lower = values[i], upper = values[i + HALF];
            kept[i] = Op::of(keeps_upper ? upper : lower, __shfl_xor_sync(~0u, keeps_upper ? lower : upper, HALF));
        }
        return dsc_reduce_scatter<Op, HALF>(kept);
    }
}

/* Every thread gets the result. `warps` may be used again after the next barrier. */
template <class Op, int THREADS> DSC_INLINE float dsc_reduce_block(float value, float *warps) {
    value = dsc_reduce_lanes<Op, 1, 32>(value);
    if (THREADS == 32) return value;
    const u32 lane = threadIdx.x % 32;
    if (lane == 0) warps[threadIdx.x / 32] = value;
    __syncthreads();
    return dsc_reduce_lanes<Op, 1, 32>(lane < THREADS / 32 ? warps[lane] : Op::identity());
}

/* A warp finds the largest value that is left, K times. */
template <int LENGTH, int K> DSC_INLINE void dsc_select_in_warp(const float *values, i32 *out) {
    constexpr i32 OWN = DSC_CEIL_DIV(LENGTH, 32), TAKEN = -0x7fffffff - 1; /* below every key */
    const i32 lane = threadIdx.x % 32;
    i32 keys[OWN];
    DSC_EACH(i, OWN) keys[i] = 32 * i + lane < LENGTH ? dsc_order_key(values[32 * i + lane]) : TAKEN;
#pragma unroll 1
    for (i32 rank = 0; rank < K; rank++) {
        i32 best = keys[0], index = lane;
        DSC_EACH(i, OWN) if (keys[i] > best) best = keys[i], index = 32 * i + lane;
        index = __reduce_min_sync(~0u, best == __reduce_max_sync(~0u, best) ? index : LENGTH);
        DSC_EACH(i, OWN) if (32 * i + lane == index) keys[i] = TAKEN;
        if (lane == 0) out[rank] = index;
    }
}

/* Ranking each value takes LENGTH comparisons, so it suits short lines, and those of which most is wanted. */
template <int THREADS, int LINES, int LENGTH, int K> DSC_INLINE void dsc_topk_lines(const float *values, i32 *out) {
    __syncthreads();
    if constexpr (LENGTH >= 32 && LENGTH <= 1024 && 4 * K <= LENGTH) {
        for (i32 line = threadIdx.x / 32; line < LINES; line += THREADS / 32)
            dsc_select_in_warp<LENGTH, K>(values + line * LENGTH, out + line * K);
    } else {
        for (i32 i = threadIdx.x; i < LINES * LENGTH; i += THREADS) {
            const i32 line = i / LENGTH, rank = dsc_rank_among(values + line * LENGTH, LENGTH, i % LENGTH);
            if (rank < K) out[line * K + rank] = i % LENGTH;
        }
    }
}

#endif
