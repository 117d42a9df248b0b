#include "frontend/planner/plan/resharding.h"

#include "frontend/planner/plan/summary.h"
#include "ir/support/numbers.h"

#include <string.h>

/* Layers repeat, so collectives that differ only in where they are share a row. */
typedef struct {
    const dsc_node *first;
    size_t count;
} row;

/* The larger of what a rank gives and what it gets. */
static int64_t bytes_of(const dsc_node *collective) {
    int64_t bytes = dsc_type_bytes(&collective->type);
    for (size_t k = 0; k < collective->input_count; k++)
        bytes = dsc_max(bytes, dsc_type_bytes(&collective->inputs[k]->type));
    return bytes;
}

static bool are_alike(const dsc_node *a, const dsc_node *b) {
    return a->op == b->op && a->site.phase == b->site.phase && dsc_node_group(a) == dsc_node_group(b) &&
           bytes_of(a) == bytes_of(b) && !strcmp(a->note, b->note);
}

static void print_row(const row *r, dsc_text *out) {
    const dsc_node *node = r->first;
    const char *name = dsc_node_text(dsc_node_origin(node->inputs[0]), DSC_ATTR_NAME);
    dsc_text_printf(out, "  %-8s %5zu  %-14s %-15s %10s  %s, first in %s\n", dsc_phase_name(node->site.phase), r->count,
                    dsc_node_name(node), dsc_group_str(dsc_node_group(node)).text,
                    dsc_bytes_text((double)bytes_of(node)).text, node->note, *name ? name : node->site.scope);
}

void dsc_explain_resharding(const dsc_graph *graph, dsc_text *out) {
    DSC_LIST(row) rows = {0};
    for (size_t i = 0; i < graph->nodes.count && !out->failed; i++) {
        const dsc_node *node = graph->nodes.items[i];
        if (!dsc_node_is(node, DSC_TRANSFER) || !node->note || !dsc_node_group(node)) continue;
        size_t at = 0;
        while (at < rows.count && !are_alike(rows.items[at].first, node)) at++;
        if (at < rows.count)
            rows.items[at].count++;
        else
            out->failed |= !DSC_PUSH(out->arena, rows, (row){node, 1});
    }
    if (!rows.count) return;
    dsc_text_printf(out,
                    "\nsharding: the collectives that its changes cause, over all stages, and the bytes of each on a "
                    "rank\n  %-8s %5s  %-14s %-15s %10s  %s\n",
                    "phase", "count", "collective", "group", "bytes", "cause");
    for (size_t i = 0; i < rows.count; i++) print_row(&rows.items[i], out);
}
