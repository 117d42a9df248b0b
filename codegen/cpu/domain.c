#include "codegen/cpu/domain.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROW = -1,
    NO_LOOP = -2,
    LONGEST_UNROLLED = 4, /* the loop around such a short one is the one to vectorise */
};

static const char *const counters[DSC_MAX_LOOPS] = {"i0", "i1", "i2", "i3", "i4",  "i5",
                                                    "i6", "i7", "i8", "i9", "i10", "i11"};

dsc_domain dsc_domain_over(const dsc_type *shape, int row_axis) {
    dsc_domain domain = {.row_axis = row_axis, .rows = {0, row_axis < 0 ? 0 : shape->dims[row_axis] - 1}};
    for (int axis = row_axis + 1; axis < shape->rank; axis++)
        domain.loops[domain.loop_count++] = (dsc_loop){axis, 1, shape->dims[axis]};
    return domain;
}

static int innermost_longer_than(const dsc_domain *domain, int64_t count) {
    int loop = domain->loop_count - 1;
    while (loop >= 0 && domain->loops[loop].count <= count) loop--;
    return loop;
}

static const char *guard_text(const dsc_domain *domain, const dsc_type *shape, int64_t parts, dsc_code *code) {
    const char *test = parts > 1 && innermost_longer_than(domain, 1) < 0 ? "part == 0" : "";
    if (domain->row_axis >= 0 && domain->rows.high - domain->rows.low + 1 < shape->dims[domain->row_axis])
        test = dsc_code_text(code, "row >= %" PRId64 " && row <= %" PRId64 "%s%s", domain->rows.low, domain->rows.high,
                             *test ? " && " : "", test);
    return *test ? dsc_code_text(code, "if (%s) ", test) : "";
}

void dsc_domain_open(const dsc_domain *domain, const dsc_type *shape, int64_t parts, dsc_evaluator *v) {
    dsc_code *code = &v->code;
    dsc_index *at = v->position.at;
    /* Nothing may be hoisted past the guard, so it stands outside the blocks. */
    dsc_text_printf(&code->blocks[0].text, "    %s{\n", guard_text(domain, shape, parts, code));
    for (int axis = 0; axis < shape->rank; axis++) at[axis] = dsc_index_constant(domain->start[axis]);
    if (domain->row_axis > 0)
        at[0] = dsc_index_of(code, (dsc_value){.text = "group"}, (dsc_range){0, shape->dims[0] - 1});
    if (domain->row_axis >= 0) at[domain->row_axis] = dsc_index_of(code, (dsc_value){.text = "row"}, domain->rows);

    const int vectorised = innermost_longer_than(domain, LONGEST_UNROLLED);
    for (int k = 0; k < domain->loop_count; k++) {
        const dsc_loop *loop = &domain->loops[k];
        if (loop->count == 1) continue;
        const char *i = counters[k], *first = "0", *end = dsc_code_text(code, "%" PRId64, loop->count);
        if (parts > 1 && code->depth == 0) {
            first = dsc_code_text(code, "%s * part / %" PRId64, end, parts);
            end = dsc_code_text(code, "%s * (part + 1) / %" PRId64, end, parts);
        }
        dsc_code_open(code, dsc_code_text(code, "%sfor (i64 %s = %s; %s < %s; %s++)",
                                          k == vectorised ? "DSC_VECTORISED " : "", i, first, i, end, i));
        const dsc_index counter =
            dsc_index_of(code, dsc_code_value(code, code->depth, i), (dsc_range){0, loop->count - 1});
        at[loop->axis] = dsc_index_add(code, at[loop->axis], counter, loop->stride);
    }
}

static int loop_of(const dsc_domain *domain, const dsc_term *term) {
    for (int k = 0; k < domain->loop_count; k++)
        if (!strcmp(term->value.text, counters[k])) return k;
    return strcmp(term->value.text, "row") != 0 ? NO_LOOP : ROW;
}

static int cut(const dsc_domain *domain, int loop, int64_t at, dsc_domain refined[2]) {
    refined[0] = refined[1] = *domain;
    if (loop == ROW) {
        refined[0].rows.high = at - 1;
        refined[1].rows.low = at;
        return 2;
    }
    refined[0].loops[loop].count = at;
    refined[1].loops[loop].count -= at;
    refined[1].start[domain->loops[loop].axis] += at * domain->loops[loop].stride;
    return 2;
}

static int split(const dsc_domain *domain, int loop, int64_t inner, dsc_domain *refined) {
    if (domain->loop_count == DSC_MAX_LOOPS) return 0;
    *refined = *domain;
    dsc_loop *outer = &refined->loops[loop];
    memmove(outer + 1, outer, (size_t)(refined->loop_count++ - loop) * sizeof *outer);
    outer[1].count = inner;
    outer->count /= inner;
    outer->stride *= inner;
    return 1;
}

/* Whether the index is below the boundary, across it or past it, when the term has this value. */
static int side(const dsc_term *term, int64_t value, dsc_range others, int64_t boundary) {
    return (term->factor * value + others.low >= boundary) + (term->factor * value + others.high >= boundary);
}

static int cut_at_boundary(const dsc_domain *domain, int loop, const dsc_term *term, dsc_range others, int64_t boundary,
                           dsc_domain refined[2]) {
    int64_t same = term->range.low, other = term->range.high;
    const int first_side = side(term, same, others, boundary);
    if (side(term, other, others, boundary) == first_side) return 0;
    while (other - same > 1) {
        const int64_t middle = same + (other - same) / 2;
        *(side(term, middle, others, boundary) == first_side ? &same : &other) = middle;
    }
    return cut(domain, loop, other, refined);
}

static int avoid(const dsc_domain *domain, const dsc_obstacle *obstacle, dsc_domain refined[2]) {
    const dsc_term *term = obstacle->index.terms;
    for (size_t i = 1; i < obstacle->index.count; i++)
        if (labs(obstacle->index.terms[i].factor) > labs(term->factor)) term = &obstacle->index.terms[i];
    const int loop = loop_of(domain, term);
    if (loop == NO_LOOP) return 0;
    const dsc_range all = dsc_index_range(obstacle->index), own = dsc_index_range((dsc_index){term, 1, 0});
    const dsc_range others = {all.low - own.low, all.high - own.high};
    if (!obstacle->divides) return cut_at_boundary(domain, loop, term, others, obstacle->at, refined);

    /* A division that only outer loops feed costs nothing. */
    if (loop < 0 || loop < innermost_longer_than(domain, LONGEST_UNROLLED) || term->factor < 0 ||
        obstacle->at % term->factor || others.high - others.low >= term->factor)
        return 0;
    if (others.high >= term->factor) return cut_at_boundary(domain, loop, term, others, obstacle->at, refined);
    const int64_t inner = obstacle->at / term->factor, count = domain->loops[loop].count;
    return count % inner ? cut(domain, loop, count - count % inner, refined) : split(domain, loop, inner, refined);
}

int dsc_domain_refine(const dsc_domain *domain, const dsc_evaluator *v, dsc_domain refined[2]) {
    int count = 0;
    for (size_t i = 0; i < v->obstacles.count && !count; i++) count = avoid(domain, &v->obstacles.items[i], refined);
    return count;
}

void dsc_domain_close(dsc_evaluator *v) {
    while (v->code.depth) dsc_code_close(&v->code);
    dsc_text_add(&v->code.blocks[0].text, "    }\n");
}
