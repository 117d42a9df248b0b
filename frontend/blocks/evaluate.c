/* Expressions, statements and calls each need the others, so they share this file. */
#include "frontend/blocks/evaluate.h"

#include "frontend/blocks/checks.h"
#include "frontend/blocks/dataflow.h"
#include "frontend/blocks/indexing.h"
#include "frontend/blocks/labels.h"
#include "frontend/blocks/names.h"
#include "frontend/blocks/objects.h"
#include "frontend/blocks/operators.h"
#include "frontend/blocks/traceback.h"

static dsc_object evaluate(dsc_interpreter *in, const dsc_expression *e);
static void execute(dsc_interpreter *in, const dsc_statements *statements);

dsc_object dsc_evaluate_default(dsc_interpreter *in, const dsc_block_key *key) {
    const dsc_expression *e = key->fallback;
    dsc_object value;
    in->frame->at = e->loc;
    const bool is_word = e->kind == DSC_EXPR_NAME && !dsc_find_variable(in, e->text);
    const dsc_definition *block = is_word ? dsc_find_block_for(in->spec->library, key->form.path, e->text) : NULL;
    if (block && key->kinds == DSC_CALLABLE)
        value = dsc_name_block(in, block, e->text);
    else if (!is_word || key->kinds)
        value = evaluate(in, e);
    else if (!dsc_look_up(in, e->text, &value))
        value = key->is_quoted
                    ? dsc_of_text(e->text)
                    : dsc_refuse(in,
                                 "'%s' is neither a type (int, float, bool, str, list or block) nor an earlier "
                                 "key or a block; quote a default that is text",
                                 e->text);
    value = dsc_fit_key(in, in->frame->use->block, key, value);
    dsc_explain_error(in);
    return value;
}

/* A key takes the call's argument, else the spec's value, else its default. */
static void set_parameters(dsc_interpreter *in, const dsc_object **matched, const dsc_object *keys) {
    const dsc_block_use *use = in->frame->use;
    const dsc_definition *block = use->block;
    bool is_changed = !use->keys;
    for (size_t i = 0; i < block->inputs.count; i++)
        dsc_set_variable(in, (dsc_variable){block->inputs.items[i], .value = *matched[i]});
    for (size_t i = 0; i < block->keys.count && dsc_is_running(in); i++) {
        dsc_variable variable = {block->keys.items[i].form.path, .value = keys[i]};
        if (matched[block->inputs.count + i])
            is_changed = true;
        else if (use->keys && (!is_changed || !use->keys[i].is_default))
            variable = (dsc_variable){variable.name, use->keys[i].value, use->keys[i].given};
        else
            variable.value = dsc_evaluate_default(in, &block->keys.items[i]);
        dsc_set_variable(in, variable);
    }
}

/* `frame` comes with the use, the outer module and what else the caller decides. */
static dsc_object call_block(dsc_interpreter *in, dsc_frame *frame, dsc_arguments arguments, bool labels_by_module) {
    const dsc_definition *block = frame->use->block;
    const dsc_object *matched[DSC_ARGUMENT_LIMIT] = {0};
    dsc_object keys[DSC_ARGUMENT_LIMIT] = {0};
    const char *name;
    dsc_match_arguments(in, block, arguments, &name, matched);
    dsc_check_call(in, frame->use, matched, keys);
    if (!dsc_is_running(in)) {
        if (!block->is_shipped && (!in->frame || in->frame->use->block->is_shipped)) in->blamed = &block->origin;
        return dsc_explain_error(in), dsc_none();
    }
    if (name) frame->module = dsc_resolve_path(in, frame->module, name);
    if (labels_by_module) frame->label = dsc_extend_label(in, frame->label, name ? name : block->name);
    frame->is_named |= name != NULL;
    frame->caller = in->frame;
    frame->id = in->steps;
    frame->at = block->origin.loc;
    frame->result = dsc_none();
    const dsc_site outer = in->b->site;
    if (!frame->hides_lines) in->b->site.caller = block->is_shipped ? frame->chosen_at : DSC_NOWHERE;
    in->frame = frame;
    in->has_run_own_block |= !block->is_shipped;
    set_parameters(in, matched, keys);
    execute(in, &block->body);
    if (!frame->has_returned) dsc_check_result(in);
    in->frame = frame->caller;
    in->b->site.loc = outer.loc;
    in->b->site.caller = outer.caller;
    return frame->result;
}

dsc_object dsc_run_block(dsc_interpreter *in, const dsc_block_call *call) {
    dsc_frame frame = {
        .use = call->use, .module = call->module, .label = call->label, .is_named = true, .shape = call->shape};
    if (!dsc_is_running(in)) return dsc_none();
    frame.chosen_at = call->use->origin.loc;
    in->place = call->place;
    for (size_t i = 0; i < call->arguments.count; i++) dsc_mark_token_rows(in, call->arguments.items[i].value.node);
    return call_block(in, &frame, call->arguments, false);
}

/* A key that the spec gave, or else the user's own statement, or else whatever chose the block that is running. */
static dsc_loc place_of_choice(const dsc_frame *caller, const dsc_variable *holder_or_null) {
    if (holder_or_null && holder_or_null->given) return holder_or_null->given->origin.loc;
    return caller->use->block->is_shipped ? caller->chosen_at : caller->at;
}

/* The values of a shipped block that is called by name belong to the line that calls it, as a primitive's do. */
static dsc_object call_named(dsc_interpreter *in, const char *name, dsc_arguments arguments, bool opens_context) {
    const dsc_frame *caller = in->frame;
    const dsc_variable *variable = dsc_find_variable(in, name);
    dsc_object callee = variable && variable->value.kind == DSC_CALLABLE ? variable->value : dsc_none();
    const bool is_held = callee.kind == DSC_CALLABLE || (strchr(name, '.') && dsc_look_up(in, name, &callee));
    const dsc_primitive *primitive = is_held ? NULL : dsc_find_primitive(in, name);
    if (opens_context != (primitive && primitive->form == DSC_CONTEXT))
        return dsc_refuse(in, opens_context ? "%s cannot follow 'with'" : "%s must follow 'with'", name);
    if (primitive && primitive->form != DSC_VARIABLE) return dsc_call_primitive(in, primitive, arguments);
    const dsc_definition *block = is_held ? NULL : dsc_find_block(in->spec->library, name);
    if (block) callee = dsc_name_block(in, block, name);
    if (callee.kind != DSC_CALLABLE) return dsc_refuse_name(in, name, true);

    dsc_frame frame = {.use = callee.use, .module = caller->module, .label = caller->label};
    frame.chosen_at = place_of_choice(caller, is_held ? variable : NULL);
    frame.hides_lines = callee.use->block->is_shipped && (!is_held || caller->hides_lines);
    const dsc_block_key *key = is_held ? dsc_find_block_key(caller->use->block, name, strlen(name)) : NULL;
    if (key && key->keeps_shape && arguments.count && arguments.items->value.kind == DSC_TENSOR)
        frame.shape = &arguments.items->value.node->type;
    const char *dot = strrchr(caller->label, '.');
    if (key && (!dot || strcmp(dot + 1, callee.use->type) != 0)) frame.label = dsc_extend_label(in, frame.label, name);
    return call_block(in, &frame, arguments, !key);
}

static dsc_object evaluate_call(dsc_interpreter *in, const dsc_expression *e, bool opens_context) {
    dsc_argument arguments[DSC_ARGUMENT_LIMIT];
    for (size_t i = 0; i < e->operands.count; i++)
        arguments[i] = (dsc_argument){e->operands.items[i]->keyword, evaluate(in, e->operands.items[i])};
    in->frame->at = e->loc;
    if (!dsc_is_running(in)) return dsc_none();
    return call_named(in, e->text, (dsc_arguments){arguments, e->operands.count}, opens_context);
}

static dsc_object evaluate_index(dsc_interpreter *in, const dsc_expression *e, dsc_object x) {
    dsc_subscript *subscripts = DSC_NEW(in->arena, dsc_subscript, e->operands.count);
    if (!subscripts) return dsc_builder_no_memory(in->b), dsc_none();
    for (size_t i = 1; i < e->operands.count; i++) {
        const dsc_expression *s = e->operands.items[i];
        dsc_subscript *made = &subscripts[i - 1];
        *made = (dsc_subscript){s->kind, dsc_none(), dsc_none()};
        if (s->kind != DSC_EXPR_ELLIPSIS)
            made->start = evaluate(in, s->kind == DSC_EXPR_SLICE ? s->operands.items[0] : s);
        if (s->kind == DSC_EXPR_SLICE) made->end = evaluate(in, s->operands.items[1]);
    }
    in->frame->at = e->loc;
    return dsc_index(in, x, subscripts, e->operands.count - 1);
}

static dsc_object evaluate_items(dsc_interpreter *in, const dsc_expression *e) {
    dsc_object *items = DSC_NEW(in->arena, dsc_object, e->operands.count + 1), text = dsc_of_text("");
    for (size_t i = 0; items && i < e->operands.count; i++) items[i] = evaluate(in, e->operands.items[i]);
    in->frame->at = e->loc;
    if (e->kind == DSC_EXPR_LIST || !items) return dsc_make_list(in, items, e->operands.count);
    for (size_t i = 0; i < e->operands.count && dsc_is_running(in); i++) {
        const dsc_object piece = items[i];
        text = dsc_make_text(in, text.text, piece.kind == DSC_TEXT ? piece.text : dsc_object_text(in->arena, piece));
    }
    return text;
}

/* One whose first operand is always evaluated. */
static dsc_object evaluate_operation(dsc_interpreter *in, const dsc_expression *e) {
    const dsc_expression *const *operands = e->operands.items;
    const dsc_object first = evaluate(in, operands[0]);
    const dsc_object second = e->kind == DSC_EXPR_BINARY ? evaluate(in, operands[1]) : dsc_none();
    dsc_object result;
    in->frame->at = e->loc;
    if (!dsc_is_running(in)) return dsc_none();
    switch (e->kind) {
    case DSC_EXPR_NOT: return dsc_of_bool(!dsc_is_true(in, first));
    case DSC_EXPR_AND: return dsc_is_true(in, first) ? evaluate(in, operands[1]) : first;
    case DSC_EXPR_OR: return dsc_is_true(in, first) ? first : evaluate(in, operands[1]);
    case DSC_EXPR_IF: return evaluate(in, operands[dsc_is_true(in, first) ? 1 : 2]);
    case DSC_EXPR_NEGATE: result = dsc_negate(in, first); break;
    case DSC_EXPR_ATTRIBUTE: result = dsc_attribute(in, first, e->text); break;
    case DSC_EXPR_INDEX: result = evaluate_index(in, e, first); break;
    default: result = dsc_apply_operator(in, e->text, first, second); break;
    }
    if (in->b->status == DSC_BAD_INPUT && !in->is_explained && second.kind == DSC_TENSOR &&
        first.is_cached != second.is_cached)
        dsc_error_append(in->b->err, "; what cached() gives has a row for each cached token, so call it after rope()");
    if (result.kind == DSC_TENSOR && first.kind != DSC_ITEMS) result.is_cached = first.is_cached || second.is_cached;
    return result;
}

static dsc_object evaluate(dsc_interpreter *in, const dsc_expression *e) {
    dsc_object result = e->constant;
    if (dsc_is_running(in)) in->frame->at = e->loc;
    if (!dsc_takes_step(in)) return dsc_none();
    if (e->kind == DSC_EXPR_NAME && !dsc_look_up(in, e->text, &result))
        dsc_refuse_name(in, e->text, false);
    else if (e->kind == DSC_EXPR_CALL)
        result = evaluate_call(in, e, false);
    else if (e->kind == DSC_EXPR_LIST || e->kind == DSC_EXPR_FORMAT)
        result = evaluate_items(in, e);
    else if (e->operands.count)
        result = evaluate_operation(in, e);
    dsc_check_dataflow(in);
    dsc_explain_error(in);
    return dsc_is_running(in) ? result : dsc_none();
}

/* Only a node from `first_new` on takes the name, so that `y = x` renames nothing. */
static void assign(dsc_interpreter *in, const dsc_statement *s, dsc_object value, size_t first_new) {
    const size_t count = s->names.count;
    in->frame->at = s->loc;
    if (count > 1 && (value.kind != DSC_ITEMS || value.count != count))
        dsc_builder_reject(in->b, "%zu names cannot take %.200s", count, dsc_object_text(in->arena, value));
    for (size_t i = 0; i < count && dsc_is_running(in); i++) {
        const dsc_object item = count > 1 ? value.items[i] : value;
        if (item.kind == DSC_TENSOR && item.node->id >= first_new)
            item.node->label = dsc_builder_text(in->b, "%s.%s", in->frame->label, s->names.items[i]);
        dsc_set_variable(in, (dsc_variable){s->names.items[i], .value = item});
    }
}

/* The error points at the last key that the condition read, if the spec gave that. */
static void check_assert(dsc_interpreter *in, const dsc_statement *s) {
    dsc_frame *frame = in->frame;
    frame->last_read = NULL;
    if (dsc_is_true(in, evaluate(in, s->value)) || !dsc_is_running(in)) return;
    const dsc_value *blamed = frame->last_read;
    const dsc_object message = s->message ? evaluate(in, s->message) : dsc_none();
    if (!dsc_is_running(in)) return;
    frame->at = s->loc;
    if (blamed) in->blamed = &blamed->origin;
    if (message.kind == DSC_TEXT)
        dsc_builder_reject(in->b, "%s", message.text);
    else
        dsc_refuse_condition(in, s->condition);
}

static void execute_with(dsc_interpreter *in, const dsc_statement *s) {
    const dsc_site site = in->b->site;
    const char *scope = in->scope, *label = in->frame->label;
    const size_t first = in->b->graph->nodes.count;
    if (s->value->kind == DSC_EXPR_CALL)
        evaluate_call(in, s->value, true);
    else
        dsc_builder_reject(in->b, "scope() or setup() must follow 'with'");
    dsc_explain_error(in);
    execute(in, &s->body);
    in->frame->at = s->loc;
    if (in->b->site.phase == DSC_PHASE_SETUP) dsc_check_setup(in, first);
    dsc_explain_error(in);
    in->b->site = site;
    in->scope = scope;
    in->frame->label = label;
}

static void execute_for(dsc_interpreter *in, const dsc_statement *s) {
    const dsc_object list = evaluate(in, s->value);
    if (list.kind != DSC_ITEMS)
        dsc_builder_reject(in->b, "for needs a list, not %.200s", dsc_object_text(in->arena, list));
    for (size_t i = 0; dsc_is_running(in) && i < list.count && !in->frame->has_returned; i++) {
        assign(in, s, list.items[i], SIZE_MAX);
        execute(in, &s->body);
    }
}

static void execute(dsc_interpreter *in, const dsc_statements *statements) {
    dsc_frame *frame = in->frame;
    for (size_t i = 0; i < statements->count && !frame->has_returned && dsc_takes_step(in); i++) {
        const dsc_statement *s = statements->items[i];
        const size_t first_new = in->b->graph->nodes.count;
        frame->at = s->loc;
        if (!frame->hides_lines) in->b->site.loc = s->loc;
        switch (s->kind) {
        case DSC_STATEMENT_ASSIGN: assign(in, s, evaluate(in, s->value), first_new); break;
        case DSC_STATEMENT_ASSERT: check_assert(in, s); break;
        case DSC_STATEMENT_IF: execute(in, dsc_is_true(in, evaluate(in, s->value)) ? &s->body : &s->otherwise); break;
        case DSC_STATEMENT_FOR: execute_for(in, s); break;
        case DSC_STATEMENT_WITH: execute_with(in, s); break;
        case DSC_STATEMENT_RETURN:
            frame->result = evaluate(in, s->value);
            frame->has_returned = true;
            frame->at = s->loc;
            dsc_check_result(in);
            break;
        }
        dsc_explain_error(in);
    }
}
