/* Kernels that give the same result, and what the runtime needs in order to time them against each other. */
#ifndef DSC_IR_PROGRAM_AUTOTUNE_H
#define DSC_IR_PROGRAM_AUTOTUNE_H

#include "ir/program/image.h"

typedef struct {
    int64_t bytes;
    /* The time depends on an integer operand's values. It starts with these, and the rest of it is zero. */
    bool is_integer;
    DSC_LIST(int32_t) values;
} dsc_autotune_operand;

typedef struct {
    DSC_LIST(uint32_t) kernels; /* indices in the image's kernels. Its program launches the first, and no other */
    DSC_LIST(dsc_autotune_operand) operands;
} dsc_candidates;

typedef DSC_LIST(dsc_candidates) dsc_candidates_list;

#endif
