#include "passes/sharding/local_ops.h"

#include "ir/ops/shapes.h"
#include "passes/sharding/collectives.h"

/* Where this rank's part starts, along a dimension of which it has `length`. */
static dsc_node *start_of(dsc_localizer *l, dsc_split split, int64_t length) {
    dsc_builder *b = &l->r.b;
    dsc_node *index = dsc_rank_index(l, split.by[0]);
    if (split.by[1]) {
        index = dsc_with_integer(b, DSC_OP_MUL, index, dsc_group_size(l->layout, split.by[1]));
        index = dsc_add(b, index, dsc_rank_index(l, split.by[1]));
    }
    return dsc_with_integer(b, DSC_OP_MUL, index, length);
}

/* A gather or a take from a split table. The rank that has an element gives it, and the others give zero. */
static dsc_node *look_up(dsc_localizer *l, const dsc_node *old, const dsc_inputs *inputs, int dim) {
    dsc_builder *b = &l->r.b;
    const dsc_type *table = &old->inputs[0]->type;
    const int64_t length = inputs->at[0]->type.dims[dim];
    dsc_node *index = dsc_with_integer(b, DSC_OP_MAX, inputs->at[1], 0);
    index = dsc_with_integer(b, DSC_OP_MIN, index, table->dims[dim] - 1);
    index = dsc_sub(b, index, start_of(l, table->sharding.dims[dim], length));
    dsc_node *is_past_start = dsc_with_integer(b, DSC_OP_LT, dsc_unary(b, DSC_OP_NEG, index), 1);
    dsc_node *is_here = dsc_mul(b, is_past_start, dsc_with_integer(b, DSC_OP_LT, index, length));
    if (old->op == DSC_OP_GATHER) {
        /* The gradient adds to each row in turn, so the indices of other ranks should not all land on one. */
        index = dsc_select(b, is_here, index, dsc_iota(b, index->type, 0));
        is_here = dsc_reshape(b, is_here, DSC_SHAPE(index->type.dims[0], 1));
    }
    dsc_node *found = dsc_binary(b, old->op, inputs->at[0], index);
    return dsc_cast(b, dsc_select(b, is_here, found, dsc_integer(b, 0)), old->type.dtype);
}

/* The last shards reach past the tensor's end. A gradient's are zero there, and so are products of such shards. */
static bool has_zero_padding(const dsc_node *old) {
    if (old->op != DSC_OP_MUL) return old->op == DSC_OP_REDUCE_SCATTER;
    return old->inputs[0]->op == DSC_OP_REDUCE_SCATTER && old->inputs[1]->op == DSC_OP_REDUCE_SCATTER;
}

static dsc_node *without_padding(dsc_localizer *l, const dsc_node *old, dsc_node *shard) {
    dsc_builder *b = &l->r.b;
    const dsc_group group = old->type.sharding.flat;
    const dsc_type block = dsc_block_type(l->layout, &old->type);
    const int64_t elements = dsc_type_elements(&block), length = shard->type.dims[0];
    if (has_zero_padding(old) || length * dsc_group_size(l->layout, group) == elements) return shard;
    /* Shards before the one with the end are full, and those after it are empty. */
    dsc_node *index = dsc_rank_index(l, group), *is_full = dsc_with_integer(b, DSC_OP_LT, index, elements / length);
    dsc_node *has_end = dsc_with_integer(b, DSC_OP_EQ, index, elements / length);
    dsc_node *is_before_end =
        dsc_with_integer(b, DSC_OP_LT, dsc_iota(b, DSC_TYPE(DSC_I64, length), 0), elements % length);
    dsc_node *counts = dsc_add(b, is_full, dsc_mul(b, has_end, is_before_end));
    return dsc_select(b, counts, shard, dsc_real(b, 0));
}

/* A long vector is summed by lines, which many threads can do. */
static dsc_node *sum_part(dsc_localizer *l, const dsc_node *old, dsc_node *x) {
    enum { SHORT = 4096 };
    dsc_builder *b = &l->r.b;
    if (old->type.sharding.flat) x = without_padding(l, old, x);
    const bool is_vector = x->type.rank == 1;
    for (int64_t n = dsc_type_elements(&x->type); is_vector && n > SHORT && n % DSC_BLOCK == 0; n /= DSC_BLOCK)
        x = dsc_sum(b, dsc_reshape(b, x, DSC_SHAPE(n / DSC_BLOCK, DSC_BLOCK)), 1);
    return dsc_cast(b, dsc_sum_all(b, x), DSC_F32);
}

static dsc_node *copy_on_parts(dsc_localizer *l, const dsc_node *old, dsc_inputs *inputs) {
    dsc_node resized = *old;
    if (!dsc_is_replicated(&old->type.sharding) && old->op != DSC_OP_ROUTE)
        resized.type = dsc_local_type(l->layout, &old->type);
    if (old->type.route) resized.type.dims[0] = dsc_route_shape_of(l->r.map[old->type.route->id]).rows;
    for (size_t k = 0; k < old->input_count && old->type.sharding.flat && dsc_node_is(old, DSC_POINTWISE); k++)
        if (!old->inputs[k]->type.sharding.flat)
            inputs->at[k] = dsc_reshape(&l->r.b, inputs->at[k], DSC_SCALAR(DSC_F32));
    return dsc_rewrite_copy(&l->r, &resized, inputs);
}

dsc_node *dsc_localize(dsc_localizer *l, const dsc_node *old, dsc_inputs *inputs) {
    dsc_builder *b = &l->r.b;
    const dsc_type *first = old->input_count ? &old->inputs[0]->type : &old->type;
    if (old->op == DSC_OP_RESHARD)
        return dsc_change_sharding(l, inputs->at[0], first, old->type.sharding, dsc_node_lowest(old));
    if (old->op == DSC_OP_SUM_ALL) return sum_part(l, old->inputs[0], inputs->at[0]);
    if (old->op == DSC_OP_PSUM_SCATTER && l->is_final)
        return dsc_expand_psum_scatter(l, inputs->at[0], dsc_node_group(old), old->type, old->note);

    /* The other ops that need more than their own parts are those that look along a dimension that is split. */
    const int dim = old->op == DSC_OP_TAKE ? first->rank - 1 : (int)dsc_node_integer(old, DSC_ATTR_AXIS);
    const dsc_split split = first->sharding.dims[dim];
    if (split.by[0] && (old->op == DSC_OP_GATHER || old->op == DSC_OP_TAKE)) return look_up(l, old, inputs, dim);
    dsc_node *own = copy_on_parts(l, old, inputs);
    if (b->status != DSC_OK || !split.by[0]) return own;
    if (old->op == DSC_OP_IOTA) return dsc_add(b, own, start_of(l, split, own->type.dims[dim]));
    if (old->op != DSC_OP_AMAX) return own;
    dsc_node *all = dsc_gather_stacked(l, own, dsc_split_axes(split));
    if (l->explains) all->note = "a maximum along a split dimension";
    return dsc_reshape(b, dsc_along(b, DSC_OP_AMAX, all, 0), own->type);
}
