/* Ranks form a mesh with named axes, and a group is a set of those axes: the ranks that differ only along them.
 *
 * Rank r is ((p * dp + d) * cp + c) * tp + t. Expert parallelism divides the same dp * cp * tp ranks of a pipeline rank
 * in a second way, as (edp * nodes + n) * node + i, where ep = nodes * node. A group uses one of the two divisions. */
#ifndef DSC_IR_MESH_H
#define DSC_IR_MESH_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    DSC_GROUP_SELF = 0,
    DSC_GROUP_TP = 1 << 0,
    DSC_GROUP_CP = 1 << 1,
    DSC_GROUP_DP = 1 << 2,
    DSC_GROUP_NODE = 1 << 3,   /* among the ep ranks, those of the same node */
    DSC_GROUP_NODES = 1 << 4,  /* among the ep ranks, those at the same place in their node */
    DSC_GROUP_EXPERT = 1 << 5, /* edp: the ranks with the same experts */
    /* A rank and the one at pipeline rank pp - 1 - p: its DualPipe twin, or the other rank with a tied embedding. */
    DSC_GROUP_MIRROR = 1 << 6,
    DSC_GROUP_PIPELINE = 1 << 7,
    DSC_GROUP_COUNT = 1 << 8,

    DSC_GROUP_MODEL = DSC_GROUP_CP | DSC_GROUP_TP,   /* the ranks that share a micro-batch */
    DSC_GROUP_DATA = DSC_GROUP_DP | DSC_GROUP_MODEL, /* the ranks that run one program */
    DSC_GROUP_EP = DSC_GROUP_NODES | DSC_GROUP_NODE,
    DSC_GROUP_ALL = DSC_GROUP_PIPELINE | DSC_GROUP_DATA,
    DSC_GROUP_DATA_MIRRORED = DSC_GROUP_MIRROR | DSC_GROUP_DATA,
    DSC_GROUP_EXPERT_MIRRORED = DSC_GROUP_MIRROR | DSC_GROUP_EXPERT,
} dsc_group;

typedef struct {
    char text[48];
} dsc_group_text;

bool dsc_group_is_valid(dsc_group group);
/* These two convert between the divisions where a set covers one of them: data less ep is expert, and back. */
dsc_group dsc_group_union(dsc_group a, dsc_group b);
dsc_group dsc_group_without(dsc_group group, dsc_group axes);

/* Such as "data", or its axes from the slowest to the fastest, as in "dp.cp". */
dsc_group_text dsc_group_str(dsc_group group);
/* Reads what dsc_group_str writes. DSC_GROUP_COUNT if it names no valid group. */
dsc_group dsc_group_parse(const char *text, size_t length);

#endif
