/* The emulated instructions, which a kernel reaches through tests/hopper/emulation.cuh. It is read as C and as C++.
 *
 * Asynchronous work happens as late as PTX allows, and a load spoils its destination at once. So a kernel that reads a
 * buffer before its wait, or reuses one too soon, gets wrong numbers. The host's memory is always coherent, so of the
 * fences only two are checked, and sums have FP32's full precision. */
#ifndef DSC_TESTS_HOPPER_EMULATION_INSTRUCTIONS_H
#define DSC_TESTS_HOPPER_EMULATION_INSTRUCTIONS_H

#include "tests/emulator/machine.h"

#include <stdbool.h>

typedef struct {
    unsigned short arrivals, pending : 15, parity : 1;
    int bytes; /* expected, less those that have landed */
} hopper_barrier;

/* Where a TMA copy starts in its tensor. */
typedef struct {
    const emulator_tensor_map *map;
    unsigned rank;
    int at[4];
} hopper_box;

/* One thread's part of a wgmma. A is in registers if they are given. */
typedef struct {
    float *sums;
    const unsigned *a_registers;
    unsigned long long a, b;
    unsigned n, element_bytes;
    bool transposed_a, transposed_b, adds;
} hopper_mma;

/* shared.c */
unsigned hopper_shared_address(const void *pointer);
void *hopper_shared_pointer(unsigned address);
void hopper_load_matrices(unsigned *pairs, unsigned row);
void hopper_store_matrices(unsigned row, const unsigned *pairs);
void hopper_store_two_floats(unsigned to, float a, float b);
void hopper_fence_shared(void);

/* barriers.c */
void hopper_meet(unsigned id, unsigned threads, bool waits);
void hopper_cluster_sync(void);
void hopper_arrive(hopper_barrier *barrier, int expected_bytes);
void hopper_arrive_in(hopper_barrier *barrier, unsigned rank);
bool hopper_try_wait(hopper_barrier *barrier, unsigned parity);
void hopper_wait(hopper_barrier *barrier, unsigned parity);

/* copies.c */
void hopper_load_box(void *to, hopper_box box, hopper_barrier *full, bool multicast);
void hopper_prefetch_box(hopper_box box);
void hopper_load_bytes(void *to, const void *from, unsigned bytes, hopper_barrier *full);
void hopper_load_float(float *to, const float *from);
void hopper_track_floats(hopper_barrier *barrier);
void hopper_store_box(hopper_box box, unsigned from, bool adds);
void hopper_add_floats(void *to, const void *from, unsigned bytes);
void hopper_commit_stores(void);
void hopper_finish_stores(unsigned pending);

/* wgmma.c */
void hopper_fence_mmas(void);
void hopper_start_mma(hopper_mma mma);
void hopper_commit_mmas(void);
void hopper_finish_mmas(unsigned pending);

#endif
