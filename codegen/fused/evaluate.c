/* What each op means at one position. Ops with a `scalar` rule need nothing here. */
#include "codegen/fused/evaluate.h"

#include "ir/ops/rules.h"
#include "ir/ops/shapes.h"

#include <inttypes.h>
#include <string.h>

enum { DEEPEST_NESTING = 2048, MOST_VALUES = 1 << 17, NESTED_BLOCKS = 2 /* that one op may open */ };

#define MEANING(name) static dsc_value name(dsc_evaluator *v, const dsc_node *node, const dsc_position *position)
#define SOURCE(name)                                                                                                   \
    static dsc_position name(dsc_evaluator *v, const dsc_node *node, size_t input, const dsc_position *position)

static int deeper(int depth, dsc_value value) { return value.depth > depth ? value.depth : depth; }
static int axis_of(const dsc_node *node) { return (int)dsc_node_integer(node, DSC_ATTR_AXIS); }

const char *dsc_scalar_text(dsc_code *code, const char *rule, const dsc_value *operands) {
    const char *text = "";
    for (const char *mark; (mark = strchr(rule, '$')); rule = mark + 2)
        text = dsc_code_text(code, "%s%.*s%s", text, (int)(mark - rule), rule, operands[mark[1] - '0'].text);
    return dsc_code_text(code, "%s%s", text, rule);
}

static dsc_position moved(const dsc_position *position, int axis, dsc_index to) {
    dsc_position source = *position;
    source.at[axis] = to;
    return source;
}

/* As in NumPy: the last axes line up, and an axis of one is repeated. */
SOURCE(broadcast) {
    (void)v;
    const dsc_type *from = &node->inputs[input]->type;
    dsc_position source = {0};
    for (int axis = 0; axis < from->rank; axis++)
        if (from->dims[axis] > 1) source.at[axis] = position->at[node->type.rank - from->rank + axis];
    return source;
}

/* Axes are taken in the smallest runs that hold equally many elements, so an axis that stays keeps its index. */
SOURCE(reshape) {
    const dsc_type *to = &node->type, *from = &node->inputs[input]->type;
    dsc_position source = {0};
    for (int first_to = 0, first_from = 0; first_to < to->rank && first_from < from->rank;) {
        int end_to = first_to + 1, end_from = first_from + 1;
        for (int64_t lead; (lead = dsc_type_span(to, first_to, end_to) - dsc_type_span(from, first_from, end_from));)
            ++*(lead < 0 ? &end_to : &end_from);
        dsc_index rest = dsc_position_offset(&v->code, position, to, first_to, end_to);
        for (int axis = first_from; axis < end_from; axis++) {
            if (from->dims[axis] == 1) continue;
            const dsc_division division = dsc_divide(v, rest, dsc_type_span(from, axis + 1, end_from));
            source.at[axis] = division.quotient;
            rest = division.remainder;
        }
        first_to = end_to;
        first_from = end_from;
    }
    return source;
}

SOURCE(slice) {
    (void)v, (void)input;
    const int axis = axis_of(node);
    return moved(position, axis, dsc_index_shift(position->at[axis], dsc_node_integer(node, DSC_ATTR_START)));
}

SOURCE(reverse) {
    (void)input;
    const int axis = axis_of(node);
    const dsc_index last = dsc_index_constant(node->type.dims[axis] - 1);
    return moved(position, axis, dsc_index_add(&v->code, last, position->at[axis], -1));
}

static dsc_index clamped(dsc_evaluator *v, dsc_value value, int64_t count) {
    dsc_code *code = &v->code;
    return dsc_index_of(
        code, dsc_code_let(code, code->index_type, value.depth, "DSC_CLAMP(%s, 0, %" PRId64 ")", value.text, count - 1),
        (dsc_range){0, count - 1});
}

/* Of a gather or a take. */
SOURCE(indexed) {
    const int axis = node->op == DSC_OP_GATHER ? 0 : node->type.rank - 1;
    dsc_position own = {0};
    memcpy(own.at, position->at, (size_t)node->inputs[1]->type.rank * sizeof *own.at);
    if (input == 1) return own;
    return moved(position, axis, clamped(v, dsc_evaluate(v, node->inputs[1], &own), node->inputs[0]->type.dims[axis]));
}

static dsc_value route_entry(dsc_evaluator *v, const dsc_node *route, dsc_index index) {
    return dsc_evaluate(v, route, &(dsc_position){{index}});
}

/* The token and choice of a dispatched row; negative for padding. */
static dsc_value pair_of_row(dsc_evaluator *v, const dsc_node *node, const dsc_position *position) {
    const dsc_node *route = node->inputs[1];
    return route_entry(v, route, dsc_index_shift(position->at[0], dsc_route_shape_of(route).sources));
}

SOURCE(dispatched) {
    const dsc_route_shape shape = dsc_route_shape_of(node->inputs[1]);
    const dsc_index pair = clamped(v, pair_of_row(v, node, position), shape.tokens * shape.choices);
    const dsc_division split = dsc_divide(v, pair, shape.choices);
    return moved(&(dsc_position){{split.quotient, split.remainder}}, node->inputs[input]->type.rank - 1,
                 position->at[1]);
}

static dsc_value row_of_choice(dsc_evaluator *v, const dsc_node *node, const dsc_position *position, dsc_index choice) {
    const dsc_route_shape shape = dsc_route_shape_of(node->inputs[1]);
    const dsc_index pair = dsc_index_add(&v->code, choice, position->at[0], shape.choices);
    return route_entry(v, node->inputs[1], dsc_index_shift(pair, shape.slots));
}

static bool is_per_choice(const dsc_node *node) {
    return node->op == DSC_OP_COMBINE && dsc_node_integer(node, DSC_ATTR_PER_CHOICE);
}

int64_t dsc_term_count(const dsc_node *node) {
    if (node->op == DSC_OP_SUM || node->op == DSC_OP_AMAX) return node->inputs[0]->type.dims[axis_of(node)];
    return node->op == DSC_OP_COMBINE && !is_per_choice(node) ? dsc_route_shape_of(node->inputs[1]).choices : 0;
}

dsc_position dsc_term_position(dsc_evaluator *v, const dsc_node *node, const dsc_position *position, dsc_index i) {
    if (node->op != DSC_OP_COMBINE) return moved(position, axis_of(node), i);
    const dsc_index row = clamped(v, row_of_choice(v, node, position, i), dsc_route_shape_of(node->inputs[1]).rows);
    return (dsc_position){{row, position->at[node->type.rank - 1]}};
}

dsc_value dsc_term_value(dsc_evaluator *v, const dsc_node *node, const dsc_position *position, dsc_index i) {
    const dsc_position source = dsc_term_position(v, node, position, i);
    const dsc_value value = dsc_evaluate(v, node->inputs[0], &source);
    if (node->op != DSC_OP_COMBINE || !dsc_route_shape_of(node->inputs[1]).is_sparse) return value;
    const dsc_value row = row_of_choice(v, node, position, i);
    return dsc_code_let(&v->code, "float", deeper(row.depth, value), "%s < 0 ? 0 : %s", row.text, value.text);
}

SOURCE(chosen) {
    (void)input;
    return dsc_term_position(v, node, position, position->at[1]);
}

typedef dsc_position source_function(dsc_evaluator *, const dsc_node *, size_t, const dsc_position *);

static source_function *source_rule(const dsc_node *node, size_t input) {
    static source_function *const of_first[DSC_OP_COUNT] = {
        [DSC_OP_BROADCAST] = broadcast, [DSC_OP_RESHAPE] = reshape,     [DSC_OP_SLICE] = slice,
        [DSC_OP_REVERSE] = reverse,     [DSC_OP_DISPATCH] = dispatched, [DSC_OP_COMBINE] = chosen,
    };
    if (dsc_term_count(node)) return NULL;
    if (node->op == DSC_OP_GATHER || node->op == DSC_OP_TAKE) return indexed;
    if (of_first[node->op]) return input ? NULL : of_first[node->op];
    const char *rule = dsc_node_rules(node)->scalar;
    return rule && strstr(rule, (char[]){'$', (char)('0' + input), 0}) ? broadcast : NULL;
}

bool dsc_has_source_position(const dsc_node *node, size_t input) { return source_rule(node, input) != NULL; }

dsc_position dsc_source_position(dsc_evaluator *v, const dsc_node *node, size_t input, const dsc_position *position) {
    source_function *rule = source_rule(node, input);
    return rule ? rule(v, node, input, position) : *position;
}

static dsc_value operand_at(dsc_evaluator *v, const dsc_node *node, size_t input, const dsc_position *position) {
    const dsc_position source = dsc_source_position(v, node, input, position);
    return dsc_evaluate(v, node->inputs[input], &source);
}

MEANING(pointwise) {
    dsc_value operands[3] = {0};
    int depth = 0;
    for (size_t k = 0; k < node->input_count; k++) {
        if (!dsc_has_source_position(node, k)) continue;
        operands[k] = operand_at(v, node, k, position);
        depth = deeper(depth, operands[k]);
    }
    return dsc_code_let(&v->code, dsc_value_type(node), depth,
                        node->type.dtype == DSC_BF16 ? "dsc_round_bf16(%s)" : "%s",
                        dsc_scalar_text(&v->code, dsc_node_rules(node)->scalar, operands));
}

MEANING(constant) {
    (void)position;
    const double value = dsc_node_real(node, DSC_ATTR_VALUE);
    if (!dsc_is_float(node)) return dsc_code_let(&v->code, dsc_value_type(node), 0, "%" PRId64, (int64_t)value);
    return (dsc_value){.text = dsc_code_text(&v->code, "%s", dsc_float_literal((float)value).text)};
}

MEANING(iota) {
    const dsc_index index = position->at[axis_of(node)];
    const char *type = dsc_value_type(node);
    return dsc_code_let(&v->code, type, dsc_index_depth(index), "(%s)(%s)", type, dsc_index_text(&v->code, index));
}

MEANING(dispatch) {
    const dsc_value pair = pair_of_row(v, node, position), value = operand_at(v, node, 0, position);
    return dsc_code_let(&v->code, dsc_value_type(node), deeper(pair.depth, value), "%s < 0 ? 0 : %s", pair.text,
                        value.text);
}

MEANING(concat_or_fold) {
    dsc_value value;
    (node->op == DSC_OP_CONCAT ? dsc_evaluate_concat : dsc_evaluate_fold)(v, node, (dsc_lanes){position, 1});
    return dsc_recall_value(v, node, position, &value) ? value : dsc_evaluator_reject(v, node, "an index inside it");
}

bool dsc_is_loaded(dsc_evaluator *v, const dsc_node *node, const dsc_position *position) {
    return !dsc_region_contains(v->e->region, node) || dsc_is_kept(v, node, position);
}

MEANING(compute) {
    if (dsc_is_loaded(v, node, position)) return dsc_load(v, node, position);
    if (node->op == DSC_OP_CONST) return constant(v, node, position);
    if (node->op == DSC_OP_IOTA) return iota(v, node, position);
    if (node->op == DSC_OP_DISPATCH) return dispatch(v, node, position);
    if (is_per_choice(node)) return dsc_term_value(v, node, position, position->at[1]);
    if (node->op == DSC_OP_CONCAT || dsc_term_count(node)) return concat_or_fold(v, node, position);
    if (dsc_node_rules(node)->scalar) return pointwise(v, node, position);
    if (dsc_has_source_position(node, 0)) return operand_at(v, node, 0, position);
    return dsc_evaluator_reject(v, node, "an earlier kernel than what reads it at other positions");
}

const char *dsc_value_key(dsc_evaluator *v, const dsc_node *node, const dsc_position *position) {
    dsc_code *code = &v->code;
    const char *key = dsc_code_text(code, "%%%u", node->id);
    for (int axis = 0; axis < node->type.rank; axis++)
        key = dsc_code_text(code, "%s, %s", key, dsc_index_text(code, position->at[axis]));
    return key;
}

void dsc_remember_value(dsc_evaluator *v, const dsc_node *node, const dsc_position *position, dsc_value value) {
    dsc_code_remember(&v->code, dsc_value_key(v, node, position), value);
}

bool dsc_recall_value(dsc_evaluator *v, const dsc_node *node, const dsc_position *position, dsc_value *value) {
    return dsc_code_recall(&v->code, dsc_value_key(v, node, position), value);
}

bool dsc_may_go_deeper(dsc_evaluator *v, const dsc_node *node) {
    if (v->nesting == DEEPEST_NESTING || v->code.depth + NESTED_BLOCKS >= DSC_MOST_BLOCKS ||
        v->code.name_count > MOST_VALUES * v->lanes.count)
        dsc_evaluator_reject(v, node, "a smaller kernel");
    return v->status == DSC_OK;
}

dsc_value dsc_evaluate(dsc_evaluator *v, const dsc_node *node, const dsc_position *position) {
    dsc_value value = {.text = "0"};
    if (!dsc_may_go_deeper(v, node)) return value;
    const char *key = dsc_value_key(v, node, position);
    if (dsc_code_recall(&v->code, key, &value)) return value;
    v->nesting++;
    value = compute(v, node, position);
    v->nesting--;
    dsc_code_remember(&v->code, key, value);
    return value;
}
