/* Keeps the experts evenly loaded: by moving the routers' biases, and by the balance loss. Padding counts in neither.
 */
#include "frontend/model/network.h"

#include <inttypes.h>

enum { LONGEST_RUN = 32 };

/* [rows, experts] to [groups, experts]. Short runs of rows are summed first, which many threads can do. */
static dsc_node *sum_by_group(dsc_network *n, dsc_node *x, int64_t groups) {
    dsc_builder *b = n->b;
    const int64_t experts = dsc_type_last_dim(&x->type);
    int64_t run = LONGEST_RUN;
    while (n->seq_len / dsc_model_ranks(n) % run) run--;
    x = dsc_sum(b, dsc_reshape(b, x, DSC_SHAPE(n->rows / run, run, experts)), 1);
    x = dsc_sum(b, dsc_reshape(b, x, DSC_SHAPE(groups, n->rows / run / groups, experts)), 1);
    return dsc_reshape(b, x, DSC_SHAPE(groups, experts));
}

static dsc_node *count_tokens(dsc_network *n, dsc_node *choices, int64_t experts, int64_t groups) {
    dsc_builder *b = n->b;
    dsc_node *chosen = dsc_reshape(b, dsc_sum(b, dsc_one_hot(b, choices, experts), 1), DSC_SHAPE(n->rows, experts));
    dsc_node *mask = dsc_is_no_padding(n, n->depth);
    return sum_by_group(n, dsc_mul(b, chosen, dsc_binary(b, DSC_OP_LT, dsc_real(b, 0), mask)), groups);
}

static dsc_node *accumulator(dsc_network *n, const char *name, dsc_purpose purpose, int64_t layer, dsc_node *counts) {
    const dsc_type type = DSC_TYPE(DSC_I64, dsc_type_last_dim(&counts->type));
    dsc_node *state =
        dsc_declare_state(n, dsc_builder_text(n->b, "%s.%" PRId64, name, layer), DSC_ROLE_ACCUMULATOR, type);
    dsc_set_purpose(n->b, state, purpose);
    return dsc_binary(n->b, DSC_OP_ACCUMULATE, state, dsc_reshape(n->b, counts, type));
}

/* The micro-batch's sequences that are not all padding. */
static dsc_node *count_sequences(dsc_network *n) {
    dsc_builder *b = n->b;
    return dsc_sum_all(b, dsc_binary(b, DSC_OP_LT, dsc_real(b, 0), dsc_along(b, DSC_OP_AMAX, n->mask, 1)));
}

/* Over a group of T tokens the loss is the sum of f P, with f = experts x count / (top_k T) and P the mean share. */
static dsc_node *balance_loss(dsc_network *n, const dsc_routing *routing, dsc_node *counts) {
    dsc_builder *b = n->b;
    const int64_t groups = counts->type.dims[0], experts = counts->type.dims[1], top_k = routing->choices->type.dims[1];
    dsc_node *tokens =
        dsc_with_real(b, DSC_OP_MAX, dsc_with_real(b, DSC_OP_DIV, dsc_sum(b, counts, 1), (double)top_k), 1);
    dsc_node *fractions = dsc_div(b, dsc_scale(b, counts, (double)experts / (double)top_k), tokens);
    dsc_node *shares = dsc_shares(b, routing->scores);
    shares = sum_by_group(n, dsc_mul(b, shares, dsc_is_no_padding(n, n->depth)), groups);
    dsc_node *loss = dsc_sum_all(b, dsc_mul(b, shares, dsc_div(b, fractions, tokens)));
    if (n->spec->train.balance_scope == DSC_BALANCE_BATCH) return loss;
    if (groups < n->sequences) loss = dsc_mul(b, loss, count_sequences(n));
    return dsc_div(b, loss, n->step_sequences);
}

void dsc_measure_balance(dsc_network *n, const dsc_routing *routing, int64_t layer) {
    dsc_builder *b = n->b;
    dsc_router *router = &n->routers[layer];
    const int64_t experts = routing->scores->type.dims[1], top_k = routing->choices->type.dims[1];
    const int64_t groups = n->spec->train.balance_scope == DSC_BALANCE_SEQUENCE ? n->sequences : 1;
    /* The loss counts the best raw scores, whatever the bias and the groups made of them. */
    dsc_node *favoured = router->batch_counts ? dsc_reshape(b, router->batch_counts, DSC_SHAPE(1, experts))
                                              : count_tokens(n, dsc_topk(b, routing->scores, top_k), experts, groups);
    if (b->site.phase == DSC_PHASE_COUNTING_PASS) {
        router->batch_counts = accumulator(n, "census", DSC_PURPOSE_NONE, layer, favoured);
        return;
    }
    favoured = dsc_shard(n, favoured, dsc_replicated);
    router->load = accumulator(n, "load", DSC_PURPOSE_LOAD, layer, count_tokens(n, routing->choices, experts, 1));
    n->imbalance = dsc_add(b, n->imbalance, balance_loss(n, routing, favoured));
}

void dsc_report_load(dsc_network *n, const dsc_router *router, int64_t layer) {
    dsc_builder *b = n->b;
    dsc_reenter(n, router->load);
    dsc_output(b, dsc_builder_text(b, "total_load.%" PRId64, layer), router->load);
}

void dsc_update_bias(dsc_network *n, const dsc_router *router, dsc_node *speed) {
    dsc_builder *b = n->b;
    dsc_reenter(n, router->bias);
    /* In integers, so that a load at the mean moves nothing. */
    dsc_node *total = dsc_sum(b, router->load, 0);
    dsc_node *experts = dsc_filled(b, DSC_SCALAR(DSC_I64), (double)router->load->type.dims[0]);
    dsc_node *total_at_this_load = dsc_mul(b, router->load, experts);
    dsc_node *is_under = dsc_binary(b, DSC_OP_LT, total_at_this_load, total);
    dsc_node *direction = dsc_sub(b, is_under, dsc_binary(b, DSC_OP_LT, total, total_at_this_load));
    dsc_binary(b, DSC_OP_ACCUMULATE, router->bias, dsc_mul(b, direction, speed));
}
