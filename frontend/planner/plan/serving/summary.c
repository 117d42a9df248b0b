#include "frontend/planner/plan/serving/summary.h"

#include "frontend/planner/plan/summary.h"

#include <inttypes.h>

const char *dsc_unit_name(const dsc_serving_unit *unit) {
    static const char *const names[] = {
        [DSC_ALL_PHASES] = "all", [DSC_ONLY_PREFILL] = "prefill", [DSC_NO_PREFILL] = "decode"};
    return names[unit->spec.generate.phases];
}

/* Adds to a list of what would help, if it does. */
static void offer_advice(dsc_text *out, const char **separator, bool helps, const char *advice) {
    if (!helps) return;
    dsc_text_printf(out, "%s%s", *separator, advice);
    *separator = "; ";
}

void dsc_advise_on_unit(const dsc_serving_unit *unit, dsc_text *out) {
    const dsc_serving_memory *memory = &unit->memory;
    const dsc_spec *spec = &unit->spec;
    const bool prefills = spec->generate.phases == DSC_ONLY_PREFILL;
    const int64_t over = unit->module.program->arena_bytes - unit->reserved.limit;
    const int64_t passing = memory->bytes[DSC_SERVING_ROUTED_BUFFERS] + memory->bytes[DSC_SERVING_ACTIVATIONS];
    dsc_text_printf(out, "A rank%s is %s over. What would help: ", prefills ? " that prefills" : "",
                    dsc_bytes_text((double)over).text);
    const char *separator = "";
    if (memory->max_cache_tokens >= spec->train.seq_len) {
        dsc_text_printf(out, "--%scache-tokens %" PRId64, prefills ? "prefill-" : "", memory->max_cache_tokens);
        separator = "; ";
    }
    offer_advice(out, &separator, memory->bytes[DSC_SERVING_CACHE] > over && !spec->generate.cache_tokens,
                 "a smaller --batch or --seq-len");
    offer_advice(out, &separator, passing > over && unit->prefill_rows, "a smaller --prefill-tokens");
    offer_advice(out, &separator, spec->compile.precision != DSC_PRECISION_FP8, "a lower --precision");
    offer_advice(out, &separator, spec->model.survey.experts.count,
                 prefills ? "a larger --prefill-ep" : "a larger --ep");
    offer_advice(out, &separator, true, prefills ? "a larger --prefill-tp." : "a larger --tp.");
}

static void print_flags(const dsc_serving_plan *plan, dsc_text *out) {
    const dsc_serving_unit *unit = &plan->units[0];
    const dsc_parallel_spec *parallel = &unit->spec.parallel;
    const dsc_generate_spec *generate = &unit->spec.generate;
    dsc_text_printf(out, "--dp %" PRId64, parallel->dp);
    if (parallel->cp > 1) dsc_text_printf(out, " --cp %" PRId64, parallel->cp);
    dsc_text_printf(out, " --tp %" PRId64 " --ep %" PRId64, parallel->tp, parallel->ep);
    if (generate->expert_slots) dsc_text_printf(out, " --expert-slots %" PRId64, generate->expert_slots);
    dsc_text_printf(
        out, " --seq-len %" PRId64 " --batch %" PRId64 " --cache-tokens %" PRId64 " --prefill-tokens %" PRId64,
        unit->spec.train.seq_len, unit->memory.slots, unit->memory.cache_tokens, dsc_prefill_unit(plan)->prefill_rows);
    if (generate->prefill_ranks)
        dsc_text_printf(out, " --prefill-ranks %" PRId64 " --prefill-tp %" PRId64 " --prefill-ep %" PRId64,
                        generate->prefill_ranks, generate->prefill_tp, generate->prefill_ep);
    if (generate->prefill_ranks && generate->prefill_expert_slots)
        dsc_text_printf(out, " --prefill-expert-slots %" PRId64, generate->prefill_expert_slots);
    if (generate->prefill_ranks && generate->prefill_cache_tokens)
        dsc_text_printf(out, " --prefill-cache-tokens %" PRId64, generate->prefill_cache_tokens);
    if (generate->route_shared) dsc_text_add(out, " --route-shared");
    dsc_text_add(out, plan->workload.speculates ? " --speculate\n" : "\n");
}

static void print_workload(const dsc_serving_plan *plan, dsc_text *out) {
    const dsc_serving_unit *unit = &plan->units[0];
    const dsc_workload *workload = &plan->workload;
    dsc_text_printf(out,
                    "Workload     prompts of %" PRId64 " tokens and answers of %" PRId64 "; %" PRId64
                    " at once in a replica%s\n",
                    workload->prompt_tokens, workload->answer_tokens, unit->requests,
                    unit->requests < unit->memory.slots ? ", since its cache holds no more" : "");
    dsc_text_printf(out, "Rates        of kernels are %s\n", plan->assumptions.cluster->rates_source);
    if (workload->speculates)
        dsc_text_printf(out, "Drafts       %g%% are accepted: an assumption, which --acceptance sets\n",
                        100 * workload->acceptance);
}

static void print_latency(const dsc_serving_plan *plan, dsc_text *out) {
    dsc_text_printf(out, "First token  %s with no queue, of which %" PRId64 " call%s of prefill %s %s",
                    dsc_seconds_text(plan->first_token_seconds).text, plan->prefill_calls,
                    plan->prefill_calls == 1 ? "" : "s", plan->prefill_calls == 1 ? "takes" : "take",
                    dsc_seconds_text(plan->prefill_seconds).text);
    if (plan->unit_count > 1)
        dsc_text_printf(out, " and the cache's transfer %s", dsc_seconds_text(plan->transfer_seconds).text);
    if (plan->loaded_first_token_seconds > plan->first_token_seconds)
        dsc_text_printf(out, "; %s while others decode", dsc_seconds_text(plan->loaded_first_token_seconds).text);
    dsc_text_printf(out, "\nEach token   %s, or %.4g tokens/s for a request",
                    dsc_seconds_text(plan->token_seconds).text, 1 / plan->token_seconds);
    if (plan->loaded_token_seconds > plan->token_seconds)
        dsc_text_printf(out, "; %s while others prefill", dsc_seconds_text(plan->loaded_token_seconds).text);
    dsc_text_add(out, "\n");
}

static void print_rate(const dsc_serving_plan *plan, const char *label, const char *tokens, double rate, int64_t ranks,
                       dsc_text *out) {
    const double each = rate / (double)ranks;
    dsc_text_printf(out, "%-12s %.*f %s tokens/s, which is %.*f a %s", label, rate < 100, rate, tokens, each < 100,
                    each, plan->assumptions.cluster->is_cpu ? "rank" : "GPU");
}

static void print_throughput(const dsc_serving_plan *plan, dsc_text *out) {
    const bool is_split = plan->unit_count > 1;
    print_rate(plan, "Decoding", "new", plan->decode_rate, plan->units[0].ranks, out);
    dsc_text_add(out, is_split ? " that decodes\n" : ", if the ranks only decode\n");
    print_rate(plan, "Prefill", "prompt", plan->prefill_rate, dsc_prefill_unit(plan)->ranks, out);
    dsc_text_add(out, is_split ? " that prefills\n" : ", if they only prefill\n");
    print_rate(plan, "Together", "new", plan->output_rate, plan->ranks, out);
    dsc_text_add(out, !plan->is_bound_by_prefill ? "\n"
                      : is_split                 ? "; more --prefill-ranks would fill the batch\n"
                                                 : "; a larger --prefill-tokens would fill the batch\n");
}

static void print_memory(const dsc_serving_unit *unit, dsc_text *out) {
    const dsc_serving_memory *memory = &unit->memory;
    const dsc_generate_phases phases = unit->spec.generate.phases;
    dsc_text_printf(out, "\nMemory       %s of %s on each rank%s: %s\n             ",
                    dsc_bytes_text((double)unit->module.program->arena_bytes).text,
                    dsc_bytes_text((double)unit->reserved.limit).text,
                    phases == DSC_ALL_PHASES     ? ""
                    : phases == DSC_ONLY_PREFILL ? " that prefills"
                                                 : " that decodes",
                    dsc_unit_fits(unit) ? "it fits" : "it DOES NOT FIT");
    for (dsc_serving_memory_kind kind = 0; kind < DSC_SERVING_MEMORY_KIND_COUNT; kind++)
        dsc_text_printf(out, "%s%s %s", kind ? ", " : "", dsc_key_words(dsc_serving_memory_name(kind)).text,
                        dsc_bytes_text((double)memory->bytes[kind]).text);
    dsc_text_add(out, "\n");
    if (unit->reserved.context) {
        dsc_text_add(out, "Reserved     ");
        dsc_print_reserved(&unit->reserved, unit->conditions.cluster, out);
    }
    dsc_text_printf(out,
                    "Cache        %s a token. There is room for %" PRId64 " tokens, or for --batch %" PRId64
                    " at the whole context\n",
                    dsc_bytes_text((double)memory->token_bytes).text, memory->max_cache_tokens, memory->max_batch);
    if (dsc_unit_fits(unit)) return;
    dsc_text_add(out, "\n");
    dsc_advise_on_unit(unit, out);
    dsc_text_add(out, "\n");
}

static void print_phases(const dsc_serving_plan *plan, dsc_text *out) {
    dsc_text_printf(out, "\n%-8s %10s", "phase", "one call");
    for (dsc_serving_time_kind kind = 0; kind < DSC_SERVING_TIME_KIND_COUNT; kind++)
        dsc_text_printf(out, " %14s", dsc_key_words(dsc_serving_time_name(kind)).text);
    for (dsc_phase phase = DSC_PHASE_PREFILL; phase <= DSC_PHASE_DRAFT; phase++) {
        const dsc_phase_time *time = &dsc_unit_of_phase(plan, phase)->phases[phase];
        if (!time->kernels) continue;
        dsc_text_printf(out, "\n%-8s %10s", dsc_phase_name(phase), dsc_seconds_text(time->seconds).text);
        for (dsc_serving_time_kind kind = 0; kind < DSC_SERVING_TIME_KIND_COUNT; kind++)
            dsc_text_printf(out, " %14s", dsc_seconds_text(time->parts[kind]).text);
    }
    dsc_text_add(out, "\n");
}

void dsc_print_serving(const dsc_serving_plan *plan, dsc_text *out) {
    dsc_text_printf(out, "Simulated serving on %" PRId64 " x %s, in %s\n", plan->ranks, plan->assumptions.cluster->name,
                    dsc_precision_name(plan->units[0].spec.compile.precision));
    print_flags(plan, out);
    dsc_text_add(out, "\n");
    print_workload(plan, out);
    print_latency(plan, out);
    print_throughput(plan, out);
    for (size_t i = 0; i < plan->unit_count; i++) print_memory(&plan->units[i], out);
    print_phases(plan, out);
}
