#include "frontend/spec/unsupported.h"

#include "ir/support/arena.h"

#include <string.h>

static const struct {
    const char *feature, *names[8];
} features[] = {
    {"a virtual pipeline other than dualpipev", {"vpp", "virtual_pipeline_model_parallel_size"}},
    {"FSDP", {"fsdp"}},
    {"an optimizer other than AdamW", {"optimizer", "muon"}},
    {"LoRA", {"lora", "lora_rank", "lora_alpha"}},
    {"freezing weights", {"freeze"}},
    {"grouped-query attention", {"kv_heads", "num_kv_heads", "num_key_value_heads", "num_query_groups"}},
    {"sliding-window attention", {"window", "window_size", "sliding_window"}},
    {"sparse attention", {"index_topk", "indexer"}},
    {"a norm on each head's query and key", {"qk_norm", "use_qk_norm"}},
    {"dropout", {"dropout", "attention_dropout", "hidden_dropout"}},
    {"a bias in a linear layer", {"bias", "attention_bias", "mlp_bias", "qkv_bias"}},
    {"dropping tokens past an expert's capacity", {"capacity_factor", "moe_expert_capacity_factor"}},
    {"a z-loss", {"z_loss", "router_z_loss", "moe_z_loss_coeff"}},
    {"label smoothing", {"label_smoothing"}},
    {"beam search", {"num_beams"}},
    {"a penalty on repeated tokens", {"repetition_penalty", "frequency_penalty", "presence_penalty"}},
    {"min-p sampling", {"min_p"}},
};

/* A flag spells with dashes what a key spells with underscores. */
static bool is_spelling_of(const char *typed, const char *name) {
    typed += strspn(typed, "-");
    while (*name && (*typed == *name || (*typed == '-' && *name == '_'))) typed++, name++;
    return !*typed && !*name;
}

const char *dsc_unsupported_feature(const char *name) {
    for (size_t i = 0; i < DSC_COUNT(features); i++)
        for (const char *const *known = features[i].names; *known; known++)
            if (is_spelling_of(name, *known)) return features[i].feature;
    return NULL;
}
