/* The two parts of a stable counting sort: ranking equal keys, and a prefix sum of their counts. */
#ifndef DSC_PORTABLE_SORT_CUH
#define DSC_PORTABLE_SORT_CUH

/* Enough to tell this many keys apart. */
constexpr __device__ int bits_for(i64 keys) { return keys > 1 ? 1 + bits_for(DSC_CEIL_DIV(keys, 2)) : 0; }

/* How many equal keys this warp has met before, in earlier calls and in lower lanes. `counts` is the warp's own, with
 * an element for each key, and starts as zeros. A negative key is not counted. The whole warp must call it. */
template <int BITS> DSC_INLINE i32 rank_among_equals(i32 key, i32 *counts) {
    u32 equals = __ballot_sync(~0u, key >= 0);
#pragma unroll
    for (int bit = 0; bit < BITS; bit++) {
        const bool is_set = key >> bit & 1;
        const u32 set = __ballot_sync(~0u, is_set);
        equals &= is_set ? set : ~set;
    }
    const i32 earlier = key >= 0 ? counts[key] : 0, lower = __popc(equals & ((1u << threadIdx.x % 32) - 1));
    __syncwarp();
    if (key >= 0 && lower == 0) counts[key] = earlier + __popc(equals);
    __syncwarp();
    return earlier + lower;
}

struct PrefixSum {
    i32 before, total; /* over the threads below this one, and over all */
};

DSC_INLINE PrefixSum warp_prefix_sum(i32 value) {
    PrefixSum sum = {0, value};
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
        const i32 other = __shfl_xor_sync(~0u, sum.total, distance);
        if (threadIdx.x & distance) sum.before += other;
        sum.total += other;
    }
    return sum;
}

/* The whole block must call it, with a barrier between two calls. */
DSC_INLINE PrefixSum block_prefix_sum(i32 value, u32 threads) {
    __shared__ i32 warp_totals[32];
    const u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const PrefixSum lanes = warp_prefix_sum(value);
    if (lane == 0) warp_totals[warp] = lanes.total;
    __syncthreads();
    const PrefixSum warps = warp_prefix_sum(lane < threads / 32 ? warp_totals[lane] : 0);
    return {__shfl_sync(~0u, warps.before, warp) + lanes.before, warps.total};
}

#endif
