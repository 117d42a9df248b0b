/* Chooses which experts to duplicate, and the GPU of each copy, so that the busiest GPU has little more than the mean.
 *
 * Slot s is on GPU s / (replicas / gpus), and GPU g on node g / (gpus / nodes). An expert's load splits equally among
 * its copies. Groups are equal runs of experts. */
#ifndef DSC_RUNTIME_PLACE_PLACE_H
#define DSC_RUNTIME_PLACE_PLACE_H

#include "ir/support/arena.h"

enum { DSC_MAX_REPLICAS = 1 << 14 }; /* as many as generate.expert_slots allows */

typedef struct {
    int64_t experts, replicas, gpus, nodes, groups;
} dsc_placement_shape;

/* Whether each node takes whole groups, with all their copies. */
static inline bool dsc_is_hierarchical(const dsc_placement_shape *shape) { return shape->groups % shape->nodes == 0; }

typedef struct {
    int32_t *slot_to_expert;
    double max_over_mean; /* of the GPUs' loads; 1 if there is no load */
} dsc_expert_placement;

/* The loads are finite and not negative. Equal input gives an equal result. */
dsc_status dsc_place(dsc_arena *arena, const dsc_placement_shape *shape, const double *loads,
                     dsc_expert_placement *placement, dsc_error *err);
/* The same, but each of the search's two stages stops once it has weighed about so many swaps. */
dsc_status dsc_place_within(dsc_arena *arena, const dsc_placement_shape *shape, const double *loads, int64_t work_limit,
                            dsc_expert_placement *placement, dsc_error *err);

#endif
