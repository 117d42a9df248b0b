/* Pre-norm transformer layers: the main stack, and the multi-token prediction modules, which are numbered after it. */
#include "frontend/model/network.h"

#include <inttypes.h>

static const char *layer_module(dsc_network *n, int64_t layer) {
    return dsc_builder_text(n->b, "model.layers.%" PRId64, layer);
}

static void enter_block(dsc_network *n, int64_t layer, const char *block, dsc_loc loc) {
    dsc_enter(n, dsc_builder_text(n->b, "layer%" PRId64 ".%s", layer, block), loc);
    n->b->site.block.section = n->depth ? DSC_SECTION_MTP : DSC_SECTION_LAYER;
    n->b->site.block.layer = (int32_t)layer;
}

static dsc_node *norm(dsc_network *n, const char *module, const char *name, dsc_node *x) {
    return dsc_rms_norm(n, dsc_child(n, module, name), x, n->spec->model.norm_eps);
}

static dsc_node *add_residual(dsc_network *n, dsc_node *state, dsc_node *change) {
    return dsc_unary(n->b, DSC_OP_NARROW, dsc_add(n->b, state, change));
}

static dsc_node *transformer_layer(dsc_network *n, const dsc_layer_spec *spec, int64_t layer, dsc_node *state) {
    const char *module = layer_module(n, layer);
    enter_block(n, layer, "attention", spec->attention.loc);
    dsc_node *x = norm(n, module, "input_layernorm", state);
    state = add_residual(n, state, dsc_mla(n, dsc_child(n, module, "self_attn"), &spec->attention, layer, x));
    enter_block(n, layer, spec->ffn.type == DSC_FFN_MOE ? "moe" : "glu", spec->ffn.loc);
    x = norm(n, module, "post_attention_layernorm", state);
    return add_residual(n, state, dsc_ffn(n, dsc_child(n, module, "mlp"), &spec->ffn, layer, x));
}

dsc_node *dsc_main_layers(dsc_network *n) {
    const dsc_model_spec *model = &n->spec->model;
    dsc_enter(n, "embedding", model->loc);
    n->b->site.block.section = DSC_SECTION_FIRST_STAGE;
    dsc_node *state = dsc_embed(n);
    int64_t layer = 0;
    for (size_t i = 0; i < model->layers.count; i++)
        for (int64_t copy = 0; copy < model->layers.items[i].repeat; copy++)
            state = transformer_layer(n, &model->layers.items[i], layer++, state);
    dsc_enter(n, "norm", model->loc);
    return norm(n, "model", "norm", state);
}

dsc_node *dsc_mtp_module(dsc_network *n, dsc_node *previous) {
    const dsc_model_spec *model = &n->spec->model;
    const int64_t layer = n->main_layers + n->depth - 1;
    const char *module = layer_module(n, layer);
    enter_block(n, layer, "mtp", model->mtp.loc);
    dsc_node *token = norm(n, module, "enorm", dsc_embed(n));
    dsc_node *joined = dsc_concat(n->b, (dsc_node *[]){token, norm(n, module, "hnorm", previous)}, 2, 1);
    dsc_node *state = dsc_linear(n, dsc_child(n, module, "eh_proj"), joined, model->hidden, dsc_replicated);
    state = transformer_layer(n, &model->layers.items[model->layers.count - 1], layer, state);
    enter_block(n, layer, "norm", model->mtp.loc);
    return norm(n, module, "shared_head.norm", state);
}
