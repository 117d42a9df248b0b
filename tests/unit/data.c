/* Each format as sequences, and what is refused. */
#include "runtime/data/blocks.h"
#include "tests/support/corpus.h"
#include "tests/support/programs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SEQ_LEN = 3 };

static const dsc_data_options for_eval = {.vocab = 256, .seq_len = SEQ_LEN};

static dsc_status open_text(dsc_test *t, dsc_data_options options, const char *name, const char *text,
                            dsc_data **data) {
    return dsc_test_open_data(t, options, dsc_test_write(t, name, text), data);
}

static dsc_data *opened(dsc_test *t, dsc_data_options options, const char *name, const char *text) {
    dsc_data *data;
    require_ok(t, open_text(t, options, name, text, &data));
    return data;
}

static void check_sequence(const dsc_data *data, int64_t index, const int32_t *wanted, int64_t targets) {
    int32_t ids[SEQ_LEN + 1];
    float mask[SEQ_LEN];
    dsc_sequence sequence = {.ids = ids, .mask = mask};
    require(dsc_data_read(data, index, &sequence, &(dsc_error){""}) == DSC_OK);
    require(sequence.targets == targets && dsc_data_targets(data, index) == targets);
    assert_memory_equal(ids, wanted, sizeof ids);
    for (int64_t i = 0; i < SEQ_LEN; i++) require(mask[i] == (i < targets));
}

static bool same_tokens(const dsc_data *a, const dsc_data *b) {
    return dsc_data_fingerprint(a).low == dsc_data_fingerprint(b).low;
}

static void eval_scores_each_byte_but_the_first_once(void **state) {
    dsc_test *t = *state;
    dsc_data_options options = for_eval;
    options.paths = (const char *[]){dsc_test_file(t, "1.txt", "abcd\n", 5), dsc_test_file(t, "2", "f\xff\n", 3)};
    options.path_count = 2;
    dsc_data *data;
    require_ok(t, dsc_data_open(&t->arena, &options, &data, &t->err));
    assert_int_equal(dsc_data_sequences(data), 3);
    check_sequence(data, 0, (int32_t[]){'a', 'b', 'c', 'd'}, 3);
    check_sequence(data, 1, (int32_t[]){'d', '\n', 'f', 255}, 3);
    check_sequence(data, 2, (int32_t[]){255, '\n', 0, 0}, 1);
    check_sequence(data, 3, (int32_t[]){0, 0, 0, 0}, 0);
    assert_int_equal(dsc_data_sequences(opened(t, for_eval, "exact.txt", "abcdef\n")), 2);
}

static void ids_are_read_in_order_and_repeated(void **state) {
    dsc_test *t = *state;
    const dsc_data_options options = {.format = "ids", .vocab = 100000, .seq_len = SEQ_LEN, .training = true};
    const dsc_data *data = opened(t, options, "batch.txt", "1 2 3 4\n5 6 7 99999\n");
    require(dsc_data_is_lines(data) && !dsc_data_tokenizer(data));
    check_sequence(data, 0, (int32_t[]){1, 2, 3, 4}, 3);
    check_sequence(data, 3, (int32_t[]){5, 6, 7, 99999}, 3);
}

static void files_as_editors_save_them_read_as_clean_ones(void **state) {
    dsc_test *t = *state;
    const dsc_data *text = opened(t, for_eval, "a.txt", "a\nb\rc\n");
    require(same_tokens(text, opened(t, for_eval, "b.txt", "\357\273\277a\r\nb\rc\r\n")));
    require(same_tokens(text, opened(t, for_eval, "d.txt", "a\nb\rc")));
    const dsc_data *records = opened(t, for_eval, "a.jsonl", "{\"text\": \"a\\r\\n\"}\n{\"text\": \"b\"}\n");
    check_sequence(records, 0, (int32_t[]){'a', '\r', '\n', 0}, 3);
    check_sequence(records, 1, (int32_t[]){0, 'b', 0, 0}, 2);
    require(same_tokens(records, opened(t, for_eval, "b.jsonl",
                                        "\357\273\277{\"text\": \"a\\r\\n\"}\r\n\r\n \t\n{\"text\": \"\"}\n"
                                        "\357\273\277{\"id\": 99999999999999999999, \"text\": \"\\u0062\"}")));
    require(!same_tokens(text, opened(t, for_eval, "c.txt", "a\nbc\n")));
    require(same_tokens(opened(t, for_eval, "a.ids", "1 2 3 4\n5 6 7 8\n"),
                        opened(t, for_eval, "b.IDS", "\357\273\277 1\t2  3 4 \r\n\r\n5 6 7 8")));
    require(same_tokens(opened(t, for_eval, "a.ids", "1 2 3 4\n5 6 7 8\n"),
                        opened(t, for_eval, "c.ids", "1 2 3 4\r5 6 7 8\r")));
}

static void bad_files_are_refused_with_their_place(void **state) {
    static const struct {
        const char *name, *text, *format, *message;
    } cases[] = {
        {"a.ids", "1 2 3 4\r\n1 2 128 4\n", NULL, "a.ids:2:5: token id 128 is outside the vocabulary of 128"},
        {"a.ids", "1 -2 3 4\n", NULL, "a.ids:1:3: token id -2 is outside"},
        {"a.ids", "1 18446744073709551617 3 4\n", NULL, "a.ids:1:3: token id 18446744073709551617 is outside"},
        {"a.ids", "1 2.0 3 4\n", NULL, "a.ids:1:3: expected a token id, found '2.0'"},
        {"a.ids", "1 2 \033 4\n", NULL, "a.ids:1:5: expected a token id, found the byte 0x1b"},
        {"a.ids", "\n1 2 3\n", NULL, "a.ids:2:6: this line has 3 ids, but --seq-len 3 needs 4"},
        {"a.ids", "1 2 3 4 5 6\n", NULL, "a.ids:1:9: this line has 6 ids"},
        {"a.ids", " \n\n", NULL, "a.ids: the file is empty"},
        {"a.txt", "", NULL, "a.txt: the file is empty"},
        {"a.txt", "ab\n", NULL, "it has 3 of the 4 tokens"},
        {"a.txt", "abc\r\nd\xc3\xa9", NULL, "a.txt:2:2: byte 195 is outside the vocabulary of 128"},
        {"a.txt", "\377\376abcd", NULL, "UTF-16"},
        {"a.jsonl", "{\"text\": \"a\"}\r\n\r\n{\"text\": \"b}\n", NULL, "a.jsonl:3:12: this line is not a JSON record"},
        {"a.jsonl", "\n[1]", NULL, "a.jsonl:2:1: a record must be an object"},
        {"a.jsonl", "{\"body\": \"a\"}", NULL, "a.jsonl:1:1: this record has no \"text\"; --text-key"},
        {"a.json", "{\"text\": null}", NULL, "a.json:1:1: this record's \"text\" is not a string"},
        {"a.jsonl", "{\"text\": \"\xe9\"}", NULL, "a.jsonl:1:10: this line is not a JSON record"},
        {"a.jsonl", "\n\n", NULL, "a.jsonl: the file is empty"},
        {"a.u16", "abc", NULL, "a.u16: its 3 bytes are no whole number of 2-byte ids"},
        {"a.u16", "abcdefgh", NULL, "a.u16: token id 25185, at byte 0, is outside the vocabulary of 128"},
        {"a.bin", "abcd", "megatron", "a.idx: No such file"},
        {"a.bin", "abcd", NULL, "a.bin: a .bin file needs --data-format"},
        {"a.bin", "abcd", "llmc", "a.bin: not an llm.c shard"},
        {"a.txt", "abcd", "txt", "did you mean 'text'"},
    };
    dsc_test *t = *state;
    dsc_data *data;
    for (size_t i = 0; i < DSC_COUNT(cases); i++) {
        const dsc_data_options options = {
            .format = cases[i].format, .vocab = 128, .seq_len = SEQ_LEN, .training = true};
        require_rejected(t, open_text(t, options, cases[i].name, cases[i].text, &data), cases[i].message);
    }
}

static void unsuitable_sources_are_refused(void **state) {
    dsc_test *t = *state;
    dsc_data *data;
    const char *paths[] = {dsc_test_file(t, "a.dat", "ab\0cd", 5), "b.ids"};
    dsc_data_options options = {paths, 0, .vocab = 256, .seq_len = SEQ_LEN};
    require_rejected(t, dsc_data_open(&t->arena, &options, &data, &t->err), "no data");
    options.path_count = 2;
    require_rejected(t, dsc_data_open(&t->arena, &options, &data, &t->err), "b.ids: its format is ids");
    options.path_count = 1;
    require_rejected(t, dsc_data_open(&t->arena, &options, &data, &t->err), "a.dat:1:3: a NUL byte");
    options.format = "text";
    require_ok(t, dsc_data_open(&t->arena, &options, &data, &t->err));
    options.why_not_bytes = "the weights have a tokenizer";
    require_rejected(t, dsc_data_open(&t->arena, &options, &data, &t->err), options.why_not_bytes);
    options.why_not_bytes = NULL;
    options.format = "jsonl";
    require(truncate(paths[0], 1LL << 36) == 0);
    require_rejected(t, dsc_data_open(&t->arena, &options, &data, &t->err), "a.dat:1:1: this line passes the limit");
    paths[0] = t->folder;
    require_rejected(t, dsc_data_open(&t->arena, &options, &data, &t->err), "the folder has no .txt");
    options = (dsc_data_options){.vocab = 256, .seq_len = SEQ_LEN, .tokenizer = dsc_test_tokenizer(t)};
    require_rejected(t, open_text(t, options, "a.txt", "abcd", &data), "but the model's vocabulary is 256");
    options.vocab = 400;
    require_rejected(t, open_text(t, options, "a.txt", "ab\ncaf\xe9 ", &data), "a.txt:2:4: the byte 0xe9 is not UTF-8");
}

/* A CRLF and a character lie across the ends of blocks, and no cut may change a token. */
static void blocks_leave_no_seams(void **state) {
    dsc_test *t = *state;
    dsc_text saved = {.arena = &t->arena}, clean = saved;
    while (saved.length < 3 * DSC_BLOCK_BYTES + 1000) {
        const size_t room = DSC_BLOCK_BYTES - saved.length % DSC_BLOCK_BYTES;
        const char *part = room > 40                        ? "the 1234567 program.  "
                           : room > 1                       ? "1"
                           : saved.length < DSC_BLOCK_BYTES ? "\n"
                                                            : "字";
        dsc_text_add(&saved, *part == '\n' ? "\r\n" : part);
        dsc_text_add(&clean, part);
    }
    dsc_text_add(&clean, "\n");
    const dsc_data_options options = {.vocab = 400, .seq_len = SEQ_LEN, .tokenizer = dsc_test_tokenizer(t)};
    dsc_encoder *encoder;
    dsc_tokens whole = {0};
    require_ok(t, dsc_encoder_create(options.tokenizer, &encoder, &t->err));
    require_ok(t, dsc_encode(encoder, (dsc_bytes){clean.data, clean.length}, &t->arena, &whole, &t->err));
    dsc_encoder_destroy(encoder);
    require(same_tokens(opened(t, options, "a.txt", saved.data),
                        dsc_test_data(t, options, dsc_test_file(t, "a.u32", whole.items, 4 * whole.count))));

    dsc_text records = {.arena = &t->arena};
    for (int line = 1; line <= 50000; line++) dsc_text_add(&records, line % 20000 ? "{\"text\": \"abc\"}\r\n" : "{\n");
    require_rejected(t, open_text(t, options, "a.jsonl", records.data, &(dsc_data *){0}), "a.jsonl:20000:");
}

enum { TOKENS = 7 };
static const int32_t tokens[TOKENS] = {300, 2, 3, 4, 5, 6, 999};

static void append_numbers(dsc_text *out, size_t width, const int64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) dsc_text_append(out, (const char *)&numbers[i], width);
}

#define APPEND(out, width, ...)                                                                                        \
    append_numbers(out, width, (int64_t[]){__VA_ARGS__}, DSC_COUNT(((int64_t[]){__VA_ARGS__})))

static const char *write_shard(dsc_test *t, const char *name, size_t width, int32_t magic, int32_t version,
                               int32_t count) {
    dsc_text file = {.arena = &t->arena};
    if (magic) dsc_text_append(&file, (const char *)(int32_t[256]){magic, version, count}, 1024);
    for (int i = 0; i < TOKENS; i++) APPEND(&file, width, tokens[i]);
    return dsc_test_file(t, name, file.data, file.length);
}

/* Three sequences, of which the first two are one document. */
static const char *write_index(dsc_test *t, int64_t version, int64_t dtype, int64_t width, size_t cut) {
    dsc_text file = {.arena = &t->arena};
    dsc_text_append(&file, "MMIDIDX\0\0", 9);
    APPEND(&file, 8, version);
    APPEND(&file, 1, dtype);
    APPEND(&file, 8, 3, 3);
    APPEND(&file, 4, 1, 4, 2);
    APPEND(&file, 8, 0, width, 5 * width, 0, 2, 3);
    return dsc_test_file(t, "m.idx", file.data, file.length - cut);
}

static void check_shard(dsc_test *t, const char *path, const char *format) {
    const dsc_data *data =
        dsc_test_data(t, (dsc_data_options){.format = format, .vocab = 1000, .seq_len = SEQ_LEN}, path);
    assert_int_equal(dsc_data_sequences(data), 2);
    check_sequence(data, 0, tokens, SEQ_LEN);
    check_sequence(data, 1, tokens + SEQ_LEN, SEQ_LEN);
}

static void every_kind_of_shard_gives_its_tokens(void **state) {
    dsc_test *t = *state;
    check_shard(t, write_shard(t, "a.u16", 2, 0, 0, 0), NULL);
    check_shard(t, write_shard(t, "a.bin", 4, 0, 0, 0), "u32");
    check_shard(t, write_shard(t, "a.bin", 2, 20240520, 1, TOKENS), NULL);
    check_shard(t, write_shard(t, "no_extension", 4, 20240801, 7, TOKENS), NULL);
    write_index(t, 1, 8, 2, 0);
    check_shard(t, write_shard(t, "m.bin", 2, 0, 0, 0), NULL);
    const char *pair[] = {write_shard(t, "m.bin", 4, 0, 0, 0), write_index(t, 1, 4, 4, 0)};
    check_shard(t, pair[1], NULL);
    check_shard(t, dsc_test_path(t, "m"), NULL);

    const dsc_data *masked =
        dsc_test_data(t, (dsc_data_options){pair, 2, NULL, 1000, SEQ_LEN, .masks_documents = true}, NULL);
    require(dsc_data_sequences(masked) == 2 && dsc_test_read(t, masked, 0).targets == SEQ_LEN);
    const dsc_sequence second = dsc_test_read(t, masked, 1);
    assert_memory_equal(second.documents, ((int32_t[]){0, 0, 2}), SEQ_LEN * sizeof(int32_t));
    require(second.targets == 2 && second.mask[1] == 0);
}

static void damaged_shards_are_refused(void **state) {
    dsc_test *t = *state;
    dsc_data_options options = {.vocab = 1000, .seq_len = SEQ_LEN};
    dsc_data *data;
#define REFUSED(path, message) require_rejected(t, dsc_test_open_data(t, options, path, &data), message)
    REFUSED(write_shard(t, "a.bin", 2, 20240520, 1, TOKENS + 1), "its header has 8 tokens");
    REFUSED(write_shard(t, "a.bin", 2, 20240520, 2, TOKENS), "of version 2");
    REFUSED(write_shard(t, "a.u16", 2, 20240520, 1, TOKENS), "it has llm.c's header");
    write_shard(t, "m.bin", 2, 0, 0, 0);
    REFUSED(write_index(t, 2, 8, 2, 0), "m.idx: an index of version 2");
    REFUSED(write_index(t, 1, 7, 4, 0), "m.idx: its dtype is 7");
    REFUSED(write_index(t, 1, 8, 2, 1), "m.idx: truncated");
    REFUSED(write_index(t, 1, 4, 4, 0), "m.idx: its sequences end at byte 28");
    const char *flat = write_shard(t, "b.u16", 2, 0, 0, 0);
    options.masks_documents = true;
    REFUSED(flat, "give --eos");
    options.eos = "1000";
    REFUSED(flat, "nor an id below 1000");
    options.eos = "4";
    data = dsc_test_data(t, options, flat);
    dsc_sequence sequence = dsc_test_read(t, data, 1);
    require(sequence.targets == 2 && truncate(flat, 2) == 0);
    require_rejected(t, dsc_data_read(data, 0, &sequence, &t->err), "b.u16: the file changed");
}

/* It opens at once, and an id that the sample missed is found when it is read. */
static void a_huge_shard_is_sampled(void **state) {
    dsc_test *t = *state;
    const uint16_t start[3001] = {[3000] = 1000};
    const char *path = dsc_test_file(t, "a.u16", start, sizeof start);
    require(truncate(path, 1LL << 36) == 0);
    const dsc_data *data = dsc_test_data(t, (dsc_data_options){.vocab = 1000, .seq_len = SEQ_LEN}, path);
    dsc_sequence sequence = dsc_test_read(t, data, dsc_data_sequences(data) - 1);
    require_rejected(t, dsc_data_read(data, 1000, &sequence, &t->err), "token id 1000, at byte 6000");
}

static void a_shard_that_changes_in_use_is_named(void **state) {
    enum { OVERWRITTEN, TIME_RESTORED, REPLACED, TRUNCATED, REMOVED, ONLY_CHMOD, CHANGES };
    dsc_test *t = *state;
    const struct timespec long_ago[] = {{.tv_sec = 1000}, {.tv_sec = 1000}};
    for (int change = 0; change < CHANGES; change++) {
        const char *path = dsc_test_file(t, "a.u16", "a\0b\0c\0d\0", 8);
        require(utimensat(AT_FDCWD, path, long_ago, 0) == 0);
        dsc_data *data;
        require_ok(t, dsc_test_open_data(t, for_eval, path, &data));
        usleep(20000); /* a file's times move in ticks of the kernel's clock */
        if (change == OVERWRITTEN || change == TIME_RESTORED) {
            FILE *file = fopen(path, "r+e");
            require(file && fputc('z', file) != EOF && fclose(file) == 0);
        }
        if (change == REPLACED) require(rename(dsc_test_file(t, "b.u16", "z\0b\0c\0d\0", 8), path) == 0);
        if (change == TIME_RESTORED || change == REPLACED) require(utimensat(AT_FDCWD, path, long_ago, 0) == 0);
        if (change == TRUNCATED) require(truncate(path, 2) == 0);
        if (change == REMOVED) require(remove(path) == 0);
        if (change == ONLY_CHMOD) {
            require(chmod(path, 0400) == 0);
            check_sequence(data, 0, (int32_t[]){'a', 'b', 'c', 'd'}, 3);
            continue;
        }
        dsc_sequence sequence = {.ids = (int32_t[SEQ_LEN + 1]){0}, .mask = (float[SEQ_LEN]){0}};
        require_rejected(t, dsc_data_read(data, 0, &sequence, &t->err),
                         change == REMOVED ? "a.u16: No such file" : "a.u16: the file changed while it was in use");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DSC_TEST(eval_scores_each_byte_but_the_first_once),
        DSC_TEST(ids_are_read_in_order_and_repeated),
        DSC_TEST(files_as_editors_save_them_read_as_clean_ones),
        DSC_TEST(bad_files_are_refused_with_their_place),
        DSC_TEST(unsuitable_sources_are_refused),
        DSC_TEST(blocks_leave_no_seams),
        DSC_TEST(every_kind_of_shard_gives_its_tokens),
        DSC_TEST(damaged_shards_are_refused),
        DSC_TEST(a_shard_that_changes_in_use_is_named),
        DSC_TEST(a_huge_shard_is_sampled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
