/* Puts the routines that lower wrote together into those that an order runs, and sorts their buffers into activation
 * slots. */
#ifndef DSC_PASSES_SCHEDULE_ASSEMBLE_H
#define DSC_PASSES_SCHEDULE_ASSEMBLE_H

#include "passes/schedule/orders.h"
#include "passes/schedule/routines.h"

typedef struct dsc_assembler dsc_assembler;

/* Takes the program's routines away as parts. NULL when memory runs out. */
dsc_assembler *dsc_assembler_start(dsc_program *program, dsc_arena *arena, dsc_arena *scratch);
/* Appends to the order the routine for this step or transfer, unless it is an empty transfer or counting pass. False
 * when memory runs out. */
bool dsc_assembler_invoke(dsc_assembler *a, dsc_routine_kind kind, const dsc_step *step, dsc_order *order);

#endif
