/* What blocks do only when they generate: use the KV cache, and send tokens to the replicas of an expert. */
#include "frontend/model/network.h"

#include <inttypes.h>

enum { REPLICA_INDICES = 64 };

dsc_node *dsc_cache_rows(dsc_network *n, int64_t layer, dsc_node *rows) {
    dsc_node **cache = &n->caches[layer];
    if (!*cache)
        *cache = dsc_declare_state(n, dsc_builder_text(n->b, "cache.%" PRId64, layer), DSC_ROLE_CACHE,
                                   DSC_SHAPE(n->sequences, n->seq_len, dsc_type_last_dim(&rows->type)));
    return *cache =
               dsc_build(n->b, &(dsc_node_request){DSC_OP_STORE, DSC_INPUTS(*cache, rows, n->cached->cache_slots)});
}

dsc_node *dsc_placed(dsc_network *n, const char *experts_module, int64_t experts, int64_t layer, dsc_node *choices) {
    const int64_t slots = n->spec->generate.expert_slots;
    if (slots < experts)
        return dsc_builder_reject(n->b, "%" PRId64 " slots cannot hold %" PRId64 " experts", slots, experts);
    dsc_node **table = &n->routers[layer].placement;
    if (!*table)
        *table = dsc_declare_input(n, dsc_child(n, "placement", experts_module), DSC_PURPOSE_PLACEMENT,
                                   DSC_TYPE(DSC_I32, REPLICA_INDICES, experts));
    return dsc_binary(n->b, DSC_OP_TAKE, dsc_binary(n->b, DSC_OP_GATHER, *table, n->cached->replica_index), choices);
}
