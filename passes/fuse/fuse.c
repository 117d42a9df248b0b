/* fuse: groups nodes into kernels, by the rules of roots.c and groups.c. It knows no pattern.
 * Needs:      no gradient request.
 * Guarantees: every node has a kernel, but for named buffers, transfers, the load phase and windows of memory. Each
 *             rounding and the order of each sum stay, so on the CPU no bit of any result changes. */
#include "ir/invariants.h"
#include "ir/labels.h"
#include "passes/fuse/plan.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

#include <stdlib.h>

static int by_id(const void *a, const void *b) {
    const dsc_node *x = *(dsc_node *const *)a, *y = *(dsc_node *const *)b;
    return (x->id > y->id) - (x->id < y->id);
}

static int by_position(const void *a, const void *b) {
    const dsc_fusion_group *x = *(dsc_fusion_group *const *)a, *y = *(dsc_fusion_group *const *)b;
    if (x->position != y->position) return x->position < y->position ? -1 : 1;
    return by_id(x->roots.items, y->roots.items);
}

static dsc_node *copy_onto(dsc_rewrite *r, const dsc_node *old, const dsc_inputs *inputs, const dsc_site *place,
                           uint32_t kernel) {
    r->b.site = old->site;
    r->b.site.phase = place->phase;
    r->b.site.stage = place->stage;
    dsc_node *made = dsc_rewrite_copy(r, old, inputs);
    made->kernel = kernel;
    made->note = old->note;
    made->unfused = old->unfused;
    return made;
}

static dsc_node *copy(dsc_rewrite *r, const dsc_node *old, const dsc_site *place, uint32_t kernel) {
    const dsc_inputs inputs = dsc_rewrite_inputs(r, old);
    return copy_onto(r, old, &inputs, place, kernel);
}

static bool is_in_memory(const dsc_fusion *f, const dsc_node *node) {
    int64_t offset;
    for (; f->of[node->id].role != DSC_FUSION_ROOT; node = node->inputs[0])
        if (!dsc_node_is_window(node, &offset)) return false;
    return true;
}

static void copy_windows(const dsc_fusion *f, dsc_rewrite *r, const dsc_node *user, const dsc_site *place) {
    for (size_t k = 0; k < user->input_count; k++) {
        if (f->of[user->inputs[k]->id].role == DSC_FUSION_ROOT || !is_in_memory(f, user->inputs[k])) continue;
        const dsc_site *own = user->op == DSC_OP_RECEIVE ? &user->inputs[k]->site : place;
        copy_windows(f, r, user->inputs[k], own);
        copy(r, user->inputs[k], own, 0);
    }
}

typedef struct {
    const dsc_fusion *f;
    dsc_rewrite r;
    const dsc_fusion_group **needed_by; /* by id: the last group that did */
    const bool *is_invariant;           /* by id */
    const dsc_site **owner;             /* by id: of a member that several blocks share, the site that it works for */
    dsc_node_list members, moved;
    uint32_t kernel;
} writer;

/* The nodes that the group's roots need, apart from those that only give a template its operands. */
static bool collect(writer *w, const dsc_fusion_group *group) {
    const dsc_fusion *f = w->f;
    dsc_node_list *members = &w->members;
    members->count = 0;
    for (size_t i = 0; i < group->roots.count; i++)
        if (!DSC_PUSH(f->scratch, *members, group->roots.items[i])) return false;
    for (size_t i = 0; i < members->count; i++) {
        const dsc_node *node = members->items[i];
        for (size_t k = 0; k < node->input_count && !dsc_node_is(node, DSC_TEMPLATED); k++) {
            dsc_node *input = node->inputs[k];
            if (f->of[input->id].role == DSC_FUSION_ROOT || w->needed_by[input->id] == group) continue;
            w->needed_by[input->id] = group;
            if (!DSC_PUSH(f->scratch, *members, input)) return false;
        }
    }
    if (members->count) qsort(members->items, members->count, sizeof *members->items, by_id);
    return true;
}

/* Copies a view into the kernel that is being written, unless it is there already. */
static dsc_node *copy_view(writer *w, const dsc_node *view, const dsc_site *place) {
    dsc_node *last = w->r.map[view->id];
    if (w->f->of[view->id].role == DSC_FUSION_ROOT || (last && last->kernel == w->kernel)) return last;
    for (size_t k = 0; k < view->input_count; k++) copy_view(w, view->inputs[k], place);
    return copy(&w->r, view, place, w->kernel);
}

/* One operand's window may also lie inside another's view, so each operand is noted as soon as it is made. */
static void write_template(writer *w, const dsc_node *templated, const dsc_site *place) {
    copy_windows(w->f, &w->r, templated, place);
    dsc_inputs inputs = dsc_rewrite_inputs(&w->r, templated);
    for (size_t k = 0; k < templated->input_count; k++)
        if (!is_in_memory(w->f, templated->inputs[k])) inputs.at[k] = copy_view(w, templated->inputs[k], place);
    copy_onto(&w->r, templated, &inputs, place, w->kernel);
}

/* simplify leaves a constant or a view of the batch in the first block that has it, whichever others read it. */
static bool is_shared_by_blocks(const writer *w, const dsc_node *node) {
    if (w->f->of[node->id].role == DSC_FUSION_ROOT || !w->is_invariant[node->id]) return false;
    const dsc_node_list *users = &w->f->users[node->id];
    return !node->input_count || users->items[0]->site.block.id == node->site.block.id;
}

static void find_owners(const writer *w) {
    for (size_t i = 0; i < w->members.count; i++) w->owner[w->members.items[i]->id] = NULL;
    for (size_t i = w->members.count; i-- > 0;) {
        const dsc_node *reader = w->members.items[i];
        const dsc_site *site = w->owner[reader->id] ? w->owner[reader->id] : &reader->site;
        for (size_t k = 0; k < reader->input_count; k++)
            if (is_shared_by_blocks(w, reader->inputs[k])) w->owner[reader->inputs[k]->id] = site;
    }
}

/* A copy that works for another block joins that block, so that a kernel names only the blocks whose work it does. */
static void copy_member(writer *w, const dsc_node *old, const dsc_site *place) {
    dsc_node *made = copy(&w->r, old, place, w->kernel);
    const dsc_site *owner = w->owner[old->id];
    if (!owner || owner->block.id == old->site.block.id) return;
    made->site = (dsc_site){place->phase, owner->scope, owner->loc, place->stage, owner->block, owner->caller};
    if (place->phase == DSC_PHASE_UPDATE && !dsc_is_temporary(old)) return; /* such as optimizer.beta1 */
    if (!DSC_PUSH(w->f->scratch, w->moved, made)) dsc_builder_no_memory(&w->r.b);
}

static bool write_group(writer *w, const dsc_fusion_group *group) {
    const dsc_node *first = group->roots.items[0], *templated = w->f->of[first->id].templated;
    if (!collect(w, group)) return false;
    if (templated) write_template(w, templated, &first->site);
    find_owners(w);
    for (size_t k = 0; k < w->members.count; k++)
        if (w->members.items[k] != templated) copy_member(w, w->members.items[k], &first->site);
    return true;
}

static dsc_status write_kernels(const dsc_fusion *f, dsc_graph *graph, dsc_fusion_group *const *groups, size_t count,
                                dsc_error *err) {
    writer w = {f, .needed_by = DSC_NEW(f->scratch, const dsc_fusion_group *, graph->nodes.count),
                .is_invariant = dsc_find_layer_invariants(graph, f->scratch),
                .owner = DSC_NEW(f->scratch, const dsc_site *, graph->nodes.count)};
    if (!w.needed_by || !w.is_invariant || !w.owner) return dsc_no_memory(err);
    DSC_TRY(dsc_rewrite_start(&w.r, graph, f->scratch, err));
    for (size_t i = 0; i < count; i++) {
        const dsc_node *first = groups[i]->roots.items[0];
        if (dsc_runs_no_kernel(first)) {
            copy_windows(f, &w.r, first, &first->site);
            copy(&w.r, first, &first->site, 0);
            continue;
        }
        w.kernel++;
        if (!write_group(&w, groups[i])) return dsc_no_memory(err);
    }
    DSC_TRY(dsc_rewrite_finish(&w.r));
    for (size_t i = 0; i < w.moved.count; i++) { /* each gets a label of its new block */
        w.moved.items[i]->label = NULL;
        w.moved.items[i]->is_label_settled = false;
    }
    return DSC_OK;
}

dsc_status dsc_pass_fuse(dsc_module *module, const dsc_pass_options *options, dsc_arena *scratch, dsc_error *err) {
    dsc_graph *graph = &module->graph;
    const dsc_node_list nodes = graph->nodes;
    for (size_t i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == DSC_OP_GRAD || nodes.items[i]->op == DSC_OP_ACCUMULATE_GRAD)
            return dsc_reject(err, nodes.items[i]->site.loc, "fuse needs autodiff to run first");
    for (size_t i = 0; i < nodes.count; i++)
        if (dsc_node_is(nodes.items[i], DSC_SYMBOLIC) || module->mesh.shapes)
            return dsc_reject(err, nodes.items[i]->site.loc, "fuse needs %s to run first",
                              nodes.items[i]->op == DSC_OP_ORTHOGONALIZE ? "orthogonalize" : "partition");
    dsc_fusion f = {graph,
                    scratch,
                    dsc_graph_users(graph, scratch),
                    DSC_NEW(scratch, dsc_fusion_node, nodes.count),
                    options->no_fuse || options->no_inline,
                    options->no_inline,
                    options->recompute != DSC_RECOMPUTE_NONE,
                    options->explains};
    dsc_fusion_group **groups = DSC_NEW(scratch, dsc_fusion_group *, nodes.count);
    if (!f.users || !f.of || !groups || !dsc_choose_roots(&f) || !dsc_group_roots(&f)) return dsc_no_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < nodes.count; i++)
        if (f.of[i].group && f.of[i].group->roots.items[0] == nodes.items[i]) groups[count++] = f.of[i].group;
    qsort(groups, count, sizeof *groups, by_position);
    return write_kernels(&f, graph, groups, count, err);
}
