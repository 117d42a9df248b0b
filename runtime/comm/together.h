/* Lets the ranks stop at one point when only some have a reason to, so that they can still work together afterwards,
 * as a checkpoint needs. A failure that is returned without this ends every wait of the other ranks. */
#ifndef DSC_RUNTIME_COMM_TOGETHER_H
#define DSC_RUNTIME_COMM_TOGETHER_H

#include "runtime/comm/world.h"

#include <stdbool.h>

/* All ranks call it, and it gives DSC_OK only if all pass that. Otherwise the lowest rank that passes a failure gets
 * it back, and the others get DSC_STOPPED. */
dsc_status dsc_go_on_together(dsc_world *world, const char *operation, dsc_status status, dsc_error *err);
/* Whether that call has stopped all ranks. Always true of a lone rank. */
bool dsc_stopped_together(const dsc_world *world);

#endif
