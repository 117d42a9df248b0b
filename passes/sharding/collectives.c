#include "passes/sharding/collectives.h"

#include "ir/support/numbers.h"

typedef struct {
    dsc_localizer *l;
    dsc_node *x;
    dsc_sharding now;
    bool narrows;
    const char *note;
} change;

static int64_t size_of(const change *c, dsc_group group) { return dsc_group_size(c->l->layout, group); }

static dsc_node *collective(dsc_builder *b, dsc_op op, dsc_node *x, dsc_group group, dsc_type type, const char *note) {
    dsc_node *made = dsc_build(
        b, &(dsc_node_request){op, DSC_INPUTS(x), DSC_ATTRS({DSC_ATTR_GROUP, .integer = group}), .type = type});
    made->note = note;
    return made;
}

dsc_node *dsc_expand_psum_scatter(dsc_localizer *l, dsc_node *x, dsc_group group, dsc_type type, const char *note) {
    dsc_builder *b = &l->r.b;
    const int64_t members = dsc_group_size(l->layout, group), width = dsc_type_last_dim(&type);
    const int64_t rows = dsc_type_elements(&type) / width;
    x = collective(b, DSC_OP_ALL_TO_ALL, x, group, x->type, note);
    x = dsc_reshape(b, x, DSC_SHAPE(members * rows, width));
    dsc_node *sum = dsc_slice(b, x, 0, 0, rows);
    for (int64_t member = 1; member < members; member++) sum = dsc_add(b, sum, dsc_slice(b, x, 0, member * rows, rows));
    return dsc_reshape(b, sum, type);
}

/* The narrow after a transfer rounds its gradient, which then travels in BF16 too. */
static void transfer(change *c, dsc_op op, dsc_group group, dsc_type type) {
    dsc_builder *b = &c->l->r.b;
    if (c->narrows) c->x = dsc_unary(b, DSC_OP_NARROW, c->x);
    c->x = op == DSC_OP_PSUM_SCATTER && c->l->is_final ? dsc_expand_psum_scatter(c->l, c->x, group, type, c->note)
                                                       : collective(b, op, c->x, group, type, c->note);
    if (c->narrows) c->x = dsc_unary(b, DSC_OP_NARROW, c->x);
}

dsc_node *dsc_gather_stacked(dsc_localizer *l, dsc_node *x, dsc_group group) {
    const dsc_type type = DSC_SHAPE(dsc_group_size(l->layout, group), dsc_type_elements(&x->type));
    return collective(&l->r.b, DSC_OP_ALL_GATHER, x, group, type, NULL);
}

/* Cuts a matrix into equal blocks along one axis, and joins them along the other. */
static dsc_node *restack(dsc_builder *b, dsc_node *matrix, int axis, int64_t first, int64_t count, int64_t length) {
    dsc_node *pieces[DSC_MAX_INPUTS];
    const int64_t each = dsc_ceil_div(count, DSC_MAX_INPUTS);
    if (count == 1) return dsc_slice(b, matrix, axis, first * length, length);
    size_t made = 0;
    for (int64_t i = 0; i < count; i += each)
        pieces[made++] = restack(b, matrix, axis, first + i, dsc_min(each, count - i), length);
    return dsc_concat(b, pieces, made, 1 - axis);
}

static dsc_type resized(dsc_type type, int dim, int64_t times, int64_t over) {
    type.dims[dim] = type.dims[dim] * times / over;
    return type;
}

/* Collectives move blocks that lie one after another in memory. This orders x by its blocks along a dimension. */
static void put_blocks_first(change *c, int dim, int64_t parts) {
    dsc_builder *b = &c->l->r.b;
    const int64_t outer = dsc_type_span(&c->x->type, 0, dim), inner = dsc_type_elements(&c->x->type) / outer;
    if (outer > 1) c->x = restack(b, dsc_reshape(b, c->x, DSC_SHAPE(outer, inner)), 1, 0, parts, inner / parts);
}

/* The reverse: joins the blocks of x along a dimension, to give that type. */
static void join_blocks(change *c, int dim, int64_t parts, dsc_type type) {
    dsc_builder *b = &c->l->r.b;
    const int64_t outer = dsc_type_span(&type, 0, dim), inner = dsc_type_elements(&type) / outer;
    if (outer > 1) c->x = restack(b, dsc_reshape(b, c->x, DSC_SHAPE(parts * outer, inner / parts)), 0, 0, parts, outer);
    c->x = dsc_reshape(b, c->x, type);
}

static void gather_along(change *c, int dim, dsc_group group) {
    const int64_t parts = size_of(c, group);
    const dsc_type whole = resized(c->x->type, dim, parts, 1);
    transfer(c, DSC_OP_ALL_GATHER, group, resized(c->x->type, 0, parts, 1));
    join_blocks(c, dim, parts, whole);
}

static void move_split(change *c, int from, int to, dsc_group axis) {
    const int64_t parts = size_of(c, axis);
    const dsc_type moved = resized(resized(c->x->type, from, parts, 1), to, 1, parts);
    put_blocks_first(c, to, parts);
    transfer(c, DSC_OP_ALL_TO_ALL, axis, c->x->type);
    join_blocks(c, from, parts, moved);
}

/* All ranks run one program, so the slice's start is data. */
static void take_own(change *c, int dim, dsc_group group) {
    dsc_builder *b = &c->l->r.b;
    const int64_t parts = size_of(c, group), outer = dsc_type_span(&c->x->type, 0, dim);
    const dsc_type own = resized(c->x->type, dim, 1, parts);
    dsc_node *firsts = dsc_with_integer(b, DSC_OP_MUL, dsc_iota(b, DSC_TYPE(DSC_I32, outer), 0), parts);
    dsc_node *rows = dsc_add(b, firsts, dsc_rank_index(c->l, group));
    dsc_node *blocks = dsc_reshape(b, c->x, DSC_SHAPE(outer * parts, dsc_type_elements(&own) / outer));
    c->x = dsc_reshape(b, dsc_binary(b, DSC_OP_GATHER, blocks, rows), own);
}

static void sum_into_split(change *c, int dim, dsc_group axis) {
    const dsc_type own = resized(c->x->type, dim, 1, size_of(c, axis));
    put_blocks_first(c, dim, size_of(c, axis));
    transfer(c, DSC_OP_PSUM_SCATTER, axis, own);
    c->now.partial = dsc_group_without(c->now.partial, axis);
}

static void sum_over(change *c, dsc_group group) {
    dsc_builder *b = &c->l->r.b;
    const dsc_type type = c->x->type;
    c->now.partial = dsc_group_without(c->now.partial, group);
    if (size_of(c, group) == 1) return;
    transfer(c, DSC_OP_ALL_GATHER, group, DSC_SHAPE(size_of(c, group), dsc_type_elements(&type)));
    c->x = dsc_reshape(b, dsc_sum(b, c->x, 0), type);
}

static int length_of(dsc_split split) { return (split.by[0] != 0) + (split.by[1] != 0); }

static bool is_prefix(dsc_split a, dsc_split b) {
    return (!a.by[0] || a.by[0] == b.by[0]) && (!a.by[1] || a.by[1] == b.by[1]);
}

/* The axis by which the dimension can be split next, on the way to `to`; or none. */
static dsc_group next_axis(const change *c, const dsc_sharding *to, int dim) {
    const int length = length_of(c->now.dims[dim]);
    return is_prefix(c->now.dims[dim], to->dims[dim]) && length < DSC_MAX_SPLITS ? to->dims[dim].by[length]
                                                                                 : DSC_GROUP_SELF;
}

static void add_axis(change *c, int dim, dsc_group axis) { c->now.dims[dim].by[length_of(c->now.dims[dim])] = axis; }

static void remove_last_axis(change *c, const dsc_sharding *to, int dim) {
    dsc_split *split = &c->now.dims[dim];
    const int last = length_of(*split) - 1;
    dsc_group axes = split->by[last];
    split->by[last] = DSC_GROUP_SELF;
    for (int other = 0; other < DSC_MAX_RANK; other++) {
        if (other == dim || next_axis(c, to, other) != axes) continue;
        move_split(c, dim, other, axes);
        add_axis(c, other, axes);
        return;
    }
    /* One collective does for both axes if their order is that of the ranks. */
    if (split->by[0] > axes && !(split->by[0] & dsc_sharding_axes(to))) {
        axes |= split->by[0];
        split->by[0] = DSC_GROUP_SELF;
    }
    gather_along(c, dim, axes);
}

static void change_splits(change *c, const dsc_sharding *to) {
    for (int dim = 0; dim < DSC_MAX_RANK; dim++)
        while (!is_prefix(c->now.dims[dim], to->dims[dim])) remove_last_axis(c, to, dim);
    for (int dim = 0; dim < DSC_MAX_RANK; dim++)
        for (dsc_group axis; (axis = next_axis(c, to, dim)); add_axis(c, dim, axis))
            if (dsc_group_without(c->now.partial, axis) != c->now.partial)
                sum_into_split(c, dim, axis);
            else
                take_own(c, dim, axis);
}

static void count_once(change *c, dsc_group group) {
    dsc_builder *b = &c->l->r.b;
    if (size_of(c, group) == 1 || (c->x->op == DSC_OP_CONST && dsc_node_real(c->x, DSC_ATTR_VALUE) == 0)) return;
    c->x = dsc_select(b, dsc_rank_index(c->l, group), dsc_integer(b, 0), c->x);
}

static void take_flat_shard(change *c, dsc_group group) {
    dsc_builder *b = &c->l->r.b;
    const int64_t elements = dsc_type_elements(&c->x->type), members = size_of(c, group);
    c->x = dsc_reshape(b, c->x, DSC_SHAPE(elements));
    c->x = dsc_pad(b, c->x, 0, 0, dsc_shard_length(elements, members) * members - elements);
    take_own(c, 0, group);
}

const char *dsc_reshard_note(dsc_localizer *l, const dsc_type *from, dsc_sharding to) {
    if (!l->explains) return NULL;
    return dsc_builder_text(&l->r.b, "%s to %s", dsc_type_str(from).text,
                            dsc_is_replicated(&to) ? "replicated" : dsc_sharding_str(&to).text);
}

/* The partial sums that neither stay nor turn into a split. */
static dsc_group summed_whole(const change *c, const dsc_sharding *to) {
    const dsc_group partial = c->now.partial, used = dsc_sharding_axes(to) | to->partial;
    const bool is_whole_stage = (partial & DSC_GROUP_DATA) == DSC_GROUP_DATA;
    const bool is_kept_whole = (dsc_group_union(dsc_sharding_axes(to), to->partial) & DSC_GROUP_DATA) == DSC_GROUP_DATA;
    if (!dsc_group_is_valid((partial | used) & ~DSC_GROUP_MIRROR) && !is_whole_stage &&
        (to->partial & DSC_GROUP_DATA) != DSC_GROUP_DATA)
        return partial; /* the two divisions of the mesh share no axis */
    return dsc_group_without(partial, is_kept_whole ? used | DSC_GROUP_DATA : used);
}

dsc_node *dsc_change_sharding(dsc_localizer *l, dsc_node *x, const dsc_type *from, dsc_sharding to,
                              dsc_precision lowest) {
    change c = {l, x, from->sharding, lowest != DSC_PRECISION_FP32 && !l->is_final, dsc_reshard_note(l, from, to)};
    if (c.now.flat) transfer(&c, DSC_OP_ALL_GATHER, c.now.flat, dsc_block_type(l->layout, from));
    sum_over(&c, summed_whole(&c, &to));
    change_splits(&c, &to);
    count_once(&c, dsc_group_without(to.partial, c.now.partial));
    if (to.flat) take_flat_shard(&c, to.flat);
    return dsc_cast(&l->r.b, c.x, from->dtype);
}
