/* The state of the code that is being written for a loop or an epilogue. */
#ifndef DSC_CODEGEN_FUSED_EVALUATOR_H
#define DSC_CODEGEN_FUSED_EVALUATOR_H

#include "codegen/fused/index.h"
#include "codegen/fused/loop_nests.h"

/* Where the code had to branch or divide, which loops cut to fit would avoid. */
typedef struct {
    dsc_index index;
    int64_t at; /* the boundary that the index crosses, or its divisor */
    bool divides;
} dsc_obstacle;

typedef struct {
    dsc_code code;
    dsc_emitter *e;
    const dsc_loop_nests *plan; /* NULL in an epilogue */
    size_t nest;
    dsc_position position; /* that the loop nest or the epilogue is at; the target sets it */
    dsc_lanes lanes;       /* all positions that the thread is at: at first, only that one */
    bool loads_vectors;    /* CUDA: an aligned load takes up to 16 bytes, which neighbouring lanes share */
    int row_depth;         /* of the block that loops over rows, if one does */
    DSC_LIST(dsc_obstacle) obstacles;
    int nesting;
    dsc_status status; /* the first error; later values are placeholders */
} dsc_evaluator;

/* NULL when memory runs out. */
dsc_evaluator *dsc_evaluator_start(dsc_emitter *e, const dsc_loop_nests *plan, size_t nest, const char *index_type,
                                   int margin);
dsc_status dsc_evaluator_finish(dsc_evaluator *v); /* appends the code to the kernel */

dsc_value dsc_operand_pointer(dsc_evaluator *v, int operand, dsc_dtype dtype, int64_t first_byte);
const char *dsc_value_type(const dsc_node *node);
dsc_value dsc_evaluator_reject(dsc_evaluator *v, const dsc_node *node, const char *need);
void dsc_note_obstacle(dsc_evaluator *v, dsc_obstacle obstacle);
dsc_division dsc_divide(dsc_evaluator *v, dsc_index index, int64_t divisor);

#endif
