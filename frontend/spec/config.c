/* Translates a Hugging Face config.json into the tree that a YAML spec gives. Each value's origin names its field. */
#include "frontend/spec/keys.h"
#include "frontend/spec/unsupported.h"
#include "frontend/spec/value.h"
#include "runtime/checkpoint/weights.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MTP_MARK ".eh_proj." /* in the name of a weight that only an MTP module has */

typedef enum {
    OPTIONAL, /* absent or null takes the key's default */
    REQUIRED,
    ONLY,    /* if it is there and not null, its JSON must be one of `detail`, which are separated by '|' */
    SPECIAL, /* read by code below */
} field_use;

typedef struct {
    const char *name; /* NULL ends a table */
    field_use use;
    const char *detail; /* the key that it becomes, or its allowed values */
} field;

static const field model_fields[] = {
    {"model_type", SPECIAL, NULL},
    {"vocab_size", REQUIRED, "model.vocab"},
    {"hidden_size", REQUIRED, "model.hidden"},
    {"rms_norm_eps", OPTIONAL, "model.norm_eps"},
    {"initializer_range", OPTIONAL, "model.init_std"},
    {"tie_word_embeddings", OPTIONAL, "model.tie_embeddings"},
    {"rope_theta", OPTIONAL, "model.rope.theta"},
    {"num_mtp_layers", OPTIONAL, "model.mtp.depth"},
    {"num_nextn_predict_layers", OPTIONAL, "model.mtp.depth"},
    {"aux_loss_alpha", OPTIONAL, "train.balance_alpha"},
    {"seq_aux", SPECIAL, NULL},
    {"num_hidden_layers", SPECIAL, NULL},
    {"first_k_dense_replace", SPECIAL, NULL},
    {"max_position_embeddings", SPECIAL, NULL},
    {"num_key_value_heads", SPECIAL, NULL},
    {"rope_scaling", SPECIAL, NULL},
    {"rope_parameters", SPECIAL, NULL},
    {"quantization_config", SPECIAL, NULL},
    {0},
};

/* What dsc's model has no choice about. */
static const field fixed_fields[] = {
    {"moe_layer_freq", ONLY, "1"},
    {"attention_bias", ONLY, "false"},
    {"mlp_bias", ONLY, "false"},
    {"attention_dropout", ONLY, "0"},
    {"hidden_dropout", ONLY, "0"},
    {"partial_rotary_factor", ONLY, "1"},
    {"use_qk_norm", ONLY, "false"},
    {"use_sliding_window", ONLY, "false"},
    {"is_encoder_decoder", ONLY, "false"},
    {"add_cross_attention", ONLY, "false"},
    {"pruned_heads", ONLY, "{}"},
    {"sliding_window", ONLY, "null"},
    {"layer_types", ONLY, "null"},
    {"mlp_layer_types", ONLY, "null"},
    {"index_topk", ONLY, "null"},
    {"index_n_heads", ONLY, "null"},
    {"index_head_dim", ONLY, "null"},
    {"attn_logit_softcapping", ONLY, "null"},
    {"final_logit_softcapping", ONLY, "null"},
    {"swiglu_limit", ONLY, "null"},
    {"llama_4_scaling", ONLY, "null"},
    {"text_config", ONLY, "null"},
    {"vision_config", ONLY, "null"},
    {0},
};

/* Transformers takes the router from the model type, so these fields may only agree with that. */
static const field v3_fields[] = {
    {"scoring_func", ONLY, "\"sigmoid\""},
    {"topk_method", ONLY, "\"noaux_tc\""},
    {"rope_interleave", OPTIONAL, "model.rope.interleaved"},
    {0},
};

static const field v2_fields[] = {
    {"scoring_func", ONLY, "\"softmax\""}, {"topk_method", ONLY, "\"greedy\"|\"group_limited_greedy\""},
    {"norm_topk_prob", ONLY, "false"}, /* libraries disagree on what true does here */
    {"rope_interleave", ONLY, "true"},     {0},
};

static const field layer_fields[] = {
    {"num_attention_heads", REQUIRED, "attention.heads"}, {"q_lora_rank", REQUIRED, "attention.q_rank"},
    {"kv_lora_rank", REQUIRED, "attention.kv_rank"},      {"qk_nope_head_dim", REQUIRED, "attention.nope_dim"},
    {"qk_rope_head_dim", REQUIRED, "attention.rope_dim"}, {"v_head_dim", REQUIRED, "attention.v_dim"},
    {"hidden_act", OPTIONAL, "ffn.activation"},           {0},
};

static const field dense_fields[] = {{"intermediate_size", REQUIRED, "ffn.width"}, {0}};

static const field moe_fields[] = {
    {"moe_intermediate_size", REQUIRED, "ffn.width"},
    {"n_routed_experts", REQUIRED, "ffn.experts"},
    {"num_experts_per_tok", REQUIRED, "ffn.top_k"},
    {"n_shared_experts", REQUIRED, "ffn.shared"},
    {"routed_scaling_factor", OPTIONAL, "ffn.route_scale"},
    {"norm_topk_prob", OPTIONAL, "ffn.normalize_gates"},
    {0},
};

static const field group_fields[] = {
    {"n_group", REQUIRED, "ffn.groups"},
    {"topk_group", REQUIRED, "ffn.top_groups"},
    {0},
};

/* Values that a spec spells otherwise. */
typedef struct {
    const char *name, *json, *path, *value; /* a NULL name ends a table */
} synonym;

static const synonym model_synonyms[] = {{"seq_aux", "false", "train.balance_scope", "micro_batch"}, {0}};

static const synonym layer_synonyms[] = {{"hidden_act", "\"swish\"", "ffn.activation", "silu"}, {0}};

static const synonym moe_synonyms[] = {
    {"n_shared_experts", "null", "ffn.shared", "0"},
    {"norm_topk_prob", "null", "ffn.normalize_gates", "false"},
    {0},
};

static const field rope_fields[] = {
    {"type", ONLY, "\"yarn\"|\"default\""},
    {"rope_type", ONLY, "\"yarn\"|\"default\""},
    {"rope_theta", OPTIONAL, "model.rope.theta"},
    {"partial_rotary_factor", ONLY, "1"},
    {"attention_factor", ONLY, "null"},
    {"truncate", ONLY, "true"},
    {"low_freq_factor", ONLY, "null"},
    {"high_freq_factor", ONLY, "null"},
    {"short_factor", ONLY, "null"},
    {"long_factor", ONLY, "null"},
    {"mrope_section", ONLY, "null"},
    {"llama_4_scaling_beta", ONLY, "null"},
    {0},
};

static const field yarn_fields[] = {
    {"factor", REQUIRED, "model.rope.yarn.factor"},
    {"original_max_position_embeddings", REQUIRED, "model.rope.yarn.original_length"},
    {"beta_fast", OPTIONAL, "model.rope.yarn.beta_fast"},
    {"beta_slow", OPTIONAL, "model.rope.yarn.beta_slow"},
    {"mscale", SPECIAL, NULL},
    {"mscale_all_dim", SPECIAL, NULL},
    {0},
};

/* These say how weights are stored; the checkpoint's tensors carry the scales. */
static const field quantization_fields[] = {
    {"quant_method", ONLY, "\"fp8\""},
    {"fmt", ONLY, "\"e4m3\""},
    {"activation_scheme", ONLY, "\"dynamic\""},
    {"weight_block_size", ONLY, "[128,128]"},
    {0},
};

/* Fields that say nothing about the network, or only repeat what others say. */
static const char bookkeeping[] =
    "architectures|auto_map|bos_token_id|eos_token_id|pad_token_id|ep_size|pretraining_tp|"
    "torch_dtype|dtype|transformers_version|use_cache|head_dim|qk_head_dim|output_router_logits|return_dict|"
    "output_attentions|output_hidden_states|"
    /* Transformers 4 gives every config these. */
    "torchscript|use_bfloat16|tf_legacy_loss|chunk_size_feed_forward|is_decoder|tie_encoder_decoder|id2label|label2id|"
    "max_length|min_length|do_sample|early_stopping|num_beams|num_beam_groups|diversity_penalty|temperature|top_k|top_"
    "p|"
    "typical_p|repetition_penalty|length_penalty|no_repeat_ngram_size|encoder_no_repeat_ngram_size|"
    "num_return_sequences|output_scores|return_dict_in_generate|remove_invalid_values";

typedef struct {
    dsc_arena *arena;
    dsc_error *err;
    const char *file;
    const json_t *object;
    const char *prefix; /* of the object's fields, such as "rope_scaling." */
    const dsc_value **target;
    const char *scope; /* of a rule, such as " in this model_type" */
} translator;

static bool is_listed(const char *list, const char *word) {
    for (const size_t length = strlen(word);; list++) {
        if (strcspn(list, "|") == length && !strncmp(list, word, length)) return true;
        list = strchr(list, '|');
        if (!list) return false;
    }
}

static json_t *given(const translator *t, const char *name) {
    json_t *json = json_object_get(t->object, name);
    return json_is_null(json) ? NULL : json;
}

static bool says(const translator *t, const char *name, const char *value) {
    const char *text = json_string_value(given(t, name));
    return text && !strcmp(text, value);
}

static bool is_v2(const translator *t) { return says(t, "model_type", "deepseek_v2"); }

static dsc_origin origin_of(const translator *t, const char *name) {
    const char *label = dsc_arena_printf(t->arena, "%s: %s%.64s", t->file, t->prefix, name);
    return (dsc_origin){.loc = DSC_IN_FILE(label ? label : t->file)};
}

/* Compact JSON, in which 1.0 reads as 1. NULL when memory runs out. */
static const char *spelling(const translator *t, const json_t *json) {
    dsc_text text = {.arena = t->arena};
    if (json_is_real(json)) {
        dsc_text_real(&text, json_real_value(json));
    } else {
        char *dump = json_dumps(json, JSON_COMPACT | JSON_ENCODE_ANY);
        if (!dump) return NULL;
        dsc_text_add(&text, dump);
        free(dump);
    }
    return text.failed ? NULL : dsc_text_string(&text);
}

static dsc_status put(const translator *t, const char *name, const char *path, const char *text, bool quoted) {
    dsc_value *value = dsc_value_new(t->arena, DSC_VALUE_SCALAR, origin_of(t, name), text);
    if (!value || !text) return dsc_no_memory(t->err);
    value->quoted = quoted;
    if (!quoted && !strcmp(text, "null")) value->kind = DSC_VALUE_NULL;
    return dsc_value_set(t->arena, t->target, path, value, t->err);
}

static dsc_status copy_field(const translator *t, const char *name, const char *path) {
    const json_t *json = json_object_get(t->object, name);
    if (!json) return dsc_reject(t->err, DSC_IN_FILE(t->file), "the key '%s%s' is missing", t->prefix, name);
    if (!json_is_string(json)) return put(t, name, path, spelling(t, json), false);
    return put(t, name, path, dsc_arena_string(t->arena, json_string_value(json), json_string_length(json)), true);
}

static dsc_status check_only(const translator *t, const field *f) {
    const char *text = spelling(t, given(t, f->name));
    if (!text) return dsc_no_memory(t->err);
    if (is_listed(f->detail, text)) return DSC_OK;
    if (!strcmp(f->detail, "null"))
        return dsc_reject_at(t->err, origin_of(t, f->name), "this feature is not supported");
    return dsc_reject_at(t->err, origin_of(t, f->name), "%.64s is not supported%s; dsc takes only %s", text, t->scope,
                         f->detail);
}

static dsc_status translate_fields(const translator *t, const field *fields) {
    for (const field *f = fields; f->name; f++)
        if (f->use == REQUIRED || (f->use == OPTIONAL && given(t, f->name))) DSC_TRY(copy_field(t, f->name, f->detail));
    return DSC_OK;
}

static dsc_status check_features(const translator *t, const field *fields) {
    for (const field *f = fields; f->name; f++)
        if (f->use == ONLY && given(t, f->name)) DSC_TRY(check_only(t, f));
    return DSC_OK;
}

static dsc_status translate_synonyms(const translator *t, const synonym *synonyms) {
    for (const synonym *s = synonyms; s->name; s++) {
        const json_t *json = json_object_get(t->object, s->name);
        const char *text = json ? spelling(t, json) : "";
        if (!text) return dsc_no_memory(t->err);
        if (!strcmp(text, s->json)) DSC_TRY(put(t, s->name, s->path, s->value, false));
    }
    return DSC_OK;
}

static dsc_suggestion nearest_field(const char *name, const field *const *tables) {
    dsc_suggestion suggestion = {.typed = name};
    for (; *tables; tables++)
        for (const field *f = *tables; f->name; f++) dsc_suggestion_offer(&suggestion, f->name);
    return suggestion;
}

/* An unknown field is refused if it is within `tolerance` edits of a known one. Otherwise it gets a note. */
static dsc_status check_names(const translator *t, const field *const *tables, size_t tolerance, dsc_text *notes) {
    const char *name = NULL;
    json_t *json = NULL;
    json_object_foreach((json_t *)t->object, name, json) {
        if (name[0] == '_' || json_is_null(json) || is_listed(bookkeeping, name)) continue;
        const dsc_suggestion suggestion = nearest_field(name, tables);
        if (suggestion.distance == 0) continue;
        const char *feature = json_is_false(json) ? NULL : dsc_unsupported_feature(name);
        if (feature && suggestion.distance <= tolerance)
            return dsc_reject_at(t->err, origin_of(t, name), "%s is not supported", feature);
        if (suggestion.distance <= tolerance)
            return dsc_reject_near(t->err, (dsc_origin){.loc = DSC_IN_FILE(t->file)}, &suggestion,
                                   "unknown key '%s%.64s'", t->prefix, name);
        if (notes)
            dsc_text_printf(notes, "warning: %s: '%.64s' is no part of DeepSeek-V3, and has no effect\n", t->file,
                            name);
    }
    return DSC_OK;
}

static dsc_status enter(const translator *t, const char *name, translator *inner) {
    *inner = *t;
    inner->object = given(t, name);
    inner->prefix = dsc_arena_printf(t->arena, "%s.", name);
    if (!inner->prefix) return dsc_no_memory(t->err);
    if (!inner->object || json_is_object(inner->object)) return DSC_OK;
    return dsc_reject_at(t->err, origin_of(t, name), "must be an object or null");
}

/* Libraries disagree on what one of the two means without the other, except for an mscale of 1. */
static dsc_status translate_mscale(const translator *t) {
    const json_t *mscale = given(t, "mscale"), *all = given(t, "mscale_all_dim");
    const bool has_all = all && !(json_is_number(all) && json_number_value(all) == 0);
    if (has_all ? !mscale || json_number_value(mscale) == 0 : mscale && json_number_value(mscale) != 1)
        return dsc_reject_at(t->err, origin_of(t, "mscale"),
                             "give mscale and mscale_all_dim as numbers above 0, or neither");
    if (!has_all) return put(t, "mscale_all_dim", "model.rope.yarn.mscale_all_dim", "0", false);
    DSC_TRY(copy_field(t, "mscale", "model.rope.yarn.mscale"));
    return copy_field(t, "mscale_all_dim", "model.rope.yarn.mscale_all_dim");
}

static const char *rope_section(const translator *t) {
    return given(t, "rope_scaling") ? "rope_scaling" : "rope_parameters";
}

static dsc_status translate_rope(const translator *outer, const char *name) {
    translator t;
    DSC_TRY(enter(outer, name, &t));
    DSC_TRY(translate_fields(&t, rope_fields));
    DSC_TRY(check_names(&t, (const field *[]){rope_fields, yarn_fields, NULL}, SIZE_MAX, NULL));
    const char *type = json_string_value(given(&t, given(&t, "rope_type") ? "rope_type" : "type"));
    if (!type && given(&t, "factor"))
        return dsc_reject_at(t.err, origin_of(outer, name), "has a factor but no rope_type");
    if (!type || strcmp(type, "yarn") != 0) return DSC_OK;
    DSC_TRY(translate_fields(&t, yarn_fields));
    return translate_mscale(&t);
}

static dsc_status read_count(const translator *t, const char *name, json_int_t least, json_int_t *count) {
    const json_t *json = given(t, name);
    if (!json) return dsc_reject(t->err, DSC_IN_FILE(t->file), "the key '%s' is missing", name);
    const double number = json_is_number(json) ? json_number_value(json) : -1;
    *count = number >= (double)least && number <= DSC_LAYER_LIMIT ? (json_int_t)number : 0;
    if (*count >= least && (double)*count == number) return DSC_OK;
    return dsc_reject_at(t->err, origin_of(t, name), "must be an integer from %d to %d", (int)least, DSC_LAYER_LIMIT);
}

static dsc_status translate_moe(const translator *t) {
    if (is_v2(t)) {
        DSC_TRY(put(t, "model_type", "ffn.router", "softmax", false));
        DSC_TRY(put(t, "routed_scaling_factor", "ffn.route_scale", "1", false));
        DSC_TRY(put(t, "norm_topk_prob", "ffn.normalize_gates", "false", false));
    }
    DSC_TRY(translate_fields(t, moe_fields));
    DSC_TRY(translate_synonyms(t, moe_synonyms));
    if (is_v2(t) && !says(t, "topk_method", "group_limited_greedy")) return DSC_OK;
    if (!json_is_null(json_object_get(t->object, "n_group"))) return translate_fields(t, group_fields);
    return given(t, "topk_group") ? copy_field(t, "topk_group", "ffn.top_groups") : DSC_OK;
}

static dsc_status add_layers(const translator *outer, json_int_t repeat, bool moe, dsc_value *list) {
    const dsc_origin origin = {.loc = DSC_IN_FILE(outer->file)};
    const dsc_value *empty = dsc_value_new(outer->arena, DSC_VALUE_MAP, origin, NULL);
    if (!empty) return dsc_no_memory(outer->err);
    dsc_entry entry = {.origin = origin, .value = empty};
    translator t = *outer;
    t.target = &entry.value;
    DSC_TRY(dsc_value_set(t.arena, t.target, "attention", empty, t.err));
    DSC_TRY(dsc_value_set(t.arena, t.target, "ffn", empty, t.err));
    DSC_TRY(put(&t, "num_hidden_layers", "repeat", dsc_arena_printf(t.arena, "%d", (int)repeat), false));
    DSC_TRY(put(&t, "first_k_dense_replace", "ffn.type", moe ? "moe" : "glu", false));
    DSC_TRY(translate_fields(&t, layer_fields));
    DSC_TRY(translate_synonyms(&t, layer_synonyms));
    DSC_TRY(moe ? translate_moe(&t) : translate_fields(&t, dense_fields));
    return DSC_PUSH(t.arena, list->entries, entry) ? DSC_OK : dsc_no_memory(t.err);
}

static dsc_status translate_layers(const translator *t) {
    json_int_t layers = 0, dense = 0;
    DSC_TRY(read_count(t, "num_hidden_layers", 1, &layers));
    DSC_TRY(read_count(t, "first_k_dense_replace", 0, &dense));
    const dsc_value *depth = dsc_value_find(*t->target, "model.mtp.depth");
    const long modules = depth ? strtol(depth->text, NULL, 10) : 0;
    if (depth && dense >= layers && dense - layers < modules)
        return dsc_reject_at(t->err, depth->origin,
                             "an MTP module's layer is like the last main one, which is dense here");
    dsc_value *list = dsc_value_new(t->arena, DSC_VALUE_LIST, origin_of(t, "num_hidden_layers"), NULL);
    if (!list) return dsc_no_memory(t->err);
    if (dense) DSC_TRY(add_layers(t, dense < layers ? dense : layers, false, list));
    if (dense < layers) DSC_TRY(add_layers(t, layers - dense, true, list));
    const json_t *kv_heads = given(t, "num_key_value_heads"), *heads = given(t, "num_attention_heads");
    if (kv_heads && json_number_value(heads) > 0 && json_number_value(kv_heads) != json_number_value(heads))
        return dsc_reject_at(t->err, origin_of(t, "num_key_value_heads"), "must equal num_attention_heads");
    return dsc_value_set(t->arena, t->target, "model.layers", list, t->err);
}

/* Transformers saves a model without its MTP modules, and leaves their number in the config. */
static dsc_status drop_absent_mtp(const translator *t, const char *weights, dsc_text *notes) {
    const dsc_value *depth = dsc_value_find(*t->target, "model.mtp.depth");
    if (!weights || !depth || strtol(depth->text, NULL, 10) <= 0 || !dsc_weights_lack(weights, MTP_MARK)) return DSC_OK;
    if (notes)
        dsc_text_printf(notes, "%s is %s, but the weights hold no MTP module, so the model has none\n",
                        depth->origin.loc.file, depth->text);
    return put(t, "num_nextn_predict_layers", "model.mtp.depth", "0", false);
}

/* One id or a list. They say nothing about the network, so anything else there is passed over. */
static dsc_status translate_end_tokens(const translator *t) {
    const json_t *ids = given(t, "eos_token_id");
    const dsc_origin origin = origin_of(t, "eos_token_id");
    dsc_value *list = dsc_value_new(t->arena, DSC_VALUE_LIST, origin, NULL);
    if (!list) return dsc_no_memory(t->err);
    for (size_t i = 0; i < (json_is_array(ids) ? json_array_size(ids) : 1); i++) {
        const json_t *id = json_is_array(ids) ? json_array_get(ids, i) : ids;
        if (!json_is_integer(id) || json_integer_value(id) < 0 ||
            json_number_value(id) > dsc_key_find("generate.stop_ids")->max)
            continue;
        const char *text = spelling(t, id);
        const dsc_entry entry = {NULL, origin, dsc_value_new(t->arena, DSC_VALUE_SCALAR, origin, text)};
        if (!text || !entry.value || !DSC_PUSH(t->arena, list->entries, entry)) return dsc_no_memory(t->err);
    }
    return list->entries.count ? dsc_value_set(t->arena, t->target, "generate.stop_ids", list, t->err) : DSC_OK;
}

/* Without a model_type, the class that the config names tells. */
static dsc_status check_model_type(const translator *t) {
    static const char types[] = "deepseek_v3|kimi_k2|deepseek_v2";
    const json_t *type = given(t, "model_type");
    const char *class = json_string_value(json_array_get(given(t, "architectures"), 0));
    if (type ? json_is_string(type) && is_listed(types, json_string_value(type))
             : !class || !strncmp(class, "DeepseekV", strlen("DeepseekV")))
        return DSC_OK;
    const char *name = type ? spelling(t, type) : class;
    if (!name) return dsc_no_memory(t->err);
    return dsc_reject_at(t->err, origin_of(t, type ? "model_type" : "architectures"),
                         "the model type %.64s is not supported; dsc reads deepseek_v3, kimi_k2 and deepseek_v2", name);
}

/* Before any field is taken for a typo: another model's fields often lie close to these. */
static dsc_status check_support(const translator *t) {
    DSC_TRY(check_model_type(t));
    DSC_TRY(check_features(t, fixed_fields));
    translator inner = *t;
    inner.scope = is_v2(t) ? " in DeepSeek-V2" : " in DeepSeek-V3";
    DSC_TRY(check_features(&inner, is_v2(t) ? v2_fields : v3_fields));
    DSC_TRY(enter(t, rope_section(t), &inner));
    DSC_TRY(check_features(&inner, rope_fields));
    DSC_TRY(enter(t, "quantization_config", &inner));
    return check_features(&inner, quantization_fields);
}

static void note_unused(const translator *t, const char *name, const char *why, dsc_text *notes) {
    dsc_text_printf(notes, "warning: %s: %s has no effect: %s\n", t->file, name, why);
}

static bool differ(const json_t *a, const json_t *b) {
    return json_is_number(a) && json_is_number(b) && json_number_value(a) != json_number_value(b);
}

/* Libraries write every field, so only a value that asks for something is noted. */
static void note_unused_fields(const translator *t, dsc_text *notes) {
    const json_t *rope = given(t, rope_section(t));
    const char *type = json_string_value(json_object_get(rope, "rope_type"));
    if (!type) type = json_string_value(json_object_get(rope, "type"));
    if (type && strcmp(type, "yarn") != 0 && json_number_value(json_object_get(rope, "factor")) > 1)
        note_unused(t, "the factor of RoPE", "its type is not yarn", notes);
    if (differ(given(t, "rope_theta"), json_object_get(rope, "rope_theta")))
        note_unused(t, "rope_theta", "the one among RoPE's own fields replaces it", notes);
    if (differ(given(t, "num_mtp_layers"), given(t, "num_nextn_predict_layers")))
        note_unused(t, "num_mtp_layers", "num_nextn_predict_layers replaces it", notes);
    if (is_v2(t) && !says(t, "topk_method", "group_limited_greedy") &&
        differ(given(t, "n_group"), given(t, "topk_group")))
        note_unused(t, "n_group", "only the topk_method group_limited_greedy has groups", notes);
    if (json_is_true(given(t, "do_sample")))
        note_unused(t, "do_sample", "dsc samples by --temperature, --top-k and --top-p", notes);
}

static dsc_status translate(const translator *t, const char *weights, dsc_text *notes) {
    if (!json_is_object(t->object)) return dsc_reject(t->err, DSC_IN_FILE(t->file), "a config must be a JSON object");
    const dsc_value *empty = dsc_value_new(t->arena, DSC_VALUE_MAP, (dsc_origin){.loc = DSC_IN_FILE(t->file)}, NULL);
    if (!empty) return dsc_no_memory(t->err);
    *t->target = empty;
    DSC_TRY(dsc_value_set(t->arena, t->target, "model.mtp", empty, t->err));
    DSC_TRY(dsc_value_set(t->arena, t->target, "train", empty, t->err));

    DSC_TRY(check_support(t));
    static const field *const known[] = {model_fields, fixed_fields, v3_fields,    layer_fields,
                                         dense_fields, moe_fields,   group_fields, NULL};
    DSC_TRY(check_names(t, known, 2, notes));
    DSC_TRY(translate_fields(t, model_fields));
    DSC_TRY(translate_synonyms(t, model_synonyms));
    DSC_TRY(translate_fields(t, is_v2(t) ? v2_fields : v3_fields));
    DSC_TRY(drop_absent_mtp(t, weights, notes));
    if (given(t, "rope_scaling") && given(t, "rope_parameters") &&
        !json_equal(given(t, "rope_scaling"), given(t, "rope_parameters")))
        return dsc_reject_at(t->err, origin_of(t, "rope_scaling"), "differs from rope_parameters; keep one of them");
    DSC_TRY(translate_rope(t, rope_section(t)));
    if (notes) note_unused_fields(t, notes);

    const double context = json_number_value(given(t, "max_position_embeddings"));
    if (context > 0 && context < strtod(dsc_key_find("train.seq_len")->fallback, NULL))
        DSC_TRY(copy_field(t, "max_position_embeddings", "train.seq_len"));
    DSC_TRY(translate_end_tokens(t));
    return translate_layers(t);
}

dsc_status dsc_read_config(dsc_arena *arena, const char *file, dsc_bytes text, const char *weights, dsc_text *notes,
                           const dsc_value **root, dsc_error *err) {
    if (text.size >= 2 && (!memcmp(text.data, "\xFF\xFE", 2) || !memcmp(text.data, "\xFE\xFF", 2)))
        return dsc_reject(err, DSC_IN_FILE(file), "this is UTF-16; save it as UTF-8");
    json_error_t problem;
    json_t *json = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &problem);
    if (!json) {
        const dsc_loc loc = {file, problem.line > 0 ? problem.line : 1, problem.column > 0 ? problem.column : 1};
        return dsc_reject_at(err, ((dsc_origin){loc, text.data}), "%s", problem.text);
    }
    const dsc_status status = translate(&(translator){arena, err, file, json, "", root, ""}, weights, notes);
    json_decref(json);
    return status;
}
