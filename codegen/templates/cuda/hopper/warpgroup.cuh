/* What the GEMM and attention templates share. A block is two consumer warpgroups, which run wgmma, and a producer
 * warpgroup, of which one thread feeds shared memory with TMA.
 *
 * A tile in shared memory is a row of panels, and one TMA box is one panel. A panel has 128 bytes a row, starts on a
 * multiple of 1024 bytes, and is swizzled: the 16-byte piece c of row r lies at piece c ^ (r % 8). A narrow panel has
 * 64 bytes a row, and the piece lies at c ^ (r / 2 % 4). ROW, the bytes in a row, tells them apart. */
#include "codegen/templates/cuda/hopper/ptx.cuh"

typedef unsigned char u8;

constexpr int THREADS = 384, CONSUMER_WARPS = 8;
constexpr int ROW_BYTES = 128, NARROW_ROW_BYTES = 64;

DSC_INLINE int lane_id() { return threadIdx.x % 32; }

/* Tells ptxas that all lanes agree, so the value and the descriptors made from it live in uniform registers. */
DSC_INLINE int uniform(int x) { return __shfl_sync(~0u, x, 0); }

/* Fails the launch after two seconds. Every deadlock ends up blocking the producer, so the consumers, which have no
 * register to spare, need no timer. */
template <class Condition> DSC_INLINE void poll_or_trap(Condition holds) {
    if (holds()) return;
    for (const u32 start = nanoseconds(); !holds();)
        if (nanoseconds() - start > 1u << 31) __trap();
}

DSC_INLINE void producer_wait(Barrier &b, u32 parity) {
    poll_or_trap([&] { return barrier_try_wait(b, parity); });
}

/* Warp w of a warpgroup holds rows 16w to 16w + 15 of an accumulator; these place its element i among them. Elements
 * 2j and 2j + 1, packed as BF16 pair j, are already laid out as the A operand of a matmul, four pairs a k-step. */
DSC_INLINE int fragment_half(int i) { return i / 2 % 2; }
DSC_INLINE int fragment_row(int i) { return lane_id() / 4 + 8 * fragment_half(i); }
DSC_INLINE int fragment_column(int i) { return i / 4 * 8 + lane_id() % 4 * 2 + i % 2; }

/* A wgmma descriptor holds, in units of 16 bytes, the start (bits 0-13), the distance to the next panel (bits 16-29,
 * read for transposed operands only) and the distance to the next 8 rows (bits 32-45); bits 62-63 select the swizzle.
 * Only the low word varies. In a cluster an address carries its block's rank in the high bits, hence the mask. */
DSC_INLINE u32 operand(const void *start, int panel_distance = 0) {
    return (shared_address(start) & 0x3ffff) / 16 + (panel_distance / 16 << 16);
}
template <int ROW = ROW_BYTES> DSC_INLINE u64 descriptor(u32 low) {
    return (ROW == ROW_BYTES ? 1ull : 2ull) << 62 | (u64)(8 * ROW / 16) << 32 | low;
}
/* K-step k of a matmul that sums over a tile's columns. */
template <int ROW = ROW_BYTES> DSC_INLINE u32 step_columns(u32 tile, int k, int panel_bytes) {
    return tile + (k * 32 / ROW * panel_bytes + k * 32 % ROW) / 16;
}
/* K-step k of a BF16 matmul that sums over a tile's rows: wgmma calls this operand transposed. */
template <int ROW = ROW_BYTES> DSC_INLINE u32 step_rows(u32 tile, int k) { return tile + k * ROW; }

/* The compiler does not know that wgmma is asynchronous. Pinning registers before mma_begin and after mma_wait keeps
 * it from moving arithmetic on them across either. */
template <class T, int N> DSC_INLINE void pin(T (&registers)[N]) {
#pragma unroll
    for (int i = 0; i < N; i++) pin_register(registers[i]);
}
