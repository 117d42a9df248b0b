/* A loop by tile, for one that quantizes. A block takes 128 columns of some rows, and each thread a small tile of
 * those, which templates/cuda/fused/quantize.cuh then quantizes in every wanted form. */
#include "codegen/cuda/fused/loop.h"
#include "ir/support/numbers.h"

#include <inttypes.h>

enum {
    SQUARE_THREADS = 512, /* DSC_TILE_THREADS of the template, for a block of 128 rows */
    ROW_THREADS = 128,    /* where every scale lies within a row */
    LONGEST_SIDE = 8,
    SUM_THREADS = 128,
};

/* A thread's part of the rows, or of the columns. Past the edge it repeats the last ones. */
typedef struct {
    int64_t size, per_thread, per_block;
    const char *first;
    dsc_index at[LONGEST_SIDE];
    const char *guards[LONGEST_SIDE]; /* NULL if it is always inside; equal pointers if several are inside together */
} tile_side;

typedef struct {
    dsc_cuda_loop *loop;
    const dsc_loop_nest *nest;
    tile_side rows, columns;
    dsc_position lanes[DSC_MAX_LANES];
    int64_t sums; /* of rows, so far */
} tile_writer;

static int64_t blocks_along(const tile_side *side) { return dsc_ceil_div(side->size, side->per_block); }

static void place_side(dsc_evaluator *v, tile_side *side, const char *block, const char *thread) {
    dsc_code *code = &v->code;
    const int64_t threads = side->per_block / side->per_thread;
    dsc_index part = dsc_index_add(code, dsc_name_index(v, 0, threads, "%s", thread),
                                   dsc_name_index(v, 0, blocks_along(side), "%s", block), threads);
    side->first = dsc_code_text(code, "(%s) * %" PRId64, dsc_index_text(code, part), side->per_thread);
    const bool has_edge = side->size % side->per_block, is_aligned = side->size % side->per_thread == 0;
    const char *guard = has_edge ? dsc_code_text(code, "%s < %" PRId64, side->first, side->size) : NULL;
    const int64_t parts = side->size / side->per_thread;
    if (has_edge && is_aligned)
        part = dsc_name_index(v, 0, parts, "DSC_MIN(%s, %" PRId64 ")", dsc_index_text(code, part), parts - 1);
    for (int64_t i = 0; i < side->per_thread; i++) {
        side->at[i] = dsc_index_add(code, dsc_index_constant(i), part, side->per_thread);
        side->guards[i] = guard;
        if (is_aligned) continue;
        const char *text = dsc_index_text(code, side->at[i]);
        side->at[i] = dsc_name_index(v, 0, side->size, "DSC_MIN(%s, %" PRId64 ")", text, side->size - 1);
        side->guards[i] = dsc_code_text(code, "%s < %" PRId64, text, side->size);
    }
}

static const char *guard_of(const tile_writer *w, int64_t r, int64_t c) {
    const char *row = w->rows.guards[r], *column = w->columns.guards[c];
    return row && column ? dsc_code_text(&w->loop->v->code, "%s && %s", row, column) : row ? row : column;
}

static bool spans_rows(const dsc_node *node) {
    return node->op == DSC_OP_QUANTIZE && dsc_type_layout(&node->type).block_rows > 1;
}

static void lay_out_block(tile_writer *w) {
    dsc_cuda_loop *loop = w->loop;
    const dsc_type *shape = w->nest->shape;
    bool is_square = false;
    for (size_t i = 0; i < w->nest->nodes.count; i++) is_square |= spans_rows(w->nest->nodes.items[i]);
    w->columns =
        (tile_side){.size = dsc_type_last_dim(shape), .per_thread = dsc_vector_length(loop), .per_block = DSC_BLOCK};
    w->rows = (tile_side){.size = shape->dims[shape->rank - 2], .per_thread = DSC_MAX_LANES / w->columns.per_thread};
    while (!is_square && w->rows.per_thread >= 2 * w->rows.size) w->rows.per_thread /= 2;
    const int64_t across = DSC_BLOCK / w->columns.per_thread;
    const int64_t busy = dsc_round_up(across * dsc_ceil_div(w->rows.size, w->rows.per_thread), DSC_WARP);
    loop->threads = is_square ? SQUARE_THREADS : busy >= ROW_THREADS ? ROW_THREADS : DSC_WARP;
    w->rows.per_block = loop->threads / across * w->rows.per_thread;
    loop->blocks = dsc_type_span(shape, 0, shape->rank - 2) * blocks_along(&w->rows) * blocks_along(&w->columns);
}

static void place_lanes(tile_writer *w) {
    dsc_evaluator *v = w->loop->v;
    dsc_code *code = &v->code;
    const dsc_type *shape = w->nest->shape;
    const int64_t across = blocks_along(&w->columns), down = blocks_along(&w->rows);
    const int64_t threads_across = DSC_BLOCK / w->columns.per_thread;
    const char *block_row = dsc_code_text(code, "blockIdx.x / %" PRId64 " %% %" PRId64, across, down);
    if (w->loop->plan.route) dsc_code_line(code, "if (%s * %" PRId64 " >= rows) return;", block_row, w->rows.per_block);
    const dsc_index group =
        dsc_name_index(v, 0, dsc_type_span(shape, 0, shape->rank - 2), "blockIdx.x / %" PRId64, across * down);
    place_side(v, &w->rows, block_row, dsc_code_text(code, "threadIdx.x / %" PRId64, threads_across));
    place_side(v, &w->columns, dsc_code_text(code, "blockIdx.x %% %" PRId64, across),
               dsc_code_text(code, "threadIdx.x %% %" PRId64, threads_across));
    dsc_code_line(code, "const dsc_origin origin = {(u32)(%s), (u32)(%s), (u32)(%s)};", dsc_index_text(code, group),
                  w->rows.first, w->columns.first);
    v->lanes = (dsc_lanes){w->lanes, (size_t)(w->rows.per_thread * w->columns.per_thread)};
    for (size_t lane = 0; lane < v->lanes.count; lane++) {
        dsc_index *at = w->lanes[lane].at;
        at[0] = group;
        at[shape->rank - 2] = w->rows.at[lane / (size_t)w->columns.per_thread];
        at[shape->rank - 1] = w->columns.at[lane % (size_t)w->columns.per_thread];
    }
}

/* Nodes that quantize one value name the same tile, and so the same maxima. */
static const char *name_tile(const tile_writer *w, const dsc_value *values) {
    dsc_code *code = &w->loop->v->code;
    const char *list = "";
    for (int64_t r = 0; r < w->rows.per_thread; r++)
        for (int64_t c = 0; c < w->columns.per_thread; c++, values++) {
            const char *guard = guard_of(w, r, c);
            list = dsc_code_text(code, guard ? "%s%s%s ? %s : 0" : "%s%s%s%s", list, *list ? ", " : "",
                                 guard ? guard : "", values->text);
        }
    const char *type =
        dsc_code_text(code, "const dsc_tile<%" PRId64 ", %" PRId64 ">", w->rows.per_thread, w->columns.per_thread);
    return dsc_code_let(code, type, 0, "{{%s}}", list).text;
}

static const char *partial_sums(const tile_writer *w, int64_t number) {
    return dsc_emitter_text(w->loop->e, "(float *)args.workspace + %" PRId64,
                            number * blocks_along(&w->columns) * w->rows.size);
}

static void finish_tile(tile_writer *w, const dsc_node *node, const char *tile) {
    dsc_emitter *e = w->loop->e;
    dsc_code *code = &w->loop->v->code;
    if (node->op == DSC_OP_SUM) {
        dsc_code_line(code, "dsc_sum_rows<%" PRId64 ">(%s, %s, origin);", w->rows.size, tile,
                      partial_sums(w, w->sums++));
        return;
    }
    const dsc_scaled_layout layout = dsc_type_layout(&node->type);
    const char *blocks = dsc_blocks_text(e, node);
    const char *buffer = dsc_code_text(code, "operands->at[%d]", dsc_region_operand_of(e->region, node));
    if (layout.block_rows == 1)
        dsc_code_line(code, "dsc_quantize_rows(%s, %s, %s, %s, origin);", blocks, tile,
                      dsc_code_let(code, "float", 0, "dsc_reduce_rows<dsc_max_magnitude>(%s)", tile).text, buffer);
    else if (layout.block_columns == 1)
        dsc_code_line(code, "dsc_quantize_columns(%s, %s, %s, origin);", blocks, tile, buffer);
    else
        dsc_code_line(code, "dsc_quantize_tile(%s, %s, %s, %s, origin);", blocks, tile,
                      dsc_code_let(code, "float", 0, "dsc_tile_max_magnitude(%s)", tile).text, buffer);
}

static void store_elements(const tile_writer *w, const dsc_value *values) {
    const int64_t width = w->columns.per_thread, run = w->columns.guards[0] == w->columns.guards[1] ? width : 1;
    for (int64_t r = 0; r < w->rows.per_thread; r++)
        for (int64_t c = 0; c < width; c += run)
            dsc_store_lanes(w->loop, values, (size_t)(r * width + c), (size_t)run, guard_of(w, r, c));
}

/* A second call adds up what the blocks along each row have left. */
static dsc_status finish_sums(tile_writer *w) {
    dsc_cuda_loop *loop = w->loop;
    dsc_emitter *e = loop->e;
    e->kernel.scratch_bytes = dsc_max(e->kernel.scratch_bytes, w->sums * blocks_along(&w->columns) * w->rows.size * 4);
    DSC_TRY(dsc_start_call(loop, dsc_emitter_text(e, "%s_sums", loop->entry)));
    dsc_code *code = &loop->v->code;
    loop->threads = SUM_THREADS;
    loop->blocks = dsc_ceil_div(w->rows.size, SUM_THREADS);
    dsc_code_line(code, "const %s row = block * %d + thread;", code->index_type, SUM_THREADS);
    dsc_code_line(code, "if (row >= rows) return;");
    int64_t number = 0;
    for (size_t i = 0; i < w->nest->nodes.count; i++)
        if (w->nest->nodes.items[i]->op == DSC_OP_SUM &&
            dsc_member_of(&loop->plan, w->nest->nodes.items[i])->keeping == DSC_KEPT_BY_LINE)
            dsc_code_line(code, "*(%s) = dsc_finish_row_sum<%" PRId64 ", %" PRId64 ">(%s, row);",
                          dsc_kept_row_text(e, &loop->plan, w->nest->nodes.items[i]), w->rows.size,
                          blocks_along(&w->columns), partial_sums(w, number++));
    return dsc_finish_call(loop);
}

dsc_status dsc_emit_by_tile(dsc_cuda_loop *loop) {
    tile_writer w = {loop, .nest = loop->plan.nests.items};
    dsc_emit_template(loop->e, "cuda/fused/quantize.cuh");
    lay_out_block(&w);
    place_lanes(&w);
    const dsc_value *values = dsc_compute_loop_nest(loop);
    if (!values) return dsc_no_memory(loop->e->err);
    store_elements(&w, values);
    /* What needs no barrier goes first, which frees the registers of tiles that need nothing else. */
    for (int with_barriers = 0; with_barriers < 2; with_barriers++)
        for (size_t i = 0; i < w.nest->nodes.count; i++) {
            const dsc_node *node = w.nest->nodes.items[i];
            if (dsc_member_of(&loop->plan, node)->keeping != DSC_KEPT_BY_ELEMENT && spans_rows(node) == with_barriers)
                finish_tile(&w, node, name_tile(&w, values + i * loop->v->lanes.count));
        }
    DSC_TRY(dsc_finish_call(loop));
    return w.sums ? finish_sums(&w) : DSC_OK;
}
