/* Adds rows of values to the rows that their indices name. The values are sorted by row, and one thread sums a row's
 * in their order, so there is no atomic and no order left to chance. Expects dsc_define_scatter's macros, and:
 *   DSC_SORT_THREADS   of the one block that sorts
 *   DSC_VECTOR         the columns of one thread; it divides DSC_WIDTH
 *   DSC_WORKSPACE_BYTES */
#include "codegen/templates/cuda/portable/block.cuh"
#include "codegen/templates/cuda/portable/sort.cuh"

constexpr int ROW_BITS = DSC_MAX(bits_for(DSC_ROWS), 1), PASSES = DSC_CEIL_DIV(ROW_BITS, 8);
constexpr int DIGIT_BITS = DSC_CEIL_DIV(ROW_BITS, PASSES), DIGITS = 1 << DIGIT_BITS;
constexpr int SORT_WARPS = DSC_SORT_THREADS / 32, ROUNDS = DSC_CEIL_DIV(DSC_COUNT, DSC_SORT_THREADS);
static_assert(DIGITS <= DSC_SORT_THREADS, "each digit needs a thread");

struct __align__(8) Entry {
    i32 row, value;
};

struct Workspace {
    Entry entries[2][DSC_COUNT]; /* each pass writes one, and the last the first */
    i32 ranks[DSC_COUNT];
    i32 ends[DSC_ROWS];     /* of each row's sorted entries, if it has any */
    i32 lengths[DSC_COUNT]; /* at a row's first entry, how many it has; 0 at the others */
};
static_assert(sizeof(Workspace) == DSC_WORKSPACE_BYTES, "the emitter reserves another size");

DSC_INLINE Entry *sorted_by(const Arguments &args, int pass) {
    return ((Workspace *)args.workspace)->entries[(PASSES - 1 - pass) % 2];
}

DSC_INLINE Entry entry_before(const Arguments &args, int pass, i64 position) {
    if (pass > 0) return sorted_by(args, pass - 1)[position];
    const i32 index = ((const i32 *)args.operands.at[DSC_INDICES])[position];
    return {(i32)DSC_CLAMP(index, 0, DSC_ROWS - 1), (i32)position};
}

DSC_INLINE i32 digit_of(Entry entry, int pass) { return entry.row >> pass * DIGIT_BITS & (DIGITS - 1); }

/* Turns each warp's count of each digit into the position of the first such entry. */
DSC_INLINE void counts_to_positions(i32 (&counts)[SORT_WARPS][DIGITS]) {
    const u32 digit = threadIdx.x, warps = digit < DIGITS ? SORT_WARPS : 0;
    i32 total = 0;
    for (u32 warp = 0; warp < warps; warp++) total += counts[warp][digit];
    i32 position = block_prefix_sum(total, DSC_SORT_THREADS).before;
    for (u32 warp = 0; warp < warps; warp++) {
        const i32 count = counts[warp][digit];
        counts[warp][digit] = position;
        position += count;
    }
}

DSC_INLINE void measure_rows(Workspace &work) {
    const Entry *sorted = work.entries[0];
#pragma unroll 1
    for (i64 position = threadIdx.x; position < DSC_COUNT; position += DSC_SORT_THREADS) {
        const i32 row = sorted[position].row;
        if (position == DSC_COUNT - 1 || sorted[position + 1].row != row) work.ends[row] = (i32)position + 1;
    }
    __syncthreads();
#pragma unroll 1
    for (i64 position = threadIdx.x; position < DSC_COUNT; position += DSC_SORT_THREADS) {
        const i32 row = sorted[position].row;
        work.lengths[position] = position == 0 || sorted[position - 1].row != row ? work.ends[row] - (i32)position : 0;
    }
}

/* A radix sort from the lowest digit up, in which each warp has a run of neighbouring entries. One block is enough:
 * an entry is 8 bytes, and its row of values thousands. */
extern "C" __global__ void __launch_bounds__(DSC_SORT_THREADS) scatter_sort(const __grid_constant__ Arguments args) {
    __shared__ i32 counts[SORT_WARPS][DIGITS];
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const i64 first = (i64)warp * ROUNDS * 32 + lane;
    i32 *ranks = ((Workspace *)args.workspace)->ranks;
#pragma unroll
    for (int pass = 0; pass < PASSES; pass++) {
        for (int digit = lane; digit < DIGITS; digit += 32) counts[warp][digit] = 0;
        __syncwarp();
#pragma unroll 1
        for (int round = 0; round < ROUNDS; round++) {
            const i64 position = first + round * 32;
            const i32 digit = position < DSC_COUNT ? digit_of(entry_before(args, pass, position), pass) : -1;
            const i32 rank = rank_among_equals<DIGIT_BITS>(digit, counts[warp]);
            if (digit >= 0) ranks[position] = rank;
        }
        __syncthreads();
        counts_to_positions(counts);
        __syncthreads();
#pragma unroll 1
        for (int round = 0; round < ROUNDS; round++) {
            const i64 position = first + round * 32;
            if (position >= DSC_COUNT) continue;
            const Entry entry = entry_before(args, pass, position);
            sorted_by(args, pass)[counts[warp][digit_of(entry, pass)] + ranks[position]] = entry;
        }
        __syncthreads();
    }
    measure_rows(*(Workspace *)args.workspace);
}

constexpr int VALUE_BYTES = DSC_VECTOR * (DSC_IN_DTYPE == DSC_BF16 ? 2 : 4);
constexpr i64 ROW_VECTORS = DSC_WIDTH / DSC_VECTOR;
constexpr int BATCH = 8; /* a frequent row's values are added one by one, but this many are loaded at once */

struct __align__(VALUE_BYTES) Values {
#if DSC_IN_DTYPE == DSC_BF16 && DSC_VECTOR == 1
    bf16 at[1];
#else
    u32 at[VALUE_BYTES / 4];
#endif
};

struct __align__(DSC_MIN(4 * DSC_VECTOR, 16)) Sums {
    float at[DSC_VECTOR];
};

DSC_INLINE void add_values(Sums &sums, Values values) {
#pragma unroll
    for (int i = 0; i < DSC_VECTOR; i++) {
        if (DSC_IN_DTYPE == DSC_BF16)
            sums.at[i] += dsc_from_bits(i % 2 ? values.at[i / 2] & 0xffff0000 : (u32)values.at[i / 2] << 16);
        else
            sums.at[i] += dsc_from_bits(values.at[i]);
    }
}

/* A thread for each four elements of the result. It runs only where the result does not accumulate. */
extern "C" __global__ void __launch_bounds__(DSC_THREADS) scatter_clear(const __grid_constant__ Arguments args) {
    constexpr i64 ELEMENTS = (i64)DSC_ROWS * DSC_WIDTH;
    const i64 index = (i64)blockIdx.x * DSC_THREADS + threadIdx.x;
    if (index < ELEMENTS / 4) ((float4 *)args.operands.at[DSC_OUT])[index] = {};
    if (index < ELEMENTS % 4) ((float *)args.operands.at[DSC_OUT])[ELEMENTS - 1 - index] = 0;
}

/* A thread for each vector of the sorted values. Those of a row's first value do the row's work. The launch
 * bounds allow 64 registers; with no such hint, ptxas saves some by loading a batch two values at a time. */
extern "C" __global__ void __launch_bounds__(DSC_THREADS, 4) scatter_sum(const __grid_constant__ Arguments args) {
    const Workspace &work = *(const Workspace *)args.workspace;
    const i64 vector = (i64)blockIdx.x * DSC_THREADS + threadIdx.x;
    const i64 position = vector / ROW_VECTORS, column = vector % ROW_VECTORS;
    if (position >= DSC_COUNT) return;
    const Entry *entries = work.entries[0] + position, first = *entries;
    const i32 length = work.lengths[position];
    if (length == 0) return;

    const Values *values = (const Values *)args.operands.at[DSC_VALUES] + column;
    Sums *out = (Sums *)args.operands.at[DSC_OUT] + first.row * ROW_VECTORS + column;
    Sums old = {}, sums = {};
    if (DSC_ACCUMULATE) old = *out;
    add_values(sums, values[first.value * ROW_VECTORS]);
#pragma unroll 1
    for (i32 done = 1; done < length; done += BATCH) {
        Values batch[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) batch[i] = values[entries[DSC_MIN(done + i, length - 1)].value * ROW_VECTORS];
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            add_values(sums, done + i < length ? batch[i] : Values{}); /* a sum that starts at 0 is never -0 */
    }
#pragma unroll
    for (int i = 0; i < DSC_VECTOR; i++) sums.at[i] += old.at[i];
    *out = sums;
}
