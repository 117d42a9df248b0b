/* Scopes, calls of blocks and inputs, as every part of the model asks for them. */
#include "frontend/model/network.h"

#include "frontend/blocks/dataflow.h"
#include "ir/support/numbers.h"

#include <string.h>

void dsc_enter(dsc_network *n, const char *scope, dsc_loc loc) {
    const bool is_second = n->cached && n->cached->is_second;
    n->b->site.scope = is_second ? dsc_builder_text(n->b, "%s.b", scope) : scope;
    n->b->site.loc = loc;
    if (!n->blocks.frame) n->b->site.caller = DSC_NOWHERE; /* a scope that a block opens keeps that block's */
    n->b->site.block = (dsc_model_block){++n->block_count, .micro_batch = is_second};
}

void dsc_enter_layer(dsc_network *n, const char *scope, dsc_loc loc) {
    dsc_enter(n, scope, loc);
    n->b->site.block.section = n->depth ? DSC_SECTION_MTP : DSC_SECTION_LAYER;
    n->b->site.block.layer = (int32_t)n->layer;
}

dsc_node *dsc_call_block(dsc_network *n, int64_t rows, const dsc_block_call *call) {
    n->call++;
    n->call_rows = rows;
    n->blocks.scope = call->label;
    if (n->cached) dsc_mark_token_rows(&n->blocks, n->cached->positions);
    const dsc_object result = dsc_run_block(&n->blocks, call);
    return n->b->status == DSC_OK && result.kind == DSC_TENSOR ? result.node : &n->b->placeholder;
}

void dsc_reenter(dsc_network *n, const dsc_node *node) {
    const dsc_phase phase = n->b->site.phase;
    n->b->site = node->site;
    n->b->site.phase = phase;
}

const char *dsc_child(dsc_network *n, const char *module, const char *name) {
    return dsc_builder_text(n->b, "%s.%s", module, name);
}

dsc_site dsc_begin_setup(dsc_network *n) {
    const dsc_site outer = n->b->site;
    n->b->site.phase = DSC_PHASE_SETUP;
    return outer;
}

dsc_node *dsc_declare_input(dsc_network *n, const char *name, dsc_purpose purpose, dsc_type type) {
    const dsc_site outer = dsc_begin_setup(n);
    dsc_node *input = dsc_set_purpose(n->b, dsc_input(n->b, name, type), purpose);
    n->b->site = outer;
    return input;
}

dsc_node *dsc_input_for(dsc_network *n, dsc_purpose purpose, dsc_type type) {
    return dsc_declare_input(n, dsc_purpose_name(purpose), purpose, type);
}

dsc_node *dsc_scalar_input(dsc_network *n, dsc_purpose purpose) {
    return dsc_input_for(n, purpose, DSC_SCALAR(DSC_F32));
}

void dsc_output_for(dsc_network *n, dsc_purpose purpose, dsc_node *x) {
    dsc_set_purpose(n->b, dsc_output(n->b, dsc_purpose_name(purpose), x), purpose);
}

dsc_node *dsc_declare_state(dsc_network *n, const char *name, dsc_role role, dsc_type type) {
    const dsc_site outer = dsc_begin_setup(n);
    dsc_node *state = dsc_state(n->b, name, role, type);
    n->b->site = outer;
    return state;
}

/* Every depth keeps seq_len positions, so that all share their kernels. The mask hides those past the end. */
static dsc_node *column_ahead(dsc_network *n, dsc_node *by_sequence, int64_t places) {
    const int64_t length = dsc_min(n->seq_len, by_sequence->type.dims[1] - places);
    dsc_node *rest = dsc_slice(n->b, by_sequence, 1, places, length);
    return dsc_reshape(n->b, dsc_pad(n->b, rest, 1, 0, n->seq_len - length), DSC_SHAPE(n->rows, 1));
}

dsc_node *dsc_ids_ahead(dsc_network *n, int64_t places) { return column_ahead(n, n->ids, places); }

static dsc_node *signed_mask(dsc_network *n, int64_t places) {
    dsc_node *mask = column_ahead(n, n->mask, places);
    if (!n->documents || !places) return mask;
    dsc_node *own = column_ahead(n, n->documents, 0);
    return dsc_mul(n->b, mask, dsc_binary(n->b, DSC_OP_EQ, own, column_ahead(n, n->documents, places)));
}

dsc_node *dsc_mask_ahead(dsc_network *n, int64_t places) {
    dsc_node *mask = signed_mask(n, places);
    return n->documents ? dsc_with_real(n->b, DSC_OP_MAX, mask, 0) : mask;
}

dsc_node *dsc_is_no_padding(dsc_network *n, int64_t places) {
    dsc_node *mask = signed_mask(n, places);
    return n->documents ? dsc_mul(n->b, mask, mask) : mask;
}

dsc_node *dsc_show_rows(dsc_network *n, const char *name, dsc_node *x) {
    dsc_node *by_sequence = dsc_reshape(n->b, x, DSC_SHAPE(n->sequences, n->seq_len, dsc_type_last_dim(&x->type)));
    return dsc_output(n->b, name, dsc_slice(n->b, by_sequence, 1, 0, n->seq_len - n->depth));
}
