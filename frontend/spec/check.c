#include "frontend/spec/check.h"

#include "frontend/spec/keys.h"
#include "frontend/spec/layout.h"
#include "frontend/spec/run_length.h"
#include "ir/support/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_AUTO_WARMUP = 2000, OLDEST_SM = 80 };

static dsc_status check_activation(const dsc_value *layer, const char *name, const dsc_activation *table,
                                   dsc_error *err) {
    dsc_suggestion suggestion = {.typed = name};
    dsc_error known = {""};
    for (const dsc_activation *row = table; row->name; row++) {
        if (!strcmp(row->name, name)) return DSC_OK;
        dsc_suggestion_offer(&suggestion, row->name);
        dsc_error_append(&known, "%s%s", row == table ? "" : ", ", row->name);
    }
    return dsc_reject_near(err, dsc_origin_of(layer, "ffn.activation"), &suggestion,
                           "unknown activation '%.64s' (there are %s)", name, known.message);
}

static dsc_status check_routing(const dsc_value *layer, const dsc_ffn_spec *moe, dsc_error *err) {
    const int64_t group_size = moe->experts / moe->groups;
    if (moe->experts % moe->groups)
        return dsc_reject_at(err, dsc_origin_of(layer, "ffn.groups"),
                             "%" PRId64 " experts do not divide into %" PRId64 " groups", moe->experts, moe->groups);
    if (moe->top_groups > moe->groups)
        return dsc_reject_at(err, dsc_origin_of(layer, "ffn.top_groups"),
                             "top_groups is %" PRId64 ", but groups is %" PRId64, moe->top_groups, moe->groups);
    if (moe->top_k > moe->experts)
        return dsc_reject_at(err, dsc_origin_of(layer, "ffn.top_k"),
                             "top_k is %" PRId64 ", but the layer has %" PRId64 " experts", moe->top_k, moe->experts);
    if (moe->top_k > moe->top_groups * group_size)
        return dsc_reject_at(err, dsc_origin_of(layer, "ffn.top_k"),
                             "top_k is %" PRId64 ", but the kept groups hold only %" PRId64
                             " experts (top_groups is %" PRId64 ", and a group has %" PRId64 ")",
                             moe->top_k, moe->top_groups * group_size, moe->top_groups, group_size);
    if (moe->router == DSC_ROUTER_SIGMOID && moe->groups > 1 && group_size < 2)
        return dsc_reject_at(err, dsc_origin_of(layer, "ffn.groups"),
                             "a group is scored by its two best experts, but each of these groups has one");
    return DSC_OK;
}

static dsc_status check_model(const dsc_value *root, const dsc_spec *spec, const dsc_activation *activations,
                              dsc_error *err) {
    const dsc_value *list = dsc_value_find(root, "model.layers");
    for (size_t i = 0; i < spec->model.layers.count; i++) {
        const dsc_layer_spec *layer = &spec->model.layers.items[i];
        const dsc_value *value = list->entries.items[i].value;
        if (layer->attention.rope_dim % 2)
            return dsc_reject_at(err, dsc_origin_of(value, "attention.rope_dim"),
                                 "rope_dim must be even, because RoPE rotates pairs, but it is %" PRId64,
                                 layer->attention.rope_dim);
        if (activations) DSC_TRY(check_activation(value, layer->ffn.activation, activations, err));
        if (layer->ffn.type == DSC_FFN_MOE) DSC_TRY(check_routing(value, &layer->ffn, err));
    }
    const dsc_yarn_spec *yarn = &spec->model.rope.yarn;
    if (yarn->beta_fast < yarn->beta_slow)
        return dsc_reject_at(err, dsc_origin_of(root, "model.rope.yarn.beta_fast"),
                             "beta_fast is %g, below beta_slow's %g", yarn->beta_fast, yarn->beta_slow);
    return DSC_OK;
}

/* Points give the learning rate its shape, unless a flag names another: that one then takes their peak. */
static void settle_lr(const dsc_spec_options *options, dsc_train_spec *train) {
    dsc_piecewise *points = &train->piecewise.lr;
    for (size_t i = 0; i < points->count; i++) train->lr = fmax(train->lr, points->items[i].value);
    if (dsc_is_overridden(options, "train.lr_schedule")) points->count = 0;
}

static dsc_status check_train(const dsc_value *root, const dsc_spec_options *options, dsc_spec *spec, dsc_error *err) {
    dsc_train_spec *train = &spec->train;
    DSC_TRY(dsc_settle_run_length(root, options, train, err));
    settle_lr(options, train);
    if (train->auto_warmup) train->warmup_steps = dsc_min(train->steps / 10, LONGEST_AUTO_WARMUP);
    const bool new_batch = dsc_is_overridden(options, "train.global_batch");
    if (new_batch && !options->is_compiled && !dsc_is_overridden(options, "train.micro_batch"))
        while (train->global_batch % train->micro_batch) train->micro_batch--;
    if (train->global_batch % train->micro_batch)
        return dsc_reject_at(err, dsc_origin_of(root, new_batch ? "train.global_batch" : "train.micro_batch"),
                             "global_batch is %" PRId64 ", which is no multiple of micro_batch's %" PRId64,
                             train->global_batch, train->micro_batch);
    if (train->micro_batch * train->seq_len > DSC_MICRO_BATCH_TOKEN_LIMIT)
        return dsc_reject_at(err, dsc_origin_of(root, "train.micro_batch"),
                             "micro_batch x seq_len passes the limit of %d tokens", DSC_MICRO_BATCH_TOKEN_LIMIT);
    if (train->seq_len <= spec->model.mtp.depth)
        return dsc_reject_at(err, dsc_origin_of(root, "train.seq_len"),
                             "seq_len must be more than the MTP depth of %" PRId64, spec->model.mtp.depth);
    return DSC_OK;
}

/* An arch names its target too. Where the two disagree, a flag wins over the file. */
static dsc_status check_arch(const dsc_value *root, const dsc_spec_options *options, dsc_compile_spec *compile,
                             dsc_error *err) {
    const char *arch = compile->arch;
    const dsc_origin origin = dsc_origin_of(root, "compile.arch");
    const bool is_gpu = !strncmp(arch, "sm_", 3), is_cpu = !strncmp(arch, "x86-64", 6) || !strncmp(arch, "armv", 4);
    if (strlen(arch) >= sizeof((dsc_target){0}).arch ||
        arch[strspn(arch, is_gpu ? "sm_0123456789af" : "abcdefghijklmnopqrstuvwxyz0123456789.+-")] ||
        (!is_gpu && !is_cpu))
        return dsc_reject_at(err, origin,
                             "arch must be a GPU's, such as sm_90a, or a CPU's, such as x86-64-v3, not '%.64s'", arch);
    if (is_gpu && strtol(arch + 3, NULL, 10) < OLDEST_SM)
        return dsc_reject_at(err, origin, "arch must be sm_%d or later, not '%s'", OLDEST_SM, arch);
    const dsc_target_kind target = is_gpu ? DSC_TARGET_CUDA : DSC_TARGET_CPU;
    const bool disagree = !compile->auto_target && compile->target != target;
    const bool new_target = dsc_is_overridden(options, "compile.target");
    if (disagree && new_target == dsc_is_overridden(options, "compile.arch"))
        return dsc_reject_at(err, origin, "the target is %s, but '%s' is not a %s's arch", is_gpu ? "cpu" : "cuda",
                             arch, is_gpu ? "CPU" : "GPU");
    if (disagree && new_target) {
        compile->arch = NULL;
        return DSC_OK;
    }
    compile->target = target;
    compile->auto_target = false;
    return DSC_OK;
}

dsc_status dsc_check_spec(const dsc_value *root, const dsc_spec_options *options, dsc_spec *spec, dsc_error *err) {
    DSC_TRY(check_model(root, spec, options->activations, err));
    DSC_TRY(check_train(root, options, spec, err));
    DSC_TRY(dsc_check_layout(root, options, spec, err));
    return spec->compile.arch ? check_arch(root, options, &spec->compile, err) : DSC_OK;
}
