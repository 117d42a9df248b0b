/* A loop by row: a block takes a row, or each of a group of rows in turn. Where a row fits in the block's registers, a
 * thread has the same lanes in each loop nest of one shape, so nothing is loaded or computed twice. */
#include "codegen/cuda/fused/loop.h"
#include "ir/ops/rules.h"
#include "ir/support/numbers.h"

#include <inttypes.h>

enum {
    DEFAULT_LANES = 16,
    RESIDENT_THREADS = 512, /* the most that may each have 128 registers */
    MAX_THREADS = 1024,
    STATIC_SHARED_BYTES = 48 << 10,
};

/* How the threads share a loop nest. Thread t takes vectors t, t + threads, and so on: `batch` of them at once. */
typedef struct {
    int64_t length, vectors, batch;
    int64_t rounds; /* 1 if the row is in registers */
    dsc_position *lanes;
    const char **guards; /* for each vector of a batch: NULL, or whether it lies in the row */
} loop_nest_layout;

typedef struct {
    dsc_cuda_loop *loop;
    loop_nest_layout *layouts;
    dsc_index row;
    bool has_arrays, has_updates;
    bool needs_barrier; /* before the next loop nest */
} row_writer;

static int64_t length_of(const dsc_loop_nest *nest) {
    return dsc_type_span(nest->shape, nest->first_axis, nest->shape->rank);
}

static dsc_keeping keeping_of(const row_writer *w, const dsc_node *node) {
    return dsc_member_of(&w->loop->plan, node)->keeping;
}

static bool sums_columns(const row_writer *w, const dsc_loop_nest *nest) {
    for (size_t i = 0; i < nest->nodes.count; i++)
        if (keeping_of(w, nest->nodes.items[i]) == DSC_KEPT_BY_COLUMN) return true;
    return false;
}

/* The longest loop nest sets the size of a block. A short one has short vectors, so that it still fills a warp. */
static dsc_status lay_out_loop_nests(row_writer *w) {
    dsc_cuda_loop *loop = w->loop;
    const dsc_loop_nests *plan = &loop->plan;
    int64_t longest = 1;
    for (size_t i = 0; i < plan->nests.count; i++) longest = dsc_max(longest, length_of(&plan->nests.items[i]));
    const bool fits = longest <= (int64_t)RESIDENT_THREADS * DSC_MAX_LANES;
    loop->threads = fits || plan->row_group > 1
                        ? dsc_min(RESIDENT_THREADS, dsc_round_up(dsc_ceil_div(longest, DEFAULT_LANES), DSC_WARP))
                        : MAX_THREADS;
    for (size_t i = 0; i < plan->nests.count; i++) {
        loop_nest_layout *l = &w->layouts[i];
        const int64_t elements = length_of(&plan->nests.items[i]);
        l->length = dsc_gcd(elements, dsc_vector_length(loop));
        while (l->length > 1 && elements / l->length < DSC_WARP) l->length /= 2;
        l->vectors = elements / l->length;
        l->batch = dsc_ceil_div(l->vectors, loop->threads);
        if (!fits && !sums_columns(w, &plan->nests.items[i])) l->batch = dsc_min(l->batch, DEFAULT_LANES / l->length);
        l->rounds = dsc_ceil_div(l->vectors, l->batch * loop->threads);
        l->lanes = DSC_NEW(loop->e->arena, dsc_position, (size_t)(l->batch * l->length));
        l->guards = DSC_NEW(loop->e->arena, const char *, (size_t)l->batch);
        if (!l->lanes || !l->guards) return dsc_no_memory(loop->e->err);
    }
    return DSC_OK;
}

/* Values with one element a row need no array: every thread computes them. */
static dsc_status declare_workspace(row_writer *w) {
    const dsc_loop_nests *plan = &w->loop->plan;
    dsc_code *code = &w->loop->v->code;
    dsc_error *err = w->loop->e->err;
    int64_t bytes = 0;
    dsc_code_line(code, "__shared__ struct {");
    for (size_t i = 0; i < plan->region->node_count; i++) {
        const dsc_node *node = plan->region->nodes[i];
        const dsc_member *member = &plan->members[i];
        const bool is_topk = node->op == DSC_OP_TOPK, is_array = is_topk || dsc_row_length(&node->type) > 1;
        const int64_t visited = is_topk ? dsc_row_length(&node->inputs[0]->type) : 0;
        const int64_t kept = member->keeping && !member->in_memory && is_array ? dsc_row_length(&node->type) : 0;
        const int64_t warps = member->keeping == DSC_KEPT_BY_LINE && !is_topk ? w->loop->threads / DSC_WARP : 0;
        if (visited) dsc_code_line(code, "    float visited%zu[%" PRId64 "];", i, visited);
        if (kept) dsc_code_line(code, "    %s kept%zu[%" PRId64 "];", dsc_c_type(node->type.dtype), i, kept);
        if (warps) dsc_code_line(code, "    float warps%zu[2][%" PRId64 "];", i, warps);
        bytes += dsc_round_up((visited + 2 * warps) * 4 + kept * dsc_dtype_bytes(node->type.dtype), 8);
        DSC_NEEDS(bytes <= STATIC_SHARED_BYTES, "a row that fits in %d KiB of shared memory",
                  STATIC_SHARED_BYTES >> 10);
        w->has_arrays |= visited || kept;
        w->has_updates |= dsc_node_is(node, DSC_IN_PLACE);
    }
    dsc_code_line(code, "} own[1];");
    return DSC_OK;
}

/* `first` is the thread's first vector of the batch. Past the end of the row, a thread repeats the last one. */
static void place_lanes(row_writer *w, size_t number, dsc_index first) {
    dsc_evaluator *v = w->loop->v;
    dsc_code *code = &v->code;
    const dsc_loop_nest *nest = &w->loop->plan.nests.items[number];
    const loop_nest_layout *l = &w->layouts[number];
    for (int64_t k = 0; k < l->batch; k++) {
        dsc_index vector = dsc_index_shift(first, k * w->loop->threads);
        if (dsc_index_range(vector).high >= l->vectors) {
            const char *text = dsc_index_text(code, vector);
            l->guards[k] = dsc_code_text(code, "%s < %" PRId64, text, l->vectors);
            vector = dsc_name_index(v, dsc_index_depth(vector), l->vectors, "DSC_MIN(%s, %" PRId64 ")", text,
                                    l->vectors - 1);
        }
        for (int64_t i = 0; i < l->length; i++) {
            dsc_position *lane = &l->lanes[k * l->length + i];
            lane->at[0] = w->row;
            dsc_unravel(v, dsc_index_add(code, dsc_index_constant(i), vector, l->length), nest->shape, nest->first_axis,
                        lane);
        }
    }
}

static dsc_lanes lanes_of(const loop_nest_layout *l) { return (dsc_lanes){l->lanes, (size_t)(l->batch * l->length)}; }

/* Starts the loads that a later loop nest makes at its own lanes, so that they are in flight while the block
 * reduces. */
static void fetch_early(row_writer *w, size_t number, bool *is_needed) {
    const dsc_loop_nests *plan = &w->loop->plan;
    const dsc_region *region = plan->region;
    const dsc_loop_nest *nest = &plan->nests.items[number];
    for (size_t i = region->node_count; i-- > 0;) {
        const dsc_node *node = region->nodes[i];
        const dsc_member *member = &plan->members[i];
        if (member->keeping) is_needed[i] = member->nest == number;
        if (!is_needed[i]) continue;
        is_needed[i] = false;
        for (size_t k = 0; k < node->input_count && dsc_node_is(node, DSC_POINTWISE); k++) {
            const dsc_node *input = node->inputs[k];
            if (!dsc_same_shape(&input->type, nest->shape)) continue;
            if (dsc_region_contains(region, input))
                is_needed[dsc_member_number(plan, input)] = true;
            else
                dsc_fetch(w->loop->v, input, lanes_of(&w->layouts[number]));
        }
    }
}

static const char *guarded(dsc_code *code, const char *guard) {
    return guard ? dsc_code_text(code, "if (%s) ", guard) : "";
}

/* Adds vector k of a batch to what a reduction has so far. */
static void gather_terms(row_writer *w, const dsc_node *node, const dsc_value *values, int64_t k) {
    dsc_evaluator *v = w->loop->v;
    dsc_code *code = &v->code;
    const dsc_loop_nest *nest = &w->loop->plan.nests.items[v->nest];
    const loop_nest_layout *l = &w->layouts[v->nest];
    const size_t number = dsc_member_number(&w->loop->plan, node);
    const char *total = dsc_code_text(code, "partial%zu", number), *guard = guarded(code, l->guards[k]);
    for (int64_t lane = k * l->length; lane < (k + 1) * l->length; lane++) {
        if (keeping_of(w, node) == DSC_KEPT_BY_COLUMN) {
            dsc_code_line(code, "columns%zu[%" PRId64 "] += %s;", number, lane, values[lane].text);
        } else if (node->op == DSC_OP_TOPK) {
            const dsc_index at =
                dsc_position_offset(code, &l->lanes[lane], nest->shape, nest->first_axis, nest->shape->rank);
            dsc_code_line(code, "%sown->visited%zu[%s] = %s;", guard, number, dsc_index_text(code, at),
                          values[lane].text);
        } else {
            total = dsc_code_text(code, "dsc_%s::of(%s, %s)", dsc_node_name(node), total, values[lane].text);
        }
    }
    if (keeping_of(w, node) == DSC_KEPT_BY_LINE && node->op != DSC_OP_TOPK)
        dsc_code_line(code, "%spartial%zu = %s;", guard, number, total);
}

static dsc_status emit_batch(row_writer *w) {
    dsc_evaluator *v = w->loop->v;
    const dsc_loop_nest *nest = &w->loop->plan.nests.items[v->nest];
    const loop_nest_layout *l = &w->layouts[v->nest];
    v->lanes = lanes_of(l);
    const dsc_value *values = dsc_compute_loop_nest(w->loop);
    if (!values) return dsc_no_memory(w->loop->e->err);
    /* All threads compute a row's single element, and later loop nests use it, so all must have read the old state. */
    if (w->has_updates && length_of(nest) == 1) dsc_code_line(&v->code, "__syncthreads();");
    for (int64_t k = 0; k < l->batch; k++) {
        dsc_store_lanes(w->loop, values, (size_t)(k * l->length), (size_t)l->length, l->guards[k]);
        for (size_t i = 0; i < nest->nodes.count; i++)
            if (keeping_of(w, nest->nodes.items[i]) != DSC_KEPT_BY_ELEMENT)
                gather_terms(w, nest->nodes.items[i], values + i * v->lanes.count, k);
    }
    w->needs_barrier = w->has_updates;
    for (size_t i = 0; i < nest->nodes.count; i++)
        w->needs_barrier |= keeping_of(w, nest->nodes.items[i]) == DSC_KEPT_BY_ELEMENT && length_of(nest) > 1;
    return DSC_OK;
}

/* Rows take turns at two copies of `warps`, so one barrier a row is enough. */
static void reduce_line(row_writer *w, const dsc_node *node) {
    dsc_cuda_loop *loop = w->loop;
    dsc_code *code = &loop->v->code;
    const size_t number = dsc_member_number(&loop->plan, node);
    const dsc_type *from = &node->inputs[0]->type;
    if (node->op == DSC_OP_TOPK) {
        dsc_code_line(code, "dsc_topk_lines<%" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 ">(own->visited%zu, %s);",
                      loop->threads, dsc_row_length(from) / dsc_type_last_dim(from), dsc_type_last_dim(from),
                      dsc_type_last_dim(&node->type), number, dsc_kept_row_text(loop->e, &loop->plan, node));
        w->needs_barrier = true;
        return;
    }
    const dsc_value total = dsc_code_let(code, "float", code->depth,
                                         "dsc_reduce_block<dsc_%s, %" PRId64 ">(partial%zu, own->warps%zu[row & 1])",
                                         dsc_node_name(node), loop->threads, number, number);
    const dsc_position at = {{w->row}};
    dsc_remember_value(loop->v, node, &at, total);
    w->needs_barrier &= loop->threads == DSC_WARP;
    if (dsc_member_of(&loop->plan, node)->in_memory)
        dsc_code_line(code, "if (thread == 0) %s = %s;", dsc_place_of(loop->v, node, &at).text, total.text);
}

static dsc_status emit_loop_nest(row_writer *w, dsc_index thread) {
    dsc_evaluator *v = w->loop->v;
    dsc_code *code = &v->code;
    const dsc_loop_nest *nest = &w->loop->plan.nests.items[v->nest];
    const loop_nest_layout *l = &w->layouts[v->nest];
    if (w->needs_barrier) dsc_code_line(code, "__syncthreads();");
    for (size_t i = 0; i < nest->nodes.count; i++) {
        const dsc_node *node = nest->nodes.items[i];
        if (keeping_of(w, node) == DSC_KEPT_BY_LINE && node->op != DSC_OP_TOPK)
            dsc_code_line(code, "float partial%zu = dsc_%s::identity();", dsc_member_number(&w->loop->plan, node),
                          dsc_node_name(node));
    }
    if (l->rounds > 1) {
        dsc_code_open(code, dsc_code_text(code, "DSC_UNROLL(1) for (%s round = 0; round < %" PRId64 "; round++)",
                                          code->index_type, l->rounds));
        const dsc_index round = dsc_name_index(v, code->depth, l->rounds, "round");
        place_lanes(w, v->nest, dsc_index_add(code, thread, round, l->batch * w->loop->threads));
    }
    DSC_TRY(emit_batch(w));
    if (l->rounds > 1) dsc_code_close(code);
    for (size_t i = 0; i < nest->nodes.count; i++)
        if (keeping_of(w, nest->nodes.items[i]) == DSC_KEPT_BY_LINE) reduce_line(w, nest->nodes.items[i]);
    return DSC_OK;
}

static dsc_status emit_row(row_writer *w) {
    dsc_evaluator *v = w->loop->v;
    const dsc_loop_nests *plan = &w->loop->plan;
    const dsc_index thread = dsc_name_index(v, 0, w->loop->threads, "thread");
    bool *is_needed = DSC_NEW(w->loop->e->arena, bool, plan->region->node_count);
    if (!is_needed) return dsc_no_memory(w->loop->e->err);
    v->row_depth = v->code.depth;
    w->row = dsc_name_index(v, v->row_depth, plan->rows, "row");
    for (size_t i = 0; i < plan->nests.count; i++) {
        if (w->layouts[i].rounds > 1) continue;
        place_lanes(w, i, thread);
        if (i) fetch_early(w, i, is_needed);
    }
    for (v->nest = 0; v->nest < plan->nests.count; v->nest++) DSC_TRY(emit_loop_nest(w, thread));
    return DSC_OK;
}

static void store_columns(row_writer *w, const dsc_node *sum, size_t number) {
    dsc_evaluator *v = w->loop->v;
    dsc_code *code = &v->code;
    const loop_nest_layout *l = &w->layouts[w->loop->plan.members[number].nest];
    const dsc_index group = dsc_name_index(v, 0, sum->type.dims[0], "block");
    for (int64_t k = 0; k < l->batch; k++) {
        dsc_position lanes[DSC_MAX_LANES];
        dsc_value values[DSC_MAX_LANES];
        for (int64_t i = 0; i < l->length; i++) {
            lanes[i] = (dsc_position){{group, {0}, l->lanes[k * l->length + i].at[1]}};
            values[i] = (dsc_value){.text = dsc_code_text(code, "columns%zu[%" PRId64 "]", number, k * l->length + i)};
        }
        dsc_code_open(code, l->guards[k] ? dsc_code_text(code, "if (%s)", l->guards[k]) : "");
        dsc_keep(v, sum, (dsc_lanes){lanes, (size_t)l->length}, values);
        dsc_code_close(code);
    }
}

/* A thread keeps its columns from row to row, and with them their sums. */
static dsc_status emit_row_group(row_writer *w) {
    const dsc_loop_nests *plan = &w->loop->plan;
    dsc_code *code = &w->loop->v->code;
    for (size_t i = 0; i < plan->region->node_count; i++)
        if (plan->members[i].keeping == DSC_KEPT_BY_COLUMN)
            dsc_code_line(code, "float columns%zu[%zu] = {};", i, lanes_of(&w->layouts[plan->members[i].nest]).count);
    dsc_code_open(code, dsc_code_text(code,
                                      "DSC_UNROLL(1) for (%s row = block * %" PRId64 "; row < (block + 1) * %" PRId64
                                      "; row++)",
                                      code->index_type, plan->row_group, plan->row_group));
    DSC_TRY(emit_row(w));
    if (w->has_arrays) dsc_code_line(code, "__syncthreads();");
    dsc_code_close(code);
    for (size_t i = 0; i < plan->region->node_count; i++)
        if (plan->members[i].keeping == DSC_KEPT_BY_COLUMN) store_columns(w, plan->region->nodes[i], i);
    return DSC_OK;
}

dsc_status dsc_emit_by_row(dsc_cuda_loop *loop) {
    row_writer w = {loop, .layouts = DSC_NEW(loop->e->arena, loop_nest_layout, loop->plan.nests.count)};
    if (!w.layouts) return dsc_no_memory(loop->e->err);
    dsc_code *code = &loop->v->code;
    dsc_emit_template(loop->e, "cuda/fused/reductions.cuh");
    loop->blocks = loop->plan.rows / loop->plan.row_group;
    DSC_TRY(lay_out_loop_nests(&w));
    DSC_TRY(declare_workspace(&w));
    if (loop->plan.row_group > 1) {
        DSC_TRY(emit_row_group(&w));
    } else {
        dsc_code_line(code, "const %s row = block;", code->index_type);
        if (loop->plan.route) dsc_code_line(code, "if (row >= rows) return;");
        DSC_TRY(emit_row(&w));
    }
    return dsc_finish_call(loop);
}
