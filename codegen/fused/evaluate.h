/* Writes the code that computes a node at one position. Both targets, and matmul epilogues, print through it. */
#ifndef DSC_CODEGEN_FUSED_EVALUATE_H
#define DSC_CODEGEN_FUSED_EVALUATE_H

#include "codegen/fused/access.h"

/* A float, i32 or i64, rounded as the node's type says. */
dsc_value dsc_evaluate(dsc_evaluator *v, const dsc_node *node, const dsc_position *position);
/* Fills in an op's `scalar` rule. */
const char *dsc_scalar_text(dsc_code *code, const char *rule, const dsc_value *operands);

const char *dsc_value_key(dsc_evaluator *v, const dsc_node *node, const dsc_position *position);
/* Makes a value that the target computed itself the node's at that position. */
void dsc_remember_value(dsc_evaluator *v, const dsc_node *node, const dsc_position *position, dsc_value value);
/* Where the op reads this input, if that is one position. */
dsc_position dsc_source_position(dsc_evaluator *v, const dsc_node *node, size_t input, const dsc_position *position);
/* How many terms a sum, a maximum or a combine folds, or 0 for another op. Then the place and the value of term i. */
int64_t dsc_term_count(const dsc_node *node);
dsc_position dsc_term_position(dsc_evaluator *v, const dsc_node *node, const dsc_position *position, dsc_index i);
dsc_value dsc_term_value(dsc_evaluator *v, const dsc_node *node, const dsc_position *position, dsc_index i);

/* Writes the loads, branches and loops that the node needs at all of these positions, each once for them all.
 * dsc_evaluate then adds only arithmetic. */
void dsc_fetch(dsc_evaluator *v, const dsc_node *node, dsc_lanes lanes);

#endif
