#include "codegen/self_check.h"
#include "codegen/cuda/hopper/tiles.h"
#include "ir/builder.h"
#include "ir/module.h"

#include <string.h>

/* Every size ends inside a tile. The rows fill three tiles, which leaves one block of a cluster idle, and a long K goes
 * round the ring of stages. */
enum { ROWS = 328, LONG_K = 1096, SHORT_K = 392, TOKENS = 264, CHOICES = 2, EXPERTS = 4 };
enum { SEQUENCES = 2, SEQUENCE_TOKENS = 328, HEADS = 3 }; /* two groups of heads */
static const struct { int width, columns; } sizes[] = {{128, 120}, {192, 376}, {256, 456}};

typedef struct {
    dsc_variant_name name;
    bool is_attention, gradient, documents;
    dsc_gemm_form form;
    int width, n, k;
} small_case;

typedef void case_visitor(void *context, const small_case *c);

static small_case gemm_case(dsc_gemm_form form, int width, int n, int k) {
    const dsc_matmul_shape shape = {.grouping = form.grouping, .groups = 1, .m = ROWS, .n = n, .k = k};
    const dsc_variant_name name = dsc_gemm_variant(form, dsc_choose_gemm_tiles(form.operands, &shape, width));
    return (small_case){.name = name, .form = form, .width = width, .n = n, .k = k};
}

static void visit_sizes(dsc_gemm_form form, case_visitor *visit, void *context) {
    for (size_t i = 0; i < DSC_COUNT(sizes); i++) {
        const small_case deep = gemm_case(form, sizes[i].width, sizes[i].columns, LONG_K);
        const small_case shallow = gemm_case(form, sizes[i].width, sizes[i].columns, SHORT_K);
        visit(context, &deep);
        if (strcmp(deep.name.text, shallow.name.text) != 0) visit(context, &shallow);
    }
}

static void for_each_case(case_visitor *visit, void *context) {
    for (dsc_gemm_operands operands = 0; operands < DSC_GEMM_OPERANDS_COUNT; operands++)
        for (dsc_grouping grouping = DSC_DENSE; grouping <= DSC_GROUPED_K; grouping++)
            for (dsc_gemm_output output = 0; output < DSC_OUTPUT_COUNT; output++) {
                const dsc_gemm_form form = {operands, grouping, output};
                if (dsc_gemm_form_exists(form)) visit_sizes(form, visit, context);
            }
    for (int i = 0; i < 4; i++) {
        small_case c = {.is_attention = true, .gradient = i / 2, .documents = i % 2};
        c.name = dsc_attention_variant(c.gradient, c.documents);
        visit(context, &c);
    }
}

static dsc_node *matrix(dsc_builder *b, const char *name, bool k_is_last, int64_t lines, int64_t k) {
    return dsc_input(b, name, k_is_last ? DSC_TYPE(DSC_BF16, lines, k) : DSC_TYPE(DSC_BF16, k, lines));
}

static dsc_node *routed(dsc_builder *b, const char *name, dsc_node *route, int64_t width) {
    return dsc_binary(b, DSC_OP_DISPATCH, dsc_input(b, name, DSC_TYPE(DSC_BF16, TOKENS, width)), route);
}

static void build_operands(dsc_builder *b, const small_case *c, dsc_matmul_form form, dsc_node **x, dsc_node **y) {
    if (c->form.grouping == DSC_DENSE) {
        *x = matrix(b, "a", !form.ta, ROWS, c->k);
        *y = matrix(b, "b", form.tb, c->n, c->k);
        return;
    }
    dsc_node *route = dsc_route(b, dsc_input(b, "choices", DSC_TYPE(DSC_I32, TOKENS, CHOICES)), EXPERTS, 1, 1);
    *x = routed(b, "a", route, form.ta ? ROWS : c->k);
    const dsc_type weights =
        form.tb ? DSC_TYPE(DSC_BF16, EXPERTS, c->n, c->k) : DSC_TYPE(DSC_BF16, EXPERTS, c->k, c->n);
    *y = form.ta ? routed(b, "b", route, c->n) : dsc_input(b, "b", weights);
}

static void build_gemm(dsc_builder *b, const small_case *c) {
    const dsc_gemm_operands operands = c->form.operands;
    const dsc_matmul_form form = {.ta = operands == DSC_BF16_WEIGHT_GRADIENT || operands == DSC_FP8_BY_LINE,
                                  .tb = operands == DSC_BF16_FORWARD || operands == DSC_FP8_BY_BLOCK};
    dsc_node *x, *y;
    build_operands(b, c, form, &x, &y);
    if (operands == DSC_FP8_BY_BLOCK || operands == DSC_FP8_BY_LINE) {
        x = dsc_quantize(b, x, form.ta ? DSC_128X1 : DSC_1X128, false);
        y = dsc_quantize(b, y, form.ta ? DSC_128X1 : DSC_128X128, false);
    }
    if (c->form.output == DSC_ADD_F32) {
        const dsc_type type = x->type.route ? DSC_SHAPE(EXPERTS, ROWS, c->n) : DSC_SHAPE(ROWS, c->n);
        dsc_node *sums = dsc_state(b, "sums", DSC_ROLE_GRADIENT, type);
        dsc_binary(b, DSC_OP_ACCUMULATE, sums, dsc_matmul(b, x, y, form));
        return;
    }
    dsc_node *matmul = dsc_cast(b, dsc_matmul(b, x, y, form), c->form.output == DSC_STORE_BF16 ? DSC_BF16 : DSC_F32);
    dsc_output(b, "product", matmul->type.route ? dsc_combine(b, matmul, true) : matmul);
}

static dsc_node *heads(dsc_builder *b, const char *name, int64_t dim) {
    return dsc_input(b, name, DSC_TYPE(DSC_BF16, (int64_t)SEQUENCES * SEQUENCE_TOKENS, HEADS, dim));
}

static void build_attention(dsc_builder *b, const small_case *c) {
    dsc_node *q = heads(b, "q", DSC_HOPPER_QK_DIM), *k = heads(b, "k", DSC_HOPPER_QK_DIM);
    dsc_node *v = heads(b, "v", DSC_HOPPER_V_DIM), *documents = NULL;
    if (c->documents) {
        documents = dsc_set_purpose(b, dsc_input(b, "documents", DSC_TYPE(DSC_I32, SEQUENCES, SEQUENCE_TOKENS)),
                                    DSC_PURPOSE_DOCUMENTS);
        documents = dsc_reshape(b, documents, DSC_SHAPE(q->type.dims[0]));
    }
    dsc_node *o = dsc_attention(b, q, k, v, documents, SEQUENCE_TOKENS, 0.25), *lse = dsc_result(b, o, 1);
    if (!c->gradient) {
        dsc_output(b, "o", o);
        dsc_output(b, "lse", lse);
        return;
    }
    dsc_node *const inputs[] = {q, k, v, o, lse, heads(b, "do", DSC_HOPPER_V_DIM), documents};
    dsc_node *dq = dsc_build(b, &(dsc_node_request){DSC_OP_ATTENTION_GRAD, inputs, DSC_COUNT(inputs) - !documents,
                                                    o->attrs, .attr_count = o->attr_count});
    dsc_output(b, "dq", dq);
    dsc_output(b, "dk", dsc_result(b, dq, 1));
    dsc_output(b, "dv", dsc_result(b, dq, 2));
}

typedef struct {
    const char *variant;
    small_case found;
} search;

static void keep_if_wanted(void *context, const small_case *c) {
    search *s = context;
    if (!strcmp(c->name.text, s->variant)) s->found = *c;
}

dsc_status dsc_self_check_case(const char *variant, dsc_text *out, dsc_target *target, dsc_error *err) {
    search s = {.variant = variant};
    for_each_case(keep_if_wanted, &s);
    if (!*s.found.name.text) return dsc_fail(err, "the wgmma template '%s' has no self-check", variant);
    target->gemm_width = s.found.width;
    dsc_module module = {.graph.arena = out->arena};
    dsc_builder b = dsc_builder_start(&module.graph, err);
    b.site.phase = DSC_PHASE_FORWARD;
    (s.found.is_attention ? build_attention : build_gemm)(&b, &s.found);
    DSC_TRY(b.status);
    dsc_module_print(&module, out);
    return dsc_text_status(out, err);
}

typedef struct {
    void (*visit)(void *context, const char *variant);
    void *context;
} name_visitor;

static void visit_name(void *context, const small_case *c) {
    const name_visitor *visitor = context;
    visitor->visit(visitor->context, c->name.text);
}

void dsc_for_each_variant(void (*visit)(void *context, const char *variant), void *context) {
    for_each_case(visit_name, &(name_visitor){visit, context});
}
