/* How much work a kernel is, on any machine. */
#ifndef DSC_IR_WORK_H
#define DSC_IR_WORK_H

#include "ir/precision.h"
#include "ir/region.h"

/* Kernels of one kind run at similar rates. */
typedef enum {
    DSC_WORK_MEMORY, /* all that is neither a matmul nor attention */
    DSC_WORK_FORWARD,
    DSC_WORK_INPUT_GRADIENT,
    DSC_WORK_WEIGHT_GRADIENT,
    DSC_WORK_GROUPED_FORWARD,
    DSC_WORK_GROUPED_INPUT_GRADIENT,
    DSC_WORK_GROUPED_WEIGHT_GRADIENT,
    DSC_WORK_ATTENTION,
    DSC_WORK_ATTENTION_GRADIENT,
    DSC_WORK_KIND_COUNT
} dsc_work_kind;

typedef struct {
    dsc_work_kind kind;
    dsc_precision precision; /* of the arithmetic: the operands', but FP32 in a portable CUDA template */
    double flops;            /* padding included */
    double bytes;            /* read and written */
    double width;            /* the narrower side of a matmul's weight, or attention's sequence length */
    double tiles;            /* of 128 x 128 results: how many multiprocessors it can keep busy */
} dsc_work;

/* What a compiled kernel keeps of this, for traces and profiles. */
typedef struct {
    dsc_work work;
    uint64_t signature;
} dsc_kernel_work;

const char *dsc_work_kind_name(dsc_work_kind kind);

/* With even routing, a route has this many rows that are no padding. */
int64_t dsc_expected_rows(const dsc_node *route);
/* Those and their padding, on a rank that gets `imbalance` times an even share. */
double dsc_padded_rows(const dsc_node *route, double imbalance);

/* Of matmuls and attention, without padding; 0 for the rest. */
double dsc_node_flops(const dsc_node *node);
/* As if it were a kernel of its own. */
dsc_work dsc_node_work(const dsc_node *node);
/* False when memory runs out. */
bool dsc_region_work(const dsc_region *region, double imbalance, dsc_arena *scratch, dsc_work *work);
/* Equal for kernels that run the same ops on the same types, in whichever program. */
uint64_t dsc_region_signature(const dsc_region *region);

#endif
