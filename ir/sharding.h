/* How a tensor is spread over the mesh. All zero means that every rank has all of it. */
#ifndef DSC_IR_SHARDING_H
#define DSC_IR_SHARDING_H

#include "ir/mesh.h"

#include <stdint.h>

enum { DSC_MAX_RANK = 6, DSC_MAX_SPLITS = 2 };

/* The mesh axes that cut one dimension into equal, contiguous parts: the first, and then each part by the second. Each
 * is DSC_GROUP_CP, DSC_GROUP_TP, DSC_GROUP_EP or 0. */
typedef struct {
    uint8_t by[DSC_MAX_SPLITS];
} dsc_split;

/* The fields hold dsc_group values, in a byte each because every node has them. */
typedef struct {
    dsc_split dims[DSC_MAX_RANK];
    uint8_t partial; /* the tensor is the sum of what the ranks of this group have */
    /* ZeRO-1: what the dimensions' splits leave is flattened, and cut into shards of dsc_shard_length for this group.
     */
    uint8_t flat;
} dsc_sharding;

typedef struct {
    char text[192];
} dsc_sharding_text;

dsc_group dsc_split_axes(dsc_split split);
dsc_group dsc_sharding_axes(const dsc_sharding *sharding); /* of all its dimensions */
bool dsc_sharding_equal(const dsc_sharding *a, const dsc_sharding *b);
bool dsc_is_replicated(const dsc_sharding *sharding);
/* No axis is used twice, no dimension past `rank` is split, and the axes belong to one division of the mesh. */
bool dsc_sharding_is_valid(const dsc_sharding *sharding, int rank);
/* Without the splits and the partial sums along any axis outside `axes`. */
dsc_sharding dsc_sharding_along(const dsc_sharding *sharding, dsc_group axes);
/* As in "{0:cp.tp, partial:dp}", and "" if it is replicated. */
dsc_sharding_text dsc_sharding_str(const dsc_sharding *sharding);

#endif
