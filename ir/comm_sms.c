#include "ir/comm_sms.h"

#include "ir/support/numbers.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    UNLIMITED_CHANNELS = 32,
    MAX_PIPELINE_CHANNELS = 4, /* beside an all-to-all, which moves many times the bytes */
    SMALL_SUM_BYTES = 1 << 16, /* its time is latency, so more channels would only take memory */
    SMALL_SUM_CHANNELS = 2,
};

int64_t dsc_round_comm_sms(int64_t requested) {
    while (requested & (requested - 1)) requested &= requested - 1;
    return requested;
}

/* Gradients and weights move between the micro-batches of two steps, so the data stream needs no share of its own. */
bool dsc_streams_overlap(dsc_stream a, dsc_stream b) { return a != b && a != DSC_STREAM_DATA && b != DSC_STREAM_DATA; }

dsc_comm_sms dsc_share_comm_sms(int64_t requested, int64_t pp, int64_t ep) {
    const int64_t all = requested ? dsc_round_comm_sms(requested) : UNLIMITED_CHANNELS;
    const bool has_both = pp > 1 && ep > 1, splits = has_both && requested;
    const int64_t expert = splits ? dsc_max(all / 2, 1) : all;
    const int64_t pipeline = splits ? dsc_min(expert, MAX_PIPELINE_CHANNELS) : all;
    const int64_t taken = has_both ? expert + pipeline : all;
    return (dsc_comm_sms){{[DSC_STREAM_PIPELINE] = pipeline,
                           [DSC_STREAM_EXPERT] = expert,
                           [DSC_STREAM_DATA] = dsc_min(dsc_round_comm_sms(taken), all)},
                          taken};
}

static bool is_small_sum(const dsc_instruction *transfer) {
    return transfer->kind == DSC_ALL_REDUCE && transfer->count * dsc_dtype_bytes(transfer->dtype) <= SMALL_SUM_BYTES;
}

int64_t dsc_group_channels(const dsc_comm_sms *sms, const dsc_program *programs, size_t count, dsc_group group) {
    const int64_t channels = sms->channels[dsc_group_stream(group)];
    for (const dsc_program *program = programs; program < programs + count; program++)
        for (size_t f = 0; f < dsc_program_function_count(program); f++) {
            const dsc_function *function = dsc_program_function(program, f);
            for (size_t i = 0; i < function->count; i++) {
                const dsc_instruction *item = &function->items[i];
                if (dsc_is_transfer(item->kind) && item->group == group && !is_small_sum(item)) return channels;
            }
        }
    return dsc_min(channels, SMALL_SUM_CHANNELS);
}

dsc_comm_sms_note dsc_note_comm_sms(int64_t requested, int64_t pp, int64_t ep) {
    const int64_t rounded = dsc_round_comm_sms(requested), taken = dsc_share_comm_sms(requested, pp, ep).taken;
    dsc_comm_sms_note note = {""};
    if (rounded != requested)
        snprintf(note.text, sizeof note.text,
                 "--comm-sms %" PRId64 " is rounded down to %" PRId64 ", a power of two; NCCL takes up to %" PRId64
                 " multiprocessors at once\n",
                 requested, rounded, taken);
    else if (requested && taken > requested)
        snprintf(note.text, sizeof note.text,
                 "--comm-sms %" PRId64 " is too few: the pipeline and the experts take one multiprocessor each\n",
                 requested);
    return note;
}
