/* Gated linear units: one for every token, or a mixture of experts. */
#include "frontend/model/network.h"

#include <string.h>

static dsc_node *activate(dsc_network *n, const char *name, dsc_node *x) {
    for (const dsc_activation *row = n->activations; row->name; row++)
        if (!strcmp(row->name, name)) return row->build(n->b, x);
    return dsc_builder_reject(n->b, "unknown activation '%.64s'", name);
}

/* Under a placement, an expert may fill several slots. */
static int64_t slots_of(const dsc_network *n, const dsc_ffn_spec *moe) {
    return n->cached && n->cached->replica_index ? n->spec->generate.expert_slots : moe->experts;
}

/* Ragged rows each meet their own expert's matrix. */
static dsc_node *project(dsc_network *n, const char *module, const dsc_ffn_spec *ffn, dsc_node *x, int64_t width,
                         dsc_sharding dense_weight) {
    if (!x->type.route) return dsc_linear(n, module, x, width, dense_weight);
    const int64_t from = dsc_type_last_dim(&x->type);
    dsc_node *weights = dsc_weight_of(n, module, DSC_SHAPE(slots_of(n, ffn), width, from), ffn->top_k * width * from);
    dsc_set_attr(n->b, weights, (dsc_attr){DSC_ATTR_BY_EXPERT, .integer = 1});
    return dsc_matmul(n->b, x, weights, (dsc_matmul_form){.tb = true, .lowest = DSC_PRECISION_FP8});
}

static dsc_node *glu(dsc_network *n, const char *module, const dsc_ffn_spec *ffn, int64_t width, dsc_node *x,
                     dsc_node *gates_or_null) {
    dsc_node *gate = project(n, dsc_child(n, module, "gate_proj"), ffn, x, width, dsc_column_parallel);
    dsc_node *up = project(n, dsc_child(n, module, "up_proj"), ffn, x, width, dsc_column_parallel);
    dsc_node *inner = dsc_mul(n->b, activate(n, ffn->activation, gate), up);
    if (gates_or_null) inner = dsc_mul(n->b, inner, gates_or_null);
    return project(n, dsc_child(n, module, "down_proj"), ffn, inner, n->spec->model.hidden, dsc_row_parallel);
}

static dsc_node *dense_glu(dsc_network *n, const char *module, const dsc_ffn_spec *ffn, int64_t width, dsc_node *x) {
    return dsc_shard_narrow(n, glu(n, module, ffn, width, dsc_shard_narrow(n, x, dsc_by_context), NULL), dsc_by_tokens);
}

/* The gates travel with the tokens. Combine is then a plain sum, and the backward needs no expert's output. */
static dsc_node *routed_experts(dsc_network *n, const char *module, const dsc_ffn_spec *moe, const dsc_routing *routing,
                                int64_t layer, dsc_node *x) {
    dsc_builder *b = n->b;
    dsc_node *route =
        n->cached && n->cached->replica_index
            ? dsc_route(b, dsc_placed(n, dsc_child(n, module, "experts"), moe->experts, layer, routing->choices),
                        slots_of(n, moe), 1, 1)
            : dsc_route(b, routing->choices, moe->experts, moe->groups, moe->top_groups);
    dsc_node *rows = dsc_binary(b, DSC_OP_DISPATCH, x, route);
    dsc_node *gates = dsc_reshape(b, routing->gates, DSC_SHAPE(n->rows, moe->top_k, 1));
    gates = dsc_binary(b, DSC_OP_DISPATCH, gates, route);
    return dsc_combine(b, glu(n, dsc_child(n, module, "experts.*"), moe, moe->width, rows, gates), false);
}

dsc_node *dsc_ffn(dsc_network *n, const char *module, const dsc_ffn_spec *ffn, int64_t layer, dsc_node *x) {
    if (ffn->type == DSC_FFN_GLU) return dense_glu(n, module, ffn, ffn->width, x);
    const dsc_routing routing = dsc_choose_experts(n, dsc_child(n, module, "gate"), ffn, layer, x);
    if (n->job == DSC_JOB_TRAIN) dsc_measure_balance(n, &routing, layer);
    if (!ffn->shared) return routed_experts(n, module, ffn, &routing, layer, x);
    dsc_node *shared = dense_glu(n, dsc_child(n, module, "shared_experts"), ffn, ffn->shared * ffn->width, x);
    return dsc_add(n->b, shared, routed_experts(n, module, ffn, &routing, layer, x));
}
