#ifndef DSC_PASSES_QUANTIZE_SAVED_ACTIVATIONS_H
#define DSC_PASSES_QUANTIZE_SAVED_ACTIVATIONS_H

#include "ir/graph.h"

/* Gives the backward of an FP8 run the narrow copies that the recipe saves. */
dsc_status dsc_narrow_saved_activations(dsc_graph *graph, dsc_arena *scratch, dsc_error *err);

#endif
