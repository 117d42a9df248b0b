#include "ir/identity.h"

#include "ir/structure.h"
#include "ir/support/table.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MAX_FUSED_OPS_NAMED = 4, MAX_EPILOGUE_OPS_NAMED = 2 };

/* How much an op tells a reader about its kernel. Nearly every kernel multiplies, and few take a square root. */
typedef enum { VIEW, ROUNDING, ARITHMETIC, DISTINCTIVE } significance;

static significance significance_of(const dsc_node *node) {
    switch (node->op) {
    case DSC_OP_RESULT:
    case DSC_OP_DETACH: return VIEW;
    case DSC_OP_CAST:
    case DSC_OP_NARROW: return ROUNDING;
    case DSC_OP_ADD:
    case DSC_OP_SUB:
    case DSC_OP_MUL:
    case DSC_OP_NEG:
    case DSC_OP_CONCAT: return ARITHMETIC;
    default: return dsc_node_is(node, DSC_VIEW) ? VIEW : DISTINCTIVE;
    }
}

/* The template, or else the last node that computes something. */
static const dsc_node *main_node(const dsc_region *region) {
    if (region->templated) return region->templated;
    for (significance least = ARITHMETIC; least > VIEW; least--)
        for (size_t i = region->node_count; i-- > 0;)
            if (significance_of(region->nodes[i]) >= least) return region->nodes[i];
    return region->nodes[region->node_count - 1];
}

dsc_kernel_name dsc_region_name(const dsc_region *region) {
    const dsc_node *principal = main_node(region), *named[DSC_OP_COUNT] = {0};
    dsc_kernel_name name;
    size_t length =
        (size_t)snprintf(name.text, sizeof name.text, "%s", region->templated ? dsc_node_name(principal) : "fused");
    size_t room = sizeof name.text - 1 - length, left = MAX_EPILOGUE_OPS_NAMED;
    if (!region->templated) {
        named[principal->op] = principal;
        room -= 1 + strlen(dsc_node_name(principal));
        left = MAX_FUSED_OPS_NAMED - 1;
    }
    for (significance wanted = DISTINCTIVE; wanted >= ARITHMETIC; wanted--)
        for (size_t i = region->node_count; left && i-- > 0 && !dsc_node_is(region->nodes[i], DSC_TEMPLATED);) {
            const dsc_node *node = region->nodes[i];
            const size_t needed = 1 + strlen(dsc_node_name(node));
            if (significance_of(node) != wanted || named[node->op] || needed > room) continue;
            named[node->op] = node;
            room -= needed;
            left--;
        }
    for (size_t i = 0; i < region->node_count; i++)
        if (named[region->nodes[i]->op] && named[region->nodes[i]->op]->id == region->nodes[i]->id)
            length +=
                (size_t)snprintf(name.text + length, sizeof name.text - length, "_%s", dsc_node_name(region->nodes[i]));
    return name;
}

dsc_status dsc_find_kernel_ids(const dsc_region_list *regions, uint32_t *ids, dsc_error *err) {
    dsc_arena scratch = {0};
    dsc_table first_with = {.arena = &scratch};
    dsc_text structure = {.arena = &scratch};
    size_t i = 0;
    for (; i < regions->count; i++) {
        structure.length = 0;
        dsc_describe_structure(&regions->items[i], &structure);
        void **first = structure.failed ? NULL : dsc_table_slot(&first_with, structure.data, structure.length);
        if (!first) break;
        if (!*first) *first = &ids[i];
        ids[i] = (uint32_t)((const uint32_t *)*first - ids) + 1;
    }
    dsc_arena_release(&scratch);
    return i == regions->count ? DSC_OK : dsc_no_memory(err);
}

typedef struct {
    dsc_arena *arena;
    dsc_table copies; /* of strings, so that equal ones have one address */
    bool failed;
} describer;

static const char *copy_of(describer *d, const char *text) {
    void **copy = dsc_table_slot(&d->copies, text, strlen(text));
    if (copy && !*copy) *copy = dsc_arena_string(d->arena, text, strlen(text));
    d->failed |= !copy || !*copy;
    return copy ? *copy : NULL;
}

static dsc_loc add_line(describer *d, dsc_kernel_identity *kernel, dsc_loc loc) {
    if (!loc.file || !*loc.file) return DSC_NOWHERE;
    const dsc_loc line = {copy_of(d, loc.file), loc.line, 0};
    for (size_t i = 0; i < kernel->lines.count; i++)
        if (kernel->lines.items[i].file == line.file && kernel->lines.items[i].line == line.line) return line;
    d->failed |= !DSC_PUSH(d->arena, kernel->lines, line);
    return line;
}

static void add_scope(describer *d, dsc_kernel_identity *kernel, const char *scope) {
    if (!*scope) return;
    const char *copy = copy_of(d, scope);
    for (size_t i = 0; i < kernel->scopes.count; i++)
        if (kernel->scopes.items[i] == copy) return;
    d->failed |= !DSC_PUSH(d->arena, kernel->scopes, copy);
}

/* An activation's line says more than that of the product, the FP8 cast or the store that follows it. */
static const dsc_site *most_telling_site(const dsc_region *region) {
    for (size_t i = region->node_count; !region->templated && i-- > 0;) {
        const dsc_node *node = region->nodes[i];
        if (significance_of(node) == DISTINCTIVE && node->op != DSC_OP_QUANTIZE && !dsc_node_is(node, DSC_EFFECT))
            return &node->site;
    }
    return &main_node(region)->site;
}

/* Views and constants are left out: simplify shares them, so their lines may be those of another block. */
static dsc_launch_origin add_launch(describer *d, dsc_kernel_identity *kernel, const dsc_region *region) {
    const dsc_node *last = region->nodes[region->node_count - 1];
    const dsc_site *telling = most_telling_site(region);
    dsc_launch_origin origin = {last->kernel, kernel, .line = add_line(d, kernel, telling->loc)};
    origin.caller = add_line(d, kernel, telling->caller);
    for (size_t i = 0; i < region->node_count; i++) {
        if (significance_of(region->nodes[i]) == VIEW) continue;
        add_line(d, kernel, region->nodes[i]->site.loc);
        add_line(d, kernel, region->nodes[i]->site.caller);
    }
    add_scope(d, kernel, last->site.scope); /* as lower gives it to the launch */
    d->failed |= !DSC_PUSH(d->arena, kernel->launches, origin.number);
    return origin;
}

static bool list_kernels(describer *d, const dsc_region_list *regions, const uint32_t *ids, bool is_slow_path,
                         dsc_kernel_identities *all) {
    for (uint32_t id = 1; id <= regions->count; id++) {
        if (ids[id - 1] != id) continue;
        const dsc_kernel_name name = dsc_region_name(&regions->items[id - 1]);
        const dsc_kernel_identity kernel = {
            id, is_slow_path, regions->items[id - 1].templated != NULL, copy_of(d, name.text),
            .title = dsc_arena_printf(d->arena, "kernel %" PRIu32 " %s%s", id, name.text,
                                      is_slow_path ? " of the slow path" : "")};
        if (!kernel.title || !DSC_PUSH(d->arena, all->kernels, kernel)) return false;
    }
    return true;
}

dsc_status dsc_describe_kernels(dsc_arena *arena, const dsc_region_list *regions, const uint32_t *ids,
                                bool is_slow_path, dsc_kernel_identities *identities, dsc_error *err) {
    dsc_arena scratch = {0};
    describer d = {arena, .copies.arena = &scratch};
    *identities = (dsc_kernel_identities){0};
    size_t *places = DSC_NEW(&scratch, size_t, regions->count); /* by id - 1: among the kernels */
    const bool is_listed = places && list_kernels(&d, regions, ids, is_slow_path, identities);
    for (size_t i = 0; is_listed && i < identities->kernels.count; i++) places[identities->kernels.items[i].id - 1] = i;
    for (size_t i = 0; is_listed && identities->kernels.items && !d.failed && i < regions->count; i++) {
        const dsc_launch_origin origin =
            add_launch(&d, &identities->kernels.items[places[ids[i] - 1]], &regions->items[i]);
        d.failed |= !DSC_PUSH(arena, identities->launches, origin);
    }
    dsc_arena_release(&scratch);
    return is_listed && !d.failed ? DSC_OK : dsc_no_memory(err);
}

dsc_status dsc_identify_kernels(dsc_arena *arena, const dsc_region_list *regions, bool is_slow_path,
                                dsc_kernel_identities *identities, dsc_error *err) {
    uint32_t *ids = DSC_NEW(arena, uint32_t, regions->count);
    if (!ids) return dsc_no_memory(err);
    DSC_TRY(dsc_find_kernel_ids(regions, ids, err));
    return dsc_describe_kernels(arena, regions, ids, is_slow_path, identities, err);
}

dsc_status dsc_graph_identities(dsc_arena *arena, const dsc_graph *graph, dsc_kernel_identities *identities,
                                dsc_error *err) {
    *identities = (dsc_kernel_identities){0};
    if (!dsc_graph_is_fused(graph)) return DSC_OK;
    dsc_arena scratch = {0};
    dsc_region_list regions;
    dsc_status status = dsc_graph_regions(graph, &scratch, &regions, err);
    if (status == DSC_OK) status = dsc_identify_kernels(arena, &regions, false, identities, err);
    dsc_arena_release(&scratch);
    return status;
}

const dsc_launch_origin *dsc_launch_origin_of(const dsc_kernel_identities *identities, uint32_t launch) {
    return identities && launch && launch <= identities->launches.count ? &identities->launches.items[launch - 1]
                                                                        : NULL;
}

void dsc_comment_on_launch(const dsc_kernel_identities *identities, uint32_t launch, dsc_text *out) {
    const dsc_launch_origin *origin = dsc_launch_origin_of(identities, launch);
    if (origin) dsc_text_printf(out, "  # runs %s", origin->kernel->title);
}

/* In C, a backslash at the end of a comment would continue it. */
void dsc_print_on_one_line(const char *text, dsc_text *out) {
    for (const char *c = text; *c; c++) {
        const unsigned char byte = (unsigned char)*c;
        if (byte < ' ' || byte == 0x7f || byte == '\\')
            dsc_text_printf(out, "\\x%02x", byte);
        else
            dsc_text_append(out, c, 1);
    }
}

void dsc_print_spec_line(dsc_loc line, dsc_text *out) {
    dsc_print_on_one_line(line.file, out);
    if (line.line) dsc_text_printf(out, ":%" PRIu32, line.line);
}

void dsc_print_launch_lines(const dsc_launch_origin *origin, dsc_text *out) {
    if (!origin || !origin->line.file) return;
    dsc_text_add(out, ", at ");
    dsc_print_spec_line(origin->line, out);
    if (!origin->caller.file) return;
    dsc_text_add(out, ", from ");
    dsc_print_spec_line(origin->caller, out);
}
