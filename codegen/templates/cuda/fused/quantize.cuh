/* Quantizes from registers. A block covers 128 columns, and each thread holds R rows of C neighbouring ones, with zeros
 * past the edge. Only the maxima of columns, and codes that are stored transposed, pass through shared memory.
 * Every thread of the block must reach each of these. */
#ifndef DSC_CUDA_QUANTIZE_CUH
#define DSC_CUDA_QUANTIZE_CUH

#include "codegen/templates/blocks.h"
#include "codegen/templates/cuda/fused/reductions.cuh"

template <int R, int C> struct dsc_tile { float at[R][C]; };

/* Of a thread's first element. */
struct dsc_origin {
    u32 group, row, column;
};

struct dsc_scale {
    float value, reciprocal;
};

DSC_INLINE dsc_scale dsc_scale_of(dsc_blocks b, float max_magnitude) {
    const float value = dsc_scale_for(dsc_magnitude(max_magnitude), b.floor, b.pow2);
    return {value, __frcp_rn(value)};
}

/* Exactly x / scale. A product with the reciprocal can be off in its last place, and so round to another code. The
 * first FMA finds what that product misses, and the second corrects it (Markstein); their signs keep a negative zero.
 * Under a tiny floor, what is missed could underflow. */
DSC_INLINE float dsc_divide(dsc_blocks b, float x, dsc_scale scale) {
    if (b.floor < 1e-20f) return x / scale.value;
    const float estimate = x * scale.reciprocal;
    return b.pow2 ? estimate : fmaf(fmaf(estimate, scale.value, -x), -scale.reciprocal, estimate);
}

template <int COUNT> DSC_INLINE void dsc_store_e4m3(void *to, const float (&values)[COUNT]) {
    if constexpr (COUNT == 8)
        *(uint2 *)to = {dsc_pack_e4m3(values), dsc_pack_e4m3(values + 4)};
    else
        *(u32 *)to = dsc_pack_e4m3(values);
}

template <int COUNT> DSC_INLINE void dsc_store_e5m6(void *to, void *low_bits, const float (&values)[COUNT]) {
    const uint2 first = dsc_pack_e5m6(values), last = dsc_pack_e5m6(values + COUNT - 4);
    if constexpr (COUNT == 8)
        *(uint2 *)to = {first.x, last.x}, *(u32 *)low_bits = first.y | last.y << 16;
    else
        *(u32 *)to = first.x, *(unsigned short *)low_bits = first.y;
}

/* ---- Codes that run along rows ---- */

/* Lane l gets the result for its row l % R. */
template <class Op, int R, int C> DSC_INLINE float dsc_reduce_rows(const dsc_tile<R, C> &tile) {
    float rows[R];
    DSC_EACH(r, R) {
        rows[r] = tile.at[r][0];
        DSC_EACH(c, C - 1) rows[r] = Op::of(rows[r], tile.at[r][c + 1]);
    }
    return dsc_reduce_lanes<Op, R, DSC_BLOCK / C>(dsc_reduce_scatter<Op, R>(rows));
}

/* A line is padded to 16 bytes, so a thread's last codes stay inside it. */
template <int R, int C>
DSC_INLINE void dsc_store_rows(dsc_blocks b, const dsc_tile<R, C> &tile, const dsc_scale (&scales)[R], void *buffer,
                               dsc_origin at) {
    e4m3 *codes = dsc_code_at(b, buffer, at.group, at.row, at.column);
    unsigned char *low_bits = dsc_low_bits_at(b, buffer, at.group, at.row, at.column);
    DSC_EACH(r, R) {
        float scaled[C];
        DSC_EACH(c, C) scaled[c] = dsc_divide(b, tile.at[r][c], scales[r]);
        if ((b.rows % DSC_BLOCK && at.row + r >= b.rows) || (b.columns % DSC_BLOCK && at.column >= b.columns)) continue;
        if (b.low_bits)
            dsc_store_e5m6(codes + r * b.row, low_bits + r * b.row, scaled);
        else
            dsc_store_e4m3(codes + r * b.row, scaled);
    }
}

/* Blocks of 1 x 128. `max_magnitude` comes from dsc_reduce_rows, so each lane makes one row's scale for the others. */
template <int R, int C>
DSC_INLINE void dsc_quantize_rows(dsc_blocks b, const dsc_tile<R, C> &tile, float max_magnitude, void *buffer,
                                  dsc_origin at) {
    const u32 lane = threadIdx.x % (DSC_BLOCK / C), first_lane = threadIdx.x % 32 - lane;
    const dsc_scale own = dsc_scale_of(b, max_magnitude);
    if (lane < R && (b.rows % DSC_BLOCK == 0 || at.row + lane < b.rows))
        *dsc_scale_at(b, buffer, at.group, at.row + lane, at.column) = own.value;
    dsc_scale scales[R];
    DSC_EACH(r, R) {
        scales[r].reciprocal = __shfl_sync(~0u, own.reciprocal, first_lane + r);
        scales[r].value = b.pow2 && b.floor >= 1e-20f ? 0 : __shfl_sync(~0u, own.value, first_lane + r);
    }
    dsc_store_rows(b, tile, scales, buffer, at);
}

/* A block has only 128 columns of each row. It leaves their sum in partial_sums[its place across][row]. */
template <u32 ROWS, int R, int C>
DSC_INLINE void dsc_sum_rows(const dsc_tile<R, C> &tile, float *partial_sums, dsc_origin at) {
    const u32 lane = threadIdx.x % (DSC_BLOCK / C);
    const float sum = dsc_reduce_rows<dsc_sum>(tile);
    if (lane < R && at.row + lane < ROWS) partial_sums[(i64)(at.column / DSC_BLOCK) * ROWS + at.row + lane] = sum;
}

template <u32 ROWS, int ACROSS> DSC_INLINE float dsc_finish_row_sum(const float *partial_sums, i64 row) {
    float sum = 0;
    DSC_UNROLL(16) for (int i = 0; i < ACROSS; i++) sum += partial_sums[(i64)i * ROWS + row];
    return sum;
}

/* ---- Blocks of 128 rows, which take this many threads ---- */

constexpr int DSC_TILE_THREADS = 512;

/* Each array is written between two barriers and read between the next two, so calls can follow one another. A thread
 * keeps a column's maximum and scale in the slot that lets it move four at once, beside those of the next lane. */
struct __align__(16) dsc_tile_memory {
    float maxima[DSC_BLOCK / 4][DSC_BLOCK + 8]; /* the padding spreads four rows over the banks */
    float scales[DSC_BLOCK], reciprocals[DSC_BLOCK];
    e4m3 codes[DSC_BLOCK][DSC_BLOCK]; /* by column */
};
__shared__ dsc_tile_memory tile_memory;

template <int C> DSC_INLINE u32 dsc_slot_of(u32 lane, int c) { return c / 4 * (4 * DSC_BLOCK / C) + 4 * lane + c % 4; }
template <int C> DSC_INLINE u32 dsc_column_in(u32 slot) {
    return slot / 4 % (DSC_BLOCK / C) * C + slot / (4 * DSC_BLOCK / C) * 4 + slot % 4;
}

/* Neighbouring lanes write columns that are C apart, so their 16-byte pieces are swizzled into different banks. */
template <int C> DSC_INLINE e4m3 *dsc_staged_code(u32 lane, u32 c, u32 row) {
    return &tile_memory.codes[lane * C + c][row ^ lane % 8 * 16];
}

template <int R, int C>
DSC_INLINE void dsc_store_columns(dsc_blocks b, const dsc_tile<R, C> &tile, const dsc_scale (&scales)[C], void *buffer,
                                  dsc_origin at) {
    const u32 lane = threadIdx.x % (DSC_BLOCK / C), own_row = threadIdx.x / (DSC_BLOCK / C) * R;
    DSC_EACH(c, C) {
        float scaled[R];
        DSC_EACH(r, R) scaled[r] = dsc_divide(b, tile.at[r][c], scales[c]);
        dsc_store_e4m3(dsc_staged_code<C>(lane, c, own_row), scaled);
    }
    __syncthreads();
    constexpr u32 AT_ONCE = DSC_TILE_THREADS / 8; /* columns, each of eight pieces */
    const u32 piece = threadIdx.x % 8 * 16, first = threadIdx.x / 8;
    const u32 row = at.row - own_row + piece, column = at.column - lane * C + first;
    e4m3 *codes = dsc_code_at(b, buffer, at.group, row, column);
    DSC_EACH(i, DSC_BLOCK / AT_ONCE) {
        if ((b.rows % DSC_BLOCK && row >= b.rows) || (b.columns % DSC_BLOCK && column + i * AT_ONCE >= b.columns))
            break;
        *(uint4 *)(codes + i * AT_ONCE * b.column) =
            *(const uint4 *)dsc_staged_code<C>(first / C + i * AT_ONCE / C, first % C, piece);
    }
}

/* Blocks of 128 x 1. Four threads finish each column's maximum. */
template <int R, int C>
DSC_INLINE void dsc_quantize_columns(dsc_blocks b, const dsc_tile<R, C> &tile, void *buffer, dsc_origin at) {
    using Max = dsc_max_magnitude;
    const u32 lane = threadIdx.x % (DSC_BLOCK / C);
    float most[C];
    DSC_EACH(c, C) {
        most[c] = tile.at[0][c];
        DSC_EACH(r, R - 1) most[c] = Max::of(most[c], tile.at[r + 1][c]);
    }
    DSC_EACH(i, C / 4) {
        *(float4 *)&tile_memory.maxima[threadIdx.x / (DSC_BLOCK / C)][dsc_slot_of<C>(lane, 4 * i)] = {
            most[4 * i], most[4 * i + 1], most[4 * i + 2], most[4 * i + 3]};
    }
    __syncthreads();

    constexpr int PARTS = DSC_TILE_THREADS / DSC_BLOCK;
    const u32 slot = threadIdx.x / PARTS, part = threadIdx.x % PARTS;
    float of_column = tile_memory.maxima[part][slot];
    DSC_EACH(i, DSC_BLOCK / R / PARTS - 1)
    of_column = Max::of(of_column, tile_memory.maxima[(i + 1) * PARTS + part][slot]);
    const dsc_scale own = dsc_scale_of(b, dsc_reduce_lanes<Max, 1, PARTS>(of_column));
    const u32 column = at.column - lane * C + dsc_column_in<C>(slot);
    if (part == 0) tile_memory.scales[slot] = own.value, tile_memory.reciprocals[slot] = own.reciprocal;
    if (part == 0 && (b.columns % DSC_BLOCK == 0 || column < b.columns))
        *dsc_scale_at(b, buffer, at.group, at.row, column) = own.value;
    __syncthreads();

    dsc_scale scales[C];
    DSC_EACH(i, C / 4) {
        const float4 v = *(const float4 *)&tile_memory.scales[dsc_slot_of<C>(lane, 4 * i)];
        const float4 r = *(const float4 *)&tile_memory.reciprocals[dsc_slot_of<C>(lane, 4 * i)];
        scales[4 * i] = {v.x, r.x}, scales[4 * i + 1] = {v.y, r.y};
        scales[4 * i + 2] = {v.z, r.z}, scales[4 * i + 3] = {v.w, r.w};
    }
    dsc_store_columns(b, tile, scales, buffer, at);
}

template <int R, int C> DSC_INLINE float dsc_tile_max_magnitude(const dsc_tile<R, C> &tile) {
    float most = 0;
    DSC_EACH(r, R) DSC_EACH(c, C) most = dsc_max_magnitude::of(most, tile.at[r][c]);
    most = dsc_reduce_block<dsc_max_magnitude, DSC_TILE_THREADS>(most, tile_memory.maxima[0]);
    __syncthreads();
    return most;
}

/* Blocks of 128 x 128, stored either way. */
template <int R, int C>
DSC_INLINE void dsc_quantize_tile(dsc_blocks b, const dsc_tile<R, C> &tile, float max_magnitude, void *buffer,
                                  dsc_origin at) {
    const dsc_scale scale = dsc_scale_of(b, max_magnitude);
    if (threadIdx.x == 0) *dsc_scale_at(b, buffer, at.group, at.row, at.column) = scale.value;
    dsc_scale of_rows[R], of_columns[C];
    DSC_EACH(r, R) of_rows[r] = scale;
    DSC_EACH(c, C) of_columns[c] = scale;
    if (b.column == 1) return dsc_store_rows(b, tile, of_rows, buffer, at);
    __syncthreads(); /* the call before may still be reading its codes */
    dsc_store_columns(b, tile, of_columns, buffer, at);
}

#endif
