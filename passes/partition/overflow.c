#include "passes/partition/overflow.h"

#include "ir/ops/shapes.h"
#include "ir/support/numbers.h"
#include "passes/partition/stage_sets.h"

#include <math.h>

enum { FEW_ROWS = 1 << 14 }; /* a buffer that needs no more than this in the worst case simply has that */

dsc_row_bound dsc_bound_rows(const dsc_pass_options *options, int64_t tokens, int64_t even, int64_t worst,
                             int64_t segments) {
    const double factor = fmax(options->routed_headroom, options->routed_peak);
    /* The slow path's shortest round takes one token of each rank. */
    const double allowed = fmax(ceil(factor * (double)even), (double)dsc_ceil_div(worst, tokens));
    const bool can_overflow = worst > FEW_ROWS && options->routed_headroom > 0 && allowed < (double)worst;
    const int64_t rows = can_overflow ? (int64_t)allowed : worst;
    return (dsc_row_bound){dsc_max((rows + segments * (DSC_BLOCK - 1)) / DSC_BLOCK, 1) * DSC_BLOCK, can_overflow};
}

dsc_node *dsc_either_overflow(dsc_builder *b, dsc_node *flag, dsc_node *other) {
    return flag && other ? dsc_add(b, flag, other) : flag ? flag : other;
}

dsc_node *dsc_route_overflow(dsc_builder *b, dsc_node *sparse_route) {
    return dsc_slice(b, sparse_route, 0, sparse_route->type.dims[0] - 1, 1);
}

dsc_node *dsc_receive_overflow(dsc_builder *b, dsc_node *receive_counts) {
    if (b->status != DSC_OK) return receive_counts;
    const dsc_route_shape shape = dsc_route_shape_of(receive_counts);
    dsc_node *offsets = receive_counts->inputs[0], *ends = dsc_slice(b, offsets, 1, 1, shape.experts);
    dsc_node *received = dsc_sum(b, dsc_sub(b, ends, dsc_slice(b, offsets, 1, 0, shape.experts)), 0);
    dsc_node *is_full = dsc_binary(b, DSC_OP_LT, dsc_integer(b, shape.rows), received);
    return dsc_reshape(b, dsc_sum(b, is_full, 1), DSC_SHAPE(1));
}

/* It takes the two hops' communicators, since one more would cost NCCL's memory. */
dsc_node *dsc_group_overflow(dsc_builder *b, const dsc_layout *layout, dsc_node *flag) {
    if (!flag) return dsc_filled(b, DSC_TYPE(DSC_I32, 1), 0);
    for (dsc_group group = DSC_GROUP_NODES; group >= DSC_GROUP_NODE; group >>= 1) {
        const int64_t members = dsc_group_size(layout, group);
        if (members == 1) continue;
        flag = dsc_build(b, &(dsc_node_request){DSC_OP_ALL_GATHER, DSC_INPUTS(flag),
                                                DSC_ATTRS({DSC_ATTR_GROUP, .integer = group}),
                                                DSC_TYPE(DSC_I32, members)});
        flag = dsc_sum(b, flag, 0);
    }
    return flag;
}

void dsc_report_overflow(dsc_builder *b, const dsc_layout *layout, dsc_node *flag) {
    if (!flag) return;
    const dsc_site here = b->site;
    b->site.phase = DSC_PHASE_SETUP;
    /* A scope may route more than once, so the flag's number tells the names apart. */
    const char *name = dsc_builder_text(b, "overflow.%s.%u", here.scope, flag->id);
    dsc_node *accumulator =
        dsc_set_purpose(b, dsc_state(b, name, DSC_ROLE_ACCUMULATOR, DSC_TYPE(DSC_I64, 1)), DSC_PURPOSE_OVERFLOW);
    dsc_set_attr(b, accumulator, (dsc_attr){DSC_ATTR_GROUP, .integer = dsc_stage_ranks(layout, here.stage)});
    accumulator->label = dsc_builder_text(b, "%s.overflow", here.scope);
    b->site = here;
    dsc_binary(b, DSC_OP_ACCUMULATE, accumulator, flag);
}
