/* An excerpt as text, in the order in which one would read it, and as a drawing. */
#include "ir/text/print_program.h"
#include "ir/text/printer.h"

#include <string.h>

typedef enum {
    IN_ORDER,
    MOVABLE,    /* an invariant of the backward, which moves up if recomputation reads it */
    RECOMPUTED, /* it is printed before the rest of the backward */
} order;

typedef struct {
    const dsc_node_list *nodes;
    const dsc_excerpt *excerpt;
    dsc_arena *scratch;
    order *orders;                                   /* by id */
    dsc_node_list outside, before, recomputed, rest; /* `rest` starts with the backward */
} arrangement;

/* Nothing but its label tells a clone from the part of a gradient that needs only saved values. */
static order order_of(const arrangement *a, const dsc_node *node) {
    if (a->excerpt->is_invariant[node->id]) return MOVABLE;
    const bool is_copy = node->op == DSC_OP_CAST || node->op == DSC_OP_QUANTIZE || dsc_node_is(node, DSC_VIEW);
    const bool is_clone = node->label && strstr(node->label, ".recomputed");
    return is_copy || is_clone ? RECOMPUTED : IN_ORDER;
}

static bool reads_what_stays(const arrangement *a, const dsc_node *node) {
    for (size_t k = 0; k < node->input_count; k++)
        if (node->inputs[k]->site.phase == DSC_PHASE_BACKWARD && a->orders[node->inputs[k]->id] == IN_ORDER)
            return true;
    return false;
}

/* A kernel that also computes a gradient stays in the backward, and so do those that read from it. */
static void find_recomputation(const arrangement *a) {
    const dsc_node_list *nodes = a->nodes;
    for (size_t first = 0, end; first < nodes->count; first = end) {
        end = dsc_kernel_end(nodes, first);
        if (nodes->items[first]->site.phase != DSC_PHASE_BACKWARD) continue;
        order whole = MOVABLE;
        for (size_t i = first; i < end && whole != IN_ORDER; i++) {
            a->orders[i] = reads_what_stays(a, nodes->items[i]) ? IN_ORDER : order_of(a, nodes->items[i]);
            if (a->orders[i] != MOVABLE) whole = a->orders[i];
        }
        for (size_t i = first; i < end; i++) a->orders[i] = whole;
    }
    for (size_t i = nodes->count; i-- > 0;)
        for (size_t k = 0; a->excerpt->has_node[i] && a->orders[i] == RECOMPUTED && k < nodes->items[i]->input_count;
             k++) {
            size_t first = nodes->items[i]->inputs[k]->id;
            if (a->orders[first] != MOVABLE) continue;
            const uint32_t kernel = nodes->items[first]->kernel;
            while (kernel && first && nodes->items[first - 1]->kernel == kernel) first--;
            for (size_t end = dsc_kernel_end(nodes, first); first < end; first++) a->orders[first] = RECOMPUTED;
        }
}

static bool arrange(arrangement *a, bool sets_recomputation_apart) {
    const dsc_node_list *nodes = a->nodes;
    const bool *has_node = a->excerpt->has_node;
    bool *is_read = DSC_NEW(a->scratch, bool, nodes->count);
    a->orders = DSC_NEW(a->scratch, order, nodes->count);
    if (!is_read || !a->orders) return false;
    if (sets_recomputation_apart) find_recomputation(a);
    for (size_t i = 0; i < nodes->count; i++)
        for (size_t k = 0; has_node[i] && k < nodes->items[i]->input_count; k++)
            is_read[nodes->items[i]->inputs[k]->id] = true;
    for (size_t i = 0; i < nodes->count; i++) {
        dsc_node *node = nodes->items[i];
        dsc_node_list *part = !has_node[i]                            ? &a->outside
                              : node->site.phase < DSC_PHASE_BACKWARD ? &a->before
                              : a->orders[i] == RECOMPUTED            ? &a->recomputed
                                                                      : &a->rest;
        if ((has_node[i] || is_read[i]) && !DSC_PUSH(a->scratch, *part, node)) return false;
    }
    return true;
}

static void print_outside(dsc_printer *p, const dsc_node *node) {
    if (node->input_count)
        dsc_text_printf(p->out, "%s = outside : %s", dsc_node_label(node).text, dsc_type_str(&node->type).text);
    else
        dsc_print_node(node, NULL, p->out);
    dsc_text_printf(p->out, "  # from the %s phase of ", dsc_phase_name(node->site.phase));
    dsc_text_quoted(p->out, node->site.scope);
    dsc_text_add(p->out, "\n");
    dsc_describe_lines(p, (dsc_ir_line){.node = node, .loc = node->site.loc});
}

static void print_part(dsc_printer *p, const char *heading, const dsc_node_list *nodes) {
    if (!nodes->count) return;
    dsc_text_add(p->out, heading);
    dsc_describe_lines(p, (dsc_ir_line){0});
    dsc_print_nodes(p, nodes);
}

static void print_graph(dsc_printer *p, const arrangement *a) {
    if (a->outside.count) dsc_text_add(p->out, "\n# Values that come from outside this view\n");
    dsc_describe_lines(p, (dsc_ir_line){0});
    for (size_t i = 0; i < a->outside.count; i++) print_outside(p, a->outside.items[i]);
    print_part(p, "", &a->before);
    if (a->recomputed.count) p->site.phase = DSC_PHASE_BACKWARD;
    print_part(p,
               "\nphase backward\n# Recomputation, gathered here for reading. Each part runs when the backward first "
               "needs it.\n",
               &a->recomputed);
    const bool goes_on = a->recomputed.count && a->rest.count && a->rest.items[0]->site.phase == DSC_PHASE_BACKWARD;
    print_part(p, goes_on ? "\n# The rest of the backward\n" : "", &a->rest);
}

static bool runs_a_node(const dsc_module *module, const dsc_excerpt *excerpt, const dsc_instruction *instruction) {
    if (instruction->value)
        return instruction->value < module->graph.nodes.count && excerpt->has_node[instruction->value];
    return dsc_runs_a_kernel(instruction->kind) && instruction->kernel < excerpt->kernel_limit &&
           excerpt->has_kernel[instruction->kernel];
}

/* Clears, copies, the stash and the loops of rounds have no node, and go with the buffers that they touch. */
static bool is_shown(const dsc_module *module, const dsc_excerpt *excerpt, const dsc_instruction *instruction,
                     const bool *is_used) {
    if (instruction->value || dsc_runs_a_kernel(instruction->kind)) return runs_a_node(module, excerpt, instruction);
    for (size_t k = 0; k < instruction->operands.count && k < 2; k++)
        if (is_used[instruction->operands.items[k].buffer]) return true;
    return false;
}

/* Marks in `used` the buffers of the instructions that `is_used` shows. Gives whether there are any. */
static bool mark_buffers(const dsc_module *module, const dsc_excerpt *excerpt, const dsc_program *program,
                         const bool *is_used, bool *used) {
    bool has_any = false;
    for (size_t f = 0; f < dsc_program_function_count(program); f++) {
        const dsc_function *function = dsc_program_function(program, f);
        for (const dsc_instruction *at = function->items; function->count && at < function->items + function->count;
             at++) {
            if (!is_shown(module, excerpt, at, is_used)) continue;
            for (size_t k = 0; k < at->operands.count; k++) used[at->operands.items[k].buffer] = true;
            has_any = true;
        }
    }
    return has_any;
}

static bool print_program(dsc_printer *p, const dsc_module *module, const arrangement *a, const dsc_program *program) {
    const size_t count = program->buffers.count;
    bool *none = DSC_NEW(a->scratch, bool, 3 * count);
    if (!none) return false;
    bool *of_nodes = none + count, *listed = of_nodes + count;
    if (!mark_buffers(module, a->excerpt, program, none, of_nodes)) {
        if (module->program_count == 1) dsc_text_add(p->out, "\n# This rank's program runs nothing of this view.\n");
        return true;
    }
    mark_buffers(module, a->excerpt, program, of_nodes, listed);
    dsc_text_add(p->out, "\n");
    dsc_print_program_header(program, p->out);
    for (size_t i = 0; i < count; i++)
        if (listed[i]) dsc_print_buffer(&program->buffers.items[i], i, p->out);
    for (size_t f = 0; f < dsc_program_function_count(program); f++) {
        const dsc_function *function = dsc_program_function(program, f);
        for (size_t i = 0, shown = 0; i < function->count; i++) {
            const dsc_instruction *instruction = &function->items[i];
            if (!is_shown(module, a->excerpt, instruction, of_nodes)) continue;
            if (!shown++) dsc_print_function_header(program, f, p->out);
            dsc_describe_lines(p, (dsc_ir_line){0});
            dsc_print_instruction(instruction, p->kernels, p->out);
            dsc_describe_lines(p,
                               (dsc_ir_line){.kernel = dsc_runs_a_kernel(instruction->kind) ? instruction->kernel : 0});
        }
    }
    return true;
}

void dsc_excerpt_print(const dsc_module *module, const dsc_excerpt *excerpt, dsc_text *out, dsc_ir_lines *lines) {
    dsc_arena scratch = {0};
    arrangement a = {&module->graph.nodes, excerpt, .scratch = &scratch};
    dsc_printer p = dsc_printer_start(&module->graph, excerpt->kernels, &scratch, out);
    p.lines = lines;
    p.left_out = excerpt->left_out;
    dsc_print_header(module, out);
    dsc_text_add(out, "view ");
    if (excerpt->scope) dsc_text_quoted(out, excerpt->scope);
    dsc_text_printf(out, "%s  # only a part of the IR, so dsc opt cannot read it\n%s", excerpt->scope ? "" : "folded",
                    excerpt->legend);
    bool fits = arrange(&a, excerpt->scope);
    if (fits) print_graph(&p, &a);
    for (size_t i = 0; fits && i < module->program_count; i++)
        fits = print_program(&p, module, &a, &module->program[i]);
    out->failed |= !fits;
    dsc_arena_release(&scratch);
}

void dsc_excerpt_print_dot(const dsc_module *module, const dsc_excerpt *excerpt, dsc_text *out) {
    dsc_arena scratch = {0};
    arrangement a = {&module->graph.nodes, excerpt, .scratch = &scratch};
    const char *title =
        dsc_arena_printf(&scratch, "A partial view: %s", excerpt->scope ? excerpt->scope : "equal layers are folded");
    bool fits = title && arrange(&a, false);
    for (size_t i = 0; fits && i < a.rest.count; i++) fits = DSC_PUSH(&scratch, a.before, a.rest.items[i]);
    dsc_text_add(out, excerpt->legend); /* Graphviz too skips a line that starts with # */
    const dsc_printer p = dsc_printer_start(&module->graph, excerpt->kernels, &scratch, out);
    if (fits) dsc_print_drawing(&p, &a.before, &a.outside, title);
    out->failed |= !fits;
    dsc_arena_release(&scratch);
}
