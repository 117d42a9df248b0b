#include "ir/mesh.h"

#include "ir/support/arena.h"

#include <string.h>

static const dsc_group by_experts = DSC_GROUP_EP | DSC_GROUP_EXPERT;

/* Whole groups first, so that one with a name of its own prints as that. */
static const struct {
    const char *name;
    dsc_group axes;
} names[] = {
    {"self", DSC_GROUP_SELF},
    {"all", DSC_GROUP_ALL},
    {"data_mirrored", DSC_GROUP_DATA_MIRRORED},
    {"expert_mirrored", DSC_GROUP_EXPERT_MIRRORED},
    {"pipeline", DSC_GROUP_PIPELINE},
    {"mirror", DSC_GROUP_MIRROR},
    {"data", DSC_GROUP_DATA},
    {"dp", DSC_GROUP_DP},
    {"cp", DSC_GROUP_CP},
    {"tp", DSC_GROUP_TP},
    {"expert", DSC_GROUP_EXPERT},
    {"ep", DSC_GROUP_EP},
    {"nodes", DSC_GROUP_NODES},
    {"node", DSC_GROUP_NODE},
};

bool dsc_group_is_valid(dsc_group group) {
    return (unsigned)group < DSC_GROUP_COUNT && !((group & DSC_GROUP_DATA) && (group & by_experts)) &&
           !((group & DSC_GROUP_MIRROR) && (group & DSC_GROUP_PIPELINE));
}

dsc_group dsc_group_union(dsc_group a, dsc_group b) {
    dsc_group both = a | b;
    if ((both & by_experts) == by_experts || (both & DSC_GROUP_DATA) == DSC_GROUP_DATA)
        both = (both & ~by_experts) | DSC_GROUP_DATA;
    return both & DSC_GROUP_PIPELINE ? both & ~DSC_GROUP_MIRROR : both;
}

dsc_group dsc_group_without(dsc_group group, dsc_group axes) {
    if ((axes & DSC_GROUP_DATA) == DSC_GROUP_DATA) axes |= by_experts;
    if (axes & DSC_GROUP_PIPELINE) axes |= DSC_GROUP_MIRROR;
    if ((axes & by_experts) && (group & DSC_GROUP_DATA) == DSC_GROUP_DATA && (axes & DSC_GROUP_DATA) != DSC_GROUP_DATA)
        group = (group & ~DSC_GROUP_DATA) | by_experts;
    return group & ~axes;
}

dsc_group_text dsc_group_str(dsc_group group) {
    dsc_group_text out = {0};
    char *end = out.text;
    for (size_t i = 0; i < DSC_COUNT(names); i++) {
        if (names[i].axes ? (group & names[i].axes) != names[i].axes : group != DSC_GROUP_SELF) continue;
        end = stpcpy(end == out.text ? end : stpcpy(end, "."), names[i].name);
        group &= ~names[i].axes;
        if (!group) break;
    }
    return out;
}

dsc_group dsc_group_parse(const char *text, size_t length) {
    dsc_group group = DSC_GROUP_SELF;
    for (size_t start = 0; start <= length;) {
        const char *dot = memchr(text + start, '.', length - start);
        const size_t size = dot ? (size_t)(dot - text) - start : length - start;
        size_t i = 0;
        while (i < DSC_COUNT(names) &&
               (strlen(names[i].name) != size || memcmp(names[i].name, text + start, size) != 0))
            i++;
        if (i == DSC_COUNT(names) || (group & names[i].axes)) return DSC_GROUP_COUNT;
        group |= names[i].axes;
        start += size + 1;
    }
    return dsc_group_is_valid(group) ? group : DSC_GROUP_COUNT;
}
