#include "frontend/planner/plan/summary.h"

#include "frontend/planner/plan/advice.h"
#include "frontend/spec/keys.h"
#include "frontend/spec/layout.h"
#include "ir/program/stash.h"
#include "runtime/json.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

dsc_quantity dsc_bytes_text(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < DSC_COUNT(units); unit++) bytes /= 1024;
    dsc_quantity q;
    snprintf(q.text, sizeof q.text, "%.*f %s", unit > 0, bytes, units[unit]);
    return q;
}

dsc_quantity dsc_seconds_text(double seconds) {
    const bool is_long = seconds >= 1 || seconds < 1e-9, is_short = seconds < 1e-3;
    dsc_quantity q;
    snprintf(q.text, sizeof q.text, "%.4g %s",
             seconds < 1e-9 ? 0
                            : seconds * (is_long    ? 1
                                         : is_short ? 1e6
                                                    : 1e3),
             is_long    ? "s"
             : is_short ? "us"
                        : "ms");
    return q;
}

dsc_quantity dsc_key_words(const char *key) {
    dsc_quantity q;
    snprintf(q.text, sizeof q.text, "%s", key);
    for (char *c = q.text; (c = strchr(c, '_'));) *c = ' ';
    return q;
}

typedef struct {
    double ranks, tokens_per_s, gpu_hours_per_trillion, mfu, idle;
} totals;

static totals totals_of(const dsc_plan *plan) {
    const dsc_simulation *simulation = &plan->simulation;
    totals t = {(double)dsc_layout_ranks(&plan->options.layout),
                .tokens_per_s =
                    (double)(plan->spec->train.global_batch * plan->spec->train.seq_len) / simulation->seconds};
    t.gpu_hours_per_trillion = 1e12 / t.tokens_per_s * t.ranks / 3600;
    t.mfu = plan->model_flops / (simulation->seconds * t.ranks * plan->assumptions.cluster->peak[DSC_PRECISION_BF16]);
    for (size_t rank = 0; rank < simulation->rank_count; rank++)
        t.idle += (simulation->seconds - simulation->ranks[rank].busy) / (double)simulation->rank_count;
    return t;
}

static const char *recompute_name(dsc_recompute recompute) {
    return dsc_key_find("compile.recompute")->choices[recompute];
}

/* A degree of 1 needs none, unless the spec has a value for it to replace. */
static bool needs_flag(const dsc_spec *spec, const char *path, int64_t degree) {
    return degree > 1 || (spec->source && dsc_value_find(spec->source, path));
}

void dsc_print_layout_flags(const dsc_spec *spec, dsc_text *out) {
    const dsc_compile_spec *compile = &spec->compile;
    const dsc_parallel_spec *parallel = &spec->parallel;
    dsc_text_printf(out, "--pp %" PRId64 " --dp %" PRId64, parallel->pp, parallel->dp);
    if (needs_flag(spec, "parallel.cp", parallel->cp)) dsc_text_printf(out, " --cp %" PRId64, parallel->cp);
    if (needs_flag(spec, "parallel.tp", parallel->tp)) dsc_text_printf(out, " --tp %" PRId64, parallel->tp);
    dsc_text_printf(out, " --ep %" PRId64 " --schedule %s --micro-batch %" PRId64 " --recompute %s --comm-sms %" PRId64,
                    parallel->ep, dsc_schedule_name(compile->schedule), spec->train.micro_batch,
                    recompute_name(compile->recompute), compile->comm_sms);
    if (dsc_spec_has_two_hops(spec) && needs_flag(spec, "compile.ep_chunks", compile->ep_chunks))
        dsc_text_printf(out, " --ep-chunks %" PRId64, compile->ep_chunks);
    if (compile->recompute == DSC_RECOMPUTE_AUTO && !compile->searches_price)
        dsc_text_printf(out, " --memory-price %g", compile->memory_price);
    for (size_t i = 0; i < compile->stage_layers.count; i++)
        dsc_text_printf(out, "%s%" PRId64, i ? "," : " --stage-layers ", compile->stage_layers.items[i]);
}

static void advise(const dsc_plan *plan, const dsc_usage *usage, dsc_text *out) {
    const int64_t *bytes = usage[plan->fullest].bytes;
    const int64_t over = plan->peak_bytes - plan->reserved.limit;
    const int64_t passing = bytes[DSC_MEMORY_ACTIVATIONS] + bytes[DSC_MEMORY_TEMPORARIES];
    dsc_text_printf(out,
                    "Pipeline rank %zu is the fullest, and %s over. It has %s of weights and their state, and %s of "
                    "activations and temporaries. ",
                    plan->fullest, dsc_bytes_text((double)over).text,
                    dsc_bytes_text((double)(plan->peak_bytes - passing)).text, dsc_bytes_text((double)passing).text);
    dsc_print_advice(plan, &usage[plan->fullest], out);
}

static void print_overflow(const dsc_plan *plan, dsc_text *out) {
    if (plan->rounds)
        dsc_text_printf(out,
                        "\nThe imbalance is above --routed-%s, so this is a step of the slow path, with %" PRId64
                        " rounds in each layer. The first of a run of such steps takes %s more, to find that out.\n",
                        plan->options.routed_peak > plan->options.routed_headroom ? "peak" : "headroom", plan->rounds,
                        dsc_seconds_text(plan->attempt_seconds).text);
    else if (dsc_pool_bytes(plan->module.program) && plan->assumptions.imbalance > plan->options.routed_headroom)
        dsc_text_add(out, "\nThe imbalance is above --routed-headroom, so it fits only if the busiest rank changes "
                          "from layer to layer.\n");
}

void dsc_print_reserved(const dsc_reserved *reserved, const dsc_cluster *cluster, dsc_text *out) {
    dsc_text_printf(out, "%s of %s%s: %s for CUDA, %s for NCCL and %s of kernels' scratch\n",
                    dsc_bytes_text((double)reserved->total).text, dsc_bytes_text((double)cluster->memory).text,
                    reserved->total == cluster->reserved ? " by the cluster file, which covers" : "",
                    dsc_bytes_text((double)reserved->context).text, dsc_bytes_text((double)reserved->nccl).text,
                    dsc_bytes_text((double)reserved->scratch).text);
}

static void print_reserved(const dsc_plan *plan, dsc_text *out) {
    const dsc_cluster *cluster = plan->assumptions.cluster;
    if (plan->comm_sms.taken)
        dsc_text_printf(out, "NCCL        takes up to %" PRId64 " of %" PRId64 " multiprocessors\n",
                        plan->comm_sms.taken, cluster->multiprocessors);
    dsc_text_add(out, "Reserved    ");
    dsc_print_reserved(&plan->reserved, cluster, out);
}

static const char *rates_source(const dsc_plan *plan) {
    return plan->assumptions.costs ? "not used, since --costs gives every time"
                                   : plan->assumptions.cluster->rates_source;
}

void dsc_print_headline(const dsc_plan *plan, const dsc_usage *usage, dsc_text *out) {
    const dsc_cluster *cluster = plan->assumptions.cluster;
    const totals t = totals_of(plan);
    const char *unit = cluster->is_cpu ? "rank" : "GPU";
    dsc_text_printf(out, "Simulated on %.0f x %s, in %s%s%s\n", t.ranks, cluster->name,
                    dsc_precision_name(plan->options.precision),
                    plan->assumptions.costs ? ", with the given chunk costs" : "",
                    plan->options.orders ? ", in the given order" : "");
    dsc_print_layout_flags(plan->spec, out);
    dsc_text_printf(out,
                    "\n\nStep        %s, for %" PRId64 " sequences of %" PRId64
                    " tokens; micro-batches in a pipeline: %" PRId64 "\n",
                    dsc_seconds_text(plan->verdict.seconds).text, plan->spec->train.global_batch,
                    plan->spec->train.seq_len, plan->micro_batches);
    dsc_text_printf(out, "Tokens/s    %.0f, which is %.0f a %s\n", t.tokens_per_s, t.tokens_per_s / t.ranks, unit);
    dsc_text_printf(out,
                    "%s-hours%*s%.0f for 10^12 tokens, and %.1f for the run's %" PRId64 " steps at this batch size\n",
                    cluster->is_cpu ? "Rank" : "GPU", cluster->is_cpu ? 2 : 3, "", t.gpu_hours_per_trillion,
                    (double)plan->spec->train.steps * plan->verdict.seconds * t.ranks / 3600, plan->spec->train.steps);
    dsc_text_printf(out, "MFU         %.1f%% of the BF16 peak\n", 100 * t.mfu);
    dsc_text_printf(out, "Idle        %s on the mean rank, or %.1f%%\n", dsc_seconds_text(t.idle).text,
                    100 * t.idle / plan->verdict.seconds);
    dsc_text_printf(out, "Rates       of kernels are %s\n", rates_source(plan));
    if (plan->assumptions.profile)
        dsc_text_printf(
            out, "Profile     has the very kernels that take %.0f%% of the time; the rest go at its mean rates\n",
            100 * plan->profiled_share);
    if (plan->mma_sync_share >= 0.01 && !plan->assumptions.profile)
        dsc_text_printf(out,
                        "mma.sync    templates take %.0f%% of the kernels' time, at %.0f%% of the cluster's rates: "
                        "assumed, unless you measured them\n",
                        100 * plan->mma_sync_share, 100 * dsc_mma_sync_efficiency(&plan->assumptions));
    if (plan->portable_share >= 0.01)
        dsc_text_printf(out,
                        "Portable    templates take %.0f%% of the kernels' time, at the cluster's fp32 rates: "
                        "modelled, unless you measured them\n",
                        100 * plan->portable_share);
    if (plan->reserved.context) print_reserved(plan, out);
    dsc_text_printf(out, "Memory      %s of %s on the fullest rank: %s\n",
                    dsc_bytes_text((double)plan->peak_bytes).text, dsc_bytes_text((double)plan->reserved.limit).text,
                    dsc_plan_fits(plan) ? "it fits" : "it DOES NOT FIT");
    if (!dsc_plan_fits(plan)) {
        dsc_text_add(out, "\n");
        advise(plan, usage, out);
        dsc_text_add(out, "\n");
    }
    if (!dsc_layout_works(plan->spec))
        dsc_text_add(
            out,
            "\nThis is the batch's final size. The layout does not suit an earlier one, so train would refuse it.\n");
    print_overflow(plan, out);
}

void dsc_print_summary(const dsc_plan *plan, const dsc_usage *usage, dsc_text *out) {
    dsc_print_headline(plan, usage, out);
    dsc_text_add(out, "\nrank");
    for (dsc_memory_kind kind = 0; kind < DSC_MEMORY_KIND_COUNT; kind++)
        dsc_text_printf(out, " %15s", dsc_key_words(dsc_memory_kind_name(kind)).text);
    dsc_text_printf(out, " %11s", "peak");
    for (size_t rank = 0; rank < plan->simulation.rank_count; rank++) {
        dsc_text_printf(out, "\n%4zu", rank);
        for (dsc_memory_kind kind = 0; kind < DSC_MEMORY_KIND_COUNT; kind++)
            dsc_text_printf(out, " %15s", dsc_bytes_text((double)usage[rank].bytes[kind]).text);
        dsc_text_printf(out, " %11s", dsc_bytes_text((double)plan->arena_bytes[rank]).text);
    }
    dsc_text_add(out, "\n\nrank");
    for (dsc_time_kind kind = 0; kind < DSC_TIME_KIND_COUNT; kind++)
        dsc_text_printf(out, " %14s", dsc_key_words(dsc_time_kind_name(kind)).text);
    for (size_t rank = 0; rank < plan->simulation.rank_count; rank++) {
        dsc_text_printf(out, "\n%4zu", rank);
        for (dsc_time_kind kind = 0; kind < DSC_TIME_KIND_COUNT; kind++)
            dsc_text_printf(out, " %14s", dsc_seconds_text(usage[rank].seconds[kind]).text);
    }
    dsc_text_add(out, "\n");
}

/* Jansson's functions take a NULL for any object, and then fail. */
static json_t *rank_json(const dsc_plan *plan, size_t number, const dsc_usage *usage) {
    const dsc_rank_timeline *rank = &plan->simulation.ranks[number];
    json_t *bytes = json_object(), *seconds = json_object(), *steps = json_object();
    for (dsc_memory_kind kind = 0; kind < DSC_MEMORY_KIND_COUNT; kind++)
        json_object_set_new(bytes, dsc_memory_kind_name(kind), json_integer(usage->bytes[kind]));
    for (dsc_time_kind kind = 0; kind < DSC_TIME_KIND_COUNT; kind++)
        json_object_set_new(seconds, dsc_time_kind_name(kind), json_real(usage->seconds[kind]));
    for (const dsc_timed_call *call = rank->calls.items; call < rank->calls.items + rank->calls.count; call++)
        if (dsc_call_step(rank, call))
            json_object_set_new(steps, dsc_call_step(rank, call), json_real(rank->functions[call->function].seconds));
    return json_pack("{s:I, s:I, s:f, s:f, s:o, s:o, s:o}", "rank", (json_int_t)number, "peak_bytes",
                     (json_int_t)plan->arena_bytes[number], "idle_s", plan->simulation.seconds - rank->busy, "busy_s",
                     rank->busy, "bytes", bytes, "seconds", seconds, "steps_s", steps);
}

static json_t *settings_json(const dsc_plan *plan) {
    const dsc_spec *spec = plan->spec;
    int64_t counts[2 * DSC_PP_LIMIT];
    dsc_plan_stage_layers(plan, counts);
    json_t *split = json_array();
    for (int64_t stage = 0; stage < dsc_layout_stages(&plan->options.layout); stage++)
        json_array_append_new(split, json_integer(counts[stage]));
    return json_pack(
        "{s:s, s:s, s:I, s:I, s:I, s:I, s:I, s:s, s:I, s:I, s:s, s:I, s:o, s:f, s:s?, s:b, s:b, s:I, s:b}", "cluster",
        plan->assumptions.cluster->name, "precision", dsc_precision_name(plan->options.precision), "pp",
        (json_int_t)spec->parallel.pp, "dp", (json_int_t)spec->parallel.dp, "cp", (json_int_t)spec->parallel.cp, "tp",
        (json_int_t)spec->parallel.tp, "ep", (json_int_t)spec->parallel.ep, "schedule",
        dsc_schedule_name(spec->compile.schedule), "micro_batch", (json_int_t)spec->train.micro_batch, "micro_batches",
        (json_int_t)plan->micro_batches, "recompute", recompute_name(plan->options.recompute), "comm_sms",
        (json_int_t)spec->compile.comm_sms, "stage_layers", split, "imbalance", plan->assumptions.imbalance, "arch",
        *plan->target.arch ? plan->target.arch : NULL, "wgmma", plan->target.wgmma, "deterministic",
        spec->compile.deterministic, "ep_chunks",
        (json_int_t)(plan->options.layout.network_stream ? spec->compile.ep_chunks : 1), "ep_slabs",
        spec->compile.ep_slabs);
}

json_t *dsc_reserved_json(const dsc_reserved *reserved) {
    return json_pack("{s:I, s:I, s:I, s:I}", "total", (json_int_t)reserved->total, "context",
                     (json_int_t)reserved->context, "nccl", (json_int_t)reserved->nccl, "scratch",
                     (json_int_t)reserved->scratch);
}

static json_t *nccl_sms_json(const dsc_plan *plan) {
    const dsc_comm_sms sms = plan->target.kind == DSC_TARGET_CUDA ? plan->comm_sms : (dsc_comm_sms){.taken = 0};
    json_t *all = json_pack("{s:I}", "taken", (json_int_t)sms.taken);
    for (dsc_stream stream = DSC_STREAM_PIPELINE; stream < DSC_STREAM_COUNT; stream++)
        if (stream != DSC_STREAM_NETWORK || plan->options.layout.network_stream)
            json_object_set_new(all, dsc_stream_name(stream), json_integer(sms.channels[stream]));
    return all;
}

json_t *dsc_fallbacks_json(const dsc_fallback_notices *fallbacks) {
    json_t *all = json_array();
    for (size_t i = 0; i < fallbacks->count; i++) {
        const dsc_fallback_notice *notice = &fallbacks->items[i];
        json_array_append_new(all, json_pack("{s:s, s:I, s:s, s:s, s:s}", "cause", notice->name, "kernels",
                                             (json_int_t)notice->kernels, "op", dsc_node_name(notice->op), "scope",
                                             notice->op->site.scope, "message", notice->message));
    }
    return all;
}

dsc_status dsc_print_summary_json(const dsc_plan *plan, const dsc_usage *usage, dsc_text *out, dsc_error *err) {
    dsc_parameter_counts counts;
    DSC_TRY(dsc_count_parameters(plan->spec, &counts, err));
    const totals t = totals_of(plan);
    dsc_text advice = {.arena = out->arena};
    if (!dsc_plan_fits(plan)) advise(plan, usage, &advice);
    json_t *ranks = json_array();
    for (size_t rank = 0; rank < plan->simulation.rank_count; rank++)
        json_array_append_new(ranks, rank_json(plan, rank, &usage[rank]));
    json_t *all = json_pack(
        "{s:b, s:I, s:I, s:I, s:f, s:f, s:f, s:f, s:f, s:b, s:I, s:I, s:s?, s:f, s:o, s:o, s:o, s:o, s:o}", "simulated",
        true, "parameters", (json_int_t)counts.parameters, "mtp_parameters", (json_int_t)counts.mtp_parameters,
        "active_parameters", (json_int_t)counts.active_parameters, "step_s", plan->verdict.seconds, "tokens_per_s",
        t.tokens_per_s, "tokens_per_s_per_gpu", t.tokens_per_s / t.ranks, "gpu_hours_per_trillion_tokens",
        t.gpu_hours_per_trillion, "mfu", t.mfu, "fits", dsc_plan_fits(plan), "memory_limit_bytes",
        (json_int_t)plan->reserved.limit, "fullest_rank", (json_int_t)plan->fullest, "advice",
        advice.length ? advice.data : NULL, "portable_share", plan->portable_share, "fallbacks",
        dsc_fallbacks_json(&plan->fallbacks), "reserved_bytes", dsc_reserved_json(&plan->reserved), "nccl_sms",
        nccl_sms_json(plan), "settings", settings_json(plan), "ranks", ranks);
    dsc_json_set(&all, "kernel_rates", dsc_json_string(rates_source(plan)));
    dsc_json_set(&all, "mma_sync_share", json_real(plan->mma_sync_share));
    dsc_json_set(&all, "slow_path",
                 plan->rounds
                     ? json_pack("{s:I, s:f}", "rounds", (json_int_t)plan->rounds, "attempt_s", plan->attempt_seconds)
                     : json_null());
    dsc_json_print(all, out);
    dsc_text_add(out, "\n");
    return dsc_text_status(out, err);
}
