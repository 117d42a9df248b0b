#include "runtime/data/order.h"

#include "runtime/random.h"

enum { ROUNDS = 8, MIN_HALF_BITS = 3 /* narrower halves mix poorly */ };

__extension__ typedef unsigned __int128 wide;

/* A Feistel network permutes a power of four. Applying it until the result is in range permutes that range. */
int64_t dsc_shuffled(uint64_t key, int64_t count, int64_t index) {
    int half = MIN_HALF_BITS;
    while ((uint64_t)(count - 1) >> half >> half) half++;
    const uint64_t mask = ((uint64_t)1 << half) - 1;
    uint64_t value = (uint64_t)index;
    do {
        for (uint64_t round = 0; round < ROUNDS; round++) {
            const uint64_t left = value >> half, right = value & mask;
            value = right << half | ((left ^ dsc_random_bits(key, right * ROUNDS + round)) & mask);
        }
    } while (value >= (uint64_t)count);
    return (int64_t)value;
}

/* Of the first `count`, how many go to a side whose share is `share` / 2^63. */
static int64_t taken(int64_t count, uint64_t share) { return (int64_t)(((wide)count * share + ((wide)1 << 62)) >> 63); }

/* Halves the sources, and deals the sequences between the halves as evenly as their weights allow. */
size_t dsc_choose_source(const double *sums, size_t count, int64_t *index) {
    size_t low = 0;
    for (size_t high = count; high - low > 1;) {
        const size_t middle = low + (high - low) / 2;
        const uint64_t share = (uint64_t)((sums[middle] - sums[low]) / (sums[high] - sums[low]) * 0x1p63);
        const int64_t before = taken(*index, share);
        if (taken(*index + 1, share) > before) {
            high = middle;
            *index = before;
        } else {
            low = middle;
            *index -= before;
        }
    }
    return low;
}
