/* The memory of a pipeline's micro-batches. */
#ifndef DSC_PASSES_MEMORY_ACTIVATION_SLOTS_H
#define DSC_PASSES_MEMORY_ACTIVATION_SLOTS_H

#include "ir/program/program.h"

/* Places each activation slot's buffers in it, and so gives it its size. */
dsc_status dsc_lay_out_activation_slots(dsc_program *program, dsc_arena *scratch, dsc_error *err);
/* Places every micro-batch's copy of each activation slot in a region that starts at 0, and grows that as needed. A
 * copy lives from the first invocation that uses it to the last. */
dsc_status dsc_place_activation_slots(const dsc_program *program, const dsc_order *order, int64_t micro_batches,
                                      dsc_arena *arena, dsc_arena *scratch, int64_t *region_bytes, dsc_error *err);

#endif
