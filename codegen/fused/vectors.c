/* Every operand starts on a multiple of 16, so an index says how it is
 * aligned. Neighbouring elements name the same load, which dsc_code_let therefore writes once. */
#include "codegen/fused/vectors.h"

#include "ir/support/numbers.h"

#include <inttypes.h>
#include <stdlib.h>

enum { VECTOR_BYTES = 16, WORD_BYTES = 4 };

static const char *vector_type(int64_t bytes) {
    return bytes == 16 ? "uint4" : bytes == 8 ? "uint2" : bytes == 4 ? "u32" : "unsigned short";
}

/* A thread's vectors differ by constants, which go into the instructions, so they share one address. */
static dsc_value address_of(dsc_evaluator *v, int operand, dsc_dtype dtype, int64_t first_byte, dsc_index index) {
    dsc_code *code = &v->code;
    const dsc_index terms = dsc_index_shift(index, -index.constant);
    dsc_value address =
        dsc_code_let(code, "auto *const", dsc_index_depth(index), "%s + (%s)",
                     dsc_operand_pointer(v, operand, dtype, first_byte).text, dsc_index_text(code, terms));
    address.text = dsc_code_text(code, "%s + %" PRId64, address.text, index.constant);
    return address;
}

dsc_packed dsc_load_packed(dsc_evaluator *v, int operand, dsc_dtype dtype, int64_t first_byte, dsc_index index) {
    dsc_code *code = &v->code;
    const int64_t size = dsc_dtype_bytes(dtype);
    const int64_t count = dsc_index_alignment(index, dsc_gcd(first_byte, VECTOR_BYTES) / size);
    if (!v->loads_vectors || operand < 0 || size > WORD_BYTES || count < 2) return (dsc_packed){0};
    dsc_index vectors;
    const int64_t element = dsc_index_split(code, index, count, &vectors), byte = element * size;
    const dsc_value address = address_of(v, operand, dtype, first_byte, dsc_index_shift(index, -element));
    const char *type = vector_type(count * size);
    const bool is_written = v->e->region->operands.items[operand].written;
    dsc_value word =
        dsc_code_let(code, type, address.depth, "%s((const %s *)(%s))", is_written ? "*" : "__ldg", type, address.text);
    if (count * size > WORD_BYTES) word.text = dsc_code_text(code, "%s.%c", word.text, "xyzw"[byte / WORD_BYTES]);
    return (dsc_packed){word, (int)(byte % WORD_BYTES)};
}

dsc_value dsc_unpack(dsc_evaluator *v, dsc_dtype dtype, dsc_packed element) {
    dsc_code *code = &v->code;
    const dsc_value word = element.word;
    if (dtype == DSC_I32) return dsc_code_let(code, "i32", word.depth, "(i32)%s", word.text);
    if (dtype == DSC_F32) return dsc_code_let(code, "float", word.depth, "dsc_from_bits(%s)", word.text);
    return dsc_code_let(code, "float", word.depth, "dsc_unpack_%s(%s, %d)", dsc_dtype_name(dtype), word.text,
                        element.byte);
}

size_t dsc_store_packed(dsc_evaluator *v, int operand, dsc_dtype dtype, dsc_index first, const dsc_value *values,
                        size_t count) {
    dsc_code *code = &v->code;
    const int64_t size = dsc_dtype_bytes(dtype);
    int64_t stored = dsc_gcd(dsc_index_alignment(first, VECTOR_BYTES / size), llabs(first.constant));
    while (stored > (int64_t)count) stored /= 2;
    if (!v->loads_vectors || operand < 0 || size > WORD_BYTES || stored < 2) return 0;
    const char *words = "", *type = vector_type(stored * size);
    for (int64_t i = 0; i < stored; i += WORD_BYTES / size) {
        const char *word = dtype == DSC_BF16
                               ? dsc_code_text(code, "dsc_join_bf16(%s, %s)", values[i].text, values[i + 1].text)
                           : dtype == DSC_F32 ? dsc_code_text(code, "dsc_bits(%s)", values[i].text)
                                              : dsc_code_text(code, "(u32)%s", values[i].text);
        words = dsc_code_text(code, "%s%s%s", words, i ? ", " : "", word);
    }
    dsc_code_line(code, "*(%s *)(%s) = %s{%s};", type, address_of(v, operand, dtype, 0, first).text, type, words);
    return (size_t)stored;
}
