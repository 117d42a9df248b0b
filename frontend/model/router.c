/* Node-limited routing. DeepSeek-V3 scores by a sigmoid, with a bias that sways the choice of experts but not their
 * gates. DeepSeek-V2 scores by a softmax, and has no bias. */
#include "frontend/model/network.h"

#include <float.h>
#include <inttypes.h>

static dsc_node *bias_of(dsc_network *n, const char *module, int64_t experts, int64_t layer) {
    dsc_router *router = &n->routers[layer];
    if (router->bias) return router->bias;
    const dsc_site outer = dsc_begin_setup(n);
    router->bias = dsc_param(n->b, dsc_child(n, module, "e_score_correction_bias"), DSC_SHAPE(experts), 0, 0);
    n->b->site = outer;
    return router->bias;
}

static dsc_node *softmax(dsc_builder *b, dsc_node *x) {
    dsc_node *largest = dsc_unary(b, DSC_OP_DETACH, dsc_along(b, DSC_OP_AMAX, x, 1));
    dsc_node *powers = dsc_unary(b, DSC_OP_EXP, dsc_sub(b, x, largest));
    return dsc_div(b, powers, dsc_sum(b, powers, 1));
}

/* A group scores the sum of its best. Experts of a dropped group rank below all others. */
static dsc_node *keep_best_groups(dsc_network *n, const dsc_ffn_spec *moe, dsc_node *scores) {
    if (moe->top_groups == moe->groups) return scores;
    dsc_builder *b = n->b;
    dsc_node *by_group = dsc_reshape(b, scores, DSC_SHAPE(n->rows, moe->groups, moe->experts / moe->groups));
    const int64_t counted = moe->router == DSC_ROUTER_SIGMOID ? 2 : 1;
    dsc_node *best = dsc_binary(b, DSC_OP_TAKE, by_group, dsc_topk(b, by_group, counted));
    dsc_node *group_scores = dsc_reshape(b, dsc_sum(b, best, 2), DSC_SHAPE(n->rows, moe->groups));
    dsc_node *is_kept = dsc_sum(b, dsc_one_hot(b, dsc_topk(b, group_scores, moe->top_groups), moe->groups), 1);
    is_kept = dsc_reshape(b, is_kept, DSC_SHAPE(n->rows, moe->groups, 1));
    return dsc_reshape(b, dsc_select(b, is_kept, by_group, dsc_real(b, -FLT_MAX)), scores->type);
}

static dsc_node *ascending(dsc_builder *b, dsc_node *indices) {
    dsc_node *keys = dsc_scale(b, indices, -1);
    return dsc_binary(b, DSC_OP_TAKE, indices, dsc_topk(b, keys, dsc_type_last_dim(&keys->type)));
}

/* The host's choices stand in for the router's, but where they are negative. */
static dsc_node *replayed(dsc_network *n, int64_t layer, dsc_node *choices) {
    dsc_builder *b = n->b;
    dsc_router *router = &n->routers[layer];
    if (!router->replay)
        router->replay =
            dsc_declare_input(n, dsc_builder_text(b, "replay.%" PRId64, layer), DSC_PURPOSE_REPLAY,
                              DSC_TYPE(DSC_I32, n->sequences, n->seq_len, dsc_type_last_dim(&choices->type)));
    dsc_node *given = dsc_reshape(b, router->replay, choices->type);
    return dsc_select(b, dsc_binary(b, DSC_OP_LT, given, dsc_real(b, 0)), choices, given);
}

dsc_routing dsc_choose_experts(dsc_network *n, const char *module, const dsc_ffn_spec *moe, int64_t layer,
                               dsc_node *x) {
    dsc_builder *b = n->b;
    dsc_node *centroids = dsc_matrix_of(n, module, moe->experts, n->spec->model.hidden, dsc_replicated);
    x = dsc_unary(b, DSC_OP_NARROW, x); /* the scores stay FP32, but the input's gradient is rounded like any layer's */
    dsc_node *affinity =
        dsc_matmul(b, x, centroids, (dsc_matmul_form){.tb = true, .wide = true, .lowest = DSC_PRECISION_BF16});
    const bool is_sigmoid = moe->router == DSC_ROUTER_SIGMOID;
    dsc_node *scores = is_sigmoid ? dsc_unary(b, DSC_OP_SIGMOID, affinity) : softmax(b, affinity);
    dsc_node *biased = is_sigmoid ? dsc_add(b, scores, bias_of(n, module, moe->experts, layer)) : scores;
    dsc_node *choices = dsc_topk(b, keep_best_groups(n, moe, biased), moe->top_k);
    if (n->spec->train.replays_routing) choices = replayed(n, layer, choices);
    if (n->job == DSC_JOB_LOGITS)
        dsc_show_rows(n, dsc_builder_text(b, "experts.%" PRId64, layer), ascending(b, choices));

    dsc_node *gates = dsc_binary(b, DSC_OP_TAKE, scores, choices);
    if (moe->normalize_gates) gates = dsc_shares(b, gates);
    return (dsc_routing){scores, choices, dsc_scale(b, gates, moe->route_scale)};
}

dsc_node *dsc_shares(dsc_builder *b, dsc_node *scores) {
    /* Every sigmoid of a row can underflow. */
    return dsc_div(b, scores, dsc_with_real(b, DSC_OP_ADD, dsc_sum(b, scores, 1), 1e-20));
}
