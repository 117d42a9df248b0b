/* The output head and its cross-entropy. Rows go a chunk at a time, each in a block of its own, and autodiff finishes
 * one block's gradient before it starts the next. So only one chunk's logits ever exist. */
#include "frontend/model/network.h"

#include "ir/support/numbers.h"

#include <inttypes.h>

enum { FEWEST_CHUNKS = 2, MOST_CHUNKS = DSC_MAX_INPUTS, CHUNK_LOGITS = 1 << 27 };

dsc_node *dsc_logits(dsc_network *n, dsc_node *state) {
    const char *module = n->spec->model.tie_embeddings ? "model.embed_tokens" : "lm_head";
    dsc_node *weight = dsc_matrix_of(n, module, n->spec->model.vocab, n->spec->model.hidden);
    return dsc_matmul(n->b, state, weight, (dsc_matmul_form){.tb = true, .lowest = DSC_PRECISION_BF16});
}

static int64_t chunk_rows(const dsc_network *n) {
    const int64_t wanted = dsc_ceil_div(n->rows * n->spec->model.vocab, CHUNK_LOGITS);
    const int64_t rows = dsc_ceil_div(n->rows, dsc_min(dsc_max(wanted, FEWEST_CHUNKS), MOST_CHUNKS));
    return rows > DSC_BLOCK ? dsc_round_up(rows, DSC_BLOCK) : rows;
}

static dsc_node *negative_log_likelihood(dsc_builder *b, dsc_node *logits, dsc_node *targets) {
    dsc_node *shifted = dsc_sub(b, logits, dsc_unary(b, DSC_OP_DETACH, dsc_along(b, DSC_OP_AMAX, logits, 1)));
    dsc_node *log_total = dsc_unary(b, DSC_OP_LOG, dsc_sum(b, dsc_unary(b, DSC_OP_EXP, shifted), 1));
    return dsc_sub(b, log_total, dsc_binary(b, DSC_OP_TAKE, shifted, targets));
}

dsc_node *dsc_cross_entropy(dsc_network *n, dsc_node *state) {
    dsc_builder *b = n->b;
    const dsc_loc loc = n->spec->model.loc;
    const char *head = n->depth ? dsc_builder_text(b, "mtp_head%" PRId64, n->depth) : "head";
    dsc_enter(n, head, loc);
    dsc_node *targets = dsc_ids_ahead(n, n->depth + 1), *mask = dsc_mask_ahead(n, n->depth), *sum = dsc_real(b, 0);
    const int64_t stride = chunk_rows(n);
    const bool is_policy = n->policy, shows_log_probs = is_policy || n->job == DSC_JOB_EVAL;
    dsc_node *log_probs[MOST_CHUNKS];
    for (int64_t first = 0; first < n->rows; first += stride) {
        const int64_t rows = dsc_min(stride, n->rows - first);
        dsc_enter(n, dsc_builder_text(b, "%s.chunk%" PRId64, head, first / stride), loc);
        dsc_node *logits = dsc_logits(n, dsc_slice(b, state, 0, first, rows));
        dsc_node *losses = negative_log_likelihood(b, logits, dsc_slice(b, targets, 0, first, rows));
        dsc_node *is_target = dsc_slice(b, mask, 0, first, rows);
        if (shows_log_probs) log_probs[first / stride] = dsc_unary(b, DSC_OP_NEG, losses);
        dsc_node *chunk_sum = dsc_sum_all(b, is_policy ? dsc_policy_loss(n, log_probs[first / stride], is_target, first)
                                                       : dsc_mul(b, losses, is_target));
        dsc_enter(n, head, loc);
        sum = dsc_add(b, sum, chunk_sum);
    }
    if (shows_log_probs) {
        dsc_node *all = dsc_concat(b, log_probs, (size_t)dsc_ceil_div(n->rows, stride), 0);
        dsc_output_for(n, DSC_PURPOSE_LOG_PROBS, dsc_reshape(b, all, DSC_SHAPE(n->sequences, n->seq_len)));
    }
    return sum;
}
