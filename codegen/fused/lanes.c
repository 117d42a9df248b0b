/* What the positions of one thread share: loads of whole vectors, the branches of a concat and the loop of a long sum.
 * On the CPU there is one position, and the C compiler makes the vectors. */
#include "codegen/fused/evaluate.h"

#include "ir/ops/rules.h"
#include "ir/support/numbers.h"

#include <inttypes.h>

enum {
    LONGEST_UNROLLED = 8,
    TERMS_A_VECTOR = 8,   /* of a sum along the last axis */
    TERMS_IN_FLIGHT = 32, /* over all lanes: a GPU thread loads this many before it adds them */
};

/* Zeroed, or NULL when memory runs out. */
static void *new_array(dsc_evaluator *v, size_t count, size_t size) {
    void *array = dsc_arena_alloc(v->code.arena, count, size);
    v->code.failed |= !array;
    return array;
}

static dsc_value declare_variable(dsc_evaluator *v, const dsc_node *node, const char *initializer) {
    const dsc_value variable = dsc_code_value(&v->code, v->code.depth, dsc_code_name(&v->code, "v"));
    dsc_code_line(&v->code, "%s %s%s;", dsc_value_type(node), variable.text, initializer);
    return variable;
}

/* Lanes of a concat that lie in one piece together, because they are in the same unit along its axis. */
typedef struct {
    int axis;
    int64_t unit;
    dsc_index units;
    dsc_position *at, *within; /* in the concat, and in a piece */
    int64_t *offsets;          /* in the unit */
    dsc_value *values;
    size_t count;
} lane_group;

static void evaluate_piece(dsc_evaluator *v, const dsc_node *piece, const lane_group *g, dsc_index units,
                           dsc_value *values) {
    for (size_t i = 0; i < g->count; i++) {
        g->within[i] = g->at[i];
        g->within[i].at[g->axis] = dsc_index_add(&v->code, dsc_index_constant(g->offsets[i]), units, g->unit);
    }
    dsc_fetch(v, piece, (dsc_lanes){g->within, g->count});
    for (size_t i = 0; i < g->count; i++) values[i] = dsc_evaluate(v, piece, &g->within[i]);
}

/* A piece's index is named inside its branch, so that no load that uses it is hoisted out. The branches have a block
 * around them, so that nothing hoisted lands before an `else`. */
static void branch_by_piece(dsc_evaluator *v, const dsc_node *node, const lane_group *g) {
    dsc_code *code = &v->code;
    const dsc_range range = dsc_index_range(g->units);
    dsc_value *values = new_array(v, g->count, sizeof *values);
    if (!values) return;
    for (size_t i = 0; i < g->count; i++) g->values[i] = declare_variable(v, node, "");
    dsc_code_open(code, "");
    const char *keyword = "if";
    for (int64_t k = 0, start = 0, end; k < node->input_count && start <= range.high; k++, start = end) {
        end = start + node->inputs[k]->type.dims[g->axis] / g->unit;
        if (end <= range.low) continue;
        const bool is_last = range.high < end || k + 1 == node->input_count;
        dsc_code_open(
            code, is_last ? "else"
                          : dsc_code_text(code, "%s (%s < %" PRId64 ")", keyword, dsc_index_text(code, g->units), end));
        keyword = "else if";
        const dsc_value own = dsc_code_let(code, code->index_type, code->depth, "%s",
                                           dsc_index_text(code, dsc_index_shift(g->units, -start)));
        evaluate_piece(v, node->inputs[k], g, dsc_index_of(code, own, (dsc_range){0, end - start - 1}), values);
        for (size_t i = 0; i < g->count; i++) dsc_code_line(code, "%s = %s;", g->values[i].text, values[i].text);
        dsc_code_close(code);
    }
    dsc_code_close(code);
}

static void evaluate_group(dsc_evaluator *v, const dsc_node *node, const lane_group *g) {
    const dsc_range range = dsc_index_range(g->units);
    size_t k = 0;
    int64_t start = 0, end = node->inputs[0]->type.dims[g->axis] / g->unit;
    while (end <= range.low && k + 1 < node->input_count)
        start = end, end += node->inputs[++k]->type.dims[g->axis] / g->unit;
    if (range.high < end || k + 1 == node->input_count) {
        evaluate_piece(v, node->inputs[k], g, dsc_index_shift(g->units, -start), g->values);
    } else {
        dsc_note_obstacle(v, (dsc_obstacle){g->at[0].at[g->axis], end * g->unit, false});
        branch_by_piece(v, node, g);
    }
    for (size_t i = 0; i < g->count && g->values[i].text; i++) dsc_remember_value(v, node, &g->at[i], g->values[i]);
}

void dsc_evaluate_concat(dsc_evaluator *v, const dsc_node *node, dsc_lanes lanes) {
    lane_group g = {.axis = (int)dsc_node_integer(node, DSC_ATTR_AXIS),
                    .at = new_array(v, lanes.count, sizeof *g.at),
                    .within = new_array(v, lanes.count, sizeof *g.within),
                    .offsets = new_array(v, lanes.count, sizeof *g.offsets),
                    .values = new_array(v, lanes.count, sizeof *g.values)};
    bool *is_done = new_array(v, lanes.count, sizeof *is_done);
    if (!g.at || !g.within || !g.offsets || !g.values || !is_done) return;
    for (size_t k = 0; k < node->input_count; k++) g.unit = dsc_gcd(node->inputs[k]->type.dims[g.axis], g.unit);
    for (size_t i = 0; i < lanes.count; i++) g.unit = dsc_index_alignment(lanes.at[i].at[g.axis], g.unit);
    for (size_t first = 0; first < lanes.count; first++) {
        if (is_done[first]) continue;
        dsc_index_split(&v->code, lanes.at[first].at[g.axis], g.unit, &g.units);
        g.count = 0;
        for (size_t i = first; i < lanes.count; i++) {
            dsc_index units;
            const int64_t offset = dsc_index_split(&v->code, lanes.at[i].at[g.axis], g.unit, &units);
            if (!dsc_index_equal(&v->code, units, g.units)) continue;
            is_done[i] = true;
            g.offsets[g.count] = offset;
            g.at[g.count++] = lanes.at[i];
        }
        evaluate_group(v, node, &g);
    }
}

/* Folds terms `first` to first + count - 1 into each lane's total, in order. */
static void fold_terms(dsc_evaluator *v, const dsc_node *node, dsc_lanes lanes, dsc_index first, size_t count,
                       dsc_value *totals) {
    const char *rule = dsc_op_lookup(node->op == DSC_OP_AMAX ? DSC_OP_AMAX : DSC_OP_SUM)->rules->scalar;
    dsc_position *terms = new_array(v, lanes.count * count, sizeof *terms);
    if (!terms) return;
    for (size_t n = 0; v->loads_vectors && n < lanes.count * count; n++)
        terms[n] =
            dsc_term_position(v, node, &lanes.at[n % lanes.count], dsc_index_shift(first, (int64_t)(n / lanes.count)));
    dsc_fetch(v, node->inputs[0], (dsc_lanes){terms, lanes.count * count});
    for (size_t k = 0; k < count; k++)
        for (size_t i = 0; i < lanes.count; i++) {
            const dsc_value pair[2] = {totals[i],
                                       dsc_term_value(v, node, &lanes.at[i], dsc_index_shift(first, (int64_t)k))};
            totals[i] = dsc_code_let(&v->code, dsc_value_type(node), (int)dsc_max(pair[0].depth, pair[1].depth), "%s",
                                     dsc_scalar_text(&v->code, rule, pair));
        }
}

static void fold_in_loop(dsc_evaluator *v, const dsc_node *node, dsc_lanes lanes, dsc_value *variables) {
    dsc_code *code = &v->code;
    const int64_t count = dsc_term_count(node);
    const bool is_contiguous =
        node->op != DSC_OP_COMBINE && dsc_node_integer(node, DSC_ATTR_AXIS) == node->type.rank - 1;
    const int64_t step = v->loads_vectors && is_contiguous ? dsc_gcd(count, TERMS_A_VECTOR) : 1;
    dsc_value *totals = new_array(v, lanes.count, sizeof *totals);
    if (!totals) return;
    for (size_t i = 0; i < lanes.count; i++)
        variables[i] = declare_variable(v, node, dsc_code_text(code, " = %s", variables[i].text));
    const char *k = dsc_code_name(code, "k"), *unroll = "";
    if (v->loads_vectors)
        unroll =
            dsc_code_text(code, "DSC_UNROLL(%" PRId64 ") ", dsc_ceil_div(TERMS_IN_FLIGHT, step * (int64_t)lanes.count));
    dsc_code_open(code, dsc_code_text(code, "%sfor (%s %s = 0; %s < %" PRId64 "; %s++)", unroll, code->index_type, k, k,
                                      count / step, k));
    /* A variable changes inside the loop, so nothing that reads it may be hoisted. */
    for (size_t i = 0; i < lanes.count; i++) totals[i] = dsc_code_value(code, code->depth, variables[i].text);
    const dsc_index counter =
        dsc_index_of(code, dsc_code_value(code, code->depth, k), (dsc_range){0, count / step - 1});
    fold_terms(v, node, lanes, dsc_index_add(code, dsc_index_constant(0), counter, step), (size_t)step, totals);
    for (size_t i = 0; i < lanes.count; i++) dsc_code_line(code, "%s = %s;", variables[i].text, totals[i].text);
    dsc_code_close(code);
}

/* Terms are taken in order, so that the result is the same whatever surrounds it. */
void dsc_evaluate_fold(dsc_evaluator *v, const dsc_node *node, dsc_lanes lanes) {
    dsc_value *totals = new_array(v, lanes.count, sizeof *totals);
    if (!totals) return;
    for (size_t i = 0; i < lanes.count; i++) totals[i].text = node->op == DSC_OP_AMAX ? "-DSC_INFINITY" : "0";
    const int64_t count = dsc_term_count(node);
    if (count <= LONGEST_UNROLLED)
        fold_terms(v, node, lanes, dsc_index_constant(0), (size_t)count, totals);
    else
        fold_in_loop(v, node, lanes, totals);
    for (size_t i = 0; i < lanes.count; i++) dsc_remember_value(v, node, &lanes.at[i], totals[i]);
}

/* Whether the node has yet to be computed or fetched here. After this call it counts as fetched. */
static bool is_new(dsc_evaluator *v, const dsc_node *node, const dsc_position *position) {
    dsc_code *code = &v->code;
    dsc_value known;
    const char *key = dsc_code_text(code, "fetched %s", dsc_value_key(v, node, position));
    if (dsc_recall_value(v, node, position, &known) || dsc_code_recall(code, key, &known)) return false;
    dsc_code_remember(code, key, dsc_code_value(code, code->depth, ""));
    return true;
}

void dsc_fetch(dsc_evaluator *v, const dsc_node *node, dsc_lanes lanes) {
    dsc_position *wanted = v->loads_vectors ? new_array(v, 2 * lanes.count, sizeof *wanted) : NULL;
    if (!wanted || !dsc_may_go_deeper(v, node)) return;
    size_t count = 0;
    for (const dsc_position *at = lanes.at; at < lanes.at + lanes.count; at++) {
        if (!is_new(v, node, at)) continue;
        if (dsc_is_loaded(v, node, at))
            dsc_preload(v, node, at);
        else
            wanted[count++] = *at;
    }
    if (!count) return;
    v->nesting++;
    if (node->op == DSC_OP_CONCAT) dsc_evaluate_concat(v, node, (dsc_lanes){wanted, count});
    if (dsc_term_count(node)) dsc_evaluate_fold(v, node, (dsc_lanes){wanted, count});
    dsc_position *sources = wanted + count;
    for (size_t k = node->input_count; k-- > 0;) { /* indices come last, and say where to read the rest */
        if (!dsc_has_source_position(node, k)) continue;
        for (size_t i = 0; i < count; i++) sources[i] = dsc_source_position(v, node, k, &wanted[i]);
        dsc_fetch(v, node->inputs[k], (dsc_lanes){sources, count});
    }
    v->nesting--;
}
