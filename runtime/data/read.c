/* Cuts sources into sequences. */
#include "ir/support/numbers.h"
#include "runtime/data/order.h"
#include "runtime/data/state.h"
#include "runtime/random.h"

#include <string.h>

typedef struct {
    const dsc_source *source;
    int64_t first, count; /* the count is 0 past the end of a pass */
} stretch;

const dsc_data_options *dsc_data_options_of(const dsc_data *data) { return &data->options; }
const dsc_tokenizer *dsc_data_tokenizer(const dsc_data *data) { return data->options.tokenizer; }
bool dsc_data_is_lines(const dsc_data *data) { return data->is_lines; }
int64_t dsc_data_seq_len(const dsc_data *data) { return data->options.seq_len; }
dsc_hash dsc_data_fingerprint(const dsc_data *data) { return data->fingerprint; }

/* Consecutive windows share a token: the last target of one is the first input of the next. */
static int64_t stride_of(const dsc_data *data) { return data->options.seq_len + data->is_lines; }

static int64_t sequences_in(const dsc_data *data, const dsc_source *source) {
    return dsc_ceil_div(source->count - 1, stride_of(data));
}

int64_t dsc_data_sequences(const dsc_data *data) {
    int64_t count = (int64_t)data->packing.rows.count;
    for (size_t i = 0; !data->packing.examples && i < data->source_count; i++)
        count += sequences_in(data, &data->sources[i]);
    return data->options.max_sequences ? dsc_min(count, data->options.max_sequences) : count;
}

/* A pass takes every window once, in an order of its own. It also shifts them all, so that no two passes cut alike. */
static int64_t shuffled_start(const dsc_data *data, size_t source, int64_t index) {
    const int64_t length = data->options.seq_len, targets = data->sources[source].count - 1;
    const int64_t windows = dsc_max(targets / length - 1, 1), slack = targets - windows * length;
    const uint64_t source_key = dsc_random_bits(dsc_random_key(data->options.seed, "windows"), source);
    const uint64_t key = dsc_random_bits(source_key, (uint64_t)(index / windows));
    return (int64_t)(key % (uint64_t)(slack + 1)) + dsc_shuffled(key, windows, index % windows) * length;
}

static stretch locate(const dsc_data *data, int64_t index) {
    const int64_t length = data->options.seq_len + 1;
    if (data->options.training) {
        const size_t chosen = dsc_choose_source(data->weight_sums, data->source_count, &index);
        const dsc_source *source = &data->sources[chosen];
        const int64_t first =
            data->is_lines ? index % sequences_in(data, source) * length : shuffled_start(data, chosen, index);
        return (stretch){source, first, length};
    }
    const int64_t all = sequences_in(data, data->sources), taken = dsc_data_sequences(data);
    if (index < 0 || index >= taken) return (stretch){data->sources, 0, 0};
    const int64_t first = (index * (all / taken) + index * (all % taken) / taken) * stride_of(data);
    return (stretch){data->sources, first, dsc_min(length, data->sources->count - first)};
}

/* Takes from the front of a stretch as much as lies in one shard. */
static dsc_extent take_front(stretch *rest) {
    const dsc_extent *extents = rest->source->extents.items;
    size_t low = 0;
    for (size_t high = rest->source->extents.count; high - low > 1;) {
        const size_t middle = low + (high - low) / 2;
        *(extents[middle].position <= rest->first ? &low : &high) = middle;
    }
    const int64_t skipped = rest->first - extents[low].position;
    const int64_t count = dsc_min(rest->count, extents[low].count - skipped);
    *rest = (stretch){rest->source, rest->first + count, rest->count - count};
    return (dsc_extent){.shard = extents[low].shard, .first = extents[low].first + skipped, .count = count};
}

void dsc_data_prefetch(const dsc_data *data, int64_t index) {
    if (data->packing.examples) return;
    for (stretch rest = locate(data, index); rest.count;) {
        const dsc_extent part = take_front(&rest);
        dsc_shard_prefetch(part.shard, part.first, part.count);
    }
}

int64_t dsc_data_targets(const dsc_data *data, int64_t index) {
    if (data->options.masks_documents || data->packing.examples) return DSC_READ_TO_COUNT;
    return data->options.training ? data->options.seq_len : dsc_max(locate(data, index).count - 1, 0);
}

static dsc_status read_window(const dsc_data *data, stretch rest, const dsc_window *window, dsc_error *err) {
    const bool needs_documents = data->options.masks_documents || data->rewriter;
    for (int64_t done = 0; rest.count;) {
        const dsc_extent part = take_front(&rest);
        DSC_TRY(dsc_shard_read(part.shard, part.first, part.count, data->options.vocab, window->ids + done, err));
        if (needs_documents && part.shard->index.path)
            DSC_TRY(dsc_shard_mark_documents(part.shard, part.first, part.count, window->starts + done, err));
        done += part.count;
    }
    for (int64_t i = 1; i < window->count; i++) window->starts[i] |= window->ids[i - 1] == data->eos;
    return DSC_OK;
}

dsc_status dsc_data_read(const dsc_data *data, int64_t index, dsc_sequence *sequence, dsc_error *err) {
    if (data->packing.examples) {
        dsc_read_packed(data, index, sequence);
        return DSC_OK;
    }
    const dsc_data_options *options = &data->options;
    const stretch where = locate(data, index);
    const dsc_window window = {sequence->ids, data->starts, where.count};
    memset(window.ids, 0, (size_t)(options->seq_len + 1) * sizeof *window.ids);
    memset(window.starts, 0, (size_t)options->seq_len + 1);
    DSC_TRY(read_window(data, where, &window, err));
    const uint64_t key = dsc_random_bits(dsc_random_key(options->seed, "rewrites"), (uint64_t)index);
    if (data->rewriter) DSC_TRY(dsc_rewrite_window(data->rewriter, key, &window, err));

    sequence->targets = 0;
    for (int32_t i = 0, start = 0; i < options->seq_len; i++) {
        const bool is_target = i + 1 < window.count && !(options->masks_documents && window.starts[i + 1]);
        if (window.starts[i]) start = i;
        if (sequence->documents) sequence->documents[i] = start;
        sequence->mask[i] = is_target;
        sequence->targets += is_target;
    }
    return DSC_OK;
}
