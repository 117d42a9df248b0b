/* Indices as a constant plus multiples of values whose ranges are known. Views then cancel without a division. */
#ifndef DSC_CODEGEN_FUSED_INDEX_H
#define DSC_CODEGEN_FUSED_INDEX_H

#include "codegen/fused/code.h"
#include "ir/type.h"

typedef struct {
    int64_t low, high; /* both included */
} dsc_range;

typedef struct {
    dsc_value value;
    dsc_range range;
    int64_t factor;
    const struct dsc_remainder *remainder; /* if the value is what a division left over; else NULL */
} dsc_term;

typedef struct {
    const dsc_term *terms;
    size_t count;
    int64_t constant;
} dsc_index;

typedef struct {
    dsc_index at[DSC_MAX_RANK];
} dsc_position;

/* The positions that one GPU thread computes together. */
typedef struct {
    const dsc_position *at;
    size_t count;
} dsc_lanes;

dsc_index dsc_index_constant(int64_t constant);
dsc_index dsc_index_of(dsc_code *code, dsc_value value, dsc_range range);
dsc_index dsc_index_add(dsc_code *code, dsc_index a, dsc_index b, int64_t factor); /* a + b * factor */
dsc_index dsc_index_shift(dsc_index index, int64_t offset);

dsc_range dsc_index_range(dsc_index index);
int dsc_index_depth(dsc_index index);
const char *dsc_index_text(dsc_code *code, dsc_index index);
bool dsc_index_equal(dsc_code *code, dsc_index a, dsc_index b);

/* The largest divisor of `limit` that divides every factor. */
int64_t dsc_index_alignment(dsc_index index, int64_t limit);
/* For a unit that divides every factor: the index is *whole units, and what this returns, from 0 to unit - 1. */
int64_t dsc_index_split(dsc_code *code, dsc_index index, int64_t unit, dsc_index *whole);

typedef struct {
    dsc_index quotient, remainder;
    dsc_index at_run_time; /* the part that the code must really divide; a constant if there is none */
} dsc_division;

/* The index is never negative. */
dsc_division dsc_index_divide(dsc_code *code, dsc_index index, int64_t divisor);

/* The row-major offset of a position, over axes first to end - 1. */
dsc_index dsc_position_offset(dsc_code *code, const dsc_position *position, const dsc_type *type, int first, int end);

#endif
