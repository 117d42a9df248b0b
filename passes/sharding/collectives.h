/* A change of sharding, as collectives and local slices.
 *   split to whole       all_gather            partial to split     psum_scatter, which is a reduce-scatter
 *   split to split       all_to_all            partial to whole     all_gather and a sum, which is an all-reduce
 *   whole to split       a slice               whole to partial     every rank but the first takes zero */
#ifndef DSC_PASSES_SHARDING_COLLECTIVES_H
#define DSC_PASSES_SHARDING_COLLECTIVES_H

#include "passes/sharding/localizer.h"

/* From this rank's part of a value of type `from`, its part in the sharding `to`. */
dsc_node *dsc_change_sharding(dsc_localizer *l, dsc_node *x, const dsc_type *from, dsc_sharding to,
                              dsc_precision lowest);
/* Each member's x, as [members, ...]. A scalar counts as a vector, and other axes are flattened. */
dsc_node *dsc_gather_stacked(dsc_localizer *l, dsc_node *x, dsc_group group);
/* A psum_scatter of that type as an all_to_all and FP32 additions, so that nothing is rounded on the way. */
dsc_node *dsc_expand_psum_scatter(dsc_localizer *l, dsc_node *x, dsc_group group, dsc_type type, const char *note);
/* For --explain: why the transfer is there. NULL unless the pass was asked. */
const char *dsc_reshard_note(dsc_localizer *l, const dsc_type *from, dsc_sharding to);

#endif
