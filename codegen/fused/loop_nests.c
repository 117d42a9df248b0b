#include "codegen/fused/loop_nests.h"

#include "ir/ops/rules.h"
#include "ir/ops/shapes.h"

#include <inttypes.h>

enum { SHORTEST_LINE = 32 };

int dsc_first_swept_axis(const dsc_type *type) { return type->rank >= 2; }
int64_t dsc_row_length(const dsc_type *type) { return dsc_type_span(type, dsc_first_swept_axis(type), type->rank); }

size_t dsc_member_number(const dsc_loop_nests *plan, const dsc_node *node) {
    return node->id - plan->region->nodes[0]->id;
}

const dsc_member *dsc_member_of(const dsc_loop_nests *plan, const dsc_node *node) {
    return &plan->members[dsc_member_number(plan, node)];
}

const dsc_node *dsc_visited_node(const dsc_loop_nests *plan, const dsc_node *node) {
    const dsc_keeping keeping = dsc_member_of(plan, node)->keeping;
    return keeping == DSC_KEPT_BY_ELEMENT  ? node
           : keeping == DSC_KEPT_BY_COLUMN ? dsc_summed_rows(node)
                                           : node->inputs[0];
}

const dsc_node *dsc_first_quantizer(const dsc_loop_nests *plan, const dsc_node *quantize) {
    const dsc_node *const *node = plan->nests.items[0].nodes.items;
    while ((*node)->op != DSC_OP_QUANTIZE || (*node)->inputs[0] != quantize->inputs[0]) node++;
    return *node;
}

bool dsc_reduces_long_lines(const dsc_region *region, const dsc_node *node) {
    (void)region;
    const dsc_type *from = &node->inputs[0]->type;
    return dsc_is_float(node) && dsc_node_integer(node, DSC_ATTR_AXIS) == from->rank - 1 &&
           dsc_type_last_dim(from) >= SHORTEST_LINE;
}

/* Whether each element is wanted just once, on its way to memory. */
static bool is_read_once(const dsc_region *region, size_t number) {
    const dsc_node *node = region->nodes[number], *reader = NULL;
    if (dsc_region_operand_of(region, node) >= 0) return true;
    for (size_t i = number + 1; i < region->node_count; i++)
        for (size_t k = 0; k < region->nodes[i]->input_count; k++) {
            if (region->nodes[i]->inputs[k] != node) continue;
            if (reader) return false;
            reader = region->nodes[i];
        }
    return reader && dsc_type_elements(&reader->type) == dsc_type_elements(&node->type) &&
           (dsc_node_is(reader, DSC_POINTWISE | DSC_EFFECT) || reader->op == DSC_OP_RESHAPE) &&
           is_read_once(region, reader->id - region->nodes[0]->id);
}

static dsc_keeping keeping_of(const dsc_region *region, size_t number, dsc_reduction_rule *by_line) {
    const dsc_node *node = region->nodes[number];
    const bool reduces = dsc_node_is(node, DSC_REDUCING);
    if (node->op == DSC_OP_QUANTIZE) return DSC_KEPT_BY_BLOCK;
    if (node->op == DSC_OP_TOPK || (reduces && by_line(region, node))) return DSC_KEPT_BY_LINE;
    if (dsc_region_operand_of(region, node) >= 0) return DSC_KEPT_BY_ELEMENT;
    return reduces && !is_read_once(region, number) ? DSC_KEPT_BY_ELEMENT : DSC_NOT_KEPT;
}

/* A sum of groups of rows is an ordinary one, unless the loop keeps something for each of those rows. */
static bool is_kept_by_column(const dsc_loop_nests *plan, const dsc_node *sum) {
    const dsc_node *rows = dsc_summed_rows(sum);
    if (!rows || !dsc_member_of(plan, sum)->in_memory || !dsc_region_contains(plan->region, sum->inputs[0]))
        return false;
    for (size_t i = 0; i < plan->region->node_count; i++)
        if (plan->members[i].keeping && dsc_row_count(&plan->region->nodes[i]->type) == rows->type.dims[0]) return true;
    return false;
}

/* For a node that is not kept, `nest` is the first in which it can be computed. */
static size_t earliest_loop_nest(const dsc_loop_nests *plan, const dsc_node *node) {
    size_t earliest = 0;
    for (size_t k = 0; k < node->input_count; k++) {
        if (!dsc_region_contains(plan->region, node->inputs[k])) continue;
        const dsc_member *input = dsc_member_of(plan, node->inputs[k]);
        const size_t ready = input->nest + (input->keeping && dsc_node_is(node->inputs[k], DSC_REDUCING));
        if (ready > earliest) earliest = ready;
    }
    return earliest;
}

static dsc_status join_loop_nest(dsc_arena *arena, dsc_loop_nests *plan, const dsc_node *node, dsc_member *member,
                                 dsc_error *err) {
    const dsc_type *shape = &dsc_visited_node(plan, node)->type;
    const bool is_total = member->keeping == DSC_KEPT_BY_LINE && dsc_row_count(&node->type) < dsc_row_count(shape);
    const dsc_loop_nest own = {.shape = shape, .first_axis = is_total ? 0 : dsc_first_swept_axis(shape)};
    const int64_t rows = dsc_type_span(shape, 0, own.first_axis);
    if (!plan->nests.count) {
        plan->rows = rows;
        plan->route = shape->route;
    }
    DSC_NEEDS(rows == plan->rows && shape->route == plan->route, "the rows of its kernel's other ops");
    while (member->nest < plan->nests.count && !dsc_same_shape(plan->nests.items[member->nest].shape, shape))
        member->nest++;
    if (member->nest == plan->nests.count && !DSC_PUSH(arena, plan->nests, own)) return dsc_no_memory(err);
    if (!DSC_PUSH(arena, plan->nests.items[member->nest].nodes, node)) return dsc_no_memory(err);
    if (member->keeping == DSC_KEPT_BY_COLUMN) {
        const int64_t group = rows / node->type.dims[0];
        DSC_NEEDS(plan->row_group == 1 || plan->row_group == group, "the groups of rows of its kernel's other sums");
        plan->row_group = group;
    }
    plan->quantizes |= member->keeping == DSC_KEPT_BY_BLOCK;
    plan->reduces_lines |= member->keeping == DSC_KEPT_BY_LINE;
    return DSC_OK;
}

/* A tile has only part of each row, so a sum of rows is whole only when the kernel ends. */
static dsc_status check_tiled(const dsc_loop_nests *plan, const dsc_node *node, dsc_error *err) {
    const dsc_member *member = dsc_member_of(plan, node);
    const bool is_row_sum = node->op == DSC_OP_SUM && member->in_memory && node->type.rank == 2 &&
                            dsc_node_integer(node, DSC_ATTR_AXIS) == 1;
    DSC_NEEDS(!member->keeping || (!member->nest && member->keeping != DSC_KEPT_BY_COLUMN &&
                                   (member->keeping != DSC_KEPT_BY_LINE || is_row_sum)),
              "to be computed element by element, in a kernel that quantizes");
    return DSC_OK;
}

dsc_status dsc_plan_loop_nests(dsc_emitter *e, dsc_reduction_rule *by_line, dsc_loop_nests *plan) {
    const dsc_region *region = e->region;
    *plan = (dsc_loop_nests){
        .region = region, .members = DSC_NEW(e->arena, dsc_member, region->node_count), .row_group = 1};
    if (!plan->members) return dsc_no_memory(e->err);
    for (size_t i = 0; i < region->node_count; i++)
        plan->members[i] = (dsc_member){.keeping = keeping_of(region, i, by_line),
                                        .in_memory = dsc_region_operand_of(region, region->nodes[i]) >= 0};
    for (size_t i = 0; i < region->node_count; i++) {
        const dsc_node *node = region->nodes[i];
        dsc_member *member = &plan->members[i];
        if (is_kept_by_column(plan, node)) member->keeping = DSC_KEPT_BY_COLUMN;
        member->nest = earliest_loop_nest(plan, node);
        if (member->keeping) DSC_TRY(join_loop_nest(e->arena, plan, node, member, e->err));
        if (member->keeping || dsc_node_is(node, DSC_REDUCING))
            plan->work += dsc_type_elements(dsc_node_is(node, DSC_REDUCING) ? &node->inputs[0]->type : &node->type);
    }
    for (size_t i = 0; i < region->node_count && plan->quantizes; i++)
        DSC_TRY(check_tiled(plan, region->nodes[i], e->err));
    return DSC_OK;
}

const char *dsc_emitter_text(dsc_emitter *e, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *text = dsc_arena_vprintf(e->arena, format, args);
    va_end(args);
    e->text.failed |= !text;
    return text ? text : "";
}

const char *dsc_c_type(dsc_dtype dtype) { return dtype == DSC_F32 ? "float" : dsc_dtype_name(dtype); }

const char *dsc_rows_text(dsc_emitter *e, const dsc_loop_nests *plan) {
    if (!plan->route) return dsc_emitter_text(e, "%" PRId64, plan->rows);
    return dsc_emitter_text(e, "((const i32 *)operands->at[%d])[%" PRId64 "]",
                            dsc_region_operand_of(e->region, plan->route), dsc_route_shape_of(plan->route).experts);
}

const char *dsc_kept_row_text(dsc_emitter *e, const dsc_loop_nests *plan, const dsc_node *node) {
    if (!dsc_member_of(plan, node)->in_memory)
        return dsc_emitter_text(e, "own->kept%zu", dsc_member_number(plan, node));
    return dsc_emitter_text(e, "(%s *)operands->at[%d] + row * %" PRId64, dsc_c_type(node->type.dtype),
                            dsc_region_operand_of(e->region, node), dsc_row_length(&node->type));
}

const char *dsc_blocks_text(dsc_emitter *e, const dsc_node *quantize) {
    const dsc_type *type = &quantize->type;
    const dsc_scaled_layout l =
        dsc_operand_layout(&e->region->operands.items[dsc_region_operand_of(e->region, quantize)]);
    const double floor = dsc_node_real(quantize, DSC_ATTR_FLOOR);
    const int64_t numbers[] = {type->dims[type->rank - 2],
                               dsc_type_last_dim(type),
                               l.block_rows,
                               l.block_columns,
                               l.group,
                               l.row,
                               l.column,
                               l.scale_group,
                               l.scale_row,
                               l.scale_column,
                               l.scales_offset,
                               l.low_bits,
                               dsc_node_integer(quantize, DSC_ATTR_POW2)};
    const char *text = "{";
    for (size_t i = 0; i < DSC_COUNT(numbers); i++) text = dsc_emitter_text(e, "%s%" PRId64 ", ", text, numbers[i]);
    return dsc_emitter_text(e, "%s%s}", text, dsc_float_literal((float)(floor > 0 ? floor : DSC_DEFAULT_FLOOR)).text);
}
