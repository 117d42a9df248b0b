/* The embedding, linear layers and RMSNorm. */
#include "frontend/model/network.h"

#include "ir/support/numbers.h"

dsc_node *dsc_vocabulary_of(dsc_network *n, const char *module) {
    enum { ALIGNMENT = 8 }; /* of a rank's logits, so that tensor cores can write them */
    const int64_t vocab = n->spec->model.vocab, rows = vocab % n->tp ? dsc_round_up(vocab, n->tp * ALIGNMENT) : vocab;
    dsc_node *weight = dsc_matrix_of(n, module, rows, n->spec->model.hidden, dsc_column_parallel);
    return rows == vocab ? weight : dsc_set_attr(n->b, weight, (dsc_attr){DSC_ATTR_ROWS, .integer = vocab});
}

dsc_node *dsc_embed(dsc_network *n) {
    dsc_node *table = dsc_vocabulary_of(n, "model.embed_tokens");
    dsc_node *ids = n->cached ? n->cached->ids : dsc_reshape(n->b, dsc_ids_ahead(n, n->depth), DSC_SHAPE(n->rows));
    dsc_node *rows = dsc_binary(n->b, DSC_OP_GATHER, table, dsc_shard(n, ids, dsc_by_context));
    return dsc_unary(n->b, DSC_OP_NARROW, dsc_shard_narrow(n, rows, dsc_by_tokens));
}

dsc_node *dsc_linear(dsc_network *n, const char *module, dsc_node *x, int64_t width, dsc_sharding weight) {
    dsc_node *matrix = dsc_matrix_of(n, module, width, dsc_type_last_dim(&x->type), weight);
    return dsc_matmul(n->b, x, matrix, (dsc_matmul_form){.tb = true, .lowest = DSC_PRECISION_FP8});
}

dsc_node *dsc_rms_norm(dsc_network *n, const char *module, dsc_node *x, double epsilon) {
    dsc_builder *b = n->b;
    const int64_t width = dsc_type_last_dim(&x->type);
    dsc_node *weight = dsc_weight_of(n, module, DSC_SHAPE(width), width);
    dsc_node *mean_square = dsc_scale(b, dsc_sum(b, dsc_mul(b, x, x), 1), 1.0 / (double)width);
    dsc_node *inverse_rms = dsc_unary(b, DSC_OP_RSQRT, dsc_with_real(b, DSC_OP_ADD, mean_square, epsilon));
    return dsc_mul(b, dsc_mul(b, x, inverse_rms), weight);
}
