/* IR text to a module. docs/ir.md gives the grammar. */
#include "ir/builder.h"
#include "ir/module.h"
#include "ir/text/scanner.h"
#include "ir/text/version1.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

typedef struct {
    dsc_scanner s;
    dsc_builder b;
    int64_t version;
    dsc_loc origin; /* what `scope ... at` gave; without it, nodes are located in the text itself */
    uint32_t kernel;
    bool opens_loop; /* the next node does */
} parser;

static const char *op_name(int i) { return dsc_op_lookup((dsc_op)i)->name; }
static const char *attr_name(int i) { return dsc_attr_name((dsc_attr_key)i); }

static const dsc_type *parse_shape(parser *p, bool is_quoted) {
    const dsc_type shape = is_quoted ? dsc_v1_scan_shape(&p->s) : dsc_scan_shape(&p->s);
    const dsc_type *kept = dsc_arena_copy(p->s.arena, &shape, 1, sizeof shape);
    if (!kept) dsc_scan_no_memory(&p->s);
    return kept;
}

static dsc_attr parse_attr(parser *p) {
    dsc_scanner *s = &p->s;
    dsc_attr attr = {.key = (dsc_attr_key)dsc_scan_choice(s, "attribute", attr_name, DSC_ATTR_COUNT), .integer = 1};
    const dsc_attr_kind kind = dsc_attr_kind_of(attr.key);
    if (kind == DSC_KIND_FLAG) return attr;
    dsc_scan_expect(s, "=");
    const bool is_quoted = dsc_scan_sees(s, '"');
    if (is_quoted && kind != DSC_KIND_TEXT && p->version > 1)
        dsc_scan_reject(s, dsc_scan_loc(s), "'%s' takes no quotes after version 1", dsc_attr_name(attr.key));
    switch (kind) {
    case DSC_KIND_INTEGER: attr.integer = dsc_scan_integer(s, -DSC_MAX_ELEMENTS, DSC_MAX_ELEMENTS); break;
    case DSC_KIND_REAL: attr.real = dsc_scan_real(s); break;
    case DSC_KIND_TEXT: attr.text = dsc_scan_string(s); break;
    case DSC_KIND_SHAPE: attr.shape = parse_shape(p, is_quoted); break;
    default: attr.integer = is_quoted ? dsc_v1_scan_enum(s, kind) : dsc_scan_enum(s, kind);
    }
    return attr;
}

/* An op that needs a name and is given none takes its label. */
static size_t parse_attrs(parser *p, dsc_op op, const char *label, dsc_attr attrs[DSC_ATTR_COUNT]) {
    dsc_scanner *s = &p->s;
    size_t count = 0;
    uint64_t given = 0;
    if (dsc_scan_accept(s, "{") && !dsc_scan_accept(s, "}")) {
        do {
            const dsc_loc loc = dsc_scan_loc(s);
            const dsc_attr attr = parse_attr(p);
            if (given >> attr.key & 1)
                dsc_scan_reject(s, loc, "'%s' is given twice", dsc_attr_name(attr.key));
            else
                attrs[count++] = attr;
            given |= UINT64_C(1) << attr.key;
        } while (dsc_scan_accept(s, ","));
        dsc_scan_expect(s, "}");
    }
    if ((dsc_op_lookup(op)->attributes & ~given) >> DSC_ATTR_NAME & 1)
        attrs[count++] = (dsc_attr){DSC_ATTR_NAME, .text = label};
    return count;
}

static size_t parse_inputs(dsc_scanner *s, dsc_node *inputs[DSC_MAX_INPUTS]) {
    size_t count = 0;
    if (!dsc_scan_sees(s, '%')) return 0;
    do inputs[count++] = dsc_scan_node(s);
    while (count < DSC_MAX_INPUTS && dsc_scan_accept(s, ","));
    if (dsc_scan_sees(s, ',')) dsc_scan_reject(s, dsc_scan_loc(s), "an op has at most %d operands", DSC_MAX_INPUTS);
    return count;
}

static dsc_node *build(parser *p, const dsc_node_request *request) {
    if (request->op == DSC_OP_RESULT) { /* its op has built it already */
        if (request->input_count != 1 || request->attr_count != 1 || request->attrs[0].key != DSC_ATTR_INDEX ||
            request->attrs[0].integer != (int8_t)request->attrs[0].integer)
            return dsc_builder_reject(&p->b, "result needs one operand and an index");
        return dsc_result(&p->b, request->inputs[0], (int)request->attrs[0].integer);
    }
    const dsc_node_list *nodes = &p->b.graph->nodes;
    const size_t first = nodes->count;
    dsc_node *node = dsc_build(&p->b, request);
    for (size_t i = first; i < nodes->count; i++) {
        nodes->items[i]->kernel = p->kernel;
        nodes->items[i]->opens_loop = p->opens_loop;
        p->opens_loop = false;
        if (p->origin.file) nodes->items[i]->site.loc = p->origin;
    }
    return node;
}

static const char *parse_label(dsc_scanner *s) {
    const dsc_loc loc = dsc_scan_loc(s);
    if (!dsc_scan_accept(s, "%"))
        dsc_scan_reject(s, loc, "expected '%%name = op ...', phase, scope, kernel or program");
    const dsc_bytes word = dsc_scan_word(s);
    if (!word.size || word.size > DSC_LABEL_LIMIT)
        dsc_scan_reject(s, loc, "a label has 1 to %d letters, digits, '_' or '.'", DSC_LABEL_LIMIT);
    else if (dsc_table_get(&s->nodes, word.data, word.size))
        dsc_scan_reject(s, loc, "%%%.*s is defined twice", (int)word.size, word.data);
    const char *label = dsc_arena_string(s->arena, word.data, word.size);
    if (!label) dsc_scan_no_memory(s);
    return label ? label : "";
}

static dsc_status parse_node(parser *p) {
    dsc_scanner *s = &p->s;
    const dsc_loc loc = p->b.site.loc = dsc_scan_loc(s);
    const char *label = parse_label(s);
    dsc_scan_expect(s, "=");
    dsc_node *inputs[DSC_MAX_INPUTS];
    dsc_attr attrs[DSC_ATTR_COUNT];
    dsc_node_request request = {(dsc_op)dsc_scan_choice(s, "op", op_name, DSC_OP_COUNT), inputs, .attrs = attrs};
    request.input_count = parse_inputs(s, inputs);
    request.attr_count = parse_attrs(p, request.op, label, attrs);
    const bool is_declared = dsc_scan_accept(s, ":");
    if (is_declared) request.type = dsc_scan_type(s);
    dsc_scan_line_end(s);
    DSC_TRY(s->status);

    dsc_node *node = build(p, &request);
    DSC_TRY(p->b.status);
    if (is_declared && !dsc_type_equal(&request.type, &node->type))
        return dsc_reject(s->err, loc, "%s gives %s, not %s", dsc_node_name(node), dsc_type_str(&node->type).text,
                          dsc_type_str(&request.type).text);
    if (is_declared) node->type.sharding = request.type.sharding;
    void **slot = dsc_table_slot(&s->nodes, label, strlen(label));
    if (!slot) return dsc_no_memory(s->err);
    *slot = node;
    node->is_label_settled = !isdigit((unsigned char)*label);
    node->label = node->is_label_settled ? label : NULL; /* numbers are given anew when printing */
    return DSC_OK;
}

static dsc_model_block parse_block(parser *p) {
    dsc_scanner *s = &p->s;
    const dsc_loc loc = dsc_scan_loc(s);
    dsc_model_block block = {0};
    if (dsc_scan_accept(s, "block")) block.id = (uint32_t)dsc_scan_integer(s, 1, UINT32_MAX);
    if (dsc_scan_accept(s, "first_stage")) {
        block.section = DSC_SECTION_FIRST_STAGE;
    } else if (dsc_scan_accept(s, "layer")) {
        block.layer = (int32_t)dsc_scan_integer(s, 0, INT32_MAX);
        block.section = dsc_scan_accept(s, "mtp") ? DSC_SECTION_MTP : DSC_SECTION_LAYER;
    }
    if (dsc_scan_accept(s, "micro_batch")) block.micro_batch = (int)dsc_scan_integer(s, 0, 1);
    if (p->version == 1 && dsc_scan_loc(s).column != loc.column)
        dsc_scan_reject(s, loc, "a scope has fields only if the text starts with 'version %d'", DSC_IR_VERSION);
    return block;
}

/* Nowhere, unless the keyword comes next. */
static dsc_loc parse_loc(dsc_scanner *s, const char *keyword) {
    if (!dsc_scan_accept(s, keyword)) return DSC_NOWHERE;
    dsc_loc loc = DSC_IN_FILE(dsc_scan_string(s));
    dsc_scan_expect(s, ":");
    loc.line = (uint32_t)dsc_scan_integer(s, 0, UINT32_MAX);
    dsc_scan_expect(s, ":");
    loc.column = (uint32_t)dsc_scan_integer(s, 0, UINT32_MAX);
    return loc;
}

static void parse_scope(parser *p) {
    p->b.site.scope = dsc_scan_string(&p->s);
    p->b.site.block = parse_block(p);
    p->origin = parse_loc(&p->s, "at");
    p->b.site.caller = parse_loc(&p->s, "from");
}

static int64_t parse_version(dsc_scanner *s) {
    if (!dsc_scan_statement(s) || !dsc_scan_accept(s, "version")) return 1;
    const dsc_loc loc = dsc_scan_loc(s);
    const int64_t version = dsc_scan_integer(s, 1, INT32_MAX);
    if (version > DSC_IR_VERSION)
        dsc_scan_reject(s, loc, "this IR is version %" PRId64 ", and this dsc reads version %d", version,
                        DSC_IR_VERSION);
    dsc_scan_line_end(s);
    return version;
}

static dsc_status parse_programs(dsc_scanner *s, dsc_module *module) {
    DSC_LIST(dsc_program) programs = {0};
    for (bool more = true; more;) {
        if (programs.count == DSC_MAX_PIPELINE_RANKS)
            dsc_scan_reject(s, dsc_scan_loc(s), "the limit is %d programs", DSC_MAX_PIPELINE_RANKS);
        dsc_program program;
        more = dsc_scan_program(s, &program);
        if (!DSC_PUSH(s->arena, programs, program)) return dsc_no_memory(s->err);
    }
    module->program = programs.items;
    module->program_count = programs.count;
    return s->status;
}

static dsc_module_mesh parse_mesh(dsc_scanner *s) {
    dsc_module_mesh mesh = {DSC_SHAPES_GLOBAL, 1, 1};
    dsc_scan_expect(s, "cp");
    mesh.cp = dsc_scan_integer(s, 1, DSC_MAX_WORLD_SIZE);
    dsc_scan_expect(s, "tp");
    mesh.tp = dsc_scan_integer(s, 1, DSC_MAX_WORLD_SIZE / mesh.cp);
    if (dsc_scan_accept(s, "local"))
        mesh.shapes = DSC_SHAPES_LOCAL;
    else
        dsc_scan_expect(s, "global");
    return mesh;
}

static dsc_status parse_statement(parser *p, dsc_module *module) {
    dsc_scanner *s = &p->s;
    const dsc_loc loc = dsc_scan_loc(s);
    if (dsc_scan_accept(s, "phase")) {
        p->b.site.phase = dsc_scan_phase(s);
    } else if (dsc_scan_accept(s, "scope")) {
        parse_scope(p);
    } else if (p->kernel && !p->opens_loop && dsc_scan_accept(s, "beside")) {
        p->opens_loop = true;
    } else if (p->kernel && !p->opens_loop && dsc_scan_accept(s, "}")) {
        p->kernel = 0;
    } else if (!p->kernel && dsc_scan_accept(s, "kernel")) {
        p->kernel = (uint32_t)dsc_scan_integer(s, 1, DSC_MAX_NODES);
        dsc_scan_expect(s, "{");
    } else if (!p->kernel && dsc_scan_accept(s, "program")) {
        return parse_programs(s, module);
    } else if (!module->graph.nodes.count && dsc_scan_accept(s, "layout")) {
        module->layout = dsc_scan_layout(s);
    } else if (!module->graph.nodes.count && dsc_scan_accept(s, "mesh")) {
        module->mesh = parse_mesh(s);
    } else if (dsc_scan_accept(s, "view")) {
        return dsc_reject(s->err, loc,
                          "this is a partial view; print the IR without --scope or --fold to read it back");
    } else if (dsc_scan_accept(s, "stage")) {
        p->b.site.stage = dsc_scan_accept(s, "all")    ? DSC_EVERY_STAGE
                          : dsc_scan_accept(s, "ends") ? DSC_END_STAGES
                                                       : dsc_scan_integer(s, 0, dsc_layout_stages(&module->layout) - 1);
    } else {
        return parse_node(p);
    }
    dsc_scan_line_end(s);
    return s->status;
}

dsc_status dsc_module_parse(dsc_arena *arena, const char *file, dsc_bytes text, dsc_module *module, dsc_error *err) {
    *module = (dsc_module){.graph.arena = arena};
    parser p = {.s = dsc_scanner_start(arena, file, text, err), .b = dsc_builder_start(&module->graph, err)};
    p.version = parse_version(&p.s);
    while (dsc_scan_statement(&p.s)) DSC_TRY(parse_statement(&p, module));
    if (p.kernel) dsc_scan_expect(&p.s, "}");
    DSC_TRY(p.s.status);
    if (p.version == 1) DSC_TRY(dsc_v1_derive_fields(module, err));
    return dsc_module_verify(module, err);
}
