/* The state of an emulated block, and its shared address space. */
#ifndef DSC_TESTS_HOPPER_EMULATION_BLOCK_H
#define DSC_TESTS_HOPPER_EMULATION_BLOCK_H

#include "tests/hopper/emulation/instructions.h"

#include <stddef.h>
#include <stdint.h>

enum { WARP = 32, WARPS = 12, PIECE = 16, KEPT_GROUPS = 8, MAX_STORES = 16, MAX_MMAS = 32, MAX_LOADS = 256 };
enum { MAX_PREFETCHES = 512 };

/* Between shared memory and a tensor's box or, where the map has rank 0, plain bytes at its address. */
typedef struct {
    emulator_tensor_map map;
    int at[4];
    unsigned shared, bytes;
    bool adds;
} async_copy;

typedef struct {
    async_copy copy;
    hopper_barrier *barrier; /* NULL for a float that no barrier tracks yet */
    unsigned arrivals, counted_bytes;
} async_load;

/* Counts asynchronous operations, which are committed in groups and waited for by group. */
typedef struct {
    unsigned issued, committed, ends[KEPT_GROUPS];
} async_groups;

typedef struct {
    async_groups stores, mmas;
    unsigned stores_done;
    bool unfenced_writes; /* to shared memory, which TMA and wgmma might not see */
    bool registers_fenced;
} thread_state;

typedef struct {
    hopper_mma mmas[MAX_MMAS][WARP];
    unsigned mmas_done;
} warp_state;

typedef struct {
    unsigned arrived, round;
} meeting;

typedef struct {
    thread_state threads[WARPS * WARP];
    warp_state warps[WARPS];
    async_copy stores[WARPS][MAX_STORES]; /* of each warp's elected lane */
    async_load loads[MAX_LOADS];
    unsigned load_count;
    int prefetched[MAX_PREFETCHES][4]; /* where the boxes start that no addition has yet used */
    unsigned prefetch_count;
    bool prefetches;
    meeting named_barriers[16], cluster_barrier;
} block_state;
_Static_assert(sizeof(block_state) <= EMULATOR_SCRATCH_BYTES, "the emulator keeps this state");

extern const emulator_module emulator_exports; /* of the kernel that this is linked into */
#define MACHINE (*emulator_exports.machine)
#define REQUIRE(condition, ...) ((condition) ? (void)0 : MACHINE->fail(__VA_ARGS__))

static inline emulator_block *own_block(void) { return MACHINE->thread->block; }
static inline block_state *state_of(const emulator_block *block) { return block->scratch; }
static inline unsigned own_lane(void) { return MACHINE->thread->index.x % WARP; }
static inline unsigned own_warp(void) { return MACHINE->thread->index.x / WARP; }
static inline thread_state *own_thread(void) { return &state_of(own_block())->threads[MACHINE->thread->index.x]; }
static inline void sync_warp(void) { MACHINE->exchange(~0U, 0); }

static inline void commit_group(async_groups *groups) {
    groups->ends[groups->committed++ % KEPT_GROUPS] = groups->issued;
}

/* How many operations come before the newest `pending` groups. */
static inline unsigned end_before(const async_groups *groups, unsigned pending) {
    return groups->committed > pending ? groups->ends[(groups->committed - pending - 1) % KEPT_GROUPS] : 0;
}

/* As on a card, the first kilobyte is the system's, and an address holds its block's rank from bit 24 up. */
enum { SHARED_START = 1024, RANK_SHIFT = 24 };

static inline char *shared_bytes(const emulator_block *block, unsigned address, unsigned bytes, unsigned alignment) {
    const unsigned offset = address % (1U << RANK_SHIFT) - SHARED_START, size = MACHINE->shared_bytes;
    REQUIRE(offset < size && bytes <= size - offset && offset % alignment == 0,
            "%u bytes at shared address %#x are out of range, or not aligned to %u", bytes, address, alignment);
    return block->shared + offset;
}

/* The barrier at the same place in another block of the cluster. */
static inline hopper_barrier *twin_of(const hopper_barrier *barrier, const emulator_block *block) {
    return (hopper_barrier *)shared_bytes(block, hopper_shared_address(barrier), sizeof *barrier, sizeof *barrier);
}

/* A swizzle of 32, 64 or 128 bytes flips 1, 2 or 3 address bits from bit 4 up by those from bit 7 up. */
static inline unsigned swizzle(unsigned address, unsigned swizzle_bytes) {
    return swizzle_bytes ? address ^ (address >> 3 & (swizzle_bytes - PIECE)) : address;
}

void hopper_update_barrier(hopper_barrier *barrier, unsigned arrivals, int bytes);
/* Completes the loads that signal this barrier of the caller's block. */
void hopper_land_loads(hopper_barrier *barrier);

#endif
