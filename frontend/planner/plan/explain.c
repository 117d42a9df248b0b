/* plan --explain: what the passes decided, read from the program that they left. */
#include "frontend/planner/plan/resharding.h"
#include "frontend/planner/plan/summary.h"
#include "frontend/spec/keys.h"
#include "passes/list.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_OPS_SHOWN = 6, MAX_SEGMENTS_SHOWN = 24, SMALL_SHARE = 500 };

dsc_status dsc_explain_pass(void *context, const char *pass, const dsc_module *module, dsc_error *err) {
    const dsc_pass *row;
    DSC_TRY(dsc_find_pass(pass, &row, err));
    size_t count = module->program ? 0 : module->graph.nodes.count;
    for (size_t rank = 0; module->program && rank < module->program_count; rank++)
        for (size_t f = 0; f < dsc_program_function_count(&module->program[rank]); f++)
            count += dsc_program_function(&module->program[rank], f)->count;
    dsc_text_printf(context, "  %-15s %7zu %-13s %s\n", pass, count, module->program ? "instructions" : "nodes",
                    row->summary);
    return DSC_OK;
}

static void explain_partition(const dsc_plan *plan, dsc_text *out) {
    const int64_t stages = dsc_layout_stages(&plan->options.layout);
    if (stages == 1) return;
    int64_t counts[2 * DSC_PP_LIMIT];
    double seconds[2 * DSC_PP_LIMIT] = {0};
    dsc_plan_stage_layers(plan, counts);
    for (size_t i = 0; i < plan->regions.count; i++) {
        const dsc_site *site = &plan->regions.items[i].nodes[0]->site;
        if (dsc_phase_repeats(site->phase)) seconds[site->stage] += plan->kernel_seconds[i];
    }
    dsc_text_printf(out,
                    "\npartition: the cut %s. The last stage also has the head and MTP\n  stage  layers  kernels of a "
                    "micro-batch\n",
                    plan->options.stage_layers ? "is --stage-layers" : "gives the busiest rank least to do");
    for (int64_t stage = 0; stage < stages; stage++)
        dsc_text_printf(out, "  %5" PRId64 "  %6" PRId64 "  %s\n", stage, counts[stage],
                        dsc_seconds_text(seconds[stage]).text);
}

/* The last main layer stands for the rest. */
static bool is_shown(const dsc_plan *plan, const dsc_node *node) {
    return dsc_node_layer(node) == plan->options.layers - 1 && dsc_phase_repeats(node->site.phase);
}

static void explain_choice(const dsc_pass_options *options, bool was_searched, dsc_text *out) {
    static const char *const rules[] = {
        [DSC_RECOMPUTE_NONE] = "none saves all that the backward reads",
        [DSC_RECOMPUTE_PAPER] = "paper saves what matmuls, attention and transfers made, but not a latent's widening",
        [DSC_RECOMPUTE_FULL] = "full saves only each layer's input and its routing",
        [DSC_RECOMPUTE_AUTO] = "a value is saved if that is cheaper than making it again"};
    dsc_text_printf(out, "\nrecompute: %s", rules[options->recompute]);
    if (options->recompute == DSC_RECOMPUTE_AUTO)
        dsc_text_printf(out, ", where saving a byte costs as much as moving %g", options->memory_price + 1);
    dsc_text_add(out, was_searched ? ". Of auto's choices, that does best in this memory\n" : "\n");
}

static void explain_saved_activations(const dsc_plan *plan, dsc_text *out) {
    const dsc_node_list *nodes = &plan->module.graph.nodes;
    bool *is_saved = DSC_NEW(out->arena, bool, nodes->count);
    out->failed |= !is_saved;
    for (size_t i = 0; is_saved && i < nodes->count; i++)
        for (size_t k = 0; k < nodes->items[i]->input_count && nodes->items[i]->site.phase > DSC_PHASE_FORWARD; k++) {
            const dsc_node *input = nodes->items[i]->inputs[k];
            is_saved[input->id] =
                input->site.phase == DSC_PHASE_FORWARD && !dsc_node_is(input, DSC_NAMED | DSC_IN_PLACE);
        }
    explain_choice(&plan->options,
                   plan->spec->compile.recompute == DSC_RECOMPUTE_AUTO && plan->spec->compile.searches_price, out);
    double total = 0, small = 0;
    for (size_t i = 0; is_saved && i < nodes->count; i++)
        if ((is_saved[i] &= is_shown(plan, nodes->items[i]))) total += (double)dsc_type_bytes(&nodes->items[i]->type);
    const double tokens = (double)(plan->spec->train.micro_batch * plan->spec->train.seq_len) /
                          (double)dsc_group_size(&plan->options.layout, DSC_GROUP_MODEL); /* on one rank */
    dsc_text_printf(out, "  Layer %" PRId64 " saves %s for a micro-batch, or %.0f bytes a token:\n",
                    plan->options.layers - 1, dsc_bytes_text(total).text, total / tokens);
    for (size_t i = 0; is_saved && i < nodes->count; i++) {
        const dsc_node *node = nodes->items[i];
        const double bytes = is_saved[i] ? (double)dsc_type_bytes(&node->type) : 0;
        if (bytes * SMALL_SHARE < total)
            small += bytes;
        else
            dsc_text_printf(out, "  %11s  %-52s %s\n", dsc_bytes_text(bytes).text, dsc_node_label(node).text,
                            dsc_type_str(&node->type).text);
    }
    dsc_text_printf(out, "  %11s  in smaller values\n", dsc_bytes_text(small).text);
}

static void print_ops(const dsc_region *region, dsc_text *out) {
    bool is_named[DSC_OP_COUNT] = {0};
    int shown = 0;
    for (size_t i = 0; i < region->node_count; i++) {
        const dsc_node *node = region->nodes[i];
        if (is_named[node->op] ||
            (dsc_node_is(node, DSC_VIEW) && region->node_count > 1 && (shown || i + 1 < region->node_count)))
            continue;
        is_named[node->op] = true;
        if (shown++ < MAX_OPS_SHOWN) dsc_text_printf(out, " %s", dsc_node_name(node));
    }
    if (shown > MAX_OPS_SHOWN) dsc_text_add(out, " ...");
}

static void print_origin(const dsc_launch_origin *origin, dsc_text *out) {
    dsc_text_printf(out, " %s", origin->kernel->title);
    if (origin->number != origin->kernel->id) dsc_text_printf(out, ", launch %" PRIu32, origin->number);
    dsc_print_launch_lines(origin, out);
}

static void explain_fusion(const dsc_plan *plan, dsc_text *out) {
    dsc_kernel_identities kernels;
    out->failed |= dsc_identify_kernels(out->arena, &plan->regions, plan->rounds, &kernels, &(dsc_error){""}) != DSC_OK;
    if (out->failed) return;
    dsc_text_printf(out,
                    "\nfuse: the kernels of layer %" PRId64
                    ", and why each one's largest result goes to memory\n  %-8s %9s %10s %4s\n",
                    plan->options.layers - 1, "phase", "time", "moves", "ops");
    size_t count = 0;
    double seconds[2] = {0};
    for (size_t i = 0; i < plan->regions.count; i++) {
        const dsc_region *region = &plan->regions.items[i];
        if (!is_shown(plan, region->nodes[region->node_count - 1])) continue;
        const dsc_node *largest = NULL;
        for (size_t k = 0; k < region->node_count; k++)
            if (region->nodes[k]->note &&
                (!largest || dsc_type_bytes(&region->nodes[k]->type) > dsc_type_bytes(&largest->type)))
                largest = region->nodes[k];
        dsc_text_printf(out, "  %-8s %9s %10s %4zu ", dsc_phase_name(region->nodes[0]->site.phase),
                        dsc_seconds_text(plan->kernel_seconds[i]).text, dsc_bytes_text(plan->works[i].bytes).text,
                        region->node_count);
        print_origin(&kernels.launches.items[i], out);
        dsc_text_printf(out, "\n%37s", "");
        print_ops(region, out);
        dsc_text_printf(out, ": %s\n", largest ? largest->note : "it is a result");
        seconds[plan->works[i].kind == DSC_WORK_MEMORY] += plan->kernel_seconds[i];
        count++;
    }
    dsc_text_printf(out, "  %zu kernels: %s of matmuls and attention, and %s of others\n", count,
                    dsc_seconds_text(seconds[0]).text, dsc_seconds_text(seconds[1]).text);
}

static void explain_overlap(const dsc_plan *plan, dsc_text *out) {
    const size_t number = dsc_busiest_rank(&plan->simulation);
    const dsc_rank_timeline *rank = &plan->simulation.ranks[number];
    dsc_text_printf(
        out, "\nschedule and overlap: the steps of pipeline rank %zu, the busiest\n  %-8s %6s %10s %10s %14s %10s\n",
        number, "step", "runs", "takes", "kernels", "expert traffic", "not hidden");
    for (size_t f = 0; f < dsc_program_function_count(rank->program); f++) {
        const char *name = NULL;
        size_t runs = 0;
        for (const dsc_timed_call *call = rank->calls.items; call < rank->calls.items + rank->calls.count; call++)
            if (call->function == f && (name = dsc_call_step(rank, call))) runs++;
        const dsc_function_timing *timing = &rank->functions[f];
        if (name)
            dsc_text_printf(out, "  %-8s %6zu %10s %10s %14s %10s\n", name, runs,
                            dsc_seconds_text(timing->seconds).text, dsc_seconds_text(timing->busy).text,
                            dsc_seconds_text(dsc_expert_seconds(timing->moving)).text,
                            dsc_seconds_text(dsc_expert_seconds(timing->waiting)).text);
    }
}

static void print_call(const dsc_rank_timeline *rank, const dsc_timed_call *call, dsc_text *out) {
    dsc_step step;
    if (dsc_step_of_call(rank, call, &step))
        dsc_print_step(&rank->program->layout, &step, out);
    else
        dsc_text_add(out, dsc_program_function_name(rank->program, call->function));
}

/* A segment is the part of the path that stays on one rank. */
typedef struct {
    size_t rank, steps;
    const dsc_timed_call *first, *last;
} segment;

static void explain_path(const dsc_simulation *simulation, dsc_text *out) {
    dsc_path path = {0};
    DSC_LIST(segment) segments = {0};
    out->failed |= !dsc_critical_path(out->arena, simulation, &path);
    double in_steps = 0;
    for (size_t i = path.count; i-- > 0 && !out->failed;) {
        const size_t number = (size_t)path.items[i].rank;
        const dsc_rank_timeline *rank = &simulation->ranks[number];
        const dsc_timed_call *call = &rank->calls.items[path.items[i].call];
        const bool is_step = dsc_call_step(rank, call);
        if (call->invocation && !is_step) continue;
        if (is_step) in_steps += call->time.end - call->time.start;
        segment *current = segments.count ? &segments.items[segments.count - 1] : NULL;
        if (current && current->rank == number)
            *current = (segment){number, current->steps + is_step, current->first, call};
        else
            out->failed |= !DSC_PUSH(out->arena, segments, (segment){number, is_step, call, call});
    }
    dsc_text_printf(
        out, "\nthe critical path: %s in steps, and %s in pipeline transfers and the optimizer\n  %10s %10s %5s %6s\n",
        dsc_seconds_text(in_steps).text, dsc_seconds_text(simulation->seconds - in_steps).text, "from", "to", "rank",
        "steps");
    for (size_t i = 0; i < segments.count; i++) {
        const segment *l = &segments.items[i];
        if (i >= MAX_SEGMENTS_SHOWN / 2 && i + MAX_SEGMENTS_SHOWN / 2 < segments.count) {
            if (i == MAX_SEGMENTS_SHOWN / 2)
                dsc_text_printf(out, "  and %zu more changes of rank\n", segments.count - MAX_SEGMENTS_SHOWN);
            continue;
        }
        dsc_text_printf(out, "  %10s %10s %5zu %6zu  ", dsc_seconds_text(l->first->time.start).text,
                        dsc_seconds_text(l->last->time.end).text, l->rank, l->steps);
        print_call(&simulation->ranks[l->rank], l->first, out);
        if (l->last != l->first) {
            dsc_text_add(out, " to ");
            print_call(&simulation->ranks[l->rank], l->last, out);
        }
        dsc_text_add(out, "\n");
    }
}

void dsc_explain_plan(const dsc_plan *plan, dsc_text *out) {
    explain_partition(plan, out);
    dsc_explain_resharding(&plan->module.graph, out);
    explain_saved_activations(plan, out);
    explain_fusion(plan, out);
    explain_overlap(plan, out);
    explain_path(&plan->simulation, out);
}
