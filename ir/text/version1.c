#include "ir/text/version1.h"

#include "ir/builder.h"
#include "ir/ops/shapes.h"

#include <stdlib.h>
#include <string.h>

int dsc_v1_scan_enum(dsc_scanner *s, dsc_attr_kind kind) {
    dsc_scan_expect(s, "\"");
    const int value = dsc_scan_sees(s, '"') ? 0 : dsc_scan_enum(s, kind);
    dsc_scan_expect(s, "\"");
    return value;
}

dsc_type dsc_v1_scan_shape(dsc_scanner *s) {
    dsc_type shape = {0};
    dsc_scan_expect(s, "\"");
    do shape.dims[shape.rank++] = dsc_scan_integer(s, 1, DSC_MAX_ELEMENTS);
    while (shape.rank < DSC_MAX_RANK && dsc_scan_accept(s, ","));
    dsc_scan_expect(s, "\"");
    return shape;
}

/* What follows the prefix, or NULL if the text has another start. */
static const char *after(const char *text, const char *prefix) {
    return text && !strncmp(text, prefix, strlen(prefix)) ? text + strlen(prefix) : NULL;
}

/* The number that the text is, or has before its first dot. -1 if there is none, or no text. */
static int32_t leading_number(const char *text) {
    enum { MAX_DIGITS = 9 };
    const size_t digits = text ? strspn(text, "0123456789") : 0;
    if (!digits || digits > MAX_DIGITS || (text[digits] && text[digits] != '.')) return -1;
    return (int32_t)strtol(text, NULL, 10);
}

static int micro_batch_of(const char *scope) {
    const char *dot = strrchr(scope, '.');
    return dot && !strcmp(dot, ".b");
}

typedef struct {
    dsc_table known;
    uint32_t count;
    bool failed; /* memory ran out */
} numbering;

/* Equal scopes get equal numbers, from 1. The empty one gets 0. */
static uint32_t number_of(numbering *n, const char *scope) {
    if (!*scope) return 0;
    void **slot = dsc_table_slot(&n->known, scope, strlen(scope));
    if (slot && !*slot) *slot = dsc_arena_copy(n->known.arena, &(uint32_t){++n->count}, 1, sizeof n->count);
    n->failed |= !slot || !*slot;
    return slot && *slot ? *(const uint32_t *)*slot : 0;
}

static void derive_blocks(const dsc_node_list *nodes, numbering *scopes) {
    int32_t first_mtp_layer = INT32_MAX;
    for (size_t i = 0; i < nodes->count; i++) {
        const char *scope = nodes->items[i]->site.scope;
        const int32_t layer = leading_number(after(scope, "layer"));
        dsc_model_block *block = &nodes->items[i]->site.block;
        *block = (dsc_model_block){number_of(scopes, scope), .micro_batch = micro_batch_of(scope)};
        if (!strcmp(scope, "embedding")) block->section = DSC_SECTION_FIRST_STAGE;
        if (layer < 0) continue;
        if (layer < first_mtp_layer && strstr(scope, ".mtp")) first_mtp_layer = layer;
        block->section = layer < first_mtp_layer ? DSC_SECTION_LAYER : DSC_SECTION_MTP;
        block->layer = layer;
    }
}

/* What a tensor's name said. */
typedef struct {
    dsc_purpose purpose;
    dsc_phase phase; /* as in "decode.ids"; else setup */
    int32_t layer;   /* or -1 */
    bool by_expert;
} meaning;

static dsc_purpose purpose_of(const char *name, dsc_role role) {
    static const dsc_purpose whole_names[] = {DSC_PURPOSE_IDS,
                                              DSC_PURPOSE_MASK,
                                              DSC_PURPOSE_DOCUMENTS,
                                              DSC_PURPOSE_TOKENS,
                                              DSC_PURPOSE_SEQUENCES,
                                              DSC_PURPOSE_GLOBAL_BATCH,
                                              DSC_PURPOSE_LR,
                                              DSC_PURPOSE_BETA1_CORRECTION,
                                              DSC_PURPOSE_BETA2_CORRECTION,
                                              DSC_PURPOSE_BALANCE_ALPHA,
                                              DSC_PURPOSE_BIAS_SPEED,
                                              DSC_PURPOSE_MTP_WEIGHT,
                                              DSC_PURPOSE_IS_OLD_POLICY,
                                              DSC_PURPOSE_CLIP_EPSILON,
                                              DSC_PURPOSE_KL_BETA,
                                              DSC_PURPOSE_ADVANTAGES,
                                              DSC_PURPOSE_TOKEN_WEIGHTS,
                                              DSC_PURPOSE_OLD_LOG_PROBS,
                                              DSC_PURPOSE_REFERENCE_LOG_PROBS,
                                              DSC_PURPOSE_CACHE_SLOTS,
                                              DSC_PURPOSE_POSITIONS,
                                              DSC_PURPOSE_NEXT_IDS,
                                              DSC_PURPOSE_REPLICA_INDEX,
                                              DSC_PURPOSE_LOGITS,
                                              DSC_PURPOSE_LOG_PROBS,
                                              DSC_PURPOSE_LOSS,
                                              DSC_PURPOSE_GRAD_NORM};
    static const dsc_purpose prefixes[] = {DSC_PURPOSE_REPLAY, DSC_PURPOSE_PLACEMENT, DSC_PURPOSE_LOAD,
                                           DSC_PURPOSE_OVERFLOW};
    for (size_t i = 0; i < DSC_COUNT(whole_names); i++)
        if (dsc_purpose_suits(whole_names[i], role) && !strcmp(name, dsc_purpose_name(whole_names[i])))
            return whole_names[i];
    for (size_t i = 0; i < DSC_COUNT(prefixes); i++)
        if (dsc_purpose_suits(prefixes[i], role) && after(after(name, dsc_purpose_name(prefixes[i])), "."))
            return prefixes[i];
    return DSC_PURPOSE_NONE;
}

/* As in "load.7", "overflow.layer7.moe" and "grad.model.layers.7.mlp.gate.weight". */
static int32_t layer_of(const char *name, dsc_purpose purpose) {
    const char *rest = after(after(name, dsc_purpose_name(purpose)), ".");
    if (purpose == DSC_PURPOSE_LOAD || purpose == DSC_PURPOSE_REPLAY) return leading_number(rest);
    if (purpose == DSC_PURPOSE_OVERFLOW) return leading_number(after(rest, "layer"));
    return leading_number(after(strstr(name, "layers."), "layers."));
}

static meaning meaning_of(const char *name, dsc_role role, const dsc_type *type) {
    meaning m = {purpose_of(name, role), .by_expert = type->rank && strchr(name, '*')};
    for (dsc_phase phase = DSC_PHASE_PREFILL; phase <= DSC_PHASE_DRAFT; phase++) {
        const char *column = after(after(name, dsc_phase_name(phase)), ".");
        if (column) m.purpose = purpose_of(column, role), m.phase = phase;
    }
    m.layer = layer_of(name, m.purpose);
    return m;
}

static void derive_named(dsc_builder *b, const dsc_layout *layout, dsc_node *node) {
    const meaning m = meaning_of(dsc_node_text(node, DSC_ATTR_NAME), dsc_node_role(node), &node->type);
    if (m.by_expert) dsc_set_attr(b, node, (dsc_attr){DSC_ATTR_BY_EXPERT, .integer = 1});
    if (m.by_expert && layout->ep > 1 && dsc_node_shape(node, DSC_ATTR_GLOBAL_SHAPE))
        node->type.sharding.dims[0].by[0] = DSC_GROUP_EP;
    if (dsc_node_integer(node, DSC_ATTR_SHARDED)) {
        node->type.sharding.flat = (uint8_t)dsc_node_group(node);
        dsc_set_attr(b, node, (dsc_attr){DSC_ATTR_SHARDED, .integer = 0});
    }
    if (m.purpose) dsc_set_purpose(b, node, m.purpose);
    if (m.phase && node->op == DSC_OP_INPUT) dsc_set_attr(b, node, (dsc_attr){DSC_ATTR_BEFORE, .integer = m.phase});
    if (m.layer < 0 || dsc_node_layer(node) >= 0 || !(m.purpose || m.by_expert)) return;
    node->site.block.section = DSC_SECTION_LAYER;
    node->site.block.layer = m.layer;
}

/* Recomputation took any matmul that widens its input, and reaches attention through elementwise ops alone. */
static void mark_recomputed(dsc_builder *b, dsc_arena *scratch) {
    const dsc_node_list *nodes = &b->graph->nodes;
    bool *feeds_attention = DSC_NEW(scratch, bool, nodes->count);
    if (!feeds_attention) dsc_builder_no_memory(b);
    for (size_t i = nodes->count; feeds_attention && i-- > 0;) {
        dsc_node *node = nodes->items[i];
        if (feeds_attention[i] && node->op == DSC_OP_MATMUL &&
            dsc_matmul_shape_of(node).n > dsc_matmul_shape_of(node).k)
            dsc_set_attr(b, node, (dsc_attr){DSC_ATTR_RECOMPUTE, .integer = 1});
        if (node->op != DSC_OP_ATTENTION && !(feeds_attention[i] && dsc_node_is(node, DSC_ELEMENTWISE))) continue;
        for (size_t k = 0; k < node->input_count; k++) feeds_attention[node->inputs[k]->id] = true;
    }
}

static void derive_tensor(const dsc_layout *layout, dsc_tensor *tensor) {
    const meaning m = meaning_of(tensor->name, tensor->role, &tensor->type);
    if (m.purpose) tensor->purpose = m.purpose;
    if (m.layer >= 0) tensor->layer = m.layer;
    if (m.phase && tensor->role == DSC_ROLE_INPUT) tensor->phase = m.phase;
    /* With several ep ranks the text said `by_expert` itself, and left it off a rank's own part of a stack. */
    if (tensor->by_expert && layout->ep > 1) tensor->sharding.dims[0].by[0] = DSC_GROUP_EP;
    tensor->by_expert |= m.by_expert && layout->ep <= 1;
}

static void derive_transfers(const dsc_function *function, numbering *scopes) {
    for (size_t i = 0; i < function->count; i++) {
        dsc_instruction *instruction = &function->items[i];
        if (!instruction->scope || (!dsc_is_transfer(instruction->kind) && instruction->kind != DSC_RECEIVE_COUNTS))
            continue;
        instruction->value = number_of(scopes, instruction->scope);
        instruction->micro_batch = micro_batch_of(instruction->scope);
    }
}

dsc_status dsc_v1_derive_fields(dsc_module *module, dsc_error *err) {
    const dsc_node_list *nodes = &module->graph.nodes;
    dsc_arena scratch = {0};
    numbering scopes = {.known.arena = &scratch};
    dsc_builder b = dsc_builder_start(&module->graph, err);
    derive_blocks(nodes, &scopes);
    for (size_t i = 0; i < nodes->count; i++)
        if (dsc_node_role(nodes->items[i]) != DSC_ROLE_COUNT) derive_named(&b, &module->layout, nodes->items[i]);
    mark_recomputed(&b, &scratch);
    for (size_t rank = 0; rank < module->program_count; rank++) {
        dsc_program *program = &module->program[rank];
        for (size_t i = 0; i < program->tensors.count; i++) derive_tensor(&program->layout, &program->tensors.items[i]);
        for (size_t i = 0; i < dsc_program_function_count(program); i++)
            derive_transfers(dsc_program_function(program, i), &scopes);
    }
    if (scopes.failed) dsc_builder_no_memory(&b);
    dsc_arena_release(&scratch);
    return b.status;
}
