/* A module as IR text, and as a Graphviz drawing. */
#include "ir/labels.h"
#include "ir/text/print_program.h"
#include "ir/text/printer.h"
#include "ir/text/scanner.h"

#include <inttypes.h>
#include <string.h>

static void print_shape(const dsc_type *shape, dsc_text *out) {
    dsc_text_add(out, "[");
    for (int axis = 0; axis < shape->rank; axis++)
        dsc_text_printf(out, "%s%" PRId64, axis ? "," : "", shape->dims[axis]);
    dsc_text_add(out, "]");
}

static void print_attr(const dsc_attr *attr, dsc_text *out) {
    const dsc_attr_kind kind = dsc_attr_kind_of(attr->key);
    dsc_text_add(out, dsc_attr_name(attr->key));
    if (kind != DSC_KIND_FLAG) dsc_text_add(out, " = ");
    if (kind == DSC_KIND_INTEGER) dsc_text_printf(out, "%" PRId64, attr->integer);
    if (kind == DSC_KIND_REAL) dsc_text_real(out, attr->real);
    if (kind == DSC_KIND_TEXT) dsc_text_quoted(out, attr->text);
    if (kind == DSC_KIND_SHAPE) print_shape(attr->shape, out);
    if (kind == DSC_KIND_GROUP) dsc_text_add(out, dsc_group_str((dsc_group)attr->integer).text);
    if (dsc_kind_enum(kind)) dsc_text_add(out, dsc_kind_enum(kind)->name((int)attr->integer));
}

static void print_label(const dsc_node *node, const char *const *labels, dsc_text *out) {
    const char *label = labels ? labels[node->id] : node->label;
    if (label)
        dsc_text_printf(out, "%%%s", label);
    else
        dsc_text_printf(out, "%%%u", node->id);
}

static dsc_type_name type_text(dsc_type type, const char *const *labels) {
    if (!type.route || !labels) return dsc_type_str(&type);
    dsc_node route = {.id = type.route->id, .label = labels[type.route->id]};
    type.route = &route;
    return dsc_type_str(&type);
}

void dsc_print_node(const dsc_node *node, const char *const *labels, dsc_text *out) {
    print_label(node, labels, out);
    dsc_text_printf(out, " = %s", dsc_node_name(node));
    for (size_t k = 0; k < node->input_count; k++) {
        dsc_text_add(out, k ? ", " : " ");
        print_label(node->inputs[k], labels, out);
    }
    for (size_t i = 0; i < node->attr_count; i++) {
        dsc_text_add(out, i ? ", " : " {");
        print_attr(&node->attrs[i], out);
    }
    dsc_text_printf(out, "%s : %s", node->attr_count ? "}" : "", type_text(node->type, labels).text);
}

static bool is_same_block(const dsc_model_block *a, const dsc_model_block *b) {
    return a->id == b->id && a->section == b->section && a->layer == b->layer && a->micro_batch == b->micro_batch;
}

static void print_block(const dsc_model_block *block, dsc_text *out) {
    if (block->id) dsc_text_printf(out, " block %u", block->id);
    if (block->section == DSC_SECTION_FIRST_STAGE) dsc_text_add(out, " first_stage");
    if (block->section == DSC_SECTION_LAYER) dsc_text_printf(out, " layer %d", block->layer);
    if (block->section == DSC_SECTION_MTP) dsc_text_printf(out, " layer %d mtp", block->layer);
    if (block->micro_batch) dsc_text_printf(out, " micro_batch %d", block->micro_batch);
}

static bool is_same_loc(dsc_loc a, dsc_loc b) {
    return a.line == b.line && a.column == b.column &&
           (a.file == b.file || !strcmp(a.file ? a.file : "", b.file ? b.file : ""));
}

/* A node without a scope is located in whatever text it is read from, so its location is not printed. */
static bool prints_alike(const dsc_site *a, const dsc_site *b) {
    if (strcmp(a->scope, b->scope) != 0 || !is_same_block(&a->block, &b->block)) return false;
    return !*a->scope || (is_same_loc(a->loc, b->loc) && is_same_loc(a->caller, b->caller));
}

static void print_loc(const char *keyword, dsc_loc loc, dsc_text *out) {
    dsc_text_add(out, keyword);
    dsc_text_quoted(out, loc.file ? loc.file : "");
    dsc_text_printf(out, ":%u:%u", loc.line, loc.column);
}

static void print_scope(const dsc_site *site, dsc_text *out) {
    dsc_text_add(out, "scope ");
    dsc_text_quoted(out, site->scope);
    print_block(&site->block, out);
    if (*site->scope) print_loc(" at ", site->loc, out);
    if (*site->scope && site->caller.file) print_loc(" from ", site->caller, out);
    dsc_text_add(out, "\n");
}

static void print_stage(int64_t stage, dsc_text *out) {
    if (stage >= 0)
        dsc_text_printf(out, "stage %" PRId64 "\n", stage);
    else
        dsc_text_add(out, stage == DSC_EVERY_STAGE ? "stage all\n" : "stage ends\n");
}

static bool opens_kernel(const dsc_node_list *nodes, size_t i) {
    return nodes->items[i]->kernel && (!i || nodes->items[i - 1]->kernel != nodes->items[i]->kernel);
}

static bool closes_kernel(const dsc_node_list *nodes, size_t i) {
    return nodes->items[i]->kernel && (i + 1 == nodes->count || nodes->items[i + 1]->kernel != nodes->items[i]->kernel);
}

dsc_printer dsc_printer_start(const dsc_graph *graph, const dsc_kernel_identities *kernels, dsc_arena *scratch,
                              dsc_text *out) {
    if (!kernels) {
        dsc_kernel_identities *found = DSC_NEW(scratch, dsc_kernel_identities, 1); /* none, if the graph is not valid */
        out->failed |= !found || dsc_graph_identities(scratch, graph, found, &(dsc_error){""}) == DSC_FAILED;
        kernels = found;
    }
    return (dsc_printer){out, NULL, kernels, {.phase = DSC_PHASE_COUNT, .scope = ""}, .described = out->length};
}

void dsc_describe_lines(dsc_printer *p, dsc_ir_line about) {
    while (p->lines && !p->out->failed && p->described < p->out->length) {
        about.start = p->described;
        about.length = strcspn(p->out->data + about.start, "\n");
        p->described += about.length + 1;
        p->out->failed = !DSC_PUSH(p->out->arena, *p->lines, about);
    }
}

void dsc_print_header(const dsc_module *module, dsc_text *out) {
    dsc_text_printf(out, "version %d\n", DSC_IR_VERSION);
    if (module->mesh.shapes)
        dsc_text_printf(out, "mesh cp %" PRId64 " tp %" PRId64 " %s\n", module->mesh.cp, module->mesh.tp,
                        module->mesh.shapes == DSC_SHAPES_GLOBAL ? "global" : "local");
    if (module->layout.pp) dsc_layout_print(&module->layout, out);
}

static void print_comments(const char *lines, const char *indent, dsc_text *out) {
    while (lines && *lines) {
        const size_t length = strcspn(lines, "\n");
        dsc_text_printf(out, "%s  # %.*s\n", indent, (int)length, lines);
        lines += length + (lines[length] == '\n');
    }
}

static void open_kernel(const dsc_printer *p, uint32_t kernel) {
    dsc_text_printf(p->out, "kernel %u {", kernel);
    dsc_comment_on_launch(p->kernels, kernel, p->out);
    dsc_text_add(p->out, "\n");
    if (p->left_out && p->left_out[kernel])
        dsc_text_printf(p->out, "  # It also has %u ops of other scopes, which are not shown.\n", p->left_out[kernel]);
}

void dsc_print_nodes(dsc_printer *p, const dsc_node_list *nodes) {
    dsc_text *out = p->out;
    for (size_t i = 0; i < nodes->count; i++) {
        const dsc_node *node = nodes->items[i];
        const char *indent = node->kernel ? "  " : "";
        const dsc_ir_line in_kernel = {.kernel = node->kernel},
                          located = {.kernel = node->kernel, .loc = node->site.loc};
        if (node->site.phase != p->site.phase) dsc_text_printf(out, "\nphase %s\n", dsc_phase_name(node->site.phase));
        if (node->site.stage != p->site.stage) print_stage(node->site.stage, out);
        dsc_describe_lines(p, (dsc_ir_line){0});
        if (opens_kernel(nodes, i)) open_kernel(p, node->kernel);
        if (node->opens_loop) dsc_text_add(out, "beside\n");
        dsc_describe_lines(p, in_kernel);
        if (!prints_alike(&p->site, &node->site)) {
            dsc_text_add(out, indent);
            print_scope(&node->site, out);
            dsc_describe_lines(p, located);
        }
        p->site = node->site;
        dsc_text_add(out, indent);
        dsc_print_node(node, p->labels, out);
        dsc_text_add(out, "\n");
        dsc_describe_lines(p, (dsc_ir_line){.node = node, .kernel = node->kernel, .loc = node->site.loc});
        print_comments(node->unfused, indent, out);
        dsc_describe_lines(p, located);
        if (closes_kernel(nodes, i)) dsc_text_add(out, "}\n");
        dsc_describe_lines(p, in_kernel);
    }
}

static void print_text(dsc_printer *p, const dsc_module *module) {
    dsc_print_header(module, p->out);
    dsc_print_nodes(p, &module->graph.nodes);
    for (size_t i = 0; i < module->program_count; i++) {
        dsc_text_add(p->out, "\n");
        dsc_print_commented_program(&module->program[i], p->kernels, p->out);
    }
}

static void print_box(const dsc_node *node, const char *const *labels, const char *style, dsc_text *line,
                      dsc_text *out) {
    line->length = 0;
    dsc_print_node(node, labels, line);
    dsc_text_printf(out, "  n%u [label=", node->id);
    dsc_text_quoted(out, dsc_text_string(line));
    line->length = 0;
    dsc_text_printf(line, "%s %s", dsc_phase_name(node->site.phase), node->site.scope);
    dsc_text_add(out, ", tooltip=");
    dsc_text_quoted(out, dsc_text_string(line));
    dsc_text_printf(out, "%s];\n", style);
}

void dsc_print_drawing(const dsc_printer *p, const dsc_node_list *nodes, const dsc_node_list *outside,
                       const char *title) {
    dsc_text *out = p->out;
    dsc_text line = {.arena = out->arena};
    dsc_text_add(out, "digraph dsc {\n  node [shape=box, fontname=monospace];\n");
    if (title) {
        dsc_text_add(out, "  labelloc=t;\n  label=");
        dsc_text_quoted(out, title);
        dsc_text_add(out, ";\n");
    }
    for (size_t i = 0; i < outside->count; i++) print_box(outside->items[i], p->labels, ", style=dashed", &line, out);
    for (size_t i = 0; i < nodes->count; i++) {
        const dsc_node *node = nodes->items[i];
        if (opens_kernel(nodes, i)) {
            dsc_text_printf(out, "  subgraph cluster_%u {\n  label=\"kernel %u", node->kernel, node->kernel);
            dsc_comment_on_launch(p->kernels, node->kernel, out);
            dsc_text_add(out, "\";\n");
        }
        print_box(node, p->labels, "", &line, out);
        if (closes_kernel(nodes, i)) dsc_text_add(out, "  }\n");
    }
    for (size_t i = 0; i < nodes->count; i++)
        for (size_t k = 0; k < nodes->items[i]->input_count; k++)
            dsc_text_printf(out, "  n%u -> n%u;\n", nodes->items[i]->inputs[k]->id, nodes->items[i]->id);
    dsc_text_add(out, "}\n");
    out->failed |= line.failed;
}

static void print_dot(dsc_printer *p, const dsc_module *module) {
    dsc_print_drawing(p, &module->graph.nodes, &(dsc_node_list){0}, NULL);
}

static void print_with_labels(void (*print)(dsc_printer *, const dsc_module *), const dsc_module *module,
                              dsc_text *out) {
    dsc_arena scratch = {0};
    dsc_printer p = dsc_printer_start(&module->graph, NULL, &scratch, out);
    p.labels = dsc_unique_labels(&module->graph, &scratch);
    if (p.labels) print(&p, module);
    out->failed |= !p.labels;
    dsc_arena_release(&scratch);
}

void dsc_module_print(const dsc_module *module, dsc_text *out) { print_with_labels(print_text, module, out); }
void dsc_module_print_dot(const dsc_module *module, dsc_text *out) { print_with_labels(print_dot, module, out); }
