/* quantize: decides every rounding of the run's precision, and writes each as an op.
 * Needs:      the gradients to be built, so that all three products of a linear layer are here.
 * Guarantees: no narrow is left. A value is rounded where it is made, so the backward saves the narrow form; a weight
 * is rounded once a step, in prepare. Later passes keep every rounding. */
#include "passes/passes.h"
#include "passes/quantize/input_gradients.h"
#include "passes/quantize/saves.h"
#include "passes/rewrite.h"

#include <string.h>

/* The forms in which a value can be wanted: each dsc_scaling, and these. */
enum { AS_BF16 = DSC_UNSCALED, AS_TRAFFIC = DSC_SCALING_COUNT, FORM_COUNT, AS_IT_IS };

/* A gradient shrinks with the batch: at 60M tokens a step, the usual floor would round all of it to zero. */
static const double gradient_floor = 1e-16;

typedef struct {
    unsigned wanted; /* a bit for each form */
    dsc_node *as[FORM_COUNT];
} forms;

typedef struct {
    dsc_rewrite r;
    const dsc_pass_options *options;
    forms *of; /* by old id */
} quantizer;

static bool is_product(const dsc_node *node) { return node->op == DSC_OP_MATMUL || node->op == DSC_OP_GROUPED_MATMUL; }

static int factor_form(const quantizer *q, const dsc_node *matmul, size_t input) {
    const char *lowest = dsc_node_text(matmul, DSC_ATTR_LOWEST);
    if (!*lowest || matmul->inputs[input]->type.dtype != DSC_F32) return AS_IT_IS;
    if (q->options->precision == DSC_PRECISION_BF16 || !strcmp(lowest, "bf16")) return AS_BF16;
    if (input == 0) return dsc_node_integer(matmul, DSC_ATTR_TA) ? DSC_128X1 : DSC_1X128;
    const bool tb = dsc_node_integer(matmul, DSC_ATTR_TB);
    if (dsc_node_is_weight(matmul->inputs[1])) return tb ? DSC_128X128 : DSC_128X128_T;
    return tb ? DSC_1X128 : DSC_128X1;
}

static bool is_narrow_state(const quantizer *q, const dsc_node *node) {
    const char *role = dsc_node_text(dsc_node_origin(node), DSC_ATTR_ROLE);
    return q->options->precision != DSC_PRECISION_FP32 && node->type.dtype == DSC_F32 &&
           (!strcmp(role, "cache") || (!strcmp(role, "moment") && !q->options->wide_moments));
}

/* The form in which a node reads an operand. For a dispatch it follows from how its own users read it. */
static int operand_form(const quantizer *q, const dsc_node *node, size_t input) {
    if (q->options->precision == DSC_PRECISION_FP32 || dsc_dtype_is_integer(node->inputs[input]->type.dtype))
        return AS_IT_IS;
    const unsigned wanted = q->of[node->id].wanted;
    switch (node->op) {
    case DSC_OP_MATMUL:
    case DSC_OP_GROUPED_MATMUL: return factor_form(q, node, input);
    case DSC_OP_DISPATCH: return !wanted ? AS_IT_IS : wanted == 1U << AS_BF16 ? AS_BF16 : AS_TRAFFIC;
    case DSC_OP_COMBINE: return dsc_node_integer(node, DSC_ATTR_PER_CHOICE) ? AS_IT_IS : AS_BF16;
    case DSC_OP_ATTENTION:
    case DSC_OP_ATTEND:
    case DSC_OP_NARROW: return AS_BF16;
    case DSC_OP_ATTENTION_GRAD:
        return node->inputs[input]->op == DSC_OP_RESULT && node->inputs[input]->inputs[0]->op == DSC_OP_ATTENTION
                   ? AS_IT_IS
                   : AS_BF16;
    case DSC_OP_STORE:
    case DSC_OP_ASSIGN: return input == 1 && is_narrow_state(q, node) ? AS_BF16 : AS_IT_IS;
    default: return AS_IT_IS;
    }
}

/* The host or an update can change these between two reads, so each read rounds for itself. */
static bool is_volatile(const dsc_node *node) {
    return dsc_node_is(node, DSC_NAMED | DSC_IN_PLACE) && node->op != DSC_OP_PARAM;
}

static const dsc_node *behind_reshapes(const dsc_node *node) {
    while (node->op == DSC_OP_RESHAPE) node = node->inputs[0];
    return node;
}

/* A copy in E5M6 is what is saved, so its other forms wait for the backward. */
static bool is_rounded_by_readers(const dsc_node *node) {
    return is_volatile(node) ||
           (node->site.phase == DSC_PHASE_FORWARD && behind_reshapes(node)->type.dtype == DSC_E5M6);
}

static dsc_node *round_to(quantizer *q, const dsc_node *old, int form) {
    dsc_builder *b = &q->r.b;
    dsc_node *value = q->r.map[old->id];
    if (form == AS_BF16) return dsc_cast(b, value, DSC_BF16);
    /* With scales that are powers of two, tiling dispatched rows or the attention output again adds no error. */
    const dsc_node *source = behind_reshapes(old);
    const bool pow2 = form == AS_TRAFFIC || old->op == DSC_OP_DISPATCH || source->op == DSC_OP_ATTENTION ||
                      source->type.dtype == DSC_E5M6;
    const bool is_gradient = old->site.phase == DSC_PHASE_BACKWARD && !is_volatile(old) && !dsc_node_is_weight(old);
    const dsc_type type = {.dtype = DSC_E4M3, .scaling = form == AS_TRAFFIC ? DSC_1X128 : (dsc_scaling)form};
    return dsc_build(b, &(dsc_node_request){DSC_OP_QUANTIZE, DSC_INPUTS(value),
                                            DSC_ATTRS({DSC_ATTR_POW2, .integer = pow2},
                                                      {DSC_ATTR_FLOOR, .real = is_gradient ? gradient_floor : 0}),
                                            .type = type});
}

static void rebuild(quantizer *q, const dsc_node *old) {
    dsc_builder *b = &q->r.b;
    dsc_inputs inputs = dsc_rewrite_inputs(&q->r, old);
    b->site = old->site;
    for (size_t k = 0; k < old->input_count; k++) {
        const int form = operand_form(q, old, k);
        const dsc_node *input = old->inputs[k];
        if (form != AS_IT_IS)
            inputs.at[k] = is_rounded_by_readers(input) ? round_to(q, input, form) : q->of[input->id].as[form];
    }
    if (old->op == DSC_OP_NARROW) {
        q->r.map[old->id] = is_volatile(inputs.at[0]) ? dsc_unary(b, DSC_OP_CAST, inputs.at[0]) : inputs.at[0];
        return;
    }
    if (q->of[old->id].wanted && dsc_node_is_weight(old) && old->site.phase > DSC_PHASE_PREPARE)
        b->site.phase = DSC_PHASE_PREPARE;
    /* A product that keeps FP32 operands must not inherit a narrower one. */
    for (size_t k = 0; k < old->input_count && is_product(old); k++)
        if (operand_form(q, old, k) == AS_IT_IS) inputs.at[k] = dsc_cast(b, inputs.at[k], old->inputs[k]->type.dtype);
    dsc_node *node = dsc_rewrite_copy(&q->r, old, &inputs);
    if (old->op == DSC_OP_STATE && is_narrow_state(q, old)) node->type.dtype = DSC_BF16;
    if (is_product(old) && operand_form(q, old, 0) != AS_IT_IS && !dsc_node_integer(old, DSC_ATTR_WIDE))
        q->r.map[old->id] = dsc_cast(b, node, DSC_BF16);
}

static void build_wanted_forms(quantizer *q, const dsc_node *old) {
    if (is_rounded_by_readers(old)) return;
    if (dsc_node_is_weight(old)) q->r.b.site.phase = DSC_PHASE_PREPARE;
    for (int form = 0; form < FORM_COUNT; form++)
        if (q->of[old->id].wanted >> form & 1) q->of[old->id].as[form] = round_to(q, old, form);
}

dsc_status dsc_pass_quantize(dsc_module *module, const dsc_pass_options *options, dsc_arena *scratch, dsc_error *err) {
    if (options->precision == DSC_PRECISION_FP8) DSC_TRY(dsc_narrow_saves(&module->graph, scratch, err));
    const dsc_node_list nodes = module->graph.nodes;
    quantizer q = {.options = options, .of = DSC_NEW(scratch, forms, nodes.count)};
    if (!q.of) return dsc_no_memory(err);
    DSC_TRY(dsc_rewrite_start(&q.r, &module->graph, scratch, err));
    for (size_t i = nodes.count; i-- > 0;) {
        const dsc_node *node = nodes.items[i];
        for (size_t k = 0; k < node->input_count; k++) {
            const int form = operand_form(&q, node, k);
            if (form != AS_IT_IS) q.of[node->inputs[k]->id].wanted |= 1U << form;
        }
        /* What a rounded view of a weight looks at moves to prepare with it. */
        if (q.of[i].wanted && node->input_count && dsc_node_is_weight(node))
            q.of[node->inputs[0]->id].wanted |= 1U << AS_IT_IS;
    }
    for (size_t i = 0; i < nodes.count && q.r.b.status == DSC_OK; i++) {
        rebuild(&q, nodes.items[i]);
        build_wanted_forms(&q, nodes.items[i]);
    }
    DSC_TRY(dsc_rewrite_finish(&q.r));
    return options->precision == DSC_PRECISION_FP32 ? DSC_OK : dsc_merge_input_gradients(&module->graph, scratch, err);
}
