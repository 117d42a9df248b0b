/* GRPO's objective (equations 26 to 28), with a ratio for each token. */
#include "frontend/model/network.h"

dsc_policy dsc_policy_inputs(dsc_network *n) {
    dsc_policy policy;
    const dsc_type by_token = DSC_SHAPE(n->sequences, n->seq_len);
    policy.advantages = dsc_input_for(n, DSC_PURPOSE_ADVANTAGES, by_token);
    policy.weights = dsc_input_for(n, DSC_PURPOSE_TOKEN_WEIGHTS, by_token);
    policy.old = dsc_input_for(n, DSC_PURPOSE_OLD_LOG_PROBS, by_token);
    policy.reference = dsc_input_for(n, DSC_PURPOSE_REFERENCE_LOG_PROBS, by_token);
    policy.is_old = dsc_scalar_input(n, DSC_PURPOSE_IS_OLD_POLICY);
    policy.clip = dsc_scalar_input(n, DSC_PURPOSE_CLIP_EPSILON);
    policy.kl_weight = dsc_scalar_input(n, DSC_PURPOSE_KL_BETA);
    return policy;
}

static dsc_node *rows_of(dsc_network *n, dsc_node *input, int64_t first, const dsc_node *like) {
    return dsc_context_rows(n, dsc_reshape(n->b, input, DSC_SHAPE(n->rows, 1)), first, like->type.dims[0] / n->cp);
}

dsc_node *dsc_policy_loss(dsc_network *n, dsc_node *log_probs, dsc_node *mask, int64_t first) {
    dsc_builder *b = n->b;
    const dsc_policy *policy = n->policy;
    /* Elsewhere than at a target all three logs are 0, so that no exp overflows. */
    dsc_node *own = dsc_mul(b, log_probs, mask), *given = rows_of(n, policy->old, first, own);
    dsc_node *is_old = dsc_binary(b, DSC_OP_LT, dsc_real(b, 0), policy->is_old);
    dsc_node *old = dsc_select(b, is_old, dsc_unary(b, DSC_OP_DETACH, own), given);
    dsc_node *ratio = dsc_unary(b, DSC_OP_EXP, dsc_sub(b, own, old)), *one = dsc_real(b, 1);
    dsc_node *clipped = dsc_binary(b, DSC_OP_MAX, ratio, dsc_sub(b, one, policy->clip));
    clipped = dsc_binary(b, DSC_OP_MIN, clipped, dsc_add(b, one, policy->clip));
    dsc_node *advantage = rows_of(n, policy->advantages, first, own), *gain = dsc_mul(b, ratio, advantage);
    gain = dsc_binary(b, DSC_OP_MIN, gain, dsc_mul(b, clipped, advantage));

    dsc_node *gap = dsc_sub(b, rows_of(n, policy->reference, first, own), own);
    dsc_node *divergence = dsc_sub(b, dsc_sub(b, dsc_unary(b, DSC_OP_EXP, gap), one), gap);
    dsc_node *loss = dsc_sub(b, dsc_mul(b, divergence, policy->kl_weight), gain);
    return dsc_mul(b, loss, rows_of(n, policy->weights, first, own));
}
