/* The GEMM's loop over K. Each consumer warpgroup multiplies 64 rows of the tile. */
#include "codegen/templates/cuda/hopper/gemm_tiles.cuh"

/* FP8 holds partial sums beside the totals; a 256-wide tile has registers for half of them at a time. */
constexpr int MMA_N = FP8 && TILE_N == 256 ? 128 : TILE_N;
using Fragment = float[MMA_N / 2];
using Sums = float[TILE_N / 2];

/* Descriptors of stage 0. Moving one is a single addition, which matters between a barrier wait and its wgmma. */
struct Panels {
    static constexpr u32 STAGE = sizeof(OperandTiles) / 16;
    u32 a0, b0;
    __device__ u32 a(u32 stage) const { return a0 + stage * STAGE; }
    __device__ u32 b(u32 stage, int column = 0) const { return b0 + stage * STAGE + column * ROW_BYTES / 16; }
};

/* One arrival for this warp in each block of the cluster, because each block's producer writes into both. */
DSC_INLINE void release_stage(Barrier &empty) {
    const u32 lane = lane_id();
    if (lane < CLUSTER) barrier_arrive_in(empty, lane);
}

template <bool TRANSPOSED> DSC_INLINE u64 k_step(u32 panel, int k) {
    return descriptor(TRANSPOSED ? step_rows(panel, k) : step_columns(panel, k, PANEL_BYTES));
}

/* Starts the matmul of one stage, as four instructions along K. */
DSC_INLINE void multiply_panels(Fragment &d, u32 a, u32 b, bool add) {
    pin(d);
    mma_begin();
#pragma unroll
    for (int k = 0; k < 4; k++) {
        const u64 left = k_step<DSC_A_TRANSPOSED>(a, k), right = k_step<DSC_B_TRANSPOSED>(b, k);
        if constexpr (FP8)
            mma_e4m3(d, left, right, add || k > 0);
        else
            mma_bf16<DSC_A_TRANSPOSED, DSC_B_TRANSPOSED>(d, left, right, add || k > 0);
    }
    mma_commit();
}

#if DSC_IN_DTYPE == DSC_BF16

/* Keeps one stage's wgmma in flight while it waits for the next, so each stage is released a step late. */
DSC_INLINE void multiply_tile(Sums &sums, Shared &shared, Panels panels, Ring &ring, int k_steps, int) {
    u32 previous = 0;
#pragma unroll 1
    for (int step = 0; step < k_steps; step++, ring.advance()) {
        barrier_wait(shared.full[ring.stage], ring.parity);
        multiply_panels(sums, panels.a(ring.stage), panels.b(ring.stage), true);
        mma_wait<1>(), pin(sums);
        if (step > 0) release_stage(shared.empty[previous]);
        previous = ring.stage;
    }
    mma_wait<0>(), pin(sums);
    release_stage(shared.empty[previous]);
}

#else

/* Both promotions wait for `partial`, scale it and add it to `sum`. With the tile's last columns they release the
 * stage, after a fence: a release alone does not wait for scale loads still in flight. */
DSC_INLINE void promote_by_block(float *sum, Fragment &partial, const float (&row_scale)[2], const float *panel_scale,
                                 bool last, Barrier &empty) {
    if (last) fence_shared_for_async(); /* passes while the tensor core works */
    mma_wait<0>(), pin(partial);
    if (last) release_stage(empty);
#pragma unroll
    for (int i = 0; i < MMA_N / 2; i++)
        sum[i] = fmaf(partial[i], panel_scale[i / 32] * row_scale[fragment_half(i)], sum[i]);
}

/* There are too few registers to fetch all column scales early, so the stage is held until they are read. */
DSC_INLINE void promote_by_line(float *sum, Fragment &partial, const float (&row_scale)[2], const float *line_scales,
                                bool last, Barrier &empty) {
    constexpr int EARLY = TILE_N == 128 ? 16 : 8;
    const float2 *from = (const float2 *)&line_scales[fragment_column(0)];
    float2 column_scale[MMA_N / 8];
#pragma unroll
    for (int j = 0; j < EARLY; j++) column_scale[j] = from[4 * j];
    mma_wait<0>(), pin(partial);
#pragma unroll
    for (int j = EARLY; j < MMA_N / 8; j++) column_scale[j] = from[4 * j];
#pragma unroll
    for (int i = 0; i < MMA_N / 2; i++) {
        const float2 pair = column_scale[i / 4];
        sum[i] = fmaf(partial[i] * row_scale[fragment_half(i)], i % 2 ? pair.y : pair.x, sum[i]);
    }
    if (last) fence_shared_for_async();
    __syncwarp();
    if (last) release_stage(empty);
}

/* The tensor core sums 128 of K in reduced precision; the result is then scaled and added in FP32 (promotion). While
 * one warpgroup promotes, the other has the tensor core. */
DSC_INLINE void multiply_tile(Sums &sums, Shared &shared, Panels panels, Ring &ring, int k_steps, int warp) {
    const int row = 16 * warp + fragment_row(0);
    Fragment partial;
#pragma unroll 1
    for (int step = 0; step < k_steps; step++, ring.advance()) {
        const Scales &scales = shared.scales[ring.stage];
        Barrier &empty = shared.empty[ring.stage];
        barrier_wait(shared.full[ring.stage], ring.parity);
        const float row_scale[2] = {scales.a[row], scales.a[row + 8]};
        float panel_scale[B_PANELS];
#pragma unroll
        for (int i = 0; i < B_PANELS; i++) panel_scale[i] = scales.b[i];
#pragma unroll
        for (int column = 0; column < TILE_N; column += MMA_N) {
            const bool last = column + MMA_N == TILE_N;
            multiply_panels(partial, panels.a(ring.stage), panels.b(ring.stage, column), false);
            if (B_SCALED_BY_BLOCK)
                promote_by_block(sums + column / 2, partial, row_scale, panel_scale + column / 64, last, empty);
            else
                promote_by_line(sums + column / 2, partial, row_scale, scales.b + column, last, empty);
        }
    }
}

#endif
