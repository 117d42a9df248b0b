/* From a spec to a config.json. Reading the result back shows whether it describes the same model. */
#include "frontend/hf/config.h"

#include "frontend/spec/load.h"
#include "frontend/spec/print.h"
#include "ir/support/numbers.h"
#include "runtime/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define INTEGER(value) ((json_int_t)(value))
#define CANNOT "a Hugging Face config cannot describe this model: "

static const dsc_layer_spec *last_layer(const dsc_model_spec *model) {
    return &model->layers.items[model->layers.count - 1];
}

static bool is_v2(const dsc_model_spec *model) {
    return last_layer(model)->ffn.type == DSC_FFN_MOE && last_layer(model)->ffn.router == DSC_ROUTER_SOFTMAX;
}

static json_t *model_fields(const dsc_model_spec *model) {
    int64_t dense = 0;
    const dsc_layer_spec *layer = model->layers.items;
    for (; layer <= last_layer(model) && layer->ffn.type == DSC_FFN_GLU; layer++) dense += layer->repeat;
    if (layer > last_layer(model)) dense += model->mtp.depth;
    return json_pack("{s:[s], s:s, s:I, s:I, s:I, s:I, s:I, s:I, s:s, s:f, s:f, s:b}",                  //
                     "architectures", is_v2(model) ? "DeepseekV2ForCausalLM" : "DeepseekV3ForCausalLM", //
                     "model_type", is_v2(model) ? "deepseek_v2" : "deepseek_v3",                        //
                     "vocab_size", INTEGER(model->vocab),                                               //
                     "hidden_size", INTEGER(model->hidden),                                             //
                     "num_hidden_layers", INTEGER(dsc_main_layer_count(model)),                         //
                     "num_nextn_predict_layers", INTEGER(model->mtp.depth),                             //
                     "first_k_dense_replace", INTEGER(dense),                                           //
                     "intermediate_size", INTEGER(model->layers.items->ffn.width),                      //
                     "hidden_act", last_layer(model)->ffn.activation,                                   //
                     "rms_norm_eps", model->norm_eps,                                                   //
                     "initializer_range", model->init_std,                                              //
                     "tie_word_embeddings", model->tie_embeddings);
}

static json_t *attention_fields(const dsc_attention_spec *mla) {
    return json_pack("{s:I, s:I, s:o, s:I, s:I, s:I, s:I, s:b, s:f}",                      //
                     "num_attention_heads", INTEGER(mla->heads),                           //
                     "num_key_value_heads", INTEGER(mla->heads),                           //
                     "q_lora_rank", mla->q_rank ? json_integer(mla->q_rank) : json_null(), //
                     "kv_lora_rank", INTEGER(mla->kv_rank),                                //
                     "qk_nope_head_dim", INTEGER(mla->nope_dim),                           //
                     "qk_rope_head_dim", INTEGER(mla->rope_dim),                           //
                     "v_head_dim", INTEGER(mla->v_dim),                                    //
                     "attention_bias", false, "attention_dropout", 0.0);
}

static json_t *moe_fields(const dsc_ffn_spec *moe) {
    if (moe->type != DSC_FFN_MOE) return json_object();
    const bool is_sigmoid = moe->router == DSC_ROUTER_SIGMOID;
    const char *method = is_sigmoid ? "noaux_tc" : moe->groups > 1 ? "group_limited_greedy" : "greedy";
    return json_pack("{s:I, s:I, s:I, s:I, s:I, s:I, s:f, s:b, s:s, s:s, s:i}", //
                     "moe_intermediate_size", INTEGER(moe->width),              //
                     "n_routed_experts", INTEGER(moe->experts),                 //
                     "num_experts_per_tok", INTEGER(moe->top_k),                //
                     "n_shared_experts", INTEGER(moe->shared),                  //
                     "n_group", INTEGER(moe->groups),                           //
                     "topk_group", INTEGER(moe->top_groups),                    //
                     "routed_scaling_factor", moe->route_scale,                 //
                     "norm_topk_prob", moe->normalize_gates,                    //
                     "scoring_func", is_sigmoid ? "sigmoid" : "softmax",        //
                     "topk_method", method, "moe_layer_freq", 1);
}

static json_t *yarn_fields(const dsc_yarn_spec *yarn) {
    if (yarn->factor == 1) return json_null();
    return json_pack("{s:s, s:f, s:I, s:f, s:f, s:f, s:f}", "type", "yarn", "factor", yarn->factor, //
                     "original_max_position_embeddings", INTEGER(yarn->original_length),            //
                     "beta_fast", yarn->beta_fast, "beta_slow", yarn->beta_slow,                    //
                     "mscale", yarn->mscale, "mscale_all_dim", yarn->mscale_all_dim);
}

static json_t *position_fields(const dsc_spec *spec, const json_t *original) {
    const dsc_yarn_spec *yarn = &spec->model.rope.yarn;
    const int64_t known = yarn->factor == 1 ? json_integer_value(json_object_get(original, "max_position_embeddings"))
                                            : llround(yarn->factor * (double)yarn->original_length);
    return json_pack("{s:I, s:f, s:b, s:o}", "max_position_embeddings", INTEGER(dsc_max(known, spec->train.seq_len)), //
                     "rope_theta", spec->model.rope.theta,                                                            //
                     "rope_interleave", spec->model.rope.interleaved,                                                 //
                     "rope_scaling", yarn_fields(yarn));
}

/* A token that is left out would get the library's default, so an unknown one is null. */
static json_t *token_fields(const dsc_conversion *conversion, const json_t *original) {
    json_t *theirs = json_object_get(original, "eos_token_id");
    const bool is_ours =
        conversion->eos != DSC_NO_TOKEN && (conversion->spec->data.eos || !theirs || json_is_null(theirs));
    return json_pack("{s:O?, s:o?, s:O?}", "bos_token_id", json_object_get(original, "bos_token_id"), //
                     "eos_token_id", is_ours ? json_integer(conversion->eos) : json_incref(theirs),   //
                     "pad_token_id", json_object_get(original, "pad_token_id"));
}

static json_t *storage_fields(dsc_storage storage) {
    if (storage != DSC_AS_FP8)
        return json_pack("{s:s}", "torch_dtype", storage == DSC_AS_FP32 ? "float32" : "bfloat16");
    return json_pack("{s:s, s:{s:s, s:s, s:s, s:[ii]}}", "torch_dtype", "bfloat16", "quantization_config", //
                     "quant_method", "fp8", "fmt", "e4m3", "activation_scheme", "dynamic",                 //
                     "weight_block_size", DSC_BLOCK, DSC_BLOCK);
}

/* NULL when memory runs out. */
static const char *dump(dsc_arena *arena, json_t *config) {
    dsc_text text = {.arena = arena};
    dsc_json_print_exactly(json_incref(config), JSON_INDENT(2) | JSON_SORT_KEYS, &text);
    dsc_text_add(&text, "\n");
    return text.failed ? NULL : text.data;
}

/* Compares the keys that start with `prefix`, in two of the structs that their offsets count from. */
static dsc_status compare_keys(dsc_arena *arena, const char *prefix, const void *wanted, const void *got,
                               const char *place, dsc_error *err) {
    for (const dsc_key *key = dsc_keys; key < dsc_keys + dsc_key_count; key++) {
        if (strncmp(key->path, prefix, strlen(prefix)) != 0) continue;
        const char *name = key->path + strlen(prefix);
        if (key->kind == DSC_KEY_SECTION || key->kind == DSC_KEY_LAYERS || strchr(name, '*') ||
            !strcmp(name, "repeat") || !dsc_key_applies(key, wanted))
            continue;
        dsc_text ours = {.arena = arena}, theirs = {.arena = arena};
        dsc_spec_print_value(key, wanted, &ours);
        dsc_spec_print_value(key, got, &theirs);
        if (ours.failed || theirs.failed || !place) return dsc_no_memory(err);
        if (strcmp(ours.data, theirs.data) != 0)
            return dsc_reject(err, DSC_NOWHERE, CANNOT "%s%s is %s, and the config would make it %s", place, name,
                              ours.data, theirs.data);
    }
    return DSC_OK;
}

static const dsc_layer_spec *layer_at(const dsc_model_spec *model, int64_t index) {
    const dsc_layer_spec *layer = model->layers.items;
    for (; index >= layer->repeat; layer++) index -= layer->repeat;
    return layer;
}

static dsc_status check_same_model(dsc_arena *arena, const dsc_spec *spec, dsc_bytes text, dsc_error *err) {
    dsc_spec again;
    dsc_error cause;
    const dsc_status status = dsc_parse_spec(arena, "config.json", text, &(dsc_spec_options){0}, &again, &cause);
    if (status != DSC_OK) return dsc_error_set(err, DSC_NOWHERE, CANNOT "%s", cause.message), status;
    if (spec->model.rope.yarn.factor == 1) again.model.rope.yarn = spec->model.rope.yarn; /* the rest has no effect */
    DSC_TRY(compare_keys(arena, "model.", spec, &again, "model.", err));
    for (int64_t i = 0; i < dsc_main_layer_count(&spec->model); i++)
        DSC_TRY(compare_keys(arena, "model.layers.*.", layer_at(&spec->model, i), layer_at(&again.model, i),
                             dsc_arena_printf(arena, "in layer %" PRId64 ", ", i), err));
    return DSC_OK;
}

dsc_status dsc_make_config(dsc_arena *arena, const dsc_conversion *conversion, const json_t *original, dsc_bytes *text,
                           dsc_error *err) {
    const dsc_spec *spec = conversion->spec;
    const dsc_layer_spec *last = last_layer(&spec->model);
    json_t *parts[] = {
        model_fields(&spec->model),      attention_fields(&last->attention), moe_fields(&last->ffn),
        position_fields(spec, original), token_fields(conversion, original), storage_fields(conversion->storage)};
    json_t *config = json_object();
    bool whole = true;
    for (size_t i = 0; i < DSC_COUNT(parts); i++) whole &= json_object_update_new(config, parts[i]) == 0;
    text->data = whole ? dump(arena, config) : NULL;
    json_decref(config);
    if (!text->data) return dsc_no_memory(err);
    text->size = strlen(text->data);
    return check_same_model(arena, spec, *text, err);
}
