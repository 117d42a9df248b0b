#include "codegen/fused/index.h"

#include "ir/support/numbers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct dsc_remainder {
    dsc_index dividend;
    int64_t divisor;
    const char *quotient;
};

dsc_index dsc_index_constant(int64_t constant) { return (dsc_index){.constant = constant}; }

static dsc_index with_term(dsc_code *code, dsc_index index, dsc_term added) {
    dsc_term *terms = DSC_NEW(code->arena, dsc_term, index.count + 1);
    code->failed |= !terms;
    if (!terms) return index;
    size_t count = 0;
    for (size_t i = 0; i < index.count; i++) {
        if (!strcmp(index.terms[i].value.text, added.value.text))
            added.factor += index.terms[i].factor;
        else
            terms[count++] = index.terms[i];
    }
    if (added.factor) terms[count++] = added;
    return (dsc_index){terms, count, index.constant};
}

dsc_index dsc_index_of(dsc_code *code, dsc_value value, dsc_range range) {
    if (range.low == range.high) return dsc_index_constant(range.low);
    return with_term(code, dsc_index_constant(0), (dsc_term){.value = value, .range = range, .factor = 1});
}

static dsc_term with_factor(dsc_term term, int64_t factor) {
    term.factor = factor;
    return term;
}

dsc_index dsc_index_add(dsc_code *code, dsc_index a, dsc_index b, int64_t factor) {
    for (size_t i = 0; i < b.count; i++) a = with_term(code, a, with_factor(b.terms[i], b.terms[i].factor * factor));
    return dsc_index_shift(a, b.constant * factor);
}

dsc_index dsc_index_shift(dsc_index index, int64_t offset) {
    index.constant += offset;
    return index;
}

dsc_range dsc_index_range(dsc_index index) {
    dsc_range range = {index.constant, index.constant};
    for (size_t i = 0; i < index.count; i++) {
        const dsc_term *term = &index.terms[i];
        range.low += dsc_min(term->factor * term->range.low, term->factor * term->range.high);
        range.high += dsc_max(term->factor * term->range.low, term->factor * term->range.high);
    }
    return range;
}

int dsc_index_depth(dsc_index index) {
    int depth = 0;
    for (size_t i = 0; i < index.count; i++)
        if (index.terms[i].value.depth > depth) depth = index.terms[i].value.depth;
    return depth;
}

const char *dsc_index_text(dsc_code *code, dsc_index index) {
    const char *text = "";
    for (size_t i = 0; i < index.count; i++) {
        const int64_t factor = index.terms[i].factor;
        const char *sign = factor < 0 ? (i ? " - " : "-") : (i ? " + " : "");
        text = dsc_code_text(code, "%s%s%s", text, sign, index.terms[i].value.text);
        if (labs(factor) != 1) text = dsc_code_text(code, "%s * %" PRId64, text, labs(factor));
    }
    if (!index.count) return dsc_code_text(code, "%" PRId64, index.constant);
    if (!index.constant) return text;
    return dsc_code_text(code, "%s %c %" PRId64, text, index.constant < 0 ? '-' : '+', labs(index.constant));
}

bool dsc_index_equal(dsc_code *code, dsc_index a, dsc_index b) {
    const dsc_index difference = dsc_index_add(code, a, b, -1);
    return !difference.count && !difference.constant;
}

int64_t dsc_index_alignment(dsc_index index, int64_t limit) {
    for (size_t i = 0; i < index.count; i++) limit = dsc_gcd(limit, labs(index.terms[i].factor));
    return limit;
}

static int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }

int64_t dsc_index_split(dsc_code *code, dsc_index index, int64_t unit, dsc_index *whole) {
    *whole = dsc_index_constant(floor_divide(index.constant, unit));
    for (size_t i = 0; i < index.count; i++)
        *whole = with_term(code, *whole, with_factor(index.terms[i], index.terms[i].factor / unit));
    return index.constant - whole->constant * unit;
}

/* Counts in the largest unit that it can, so that the elements of a vector share one division. */
static dsc_division divide_at_run_time(dsc_code *code, dsc_index index, int64_t divisor) {
    const int64_t unit = dsc_index_alignment(index, divisor);
    struct dsc_remainder of = {.divisor = divisor / unit};
    const int64_t offset = dsc_index_split(code, index, unit, &of.dividend);
    const char *text = dsc_index_text(code, of.dividend);
    const int depth = dsc_index_depth(index);
    const dsc_value quotient = dsc_code_let(code, code->index_type, depth, "(%s) / %" PRId64, text, of.divisor);
    of.quotient = quotient.text;
    const dsc_term remainder = {dsc_code_let(code, code->index_type, depth, "(%s) %% %" PRId64, text, of.divisor),
                                {0, of.divisor - 1},
                                unit,
                                dsc_arena_copy(code->arena, &of, 1, sizeof of)};
    code->failed |= !remainder.remainder;
    return (dsc_division){dsc_index_of(code, quotient, (dsc_range){0, dsc_index_range(index).high / divisor}),
                          with_term(code, dsc_index_constant(offset), remainder), index};
}

dsc_division dsc_index_divide(dsc_code *code, dsc_index index, int64_t divisor) {
    dsc_index whole = dsc_index_constant(0), rest = dsc_index_constant(index.constant);
    for (size_t i = 0; i < index.count; i++) {
        const dsc_term term = index.terms[i];
        if (term.factor % divisor == 0)
            whole = with_term(code, whole, with_factor(term, term.factor / divisor));
        else
            rest = with_term(code, rest, term);
    }
    /* The rest starts within the first multiple, so that C's division rounds it down. */
    const int64_t carried = floor_divide(dsc_index_range(rest).low, divisor);
    whole.constant += carried;
    rest.constant -= carried * divisor;
    if (dsc_index_range(rest).high < divisor) return (dsc_division){whole, rest, dsc_index_constant(0)};
    dsc_division division = divide_at_run_time(code, rest, divisor);
    division.quotient = dsc_index_add(code, whole, division.quotient, 1);
    return division;
}

/* Puts x in place of x / d * d + x % d. What is known of x, such as its alignment, is then known again. */
static dsc_index recombine(dsc_code *code, dsc_index index) {
    for (const dsc_term *r = index.terms; r && r < index.terms + index.count; r++)
        for (const dsc_term *q = index.terms; r->remainder && q < index.terms + index.count; q++) {
            if (strcmp(q->value.text, r->remainder->quotient) != 0 || q->factor != r->factor * r->remainder->divisor)
                continue;
            index = with_term(code, with_term(code, index, with_factor(*q, -q->factor)), with_factor(*r, -r->factor));
            return code->failed ? index
                                : recombine(code, dsc_index_add(code, index, r->remainder->dividend, r->factor));
        }
    return index;
}

dsc_index dsc_position_offset(dsc_code *code, const dsc_position *position, const dsc_type *type, int first, int end) {
    dsc_index offset = dsc_index_constant(0);
    for (int axis = first; axis < end; axis++)
        offset = dsc_index_add(code, offset, position->at[axis], dsc_type_span(type, axis + 1, end));
    return recombine(code, offset);
}
