/* How many layers each stage gets: as the user says, or so that the busiest rank has least to do. */
#include "ir/cost.h"
#include "passes/partition/steps.h"

#include <inttypes.h>
#include <math.h>

enum { BISECTIONS = 60 };

typedef struct {
    double *layers, tail; /* the tail is what follows the layers: the head and MTP */
    int64_t layer_count, stages;
    double *loads; /* scratch, by stage */
} costs;

/* Fusion leaves about one pass over memory for each rounding. The last term breaks ties between stages with neither. */
static double seconds_of(const dsc_node *node) {
    const dsc_cluster *cluster = &dsc_typical_cluster;
    const dsc_work work = dsc_node_work(node);
    if (work.flops > 0) return dsc_node_flops(node) / dsc_work_rate(cluster, &work);
    const bool rounds = node->op == DSC_OP_CAST || node->op == DSC_OP_QUANTIZE;
    return ((rounds ? work.bytes / 2 : 0) + 1) / cluster->memory_rate;
}

/* Fills stages from the last, each as far as `limit` allows while every earlier one can still have a layer. */
static bool fits(const costs *c, double limit, int64_t *stage_of) {
    int64_t left = c->layer_count;
    for (int64_t stage = c->stages - 1; stage >= 0; stage--) {
        double load = stage == c->stages - 1 ? c->tail : 0;
        const int64_t before = left;
        while (left > stage && load + c->layers[left - 1] <= limit) {
            load += c->layers[--left];
            stage_of[left] = stage;
        }
        if (load > limit || (left == before && stage < c->stages - 1)) return false;
    }
    return left == 0;
}

/* Sums the ranks' loads to a power that lets the busiest decide, and gives that rank's first stage. */
static double unevenness(const costs *c, const int64_t *counts, int64_t *busiest) {
    for (int64_t stage = 0, layer = 0; stage < c->stages; stage++) {
        c->loads[stage] = stage == c->stages - 1 ? c->tail : 0;
        for (int64_t i = 0; i < counts[stage]; i++) c->loads[stage] += c->layers[layer++];
    }
    double sum = 0, most = 0;
    for (int64_t stage = 0; stage < c->stages / 2; stage++) {
        const double load = c->loads[stage] + c->loads[c->stages - 1 - stage];
        if (load > most) most = load, *busiest = stage;
        sum += pow(load, 8);
    }
    return sum;
}

/* Moves one layer away from the busiest rank, if that helps. Late stages are tried first: they keep the fewest
 * micro-batches. */
static bool relieve_busiest(const costs *c, int64_t *counts) {
    int64_t busiest = 0, unused, best_from = -1, best_to = 0;
    double least = unevenness(c, counts, &busiest);
    const int64_t givers[] = {busiest, c->stages - 1 - busiest};
    for (const int64_t *from = givers; from < givers + DSC_COUNT(givers); from++)
        for (int64_t to = c->stages - 1; to >= 0 && counts[*from] > (*from < c->stages - 1); to--) {
            counts[*from]--, counts[to]++;
            const double own = unevenness(c, counts, &unused);
            if (own < 0.99 * least) least = own, best_from = *from, best_to = to;
            counts[*from]++, counts[to]--;
        }
    if (best_from >= 0) counts[best_from]--, counts[best_to]++;
    return best_from >= 0;
}

/* A rank with two stages works on them in turn, so it is their sum that must be even. */
static bool even_out_ranks(costs *c, int64_t *stage_of, dsc_arena *scratch) {
    int64_t *counts = DSC_NEW(scratch, int64_t, (size_t)c->stages);
    c->loads = DSC_NEW(scratch, double, (size_t)c->stages);
    if (!counts || !c->loads) return false;
    for (int64_t layer = 0; layer < c->layer_count; layer++) counts[stage_of[layer]]++;
    while (relieve_busiest(c, counts)) continue;
    for (int64_t stage = 0, layer = 0; stage < c->stages; stage++)
        for (int64_t i = 0; i < counts[stage]; i++) stage_of[layer++] = stage;
    return true;
}

static dsc_status follow_user(const dsc_pass_options *options, int64_t stages, int64_t *stage_of, dsc_error *err) {
    int64_t layer = 0;
    for (int64_t stage = 0; stage < stages; stage++)
        for (int64_t i = 0; i < options->stage_layers[stage]; i++, layer++)
            if (layer < options->layers) stage_of[layer] = stage;
    if (layer == options->layers) return DSC_OK;
    return dsc_reject(err, DSC_NOWHERE, "the stages have %" PRId64 " layers, but the graph has %" PRId64, layer,
                      options->layers);
}

dsc_status dsc_choose_stages(const dsc_graph *graph, const dsc_pass_options *options, int64_t *stage_of,
                             dsc_arena *scratch, dsc_error *err) {
    costs c = {DSC_NEW(scratch, double, (size_t)options->layers + 1), .layer_count = options->layers,
               .stages = dsc_layout_stages(&options->layout)};
    if (!c.layers) return dsc_no_memory(err);
    if (options->stage_layers) return follow_user(options, c.stages, stage_of, err);
    if (c.layer_count < c.stages - 1)
        return dsc_reject(err, DSC_NOWHERE,
                          "%" PRId64 " stages need at least %" PRId64 " layers, but there are %" PRId64, c.stages,
                          c.stages - 1, c.layer_count);
    double low = 0, high = 0;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const dsc_node *node = graph->nodes.items[i];
        if (!dsc_phase_repeats(node->site.phase)) continue;
        const int64_t layer = dsc_node_layer(node);
        const double cost = seconds_of(node);
        *(layer >= 0 && layer < c.layer_count ? &c.layers[layer] : &c.tail) += cost;
        high += 2 * cost;
    }
    for (int i = 0; i < BISECTIONS; i++) {
        const double middle = (low + high) / 2;
        *(fits(&c, middle, stage_of) ? &high : &low) = middle;
    }
    fits(&c, high, stage_of);
    if (dsc_layout_chunks(&options->layout) == 2 && !even_out_ranks(&c, stage_of, scratch)) return dsc_no_memory(err);
    return DSC_OK;
}
