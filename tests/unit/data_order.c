/* What training reads: the shuffle, weights, the held-out part, and rewritten documents. */
#include "runtime/data/order.h"
#include "tests/support/corpus.h"

#include <math.h>
#include <string.h>

enum { SEQ_LEN = 4, VOCAB = 1 << 16 };

/* Each token is its own position, from `first`. */
static const char *counting(dsc_test *t, const char *name, uint16_t first, size_t count) {
    uint16_t *ids = DSC_NEW(&t->arena, uint16_t, count);
    require(ids);
    for (size_t i = 0; i < count; i++) ids[i] = (uint16_t)(first + i);
    return dsc_test_file(t, name, ids, count * sizeof *ids);
}

static int32_t start_of(dsc_test *t, const dsc_data *data, int64_t index) {
    const dsc_sequence sequence = dsc_test_read(t, data, index);
    for (int i = 1; i <= SEQ_LEN; i++) assert_int_equal(sequence.ids[i], sequence.ids[0] + i);
    return sequence.ids[0];
}

static void a_shuffle_is_a_uniform_permutation(void **state) {
    (void)state;
    for (int64_t count = 1; count < 300; count++) {
        bool seen[300] = {0};
        for (int64_t i = 0; i < count; i++) seen[dsc_shuffled((uint64_t)count, count, i)] = true;
        require(memchr(seen, false, sizeof seen) == seen + count);
    }
    int pairs[5][5] = {0};
    for (uint64_t key = 0; key < 20000; key++) pairs[dsc_shuffled(key * key, 5, 0)][dsc_shuffled(key * key, 5, 1)]++;
    for (int i = 0; i < 25; i++)
        if (i / 5 != i % 5) assert_in_range(pairs[i / 5][i % 5], 880, 1120);
    require(dsc_shuffled(1, 1LL << 50, 0) > 1LL << 30);
}

static void a_pass_takes_each_window_once_however_the_files_are_cut(void **state) {
    enum { WINDOWS = 99, COUNT = (WINDOWS + 1) * SEQ_LEN + 1 };
    dsc_test *t = *state;
    const char *parts[] = {counting(t, "a.u16", 0, 101), counting(t, "b.u16", 101, 2),
                           counting(t, "c.u16", 103, COUNT - 103)};
    dsc_data_options options = {parts, 3, NULL, VOCAB, SEQ_LEN, .training = true, .seed = 1};
    const dsc_data *cut = dsc_test_data(t, options, NULL), *folder = dsc_test_data(t, options, t->folder);
    const dsc_data *whole = dsc_test_data(t, options, counting(t, "whole.u16", 0, COUNT));
    require(dsc_data_fingerprint(cut).low == dsc_data_fingerprint(whole).low);
    options.seed = 2;
    const dsc_data *reseeded = dsc_test_data(t, options, NULL);
    int alike = 0, in_order = 0, ever[COUNT] = {0};
    for (int64_t pass = 30; pass-- > 0;) { /* backwards, as nothing may depend on what was read before */
        int times[COUNT] = {0};
        for (int64_t index = pass * WINDOWS; index < (pass + 1) * WINDOWS; index++) {
            const int32_t start = start_of(t, whole, index);
            require(start == start_of(t, index % 2 ? cut : folder, index));
            for (int i = 1; i <= SEQ_LEN; i++) require(!times[start + i]++ && ++ever[start + i]);
            if (pass) continue;
            alike += (start == start_of(t, reseeded, index)) + (start == start_of(t, whole, index + WINDOWS));
            in_order += start + SEQ_LEN == start_of(t, whole, index + 1);
        }
    }
    require(alike < 10 && in_order < 10 && ever[1] && ever[COUNT - 1]);
}

static void sources_keep_to_their_weights_at_every_point(void **state) {
    static const double sums[] = {0, 0.5, 0.5, 0.8, 0.999, 1};
    int64_t counts[5] = {0};
    for (int64_t position = 0; position < 10000; position++) {
        int64_t index = position;
        const size_t source = dsc_choose_source(sums, 5, &index);
        assert_int_equal(index, counts[source]++);
        for (int i = 0; i < 5; i++)
            require(fabs((double)counts[i] - (sums[i + 1] - sums[i]) * (double)(position + 1)) < 2);
    }
    require(counts[1] == 0 && counts[4] == 10);

    dsc_test *t = *state;
    const char *paths[] = {counting(t, "small.u16", 0, 50), counting(t, "large.u16", 1000, 5000)};
    const dsc_data *data = dsc_test_data(
        t, (dsc_data_options){paths, 2, NULL, VOCAB, SEQ_LEN, .training = true, .weights = (double[]){3, 1}}, NULL);
    int small = 0;
    for (int64_t index = 0; index < 400; index++) small += start_of(t, data, index) < 1000;
    assert_int_equal(small, 300);
}

static void training_never_sees_what_is_held_out(void **state) {
    dsc_test *t = *state;
    const char *paths[] = {counting(t, "a.u16", 0, 100), counting(t, "b.u16", 1000, 300)};
    const dsc_data *data =
        dsc_test_data(t, (dsc_data_options){paths, 2, NULL, VOCAB, SEQ_LEN, .training = true, .held_out = 0.1}, NULL);
    for (int64_t index = 0; index < 500; index++) {
        const int32_t *ids = dsc_test_read(t, data, index).ids;
        for (int i = 0; i <= SEQ_LEN; i++) require(ids[i] < 90 || (ids[i] >= 1000 && ids[i] < 1270));
    }
    dsc_data *all, *few;
    require_ok(t, dsc_data_held_out(&t->arena, data, 0, &all, &t->err));
    require_ok(t, dsc_data_held_out(&t->arena, data, 2, &few, &t->err));
    require(dsc_data_sequences(all) == 10 && start_of(t, all, 0) == 90 && dsc_test_read(t, all, 9).ids[3] == 1299);
    require(dsc_data_sequences(few) == 2 && start_of(t, few, 1) == 1280 && !dsc_test_read(t, few, 2).targets);
}

#define DOCUMENT "The 编译器 runs.\nIt stops."
#define RECORD "{\"text\": \"The 编译器 runs.\\nIt stops.\"}\n"

static dsc_data *open_rewritten(dsc_test *t, double fim_rate, double split_rate) {
    dsc_text records = {.arena = &t->arena};
    for (int i = 0; i < 200; i++) dsc_text_add(&records, RECORD);
    const dsc_data_options options = {.vocab = VOCAB,
                                      .seq_len = 400,
                                      .tokenizer = dsc_test_tokenizer(t),
                                      .masks_documents = true,
                                      .training = true,
                                      .fim_rate = fim_rate,
                                      .split_rate = split_rate};
    return dsc_test_data(t, options, dsc_test_write(t, "a.jsonl", records.data));
}

/* Puts the parts of a document back in order, and gives the length of its prefix; or -1 if it was not rewritten. */
static int restore(dsc_test *t, const dsc_tokenizer *tokenizer, const int32_t *ids, int count) {
    const int32_t begin = dsc_find_marker(tokenizer, DSC_FIM_BEGIN);
    dsc_text parts[] = {{.arena = &t->arena}, {.arena = &t->arena}, {.arena = &t->arena}};
    dsc_decoder decoder = {.tokenizer = tokenizer};
    int part = 0;
    require(ids[count - 1] == dsc_find_marker(tokenizer, DSC_END_OF_DOCUMENT));
    for (int i = ids[0] == begin; i < count - 1; i++)
        if (part < 2 && ids[i] == begin + part + 1)
            part++;
        else
            dsc_decode(&decoder, ids[i], &parts[part]);
    assert_int_equal(part, ids[0] == begin ? 2 : 0);
    assert_string_equal(dsc_arena_printf(&t->arena, "%s%s%s", dsc_text_string(&parts[0]), dsc_text_string(&parts[2]),
                                         dsc_text_string(&parts[1])),
                        DOCUMENT);
    return part ? (int)parts[0].length : -1;
}

typedef struct {
    int documents, rewritten, joined;
    uint64_t prefixes; /* a bit for each length */
} sample_counts;

/* Of the documents that lie whole in a sequence. */
static sample_counts count_samples(dsc_test *t, double fim_rate, double split_rate) {
    enum { FULL_STOP_AND_NEWLINE = 256 };
    dsc_data *data = open_rewritten(t, fim_rate, split_rate);
    sample_counts c = {0};
    for (int64_t index = 0; index < 100; index++) {
        const dsc_sequence s = dsc_test_read(t, data, index);
        assert_memory_equal(s.ids, dsc_test_read(t, data, index).ids, 401 * sizeof *s.ids);
        for (int end = 1; end < 400; end++) {
            const int start = s.documents[end - 1];
            require((s.mask[end - 1] == 0) == (s.documents[end] == end));
            if (s.documents[end] != end || !start) continue;
            const int prefix = restore(t, dsc_data_tokenizer(data), s.ids + start, end - start);
            c.documents++;
            c.rewritten += prefix >= 0;
            c.prefixes |= prefix >= 0 ? 1ULL << prefix : 0;
            for (int i = start; i < end; i++) c.joined += s.ids[i] == FULL_STOP_AND_NEWLINE;
        }
    }
    dsc_data_close(data);
    require(c.documents > 1000);
    return c;
}

static void rewriting_keeps_the_text_and_the_rates(void **state) {
    const sample_counts filled = count_samples(*state, 0.1, 0), split = count_samples(*state, 0, 0.25);
    require(fabs((double)filled.rewritten / filled.documents - 0.1) < 0.02);
    require(__builtin_popcountll(filled.prefixes) >= 18); /* of 24 places between characters */
    require(!split.rewritten && fabs((double)split.joined / split.documents - 0.75) < 0.03);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DSC_TEST(a_shuffle_is_a_uniform_permutation),
        DSC_TEST(a_pass_takes_each_window_once_however_the_files_are_cut),
        DSC_TEST(sources_keep_to_their_weights_at_every_point),
        DSC_TEST(training_never_sees_what_is_held_out),
        DSC_TEST(rewriting_keeps_the_text_and_the_rates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
