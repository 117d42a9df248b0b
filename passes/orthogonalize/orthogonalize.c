/* orthogonalize: writes each `orthogonalize` op as Newton-Schulz rounds. Ops that are alike form a bucket, whose
 * matrices are dealt out whole to the ranks that have their shards, and go through the rounds as one stack. Needs:
 * partition, if there are several ranks. Guarantees: no such op is left, and a matrix that ranks share is
 * orthogonalized on one of them. What reads a result follows its bucket, so one bucket's stacks are dead before the
 * next begins. */
#include "ir/support/numbers.h"
#include "ir/support/table.h"
#include "passes/orthogonalize/deal.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

#include <stdlib.h>

/* A bucket gives each rank at least one operand, and then more up to these limits. The first bounds the memory, and the
 * second the size of the kernel that gathers the operands. */
enum { STACK_ELEMENTS = 1 << 26, BUCKET_OPERANDS = DSC_MAX_INPUTS };
static const double norm_epsilon = 1e-7;

typedef struct {
    dsc_deal deal;
    dsc_node_list ops;
    bool is_written;
} bucket;

typedef struct {
    const dsc_node *node;
    bucket *bucket;
    bool waits;          /* for some bucket */
    bool a_reader_waits; /* so whatever overwrites it does too */
    uint32_t place;      /* the id after which it is written */
    uint32_t last_read;  /* the place of its last reader so far */
} node_state;

static bool has_room(const bucket *open) {
    const dsc_deal *d = &open->deal;
    const int64_t each = dsc_min(STACK_ELEMENTS / (d->matrices * d->rows * d->columns), BUCKET_OPERANDS / d->ranks);
    return (int64_t)open->ops.count < d->ranks * dsc_max(each, 1);
}

/* The bucket that takes ops like this one now. */
static void **open_bucket(dsc_table *open, const dsc_node *op, const dsc_deal *d) {
    enum { FIELDS = 12 };
    int64_t key[FIELDS + DSC_MAX_INPUTS] = {
        op->site.phase,        op->site.stage,        op->type.dtype, d->group, d->row_split.by[0], d->row_split.by[1],
        d->column_split.by[0], d->column_split.by[1], d->matrices,    d->rows,  d->columns,         d->part};
    for (size_t k = 1; k < op->input_count; k++) key[FIELDS + k] = (int64_t)op->inputs[k]->id + 1;
    return dsc_table_slot(open, key, sizeof key);
}

/* An op that waits for another stays alone, as does one that might be in a loop over micro-batches or rounds. */
static dsc_status join_bucket(dsc_table *open, const dsc_layout *layout, dsc_node *op, node_state *own,
                              dsc_error *err) {
    dsc_deal deal;
    if (!dsc_deal_of(layout, op, &deal))
        return dsc_reject(err, op->site.loc, "the operand of orthogonalize is no rank's part of its whole shape");
    void *alone = NULL,
         **slot = own->waits || op->site.phase != DSC_PHASE_UPDATE ? &alone : open_bucket(open, op, &deal);
    if (slot && (!*slot || !has_room(*slot)))
        *slot = dsc_arena_copy(open->arena, &(bucket){.deal = deal}, 1, sizeof(bucket));
    own->bucket = slot ? *slot : NULL;
    own->waits = true;
    return own->bucket && DSC_PUSH(open->arena, own->bucket->ops, op) ? DSC_OK : dsc_no_memory(err);
}

static dsc_status form_buckets(const dsc_module *module, node_state *of, dsc_arena *scratch, dsc_error *err) {
    dsc_table open = {.arena = scratch};
    for (size_t i = 0; i < module->graph.nodes.count; i++) {
        dsc_node *node = module->graph.nodes.items[i];
        of[i].node = node;
        of[i].waits = dsc_node_is(node, DSC_IN_PLACE) && of[node->inputs[0]->id].a_reader_waits;
        for (size_t k = 0; k < node->input_count; k++) of[i].waits |= of[node->inputs[k]->id].waits;
        if (node->op == DSC_OP_ORTHOGONALIZE) DSC_TRY(join_bucket(&open, &module->layout, node, &of[i], err));
        for (size_t k = 0; k < node->input_count; k++) of[node->inputs[k]->id].a_reader_waits |= of[i].waits;
    }
    return DSC_OK;
}

/* A bucket stands where its last op did. */
static void find_places(node_state *of, size_t count) {
    for (node_state *own = of; own < of + count; own++) {
        const dsc_node *node = own->node;
        int64_t place = own->bucket ? own->bucket->ops.items[own->bucket->ops.count - 1]->id : node->id;
        if (dsc_node_is(node, DSC_IN_PLACE)) place = dsc_max(place, of[node->inputs[0]->id].last_read);
        for (size_t k = 0; k < node->input_count; k++) place = dsc_max(place, of[node->inputs[k]->id].place);
        own->place = (uint32_t)place;
        for (size_t k = 0; k < node->input_count; k++)
            of[node->inputs[k]->id].last_read = (uint32_t)dsc_max(place, of[node->inputs[k]->id].last_read);
    }
}

static int by_place(const void *first, const void *second) {
    const node_state *a = first, *b = second;
    if (a->place != b->place) return a->place < b->place ? -1 : 1;
    return (a->node->id > b->node->id) - (a->node->id < b->node->id);
}

/* The Frobenius norm bounds the largest singular value, and the rounds need that to be at most 1. */
static dsc_node *normalized(dsc_builder *b, dsc_node *x) {
    const int64_t matrices = x->type.dims[0], rows = x->type.dims[1];
    dsc_node *lines = dsc_reshape(b, x, DSC_SHAPE(matrices * rows, x->type.dims[2]));
    dsc_node *by_line = dsc_reshape(b, dsc_sum(b, dsc_mul(b, lines, lines), 1), DSC_SHAPE(matrices, rows));
    dsc_node *norm = dsc_with_real(b, DSC_OP_ADD, dsc_unary(b, DSC_OP_SQRT, dsc_sum(b, by_line, 1)), norm_epsilon);
    return dsc_cast(b, dsc_div(b, x, dsc_reshape(b, norm, DSC_SHAPE(matrices, 1, 1))), x->type.dtype);
}

/* With the Gram matrix G of the shorter side, X becomes a X + (b G + c G G) X. A tall X is multiplied from the right,
 * so it is never transposed. */
static dsc_node *newton_schulz_round(dsc_builder *b, dsc_node *x, dsc_node *const coefficients[3]) {
    const dsc_dtype dtype = x->type.dtype;
    const bool is_tall = x->type.dims[1] > x->type.dims[2];
    const dsc_matmul_form plain = {0};
    dsc_node *gram = dsc_cast(b, dsc_matmul(b, x, x, (dsc_matmul_form){.ta = is_tall, .tb = !is_tall}), dtype);
    dsc_node *square = dsc_mul(b, dsc_matmul(b, gram, gram, plain), coefficients[2]);
    dsc_node *factor = dsc_cast(b, dsc_add(b, square, dsc_mul(b, gram, coefficients[1])), dtype);
    dsc_node *change = is_tall ? dsc_matmul(b, x, factor, plain) : dsc_matmul(b, factor, x, plain);
    return dsc_cast(b, dsc_add(b, change, dsc_mul(b, x, coefficients[0])), dtype);
}

static void write_bucket(dsc_rewrite *r, bucket *own, dsc_arena *scratch) {
    dsc_builder *b = &r->b;
    const dsc_node_list ops = own->ops;
    const dsc_inputs first = dsc_rewrite_inputs(r, ops.items[0]);
    dsc_node **parts = DSC_NEW(scratch, dsc_node *, ops.count);
    if (!parts) {
        dsc_builder_no_memory(b);
        return;
    }
    for (size_t i = 0; i < ops.count; i++) parts[i] = r->map[ops.items[i]->inputs[0]->id];
    b->site = ops.items[0]->site;
    b->site.scope = DSC_MUON_SCOPE;
    b->site.block = (dsc_model_block){0};
    dsc_node *x = normalized(b, dsc_deal_out(b, &own->deal, parts, ops.count));
    for (size_t k = 1; k < ops.items[0]->input_count; k += 3) x = newton_schulz_round(b, x, &first.at[k]);
    x = dsc_deal_back(b, &own->deal, dsc_label_after(b, x, ops.items[0], "bucket"));
    for (size_t i = 0; i < ops.count; i++) {
        b->site = ops.items[i]->site;
        r->map[ops.items[i]->id] = dsc_reshape(b, dsc_slice(b, x, 0, (int64_t)i, 1), ops.items[i]->type);
    }
    own->is_written = true;
}

static bool has_work(const dsc_graph *graph) {
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i]->op == DSC_OP_ORTHOGONALIZE) return true;
    return false;
}

dsc_status dsc_pass_orthogonalize(dsc_module *module, const dsc_pass_options *options, dsc_arena *scratch,
                                  dsc_error *err) {
    (void)options;
    if (!has_work(&module->graph)) return DSC_OK;
    if (module->mesh.shapes) return dsc_reject(err, DSC_NOWHERE, "orthogonalize needs partition to run first");
    const size_t count = module->graph.nodes.count;
    node_state *of = DSC_NEW(scratch, node_state, count);
    if (!of) return dsc_no_memory(err);
    DSC_TRY(form_buckets(module, of, scratch, err));
    find_places(of, count);
    qsort(of, count, sizeof *of, by_place);
    dsc_rewrite r;
    DSC_TRY(dsc_rewrite_start(&r, &module->graph, scratch, err));
    for (const node_state *own = of; own < of + count && r.b.status == DSC_OK; own++) {
        if (own->bucket) {
            if (!own->bucket->is_written) write_bucket(&r, own->bucket, scratch);
            continue;
        }
        const dsc_inputs inputs = dsc_rewrite_inputs(&r, own->node);
        r.b.site = own->node->site;
        dsc_rewrite_copy(&r, own->node, &inputs)->note = own->node->note;
    }
    return dsc_rewrite_finish(&r);
}
