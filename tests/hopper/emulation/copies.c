/* TMA and the other asynchronous copies. */
#include "tests/hopper/emulation/block.h"

#include <string.h>

static void move(char *to, const char *from, size_t bytes, bool adds) {
    if (!adds) memcpy(to, from, bytes);
    for (size_t i = 0; adds && i < bytes / sizeof(float); i++) ((float *)to)[i] += ((const float *)from)[i];
}

/* Where this row of the box starts in the tensor, or NULL if it is outside. */
static char *tensor_row(const async_copy *copy, unsigned row) {
    const emulator_tensor_map *map = &copy->map;
    char *address = map->address;
    for (unsigned axis = 1; axis < map->rank; row /= map->box[axis++]) {
        const int64_t index = (int64_t)copy->at[axis] + row % map->box[axis];
        if (index < 0 || index >= (int64_t)map->sizes[axis]) return NULL;
        address += index * map->stride_bytes[axis];
    }
    return address;
}

/* A box lies in shared memory row after row, swizzled in pieces of 16 bytes. */
static void move_box(const async_copy *copy, bool loads) {
    const emulator_tensor_map *map = &copy->map;
    const int64_t size = (int64_t)map->stride_bytes[0];
    const unsigned row_bytes = map->box[0] * (unsigned)size;
    for (unsigned r = 0; r < copy->bytes / row_bytes; r++) {
        char *row = tensor_row(copy, r);
        for (unsigned along = 0; along < row_bytes; along += PIECE) {
            const unsigned address = swizzle(copy->shared + r * row_bytes + along, map->swizzle_bytes);
            char *piece = shared_bytes(own_block(), address, PIECE, PIECE);
            const int64_t start = copy->at[0] * size + along, left = (int64_t)map->sizes[0] * size - start;
            if (loads) memset(piece, 0, PIECE);
            if (!row || start < 0 || left <= 0) continue;
            REQUIRE(loads || left >= PIECE, "a store ends inside a piece of 16 bytes");
            move(loads ? piece : row + start, loads ? row + start : piece, left < PIECE ? left : PIECE, copy->adds);
        }
    }
}

static void perform(const async_copy *copy, bool loads) {
    if (copy->map.rank) {
        move_box(copy, loads);
    } else if (copy->bytes) {
        char *shared = shared_bytes(own_block(), copy->shared, copy->bytes, 1), *global = copy->map.address;
        move(loads ? shared : global, loads ? global : shared, copy->bytes, copy->adds);
    }
}

static async_copy copy_of_box(hopper_box box, unsigned shared, bool adds) {
    const emulator_tensor_map *map = box.map;
    const int64_t size = (int64_t)map->stride_bytes[0];
    REQUIRE(map->rank == box.rank, "a TMA copy of rank %u has a map of rank %u", box.rank, map->rank);
    REQUIRE(box.at[0] * size % PIECE == 0, "a box does not start on a multiple of 16 bytes");
    REQUIRE(!adds || size == sizeof(float), "only floats are added");
    const unsigned bytes = (unsigned)size * map->box[0] * map->box[1] * map->box[2] * map->box[3];
    shared_bytes(own_block(), shared, bytes, map->swizzle_bytes ? 8 * map->swizzle_bytes : 128);
    return (async_copy){*map, {box.at[0], box.at[1], box.at[2], box.at[3]}, shared, bytes, adds};
}

static async_copy copy_of_bytes(const void *global, const void *shared, unsigned bytes, unsigned alignment, bool adds) {
    REQUIRE(MACHINE->is_device_memory(global, bytes) && (uintptr_t)global % alignment == 0 && bytes % alignment == 0,
            "a copy of %u bytes is outside device memory, or not aligned to %u", bytes, alignment);
    const unsigned address = hopper_shared_address(shared);
    shared_bytes(own_block(), address, bytes, alignment);
    return (async_copy){.map.address = (char *)global, .shared = address, .bytes = bytes, .adds = adds};
}

static void start_load(const emulator_block *block, async_load load) {
    block_state *state = state_of(block);
    REQUIRE(state->load_count < MAX_LOADS, "too many loads are in flight");
    state->loads[state->load_count++] = load;
    if (load.copy.bytes) memset(shared_bytes(block, load.copy.shared, load.copy.bytes, 1), 0xff, load.copy.bytes);
}

void hopper_land_loads(hopper_barrier *barrier) {
    block_state *state = state_of(own_block());
    unsigned kept = 0;
    for (const async_load *load = state->loads; load < state->loads + state->load_count; load++) {
        if (load->barrier != barrier) {
            state->loads[kept++] = *load;
            continue;
        }
        perform(&load->copy, true);
        hopper_update_barrier(barrier, load->arrivals, -(int)load->counted_bytes);
    }
    state->load_count = kept;
}

void hopper_load_box(void *to, hopper_box box, hopper_barrier *full, bool multicast) {
    REQUIRE(!multicast || MACHINE->cluster_blocks == 2, "a multicast needs a cluster of two");
    const async_copy copy = copy_of_box(box, hopper_shared_address(to), false);
    const emulator_block *first = multicast ? own_block()->cluster : own_block();
    for (const emulator_block *block = first; block <= first + multicast; block++)
        start_load(block, (async_load){copy, twin_of(full, block), .counted_bytes = copy.bytes});
}

void hopper_load_bytes(void *to, const void *from, unsigned bytes, hopper_barrier *full) {
    start_load(own_block(), (async_load){copy_of_bytes(from, to, bytes, PIECE, false), full, .counted_bytes = bytes});
}

void hopper_load_float(float *to, const float *from) {
    start_load(own_block(), (async_load){.copy = copy_of_bytes(from, to, sizeof *to, sizeof *to, false)});
}

/* Only one thread of a block loads floats, so all that are untracked are its own. */
void hopper_track_floats(hopper_barrier *barrier) {
    block_state *state = state_of(own_block());
    for (unsigned i = 0; i < state->load_count; i++)
        if (!state->loads[i].barrier) state->loads[i].barrier = barrier;
    barrier->pending++;
    start_load(own_block(), (async_load){.barrier = barrier, .arrivals = 1});
}

static async_copy *own_store(unsigned number) {
    return &state_of(own_block())->stores[own_warp()][number % MAX_STORES];
}

static void start_store(async_copy copy) {
    thread_state *thread = own_thread();
    REQUIRE(own_lane() == 0, "a store comes from a lane that was not elected");
    for (unsigned lane = 0; lane < WARP; lane++)
        REQUIRE(!thread[lane].unfenced_writes, "TMA reads shared memory that lane %u wrote with no fence", lane);
    REQUIRE(thread->stores.issued - thread->stores_done < MAX_STORES, "too many stores are in flight");
    *own_store(thread->stores.issued++) = copy;
}

void hopper_prefetch_box(hopper_box box) {
    block_state *state = state_of(own_block());
    REQUIRE(box.map->rank == box.rank, "a prefetch of rank %u has a map of rank %u", box.rank, box.map->rank);
    REQUIRE(state->prefetch_count < MAX_PREFETCHES, "too many boxes were prefetched and not used");
    state->prefetches = true;
    memcpy(state->prefetched[state->prefetch_count++], box.at, sizeof box.at);
}

/* On a card, a prefetch of the wrong box only costs time, so no result would show it. */
static void use_prefetch(hopper_box box) {
    block_state *state = state_of(own_block());
    if (!state->prefetches) return;
    unsigned i = 0;
    while (i < state->prefetch_count && memcmp(state->prefetched[i], box.at, sizeof box.at) != 0) i++;
    REQUIRE(i < state->prefetch_count, "TMA adds to a box that was not prefetched");
    memmove(state->prefetched[i], state->prefetched[--state->prefetch_count], sizeof box.at);
}

void hopper_store_box(hopper_box box, unsigned from, bool adds) {
    if (adds) use_prefetch(box);
    start_store(copy_of_box(box, from, adds));
}

void hopper_add_floats(void *to, const void *from, unsigned bytes) {
    start_store(copy_of_bytes(to, from, bytes, PIECE, true));
}

void hopper_commit_stores(void) { commit_group(&own_thread()->stores); }

void hopper_finish_stores(unsigned pending) {
    thread_state *thread = own_thread();
    while (thread->stores_done < end_before(&thread->stores, pending)) perform(own_store(thread->stores_done++), false);
}
