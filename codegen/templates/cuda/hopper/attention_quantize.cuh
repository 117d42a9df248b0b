/* Stores a warp's 16 x 128 output as FP8 or E5M6, with the values that it has in BF16. */
#include "codegen/templates/cuda/hopper/attention.cuh"
#include "codegen/templates/cuda/output_codes.cuh"

/* Four lanes share a row of the fragment. Rounding keeps the order of magnitudes, so it can come last. */
DSC_INLINE float max_magnitude_of(const float (&o)[64], int half, float inverse) {
    float most = 0;
    DSC_EACH(j, 16) DSC_EACH(i, 2) most = dsc_max_magnitude::of(most, o[4 * j + 2 * half + i]);
    return dsc_round_bf16(dsc_reduce_lanes<dsc_max_magnitude, 1, 4>(most) * inverse);
}

/* A fragment gives a lane only pairs of columns. By way of staging memory, it gets runs of 8 in the same two rows. */
DSC_INLINE void quantize_fragment(void *const *buffers, Position at, u8 *staging, const float (&o)[64],
                                  const float (&inverse)[2]) {
    dsc_scale scales[2][DSC_QUANTIZED_OUTPUTS];
    DSC_EACH(half, 2) {
        const float most = max_magnitude_of(o, half, inverse[half]);
        DSC_EACH(n, DSC_QUANTIZED_OUTPUTS) scales[half][n] = dsc_scale_of(dsc_quantized_output_at(n).blocks, most);
    }
    DSC_EACH(panel, V_PANELS) {
        wait_for_staging();
        stage_fragment(staging, o + 32 * panel, inverse);
        fence_shared_for_async(); /* as store_fragment does, before any later wgmma or TMA */
        __syncwarp();
        DSC_EACH(half, 2) DSC_EACH(run, 2) {
            const int row = fragment_row(2 * half), piece = lane_id() % 4 + 4 * run;
            const uint4 pairs = *(const uint4 *)(staging + row * ROW_BYTES + (piece ^ row % 8) * 16);
            const u32 words[4] = {pairs.x, pairs.y, pairs.z, pairs.w};
            float values[8];
            DSC_EACH(i, 8) values[i] = dsc_unpack_bf16(words[i / 2], i % 2 * 2);
            if (TOKENS % TILE && at.token + row >= TOKENS) continue;
            DSC_EACH(n, DSC_QUANTIZED_OUTPUTS) {
                store_codes(dsc_quantized_output_at(n).blocks, buffers[n], at.batch * TOKENS + at.token + row,
                            at.head * V_DIM + panel * PANEL_COLUMNS + 8 * piece, values, scales[half][n]);
            }
        }
    }
}
