/* Shared memory's addresses, and the instructions that move registers to and from it. */
#include "tests/hopper/emulation/block.h"

unsigned hopper_shared_address(const void *pointer) {
    const emulator_block *block = own_block();
    return (unsigned)((const char *)pointer - block->shared) + SHARED_START + (block->rank << RANK_SHIFT);
}

void *hopper_shared_pointer(unsigned address) { return shared_bytes(own_block(), address, 1, 1); }

/* Lane l holds elements 2 (l % 4) and the next of row l / 4 of each matrix. */
static unsigned *own_pair(const unsigned long long *rows, unsigned matrix) {
    const unsigned row = (unsigned)rows[8 * matrix + own_lane() / 4];
    return (unsigned *)shared_bytes(own_block(), row, PIECE, PIECE) + own_lane() % 4;
}

void hopper_load_matrices(unsigned *pairs, unsigned row) {
    const unsigned long long *rows = MACHINE->exchange(~0U, row);
    for (unsigned i = 0; i < 4; i++) pairs[i] = *own_pair(rows, i);
}

void hopper_store_matrices(unsigned row, const unsigned *pairs) {
    const unsigned long long *rows = MACHINE->exchange(~0U, row);
    for (unsigned i = 0; i < 4; i++) *own_pair(rows, i) = pairs[i];
    own_thread()->unfenced_writes = true;
}

void hopper_store_two_floats(unsigned to, float a, float b) {
    float *pair = (float *)shared_bytes(own_block(), to, 2 * sizeof(float), 2 * sizeof(float));
    pair[0] = a, pair[1] = b;
    own_thread()->unfenced_writes = true;
}

void hopper_fence_shared(void) { own_thread()->unfenced_writes = false; }
