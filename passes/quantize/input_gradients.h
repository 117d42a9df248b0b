#ifndef DSC_PASSES_QUANTIZE_INPUT_GRADIENTS_H
#define DSC_PASSES_QUANTIZE_INPUT_GRADIENTS_H

#include "ir/graph.h"

/* In a graph whose roundings are written: one matmul takes the input gradients of linear layers that share an input. */
dsc_status dsc_merge_input_gradients(dsc_graph *graph, dsc_arena *scratch, dsc_error *err);

#endif
