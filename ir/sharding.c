#include "ir/sharding.h"

#include <stdio.h>
#include <string.h>

dsc_group dsc_split_axes(dsc_split split) { return (dsc_group)(split.by[0] | split.by[1]); }

dsc_group dsc_sharding_axes(const dsc_sharding *sharding) {
    dsc_group axes = DSC_GROUP_SELF;
    for (int dim = 0; dim < DSC_MAX_RANK; dim++) axes |= dsc_split_axes(sharding->dims[dim]);
    return axes;
}

bool dsc_sharding_equal(const dsc_sharding *a, const dsc_sharding *b) { return !memcmp(a, b, sizeof *a); }
bool dsc_is_replicated(const dsc_sharding *sharding) { return dsc_sharding_equal(sharding, &(dsc_sharding){0}); }

bool dsc_sharding_is_valid(const dsc_sharding *sharding, int rank) {
    dsc_group used = DSC_GROUP_SELF;
    for (int dim = 0; dim < DSC_MAX_RANK; dim++)
        for (int i = 0; i < DSC_MAX_SPLITS; i++) {
            const dsc_group axis = sharding->dims[dim].by[i];
            if (!axis) continue;
            if (axis != DSC_GROUP_CP && axis != DSC_GROUP_TP && axis != DSC_GROUP_EP) return false;
            if (dim >= rank || (used & axis) || (i && !sharding->dims[dim].by[0])) return false;
            used |= axis;
        }
    const dsc_group others = sharding->partial | sharding->flat;
    return !(used & others) && !(sharding->partial && sharding->flat) && dsc_group_is_valid(used | others);
}

dsc_sharding dsc_sharding_along(const dsc_sharding *sharding, dsc_group axes) {
    dsc_sharding kept = {.partial = sharding->partial & axes, .flat = sharding->flat & axes};
    for (int dim = 0; dim < DSC_MAX_RANK; dim++)
        for (int i = 0, count = 0; i < DSC_MAX_SPLITS; i++)
            if (sharding->dims[dim].by[i] & axes) kept.dims[dim].by[count++] = sharding->dims[dim].by[i];
    return kept;
}

dsc_sharding_text dsc_sharding_str(const dsc_sharding *sharding) {
    dsc_sharding_text out = {0};
    if (dsc_is_replicated(sharding)) return out;
    char *end = out.text;
    for (int dim = 0; dim < DSC_MAX_RANK; dim++) {
        const uint8_t *by = sharding->dims[dim].by;
        if (by[0]) end += sprintf(end, "%s%d:%s", end == out.text ? "{" : ", ", dim, dsc_group_str(by[0]).text);
        if (by[1]) end += sprintf(end, ".%s", dsc_group_str(by[1]).text);
    }
    if (sharding->partial)
        end += sprintf(end, "%spartial:%s", end == out.text ? "{" : ", ", dsc_group_str(sharding->partial).text);
    if (sharding->flat)
        end += sprintf(end, "%sflat:%s", end == out.text ? "{" : ", ", dsc_group_str(sharding->flat).text);
    stpcpy(end, "}");
    return out;
}
