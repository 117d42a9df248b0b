/* CUDA loads and stores of up to 16 bytes. An operand is read as an array of `dtype`, which starts at `first_byte`. */
#ifndef DSC_CODEGEN_FUSED_VECTORS_H
#define DSC_CODEGEN_FUSED_VECTORS_H

#include "codegen/fused/evaluator.h"

typedef struct {
    dsc_value word; /* 32 bits of a loaded vector; its text is NULL if the element is not aligned for one */
    int byte;       /* where the element starts in it */
} dsc_packed;

dsc_packed dsc_load_packed(dsc_evaluator *v, int operand, dsc_dtype dtype, int64_t first_byte, dsc_index index);
dsc_value dsc_unpack(dsc_evaluator *v, dsc_dtype dtype, dsc_packed element);
/* Gives how many of the values it stored, as one vector: none if they are too few or not aligned. */
size_t dsc_store_packed(dsc_evaluator *v, int operand, dsc_dtype dtype, dsc_index first, const dsc_value *values,
                        size_t count);

#endif
