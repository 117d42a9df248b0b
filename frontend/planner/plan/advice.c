/* The estimates only order the advice, so they are rough. Each is for a doubling of the flag, or for going all the way
 * where that needs no more GPUs. */
#include "frontend/planner/plan/advice.h"

#include "frontend/spec/splits.h"
#include "ir/support/numbers.h"

static const double min_headroom = 1.1;

typedef struct {
    const char *text;
    bool applies;
    double bytes; /* that it frees */
} change;

/* The fraction of the rank's parameters that are routed experts'. */
static double expert_share(const dsc_program *program) {
    double experts = 0, others = 0;
    for (size_t i = 0; i < program->tensors.count; i++) {
        const dsc_tensor *tensor = &program->tensors.items[i];
        if (tensor->role != DSC_ROLE_WEIGHT || tensor->elsewhere) continue;
        const double elements = (double)dsc_type_elements(&tensor->type);
        if (tensor->by_expert)
            experts += elements / (double)program->layout.ep;
        else
            others += elements / (double)program->layout.tp;
    }
    return experts > 0 ? experts / (experts + others) : 0;
}

static int64_t max_experts(const dsc_spec *spec) {
    int64_t experts = 0;
    for (size_t i = 0; i < spec->model.survey.experts.count; i++)
        experts = dsc_max(experts, spec->model.survey.experts.items[i]);
    return experts;
}

static void print_by_bytes(change *changes, size_t count, dsc_text *out) {
    for (;;) {
        change *best = NULL;
        for (change *c = changes; c < changes + count; c++)
            if (c->applies && (!best || c->bytes > best->bytes)) best = c;
        if (!best) return;
        dsc_text_printf(out, "%s; ", best->text);
        best->applies = false;
    }
}

void dsc_print_advice(const dsc_plan *plan, const dsc_usage *fullest, dsc_text *out) {
    const dsc_spec *spec = plan->spec;
    const dsc_layout *layout = &plan->options.layout;
    const int64_t *bytes = fullest->bytes;
    const int64_t over = plan->peak_bytes - plan->reserved.limit, micro_batch = spec->train.micro_batch;
    const int64_t cp = spec->parallel.cp, tp = spec->parallel.tp, ep = layout->ep;

    /* If the weights and their state alone pass the limit, they must shrink first, so activations count for nothing. */
    const bool can_shrink = bytes[DSC_MEMORY_ACTIVATIONS] + bytes[DSC_MEMORY_TEMPORARIES] > over;
    const double saved = can_shrink ? (double)bytes[DSC_MEMORY_ACTIVATIONS] : 0;
    const double per_token = can_shrink ? saved + (double)bytes[DSC_MEMORY_TEMPORARIES] : 0;

    /* Any further GPUs divide `sharded`, which includes the summed gradients. Only ep, tp and pp divide the rest. */
    const int64_t summed = dsc_min(bytes[DSC_MEMORY_WEIGHTS], bytes[DSC_MEMORY_GRADIENTS]);
    const double sharded = (double)(bytes[DSC_MEMORY_WEIGHTS] + bytes[DSC_MEMORY_MOMENTS] + summed);
    const double replicated = (double)(bytes[DSC_MEMORY_GRADIENTS] - summed + bytes[DSC_MEMORY_WORKING_WEIGHTS]);
    const double of_experts = replicated * expert_share(&plan->module.program[plan->fullest]);
    const int64_t experts = max_experts(spec), max_ep = dsc_min(experts, layout->dp * cp * tp);

    const double headroom = spec->compile.routed_headroom;
    change changes[] = {
        {"--recompute auto", can_shrink && spec->compile.recompute < DSC_RECOMPUTE_FULL, saved},
        {"a smaller --micro-batch", can_shrink && micro_batch > 1, per_token * (1 - 1 / (double)micro_batch)},
        {"a lower --routed-headroom", can_shrink && ep > 1 && headroom > min_headroom,
         saved / 2 * (1 - min_headroom / headroom)},
        {"fusion", can_shrink && (plan->options.no_fuse || plan->options.no_inline), per_token / 2},
        {"a smaller --comm-sms", !spec->compile.memory_limit && plan->reserved.nccl / 2 > over,
         (double)plan->reserved.nccl / 2},
        {"a larger --cp", can_shrink && micro_batch == 1 && !dsc_check_splits(spec, 2 * cp, tp, true, NULL),
         (per_token + sharded) / 2},
        {"a larger --tp", !dsc_check_splits(spec, cp, 2 * tp, true, NULL),
         (per_token + sharded + replicated - of_experts) / 2},
        {"a larger --ep", ep < max_ep, ep < max_ep ? of_experts * (1 - (double)ep / (double)max_ep) : 0},
        {"a larger --ep, with more GPUs in a stage", ep >= max_ep && ep < experts, (of_experts + sharded) / 2},
        {"a larger --pp", dsc_layout_stages(layout) < plan->options.layers, (replicated + sharded) / 2},
        {"--schedule dualpipev, which holds each stage once", layout->schedule == DSC_SCHEDULE_DUALPIPE,
         replicated / 2},
        {"a larger --dp", bytes[DSC_MEMORY_WEIGHTS] + bytes[DSC_MEMORY_MOMENTS] > over / 2, sharded / 2},
    };
    dsc_text_add(out, "What would help: ");
    print_by_bytes(changes, DSC_COUNT(changes), out);
    dsc_text_add(out, "or dsc tune, which searches these.");
}
