/* Makes the backward compute forward values again, in place of reading them. */
#ifndef DSC_PASSES_REMATERIALIZE_H
#define DSC_PASSES_REMATERIALIZE_H

#include "ir/builder.h"

typedef enum {
    DSC_SAVED,
    DSC_REMATERIALIZED, /* from what the backward sees of its operands, just before its first use there */
    DSC_SUBSTITUTED,    /* the backward sees what `substitute` builds from it in the forward */
} dsc_saving;

typedef dsc_node *dsc_substitute(dsc_builder *b, dsc_node *value);

/* `saving` is by id, and counts only for forward nodes. It leaves dead nodes behind. */
dsc_status dsc_rematerialize_in_backward(dsc_graph *graph, const dsc_saving *saving, dsc_substitute *substitute,
                                         dsc_arena *scratch, dsc_error *err);

#endif
