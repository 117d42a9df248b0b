/* Writes the code that computes a node at one position. Both targets, and matmul epilogues, print through it. */
#ifndef DSC_CODEGEN_FUSED_EVALUATE_H
#define DSC_CODEGEN_FUSED_EVALUATE_H

#include "codegen/fused/index.h"
#include "codegen/fused/sweeps.h"

/* Where the code had to branch or divide, which loops cut to fit would avoid. */
typedef struct {
    dsc_index index;
    int64_t at; /* the boundary that the index crosses, or its divisor */
    bool divides;
} dsc_obstacle;

typedef struct {
    dsc_code code;
    dsc_emitter *e;
    const dsc_sweeps *plan; /* NULL in an epilogue */
    size_t sweep;
    dsc_position position; /* that the sweep or the epilogue is at; the target sets it */
    dsc_lanes lanes;       /* all positions that the thread is at: at first, only that one */
    bool loads_vectors;    /* CUDA: an aligned load takes up to 16 bytes, which neighbouring lanes share */
    int row_depth;         /* of the block that loops over rows, if one does */
    DSC_LIST(dsc_obstacle) obstacles;
    int nesting;
    dsc_status status; /* the first error; later values are placeholders */
} dsc_evaluator;

/* NULL when memory runs out. */
dsc_evaluator *dsc_evaluator_start(dsc_emitter *e, const dsc_sweeps *plan, size_t sweep, const char *index_type,
                                   int margin);
dsc_status dsc_evaluator_finish(dsc_evaluator *v); /* appends the code to the kernel */

/* A float, i32 or i64, rounded as the node's type says. */
dsc_value dsc_evaluate(dsc_evaluator *v, const dsc_node *node, const dsc_position *position);
/* Fills in an op's `scalar` rule. */
const char *dsc_scalar_text(dsc_code *code, const char *rule, const dsc_value *operands);

const char *dsc_value_key(dsc_evaluator *v, const dsc_node *node, const dsc_position *position);
/* Makes a value that the target computed itself the node's at that position. */
void dsc_remember_value(dsc_evaluator *v, const dsc_node *node, const dsc_position *position, dsc_value value);
bool dsc_recall_value(dsc_evaluator *v, const dsc_node *node, const dsc_position *position, dsc_value *value);
bool dsc_may_go_deeper(dsc_evaluator *v, const dsc_node *node); /* else the kernel is too large, which is an error */
bool dsc_is_loaded(dsc_evaluator *v, const dsc_node *node, const dsc_position *position);
/* Whether the op reads its input at one position; if so, dsc_source_position says which. */
bool dsc_has_source_position(const dsc_node *node, size_t input);
dsc_position dsc_source_position(dsc_evaluator *v, const dsc_node *node, size_t input, const dsc_position *position);
/* How many terms a sum, a maximum or a combine folds, or 0 for another op. Then the place and the value of term i. */
int64_t dsc_term_count(const dsc_node *node);
dsc_position dsc_term_position(dsc_evaluator *v, const dsc_node *node, const dsc_position *position, dsc_index i);
dsc_value dsc_term_value(dsc_evaluator *v, const dsc_node *node, const dsc_position *position, dsc_index i);

/* These are in lanes.c. */
/* Writes the loads, branches and loops that the node needs at all of these positions, each once for them all.
 * dsc_evaluate then adds only arithmetic. */
void dsc_fetch(dsc_evaluator *v, const dsc_node *node, dsc_lanes lanes);
/* These remember the node's values. */
void dsc_evaluate_concat(dsc_evaluator *v, const dsc_node *node, dsc_lanes lanes);
void dsc_evaluate_fold(dsc_evaluator *v, const dsc_node *node, dsc_lanes lanes);

/* These are in vectors.c, for CUDA. An operand is read as an array of this dtype, which starts at `first_byte`. */
typedef struct {
    dsc_value word; /* 32 bits of a loaded vector; its text is NULL if the element is not aligned for one */
    int byte;       /* where the element starts in it */
} dsc_packed;

dsc_packed dsc_load_packed(dsc_evaluator *v, int operand, dsc_dtype dtype, int64_t first_byte, dsc_index index);
dsc_value dsc_unpack(dsc_evaluator *v, dsc_dtype dtype, dsc_packed element);
/* Gives how many of the values it stored, as one vector: none if they are too few or not aligned. */
size_t dsc_store_packed(dsc_evaluator *v, int operand, dsc_dtype dtype, dsc_index first, const dsc_value *values,
                        size_t count);

/* The rest is in access.c. */
dsc_value dsc_operand_pointer(dsc_evaluator *v, int operand, dsc_dtype dtype, int64_t first_byte);
const char *dsc_value_type(const dsc_node *node);
dsc_value dsc_evaluator_reject(dsc_evaluator *v, const dsc_node *node, const char *need);
void dsc_note_obstacle(dsc_evaluator *v, dsc_obstacle obstacle);
dsc_division dsc_divide(dsc_evaluator *v, dsc_index index, int64_t divisor);
/* Which of the thread's lanes is at this position of a node that has the sweep's shape, or -1. */
int dsc_own_lane(dsc_evaluator *v, const dsc_node *node, const dsc_position *position);
/* Whether an earlier sweep has kept the node's value at this position. */
bool dsc_is_kept(dsc_evaluator *v, const dsc_node *node, const dsc_position *position);
/* From memory, or from where it was kept. */
dsc_value dsc_load(dsc_evaluator *v, const dsc_node *node, const dsc_position *position);
/* Writes only the loads that this takes, and leaves their values packed. */
void dsc_preload(dsc_evaluator *v, const dsc_node *node, const dsc_position *position);
/* Stores the values of a kept node at lanes that are neighbours in memory. */
void dsc_keep(dsc_evaluator *v, const dsc_node *node, dsc_lanes lanes, const dsc_value *values);
/* A kept node's element, as something to assign to. */
dsc_value dsc_place_of(dsc_evaluator *v, const dsc_node *node, const dsc_position *position);

#endif
