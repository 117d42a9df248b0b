/* Reads a tokenizer.json. Whatever in it would change the ids, and is not built here, is refused by name. */
#include "ir/support/numbers.h"
#include "runtime/tokenizer/pattern.h"
#include "runtime/tokenizer/state.h"
#include "runtime/tokenizer/utf8.h"

#include <jansson.h>
#include <string.h>

enum { ID_LIMIT = 1 << 22, ADDED_TOKEN_LIMIT = 256, ADDED_COUNT_LIMIT = 1 << 16, ALPHABET = 0x144 };

#define GPT2_PATTERN "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"

typedef struct {
    dsc_arena *arena;
    dsc_tokenizer *out;
    dsc_error *err;
    bool is_byte_level;
    int byte_of[ALPHABET]; /* the byte that each character of the vocabulary stands for, or -1 */
} parser;

#define REJECT(p, ...) dsc_reject((p)->err, DSC_IN_FILE((p)->out->name), __VA_ARGS__)

static dsc_status unsupported(const parser *p, const char *part, const char *kind) {
    return REJECT(p, "unsupported tokenizer: its %s is %.64s; dsc reads byte-level BPE", part, kind);
}

static const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static bool is_set(const json_t *object, const char *key) { return json_is_true(json_object_get(object, key)); }
static bool is_a(const json_t *object, const char *type) { return !strcmp(text_at(object, "type"), type); }
static bool is_absent(const json_t *value) { return !value || json_is_null(value); }

static dsc_status check_model(const parser *p, const json_t *model) {
    if (!json_is_object(model)) return REJECT(p, "not a tokenizer.json: it has no 'model'");
    /* Older files name no type. */
    const char *type = *text_at(model, "type")                          ? text_at(model, "type")
                       : json_object_get(model, "merges")               ? "BPE"
                       : json_is_array(json_object_get(model, "vocab")) ? "Unigram"
                                                                        : "WordPiece or WordLevel";
    if (strcmp(type, "BPE") != 0) return unsupported(p, "model", type);
    if (is_set(model, "byte_fallback")) return unsupported(p, "model", "SentencePiece's BPE, with byte_fallback");
    if (json_number_value(json_object_get(model, "dropout")) != 0) return unsupported(p, "model", "BPE with dropout");
    if (*text_at(model, "continuing_subword_prefix") || *text_at(model, "end_of_word_suffix"))
        return unsupported(p, "model", "BPE with a continuing_subword_prefix or an end_of_word_suffix");
    return DSC_OK;
}

static dsc_status check_normalizer(const parser *p, const json_t *normalizer) {
    if (is_absent(normalizer)) return DSC_OK;
    if (!is_a(normalizer, "Sequence")) return unsupported(p, "normalizer", text_at(normalizer, "type"));
    const json_t *steps = json_object_get(normalizer, "normalizers");
    for (size_t i = 0; i < json_array_size(steps); i++) DSC_TRY(check_normalizer(p, json_array_get(steps, i)));
    return DSC_OK;
}

static dsc_status add_split(const parser *p, const char *source, bool is_literal, dsc_split split) {
    dsc_tokenizer *out = p->out;
    if (out->split_count == DSC_MAX_SPLITS)
        return REJECT(p, "the pre-tokenizer passes the limit of %d rules", DSC_MAX_SPLITS);
    if (source) DSC_TRY(dsc_translate_pattern(p->arena, out->name, source, is_literal, &split.pattern, p->err));
    out->splits[out->split_count++] = split;
    return DSC_OK;
}

static dsc_status read_split(const parser *p, const json_t *rule) {
    const json_t *pattern = json_object_get(rule, "pattern");
    const bool is_literal = json_object_get(pattern, "String");
    const char *source = text_at(pattern, is_literal ? "String" : "Regex"), *behavior = text_at(rule, "behavior");
    const bool drops_gaps = !strcmp(behavior, "Removed") && is_set(rule, "invert");
    if (!*source) return REJECT(p, "a Split of the pre-tokenizer has no pattern");
    if (!drops_gaps && strcmp(behavior, "Isolated") != 0) return unsupported(p, "Split's behavior", behavior);
    return add_split(p, source, is_literal, (dsc_split){.drops_gaps = drops_gaps});
}

static dsc_status read_pre_tokenizer(parser *p, const json_t *rule) {
    if (is_absent(rule)) return DSC_OK;
    if (is_a(rule, "Sequence")) {
        const json_t *rules = json_object_get(rule, "pretokenizers");
        for (size_t i = 0; i < json_array_size(rules); i++) DSC_TRY(read_pre_tokenizer(p, json_array_get(rules, i)));
        return DSC_OK;
    }
    if (p->is_byte_level) return unsupported(p, "pre-tokenizer after ByteLevel", text_at(rule, "type"));
    if (is_a(rule, "Split")) return read_split(p, rule);
    if (is_a(rule, "Digits"))
        return add_split(p, is_set(rule, "individual_digits") ? "\\p{N}" : "\\p{N}+", false, (dsc_split){0});
    if (!is_a(rule, "ByteLevel")) return unsupported(p, "pre-tokenizer", text_at(rule, "type"));
    p->is_byte_level = true;
    return add_split(p, json_is_false(json_object_get(rule, "use_regex")) ? NULL : GPT2_PATTERN, false,
                     (dsc_split){.adds_space = is_set(rule, "add_prefix_space")});
}

/* A printable byte of Latin-1 stands for itself, and the others are numbered from U+0100. */
static void make_alphabet(parser *p) {
    memset(p->byte_of, -1, sizeof p->byte_of);
    for (int byte = 0, next = 0x100; byte < 256; byte++) {
        const bool is_printable = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
        p->byte_of[is_printable ? byte : next++] = byte;
    }
}

/* False for an entry that is not written in the alphabet, as special tokens often are not. */
static bool spell(const parser *p, dsc_bytes entry, char *bytes, size_t *count) {
    for (*count = 0; entry.size;) {
        const dsc_character c = dsc_first_character(entry);
        if (!c.is_whole || c.code >= ALPHABET || p->byte_of[c.code] < 0) return false;
        bytes[(*count)++] = (char)p->byte_of[c.code];
        entry = (dsc_bytes){entry.data + c.length, entry.size - c.length};
    }
    return true;
}

static dsc_status count_id(const parser *p, const char *entry, const json_t *id) {
    if (!json_is_integer(id) || json_integer_value(id) < 0 || json_integer_value(id) >= ID_LIMIT)
        return REJECT(p, "the id of the token '%.64s' must be an integer from 0 to %d", entry, ID_LIMIT - 1);
    p->out->size = dsc_max(p->out->size, json_integer_value(id) + 1);
    return DSC_OK;
}

static dsc_status allocate_tokens(const parser *p, json_t *vocab, const json_t *added) {
    const char *entry;
    json_t *value;
    if (!json_object_size(vocab)) return REJECT(p, "the model has no 'vocab'");
    if (json_array_size(added) > ADDED_COUNT_LIMIT)
        return REJECT(p, "it passes the limit of %d added tokens", ADDED_COUNT_LIMIT);
    json_object_foreach(vocab, entry, value) DSC_TRY(count_id(p, entry, value));
    p->out->tokens = DSC_NEW(p->arena, dsc_token, (size_t)p->out->size + json_array_size(added));
    return p->out->tokens ? DSC_OK : dsc_no_memory(p->err);
}

static dsc_status read_entry(const parser *p, const char *entry, int32_t id) {
    dsc_token *token = &p->out->tokens[id];
    if (token->text.data) return REJECT(p, "two tokens have the id %d", id);
    size_t count = strlen(entry);
    char *bytes = DSC_NEW(p->arena, char, count);
    if (!bytes) return dsc_no_memory(p->err);
    if (!spell(p, (dsc_bytes){entry, count}, bytes, &count)) {
        token->text = (dsc_bytes){dsc_arena_string(p->arena, entry, strlen(entry)), strlen(entry)};
        return token->text.data ? DSC_OK : dsc_no_memory(p->err);
    }
    token->text = (dsc_bytes){bytes, count};
    if (count == 1) p->out->of_byte[(unsigned char)*bytes] = id;
    void **slot = dsc_table_slot(&p->out->by_text, bytes, count);
    if (slot) *slot = token;
    return slot ? DSC_OK : dsc_no_memory(p->err);
}

static dsc_status read_vocab(const parser *p, json_t *vocab, bool has_unknown_token) {
    const char *entry;
    json_t *id;
    for (int byte = 0; byte < 256; byte++) p->out->of_byte[byte] = DSC_NO_TOKEN;
    json_object_foreach(vocab, entry, id) DSC_TRY(read_entry(p, entry, (int32_t)json_integer_value(id)));
    for (int byte = 0; has_unknown_token && byte < 256; byte++)
        if (p->out->of_byte[byte] == DSC_NO_TOKEN) return unsupported(p, "model", "BPE with an unk_token for bytes");
    return DSC_OK;
}

static dsc_status id_of(const parser *p, const json_t *vocab, size_t rank, const char *entry, int32_t *id) {
    const json_t *value = json_object_get(vocab, entry);
    *id = (int32_t)json_integer_value(value);
    return value ? DSC_OK : REJECT(p, "merge %zu needs the token '%.64s', which the vocabulary lacks", rank, entry);
}

/* Either "a b" or ["a", "b"]. */
static dsc_status read_merge(const parser *p, const json_t *vocab, const json_t *pair, size_t rank, dsc_text *joined) {
    const char *left = json_string_value(json_is_string(pair) ? pair : json_array_get(pair, 0));
    const char *right = json_is_string(pair) ? strchr(left, ' ') : json_string_value(json_array_get(pair, 1));
    if (!left || !right || json_array_size(pair) > 2) return REJECT(p, "merge %zu is not a pair of tokens", rank);
    joined->length = 0;
    dsc_text_append(joined, left, json_is_string(pair) ? (size_t)(right++ - left) : strlen(left));
    dsc_merge merge = {.rank = (uint32_t)rank};
    DSC_TRY(dsc_text_status(joined, p->err));
    DSC_TRY(id_of(p, vocab, rank, dsc_text_string(joined), &merge.left));
    DSC_TRY(id_of(p, vocab, rank, right, &merge.right));
    dsc_text_add(joined, right);
    DSC_TRY(dsc_text_status(joined, p->err));
    DSC_TRY(id_of(p, vocab, rank, dsc_text_string(joined), &merge.merged));
    *dsc_merge_slot(p->out, merge.left, merge.right) = merge;
    return DSC_OK;
}

static dsc_status read_merges(const parser *p, const json_t *vocab, const json_t *merges) {
    if (!json_is_array(merges)) return REJECT(p, "the model has no 'merges'");
    if (json_array_size(merges) > ID_LIMIT) return REJECT(p, "it passes the limit of %d merges", ID_LIMIT);
    size_t slots = 1;
    while (slots <= 2 * json_array_size(merges)) slots *= 2;
    p->out->merge_mask = slots - 1;
    p->out->merges = DSC_NEW(p->arena, dsc_merge, slots);
    if (!p->out->merges) return dsc_no_memory(p->err);
    dsc_text joined = {.arena = p->arena};
    for (size_t i = 0; i < json_array_size(merges); i++)
        DSC_TRY(read_merge(p, vocab, json_array_get(merges, i), i + 1, &joined));
    return DSC_OK;
}

static bool add_to_trie(dsc_arena *arena, dsc_trie *trie, dsc_bytes text, int32_t id) {
    uint32_t parent = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint32_t *root = &trie->roots[(unsigned char)text.data[0]];
        const uint32_t first = parent ? trie->nodes.items[parent - 1].child : *root;
        uint32_t node = first;
        while (node && trie->nodes.items[node - 1].byte != text.data[i]) node = trie->nodes.items[node - 1].sibling;
        if (!node) {
            if (!DSC_PUSH(arena, trie->nodes, (dsc_trie_node){0, first, DSC_NO_TOKEN, text.data[i]})) return false;
            node = *(parent ? &trie->nodes.items[parent - 1].child : root) = (uint32_t)trie->nodes.count;
        }
        parent = node;
    }
    if (parent) trie->nodes.items[parent - 1].token = id;
    return true;
}

/* Hugging Face numbers added tokens itself, whatever ids the file gives them: in order, after the vocabulary. */
static dsc_status read_added(const parser *p, json_t *vocab, const json_t *added) {
    const char *content = text_at(added, "content");
    const size_t length = strlen(content);
    if (length > ADDED_TOKEN_LIMIT) return REJECT(p, "an added token passes the limit of %d bytes", ADDED_TOKEN_LIMIT);
    if (is_set(added, "single_word")) return unsupported(p, "added token that is a single_word", content);
    if (!length) return DSC_OK;
    if (!json_object_get(vocab, content) && json_object_set_new(vocab, content, json_integer(p->out->size++)) != 0)
        return dsc_no_memory(p->err);
    const int32_t id = (int32_t)json_integer_value(json_object_get(vocab, content));
    const dsc_bytes text = {dsc_arena_string(p->arena, content, length), length};
    p->out->tokens[id] = (dsc_token){text, is_set(added, "special"), is_set(added, "lstrip"), is_set(added, "rstrip")};
    return text.data && add_to_trie(p->arena, &p->out->added[is_set(added, "normalized")], text, id)
               ? DSC_OK
               : dsc_no_memory(p->err);
}

static dsc_status read_document(parser *p, const json_t *document) {
    const json_t *model = json_object_get(document, "model"), *added = json_object_get(document, "added_tokens");
    json_t *vocab = json_object_get(model, "vocab");
    DSC_TRY(check_model(p, model));
    if (*text_at(document, "version") && strcmp(text_at(document, "version"), "1.0") != 0)
        return unsupported(p, "version", text_at(document, "version"));
    DSC_TRY(check_normalizer(p, json_object_get(document, "normalizer")));
    DSC_TRY(read_pre_tokenizer(p, json_object_get(document, "pre_tokenizer")));
    if (!p->is_byte_level) return unsupported(p, "model", "BPE with no ByteLevel pre-tokenizer");
    p->out->prefers_whole_words = is_set(model, "ignore_merges");
    make_alphabet(p);
    DSC_TRY(allocate_tokens(p, vocab, added));
    DSC_TRY(read_vocab(p, vocab, *text_at(model, "unk_token")));
    DSC_TRY(read_merges(p, vocab, json_object_get(model, "merges")));
    for (size_t i = 0; i < json_array_size(added); i++) DSC_TRY(read_added(p, vocab, json_array_get(added, i)));
    return DSC_OK;
}

dsc_status dsc_tokenizer_parse(dsc_arena *arena, const char *name, dsc_bytes json, const dsc_tokenizer **tokenizer,
                               dsc_error *err) {
    parser p = {arena, DSC_NEW(arena, dsc_tokenizer, 1), err, false, {0}};
    if (!p.out) return dsc_no_memory(err);
    p.out->name = name;
    p.out->by_text.arena = arena;
    json = dsc_without_bom(json);
    json_error_t cause;
    json_t *document = json_loadb(json.data, json.size, 0, &cause);
    if (!document)
        return dsc_reject(err, ((dsc_loc){name, (uint32_t)cause.line, (uint32_t)cause.column}),
                          "not a tokenizer.json: %s", cause.text);
    const dsc_status status = read_document(&p, document);
    json_decref(document);
    if (status == DSC_OK) *tokenizer = p.out;
    return status;
}

dsc_status dsc_save_tokenizer(const char *folder, dsc_bytes json, dsc_error *err) {
    char path[PATH_MAX];
    if (!json.size) return DSC_OK;
    if (snprintf(path, sizeof path, "%s/" DSC_TOKENIZER_FILE, folder) >= PATH_MAX)
        return dsc_reject(err, DSC_IN_FILE(folder), "the name is too long");
    return dsc_write_file(path, json, DSC_DURABLE, err);
}
