/* Token ids in decimal: each line that is not blank is one sequence. */
#include "ir/support/numbers.h"
#include "runtime/data/parsers.h"

#include <ctype.h>
#include <inttypes.h>

enum { LONGEST_QUOTED = 24 };

static dsc_status parse_id(int64_t vocab, dsc_bytes word, dsc_loc loc, int32_t *id, dsc_error *err) {
    const int quoted = (int)dsc_min((int64_t)word.size, LONGEST_QUOTED);
    const bool is_negative = word.size > 1 && word.data[0] == '-';
    int64_t value = 0;
    for (size_t i = is_negative; i < word.size; i++) {
        const unsigned char c = (unsigned char)word.data[i];
        if (iscntrl(c)) return dsc_reject(err, loc, "expected a token id, found the byte 0x%02x", c);
        if (!isdigit(c)) return dsc_reject(err, loc, "expected a token id, found '%.*s'", quoted, word.data);
        value = dsc_min(10 * value + (c - '0'), INT32_MAX);
    }
    if (is_negative || value >= dsc_min(vocab, INT32_MAX))
        return dsc_reject(err, loc, "token id %.*s is outside the vocabulary of %" PRId64, quoted, word.data, vocab);
    *id = (int32_t)value;
    return DSC_OK;
}

dsc_status dsc_parse_ids(dsc_block *block, dsc_bytes line, dsc_loc loc, dsc_error *err) {
    const int64_t wanted = block->options->seq_len + 1;
    int64_t found = 0;
    dsc_loc past_wanted = loc; /* the first id too many, or where a missing one belongs */
    for (size_t start = 0, end; start < line.size; start = end + 1) {
        for (end = start; end < line.size && !isspace((unsigned char)line.data[end]);) end++;
        if (end == start) continue;
        loc.column = (uint32_t)start + 1;
        int32_t id;
        DSC_TRY(parse_id(block->options->vocab, (dsc_bytes){line.data + start, end - start}, loc, &id, err));
        if (!DSC_PUSH(block->arena, block->tokens, id)) return dsc_no_memory(err);
        if (found <= wanted) past_wanted.column = (uint32_t)(found < wanted ? end : start) + 1;
        found++;
    }
    if (found && found != wanted)
        return dsc_reject(err, past_wanted, "this line has %" PRId64 " ids, but --seq-len %" PRId64 " needs %" PRId64,
                          found, wanted - 1, wanted);
    return DSC_OK;
}
