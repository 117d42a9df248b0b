/* Loads and stores, and the checks that a kernel reads nothing that it has yet to write or has overwritten. */
#include "codegen/fused/access.h"
#include "codegen/fused/vectors.h"
#include "ir/ops/rules.h"
#include "ir/support/numbers.h"

#include <inttypes.h>

int dsc_own_lane(dsc_evaluator *v, const dsc_node *node, const dsc_position *position) {
    const dsc_type *own = v->plan ? v->plan->nests.items[v->nest].shape : &v->e->region->templated->type;
    for (size_t lane = 0; lane < v->lanes.count && dsc_same_shape(own, &node->type); lane++) {
        int axis = own->rank;
        while (axis > 0 && dsc_index_equal(&v->code, position->at[axis - 1], v->lanes.at[lane].at[axis - 1])) axis--;
        if (!axis) return (int)lane;
    }
    return -1;
}

/* A loop with several loop nests has all its lanes in one row. */
static bool is_own_row(dsc_evaluator *v, const dsc_position *position) {
    return v->plan->rows == 1 || dsc_index_equal(&v->code, position->at[0], v->lanes.at[0].at[0]);
}

bool dsc_is_kept(dsc_evaluator *v, const dsc_node *node, const dsc_position *position) {
    const dsc_member *member = v->plan ? dsc_member_of(v->plan, node) : NULL;
    return member && member->keeping && member->keeping != DSC_KEPT_BY_COLUMN && member->nest < v->nest &&
           is_own_row(v, position);
}

static bool is_still_there(dsc_evaluator *v, const dsc_node *state, const dsc_position *position) {
    const dsc_region *region = v->e->region;
    for (size_t i = 0; v->plan && i < region->node_count; i++)
        if (dsc_node_is(region->nodes[i], DSC_IN_PLACE) && region->nodes[i]->inputs[0] == state) {
            const size_t nest = v->plan->members[i].nest;
            if (nest != v->nest) return nest > v->nest && is_own_row(v, position);
        }
    return dsc_own_lane(v, state, position) >= 0;
}

/* One element of an operand, which is read as an array that starts at `first_byte`. */
typedef struct {
    int operand;
    dsc_dtype dtype;
    int64_t first_byte;
    dsc_index index;
} element;

static const char *element_text(dsc_evaluator *v, element at) {
    return dsc_code_text(&v->code, "%s[%s]", dsc_operand_pointer(v, at.operand, at.dtype, at.first_byte).text,
                         dsc_index_text(&v->code, at.index));
}

static dsc_packed load_packed(dsc_evaluator *v, element at) {
    return dsc_load_packed(v, at.operand, at.dtype, at.first_byte, at.index);
}

static dsc_value convert(dsc_evaluator *v, dsc_dtype dtype, dsc_value place) {
    if (dtype == DSC_BF16 || dtype == DSC_E4M3)
        return dsc_code_let(&v->code, "float", place.depth, "dsc_from_%s(%s)", dsc_dtype_name(dtype), place.text);
    return dsc_code_let(&v->code, dsc_c_type(dtype), place.depth, "%s", place.text);
}

static dsc_value load_element(dsc_evaluator *v, element at) {
    const dsc_packed packed = load_packed(v, at);
    if (packed.word.text) return dsc_unpack(v, at.dtype, packed);
    return convert(v, at.dtype, (dsc_value){.text = element_text(v, at), .depth = dsc_index_depth(at.index)});
}

static void preload_element(dsc_evaluator *v, element at) {
    if (!load_packed(v, at).word.text) load_element(v, at);
}

typedef struct {
    element code, scale;
    element low_bits; /* of E5M6 */
    dsc_index parity; /* which half of that byte */
} scaled_element;

static scaled_element locate_scaled(dsc_evaluator *v, const dsc_node *node, const dsc_position *position) {
    dsc_code *code = &v->code;
    const int operand = dsc_region_operand_of(v->e->region, node);
    const dsc_scaled_layout layout = dsc_type_layout(&node->type);
    const dsc_index zero = dsc_index_constant(0), group = node->type.rank == 3 ? position->at[0] : zero;
    const dsc_index row = position->at[node->type.rank - 2], column = position->at[node->type.rank - 1];
    const dsc_index line = dsc_index_add(code, dsc_index_add(code, zero, group, layout.group), row, layout.row);
    dsc_index scale_at = dsc_index_add(code, zero, group, layout.scale_group);
    scale_at = dsc_index_add(code, scale_at, dsc_divide(v, row, layout.block_rows).quotient, layout.scale_row);
    scale_at = dsc_index_add(code, scale_at, dsc_divide(v, column, layout.block_columns).quotient, layout.scale_column);
    scaled_element at = {.code = {operand, DSC_E4M3, 0, dsc_index_add(code, line, column, layout.column)},
                         .scale = {operand, DSC_F32, layout.scales_offset, scale_at}};
    if (!layout.low_bits) return at;
    const dsc_division half = dsc_divide(v, column, 2);
    at.low_bits = (element){operand, DSC_E4M3, layout.low_bits, dsc_index_add(code, line, half.quotient, 1)};
    at.parity = half.remainder;
    return at;
}

static dsc_value load_e5m6(dsc_evaluator *v, const scaled_element *at) {
    dsc_code *code = &v->code;
    const dsc_packed high = load_packed(v, at->code), low = load_packed(v, at->low_bits);
    const int depth = dsc_index_depth(at->code.index);
    if (high.word.text && low.word.text)
        return dsc_code_let(code, "float", depth, "dsc_unpack_e5m6(%s, %d, %s, %d)", high.word.text, high.byte,
                            low.word.text, low.byte);
    return dsc_code_let(code, "float", depth, "dsc_from_e5m6(%s << 4 | (%s >> 4 * (%s) & 15))",
                        element_text(v, at->code), element_text(v, at->low_bits), dsc_index_text(code, at->parity));
}

static dsc_value load_scaled(dsc_evaluator *v, const dsc_node *node, const dsc_position *position) {
    const scaled_element at = locate_scaled(v, node, position);
    const dsc_value scale = load_element(v, at.scale);
    const dsc_value value = node->type.dtype == DSC_E5M6 ? load_e5m6(v, &at) : load_element(v, at.code);
    return dsc_code_let(&v->code, "float", (int)dsc_max(value.depth, scale.depth), "%s * %s", value.text, scale.text);
}

/* For a node that is not in memory, the operand is -1 and the index is within its row. */
static element locate(dsc_evaluator *v, const dsc_node *node, const dsc_position *position) {
    const int operand = dsc_region_operand_of(v->e->region, node);
    const dsc_type *type = operand < 0 ? &node->type : dsc_operand_storage(&v->e->region->operands.items[operand]);
    const int first_axis = operand < 0 ? dsc_first_swept_axis(type) : 0;
    return (element){operand, type->dtype, 0, dsc_position_offset(&v->code, position, type, first_axis, type->rank)};
}

dsc_value dsc_place_of(dsc_evaluator *v, const dsc_node *node, const dsc_position *position) {
    const element at = locate(v, node, position);
    if (at.operand >= 0) return (dsc_value){.text = element_text(v, at), .depth = dsc_index_depth(at.index)};
    /* The array holds another row each time, so this stays inside any loop over rows. */
    return (dsc_value){.text = dsc_code_text(&v->code, "%s[%s]", dsc_kept_row_text(v->e, v->plan, node),
                                             dsc_index_text(&v->code, at.index)),
                       .depth = (int)dsc_max(dsc_index_depth(at.index), v->row_depth)};
}

dsc_value dsc_load(dsc_evaluator *v, const dsc_node *node, const dsc_position *position) {
    const dsc_region *region = v->e->region;
    const int operand = dsc_region_operand_of(region, node);
    if (!dsc_region_contains(region, node) && region->operands.items[operand].written &&
        !is_still_there(v, node, position))
        return dsc_evaluator_reject(v, node, "to be read only where it is updated, in a kernel that updates it");
    if (node->type.scaling) return load_scaled(v, node, position);
    if (operand < 0) return convert(v, node->type.dtype, dsc_place_of(v, node, position));
    return load_element(v, locate(v, node, position));
}

void dsc_preload(dsc_evaluator *v, const dsc_node *node, const dsc_position *position) {
    if (dsc_region_operand_of(v->e->region, node) < 0) return;
    if (!node->type.scaling) {
        preload_element(v, locate(v, node, position));
        return;
    }
    const scaled_element at = locate_scaled(v, node, position);
    preload_element(v, at.scale);
    load_packed(v, at.code);
    if (node->type.dtype == DSC_E5M6) load_packed(v, at.low_bits);
}

void dsc_keep(dsc_evaluator *v, const dsc_node *node, dsc_lanes lanes, const dsc_value *values) {
    for (size_t i = 0, stored; i < lanes.count; i += stored) {
        const element at = locate(v, node, &lanes.at[i]);
        stored = dsc_store_packed(v, at.operand, at.dtype, at.index, values + i, lanes.count - i);
        if (stored) continue;
        stored = 1;
        dsc_code_line(&v->code, at.dtype == DSC_BF16 ? "%s = (bf16)(dsc_bits(%s) >> 16);" : "%s = %s;",
                      dsc_place_of(v, node, &lanes.at[i]).text, values[i].text);
    }
}
