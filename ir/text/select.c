/* Which nodes an excerpt shows. */
#include "ir/invariants.h"
#include "ir/node_hash.h"
#include "ir/support/table.h"
#include "ir/text/excerpt.h"

#include <ctype.h>
#include <string.h>

enum { MAX_SCOPES_LISTED = 16 };
enum { FEW_FOREIGN_NODES = 16 };      /* one kernel may sum the balance losses of dozens of layers */
enum { MAX_FOLDED_LAYERS = 1 << 16 }; /* IR text may number a layer higher, and that one is then always shown */

bool dsc_scope_is_within(const char *scope, const char *outer) {
    const size_t length = strlen(outer);
    return length && !strncmp(scope, outer, length) && (!scope[length] || scope[length] == '.');
}

/* Scopes that differ only in a final number, such as layer0 to layer60. */
typedef struct {
    dsc_bytes first, last;
} scope_series;

typedef DSC_LIST(scope_series *) series_list;

static bool is_before(dsc_bytes a, dsc_bytes b) {
    return a.size != b.size ? a.size < b.size : memcmp(a.data, b.data, a.size) < 0;
}

/* The scopes that start with the first `length` bytes of `prefix`, each cut at its next dot. */
static bool find_inner_scopes(const dsc_graph *graph, const char *prefix, size_t length, dsc_arena *scratch,
                              series_list *found) {
    dsc_table by_stem = {.arena = scratch};
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const char *scope = graph->nodes.items[i]->site.scope;
        if (strncmp(scope, prefix, length) != 0 || !scope[length]) continue;
        const dsc_bytes inner = {scope, length + strcspn(scope + length, ".")};
        size_t stem = inner.size;
        while (stem > length && isdigit((unsigned char)scope[stem - 1])) stem--;
        void **slot = dsc_table_slot(&by_stem, scope, stem);
        if (slot && !*slot) {
            *slot = dsc_arena_copy(scratch, &(scope_series){inner, inner}, 1, sizeof(scope_series));
            if (!DSC_PUSH(scratch, *found, *slot)) return false;
        }
        scope_series *series = slot ? *slot : NULL;
        if (!series) return false;
        if (is_before(inner, series->first)) series->first = inner;
        if (is_before(series->last, inner)) series->last = inner;
    }
    return true;
}

static void append_scopes(const series_list *scopes, dsc_error *err) {
    for (size_t i = 0; i < scopes->count && i < MAX_SCOPES_LISTED; i++) {
        const dsc_bytes first = scopes->items[i]->first, last = scopes->items[i]->last;
        dsc_error_append(err, "%s %.*s", i ? "," : "", (int)first.size, (const char *)first.data);
        if (is_before(first, last)) dsc_error_append(err, " to %.*s", (int)last.size, (const char *)last.data);
    }
    if (scopes->count > MAX_SCOPES_LISTED) dsc_error_append(err, " and more");
}

/* The nearest name would mislead: for "layer0.moe" it is another layer's MoE, when the user needs layer 0's FFN. */
dsc_status dsc_check_scope(const dsc_graph *graph, const char *scope, dsc_error *err) {
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (dsc_scope_is_within(graph->nodes.items[i]->site.scope, scope)) return DSC_OK;
    dsc_arena scratch = {0};
    series_list inner = {0};
    size_t length = strnlen(scope, DSC_LABEL_LIMIT) + 1; /* of the longest prefix that has scopes within it */
    bool fits = true;
    while (fits && !inner.count && length)
        if (!--length || scope[length - 1] == '.') fits = find_inner_scopes(graph, scope, length, &scratch, &inner);
    dsc_error_set(err, DSC_NOWHERE, "unknown scope '%.128s'; ", scope);
    if (length)
        dsc_error_append(err, "%.*s has", (int)length - 1, scope);
    else
        dsc_error_append(err, "%s", inner.count ? "the outermost scopes are" : "this IR has no scopes");
    if (fits) append_scopes(&inner, err);
    dsc_arena_release(&scratch);
    return fits ? DSC_BAD_INPUT : dsc_no_memory(err);
}

static bool start_excerpt(dsc_arena *arena, const dsc_graph *graph, dsc_excerpt *excerpt) {
    uint32_t last_kernel = 0;
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i]->kernel > last_kernel) last_kernel = graph->nodes.items[i]->kernel;
    *excerpt = (dsc_excerpt){.legend = "",
                             .has_node = DSC_NEW(arena, bool, graph->nodes.count),
                             .has_kernel = DSC_NEW(arena, bool, (size_t)last_kernel + 1),
                             .left_out = DSC_NEW(arena, uint32_t, (size_t)last_kernel + 1),
                             .kernel_limit = (size_t)last_kernel + 1,
                             .is_invariant = dsc_find_layer_invariants(graph, arena)};
    return excerpt->has_node && excerpt->has_kernel && excerpt->left_out && excerpt->is_invariant;
}

/* fuse repeats a window of memory before each kernel that reads it, and before simplify each layer has its own RoPE
 * tables, in a scope of no layer. */
static bool goes_with_readers(const dsc_excerpt *excerpt, const dsc_node *node, bool is_fused) {
    if (node->kernel || dsc_runs_no_kernel(node)) return false;
    return is_fused || (!excerpt->scope && excerpt->is_invariant[node->id] && dsc_node_layer(node) < 0);
}

static dsc_status finish_excerpt(dsc_arena *arena, const dsc_graph *graph, dsc_excerpt *excerpt, dsc_error *err) {
    enum { UNREAD, READ_ELSEWHERE, READ_HERE };
    const bool is_fused = dsc_graph_is_fused(graph);
    uint8_t *reads = DSC_NEW(arena, uint8_t, graph->nodes.count);
    if (!reads) return dsc_no_memory(err);
    for (size_t i = graph->nodes.count; i-- > 0;) {
        const dsc_node *node = graph->nodes.items[i];
        if (reads[i] && goes_with_readers(excerpt, node, is_fused)) excerpt->has_node[i] = reads[i] == READ_HERE;
        if (node->kernel) excerpt->has_kernel[node->kernel] |= excerpt->has_node[i];
        if (node->kernel) excerpt->left_out[node->kernel] += !excerpt->has_node[i];
        for (size_t k = 0; k < node->input_count; k++)
            if (reads[node->inputs[k]->id] != READ_HERE)
                reads[node->inputs[k]->id] = excerpt->has_node[i] ? READ_HERE : READ_ELSEWHERE;
    }
    return DSC_OK;
}

dsc_status dsc_select_scope(dsc_arena *arena, const dsc_graph *graph, const char *scope, dsc_excerpt *excerpt,
                            dsc_error *err) {
    const dsc_node_list *nodes = &graph->nodes;
    if (!start_excerpt(arena, graph, excerpt)) return dsc_no_memory(err);
    excerpt->scope = scope;
    for (size_t first = 0, end; first < nodes->count; first = end) {
        end = dsc_kernel_end(nodes, first);
        size_t own = 0;
        for (size_t i = first; i < end; i++)
            own += excerpt->has_node[i] = dsc_scope_is_within(nodes->items[i]->site.scope, scope);
        const size_t foreign = end - first - own;
        if (own && (foreign <= FEW_FOREIGN_NODES || foreign <= own))
            memset(excerpt->has_node + first, true, end - first);
    }
    return finish_excerpt(arena, graph, excerpt, err);
}

typedef struct {
    dsc_hash hash;
    uint32_t node_count, last_kernel;
} layer_summary;

typedef struct {
    const bool *is_invariant;
    int64_t *layer;     /* by id: that of the node's kernel, or -1 */
    dsc_hash *identity; /* by id: how an invariant is computed, or another node's place in its layer */
    layer_summary *layers;
} folder;

/* Names of tensors and the pipeline stage are left out. Of another layer's value only the type counts. */
static dsc_hash hash_node(const folder *f, dsc_hash hash, const dsc_node *node) {
    const uint8_t head[] = {(uint8_t)node->op, (uint8_t)node->site.phase};
    hash = dsc_hash_type(dsc_hash_bytes(hash, head, sizeof head), &node->type);
    for (size_t i = 0; i < node->attr_count; i++)
        if (f->is_invariant[node->id] || dsc_attr_kind_of(node->attrs[i].key) != DSC_KIND_TEXT)
            hash = dsc_hash_attr(hash, &node->attrs[i]);
    for (size_t k = 0; k < node->input_count; k++) {
        const uint32_t input = node->inputs[k]->id;
        hash = f->is_invariant[input] || f->layer[input] == f->layer[node->id]
                   ? dsc_hash_bytes(hash, &f->identity[input], sizeof(dsc_hash))
                   : dsc_hash_type(hash, &node->inputs[k]->type);
    }
    return hash;
}

/* The first layer holds the invariants that the others share, so these count only through the nodes that read them. */
static void summarize(const folder *f, const dsc_node *node) {
    if (f->is_invariant[node->id]) f->identity[node->id] = hash_node(f, DSC_HASH_START, node);
    if (f->is_invariant[node->id] || f->layer[node->id] < 0) return;
    layer_summary *layer = &f->layers[f->layer[node->id]];
    const bool opens_kernel = node->kernel != layer->last_kernel;
    layer->hash =
        hash_node(f, dsc_hash_bytes(layer->node_count ? layer->hash : DSC_HASH_START, &opens_kernel, 1), node);
    layer->last_kernel = node->kernel;
    f->identity[node->id] = (dsc_hash){.low = ++layer->node_count};
}

static void describe_copies(const dsc_excerpt *excerpt, size_t shown, dsc_text *out) {
    const int64_t *stands_for = excerpt->stands_for;
    bool is_first = true;
    for (size_t first = shown + 1, last; first < excerpt->layer_count; first = last + 1) {
        last = first;
        if (stands_for[first] != (int64_t)shown) continue;
        while (last + 1 < excerpt->layer_count && stands_for[last + 1] == (int64_t)shown) last++;
        if (is_first) dsc_text_printf(out, "# Layer %zu also stands for", shown);
        dsc_text_printf(out, "%s %zu", is_first ? "" : ",", first);
        if (last > first) dsc_text_printf(out, "-%zu", last);
        is_first = false;
    }
    if (!is_first) dsc_text_add(out, ".\n");
}

static bool group_layers(dsc_arena *arena, const folder *f, dsc_excerpt *excerpt) {
    dsc_table firsts = {.arena = arena};
    for (size_t i = 0; i < excerpt->layer_count; i++) {
        void **first = dsc_table_slot(&firsts, &f->layers[i].hash, sizeof(dsc_hash));
        if (!first) return false;
        if (!*first || !f->layers[i].node_count) *first = &f->layers[i];
        excerpt->stands_for[i] = (layer_summary *)*first - f->layers;
    }
    dsc_text legend = {.arena = arena};
    for (size_t i = 0; i < excerpt->layer_count; i++)
        if (f->layers[i].node_count && excerpt->stands_for[i] == (int64_t)i) describe_copies(excerpt, i, &legend);
    excerpt->legend = legend.length ? dsc_text_string(&legend) : "# No two layers are equal, so all are shown.\n";
    return !legend.failed;
}

dsc_status dsc_fold_layers(dsc_arena *arena, const dsc_graph *graph, dsc_excerpt *excerpt, dsc_error *err) {
    const dsc_node_list *nodes = &graph->nodes;
    if (!start_excerpt(arena, graph, excerpt)) return dsc_no_memory(err);
    folder f = {excerpt->is_invariant, DSC_NEW(arena, int64_t, nodes->count),
                .identity = DSC_NEW(arena, dsc_hash, nodes->count)};
    if (!f.layer || !f.identity) return dsc_no_memory(err);
    for (size_t first = 0, end; first < nodes->count; first = end) {
        end = dsc_kernel_end(nodes, first);
        int64_t layer = dsc_node_layer(nodes->items[end - 1]);
        if (layer >= MAX_FOLDED_LAYERS) layer = -1;
        if (layer >= (int64_t)excerpt->layer_count) excerpt->layer_count = (size_t)layer + 1;
        for (size_t i = first; i < end; i++) f.layer[i] = layer;
    }
    f.layers = DSC_NEW(arena, layer_summary, excerpt->layer_count);
    excerpt->stands_for = DSC_NEW(arena, int64_t, excerpt->layer_count);
    if (!f.layers || !excerpt->stands_for) return dsc_no_memory(err);
    for (size_t i = 0; i < nodes->count; i++) summarize(&f, nodes->items[i]);
    if (!group_layers(arena, &f, excerpt)) return dsc_no_memory(err);
    for (size_t i = 0; i < nodes->count; i++)
        excerpt->has_node[i] = f.layer[i] < 0 || excerpt->stands_for[f.layer[i]] == f.layer[i];
    return finish_excerpt(arena, graph, excerpt, err);
}
