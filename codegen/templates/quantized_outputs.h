/* The quantized forms of its output that attention writes itself. A head is then 128 wide, so each of its rows is one
 * block. Expects DSC_QUANTIZED_OUTPUTS, their number. */
#ifndef DSC_QUANTIZED_OUTPUTS_H
#define DSC_QUANTIZED_OUTPUTS_H

#include "codegen/templates/blocks.h"

typedef struct {
    int operand;
    dsc_blocks blocks;
} dsc_quantized_output;

/* The emitter defines it. */
DSC_INLINE dsc_quantized_output dsc_quantized_output_at(int number);

#endif
