/* Recognises a fused loop that has been written already. A deep model repeats each of its loops in every layer, and
 * writing one for a GPU takes far longer than this. */
#ifndef DSC_CODEGEN_FUSED_STRUCTURE_H
#define DSC_CODEGEN_FUSED_STRUCTURE_H

#include "ir/region.h"
#include "ir/support/text.h"

/* Appends all that the region's code depends on: ops, attributes, types and how they connect. It is not printable. */
void dsc_describe_structure(const dsc_region *region, dsc_text *out);

#endif
