/* A fused loop on a GPU. It goes by tile if it quantizes, by row if it reduces lines or has several loop nests, and
 * else by element. In each, a thread computes several positions, its lanes, and keeps their values in registers. */
#ifndef DSC_CODEGEN_CUDA_FUSED_LOOP_H
#define DSC_CODEGEN_CUDA_FUSED_LOOP_H

#include "codegen/fused/evaluate.h"

enum { DSC_WARP = 32, DSC_MAX_LANES = 32 };

/* In the body, `args`, `operands`, `block`, `thread` and `rows` are in scope. */
typedef struct {
    dsc_emitter *e;
    dsc_loop_nests plan;
    dsc_evaluator *v; /* holds the body */
    const char *entry;
    int64_t blocks, threads;
} dsc_cuda_loop;

/* Each writes the whole loop, and adds its calls. */
dsc_status dsc_emit_by_element(dsc_cuda_loop *loop);
dsc_status dsc_emit_by_row(dsc_cuda_loop *loop);
dsc_status dsc_emit_by_tile(dsc_cuda_loop *loop);

/* Writes the entry point around the body, and adds its call. */
dsc_status dsc_finish_call(dsc_cuda_loop *loop);
/* Starts the body of another entry point. */
dsc_status dsc_start_call(dsc_cuda_loop *loop, const char *entry);

/* 4 or 8: the neighbouring elements that fill 16 bytes of the large operands. */
int64_t dsc_vector_length(const dsc_cuda_loop *loop);
/* Names an expression that goes from 0 to count - 1. */
dsc_index dsc_name_index(dsc_evaluator *v, int depth, int64_t count, const char *format, ...) DSC_PRINTF(4);
/* Sets the axes from `first_axis` on, from a row-major offset over them. */
void dsc_unravel(dsc_evaluator *v, dsc_index offset, const dsc_type *shape, int first_axis, dsc_position *position);

/* What the current loop nest visits at the evaluator's lanes: values[i * lanes + lane] for its node i. All are computed
 * before any is stored, because a store may overwrite state that the others read. NULL when memory runs out. */
dsc_value *dsc_compute_loop_nest(dsc_cuda_loop *loop);
/* Stores what the loop nest keeps by element, at `count` lanes that are neighbours in memory. The guard may be NULL. */
void dsc_store_lanes(dsc_cuda_loop *loop, const dsc_value *values, size_t first, size_t count, const char *guard);

#endif
