/* Sharding rules. A rule says only how an op's dimensions relate, as in (i, k), (k, j) -> (i, j) for a matmul. Each
 * letter is a factor. Splitting a factor over a mesh axis splits every dimension that has it, and each rank then runs
 * the op on its own parts. If no result has the factor, the op sums over it, and so gives a partial sum. */
#ifndef DSC_IR_FACTORS_H
#define DSC_IR_FACTORS_H

#include "ir/graph.h"

enum { DSC_MAX_RESULTS = 3, DSC_FACTOR_LIMIT = DSC_MAX_RANK + 1 };

/* For each dimension its factor, counted from 1. One with 0 cannot be split, so an op with no rule gathers. */
struct dsc_factors {
    uint8_t operands[DSC_MAX_INPUTS][DSC_MAX_RANK];
    uint8_t results[DSC_MAX_RESULTS][DSC_MAX_RANK];
    bool is_maximum; /* it takes a maximum over the factor that no result has, which the ranks then complete */
};

/* One way to run an op on many ranks. */
typedef struct {
    dsc_factors factors;
    dsc_split splits[DSC_FACTOR_LIMIT]; /* by factor */
    dsc_group partial;                  /* partial sums that pass through the op, because it is linear */
    size_t partial_operand;             /* which carries them, unless all operands do */
} dsc_op_sharding;

dsc_op_sharding dsc_op_unsharded(const dsc_node *node);
dsc_sharding dsc_operand_sharding(const dsc_node *node, const dsc_op_sharding *s, size_t input);
dsc_sharding dsc_result_sharding(const dsc_node *node, const dsc_op_sharding *s, int index);
dsc_type dsc_result_type(const dsc_node *node, int index); /* 0 gives the node's own */

/* Whether the value is a route or is ragged by one. Splitting its axis 0 means that each rank routes its own tokens. */
bool dsc_is_routed(const dsc_node *node);
/* Whether each rank would get as many elements along the dimension, and whole blocks of scales. */
bool dsc_can_split(const dsc_layout *layout, const dsc_type *type, int dim, dsc_split split);

#endif
