#include "runtime/jobs/feeder.h"

#include "ir/support/numbers.h"
#include "runtime/comm/together.h"

#include <inttypes.h>
#include <string.h>

enum { TARGETS, SEQUENCES, COUNT_KINDS }; /* what the losses divide by; padding counts in neither */

static dsc_status find_input(const dsc_program *program, dsc_purpose purpose, dsc_type type, const dsc_tensor **tensor,
                             dsc_error *err) {
    *tensor = dsc_tensor_for(program, purpose);
    if (*tensor && dsc_type_equal(&(*tensor)->type, &type)) return DSC_OK;
    return dsc_reject(err, DSC_NOWHERE, "the program needs an input '%s' of type %s", dsc_purpose_name(purpose),
                      dsc_type_str(&type).text);
}

dsc_status dsc_feeder_init(dsc_arena *arena, dsc_executor *executor, const dsc_data *data, dsc_feeder *feeder,
                           dsc_error *err) {
    const dsc_program *program = dsc_executor_program(executor);
    const dsc_tensor *ids = dsc_tensor_for(program, DSC_PURPOSE_IDS);
    const int64_t rows = ids && ids->type.rank ? ids->type.dims[0] : 1, seq_len = dsc_data_seq_len(data);
    *feeder = (dsc_feeder){.executor = executor, .data = data, .micro_batch = rows, .seq_len = seq_len};
    feeder->data_rank = dsc_group_index(&program->layout, DSC_GROUP_DP, dsc_world_rank(dsc_executor_world(executor)));
    feeder->data_ranks = dsc_group_size(&program->layout, DSC_GROUP_DP);
    DSC_TRY(find_input(program, DSC_PURPOSE_IDS, DSC_TYPE(DSC_I32, rows, seq_len + 1), &feeder->ids, err));
    DSC_TRY(find_input(program, DSC_PURPOSE_MASK, DSC_TYPE(DSC_F32, rows, seq_len), &feeder->mask, err));
    DSC_TRY(find_input(program, DSC_PURPOSE_TOKENS, DSC_SCALAR(DSC_F32), &feeder->tokens, err));
    DSC_TRY(find_input(program, DSC_PURPOSE_SEQUENCES, DSC_SCALAR(DSC_F32), &feeder->sequences, err));
    if (dsc_tensor_for(program, DSC_PURPOSE_DOCUMENTS))
        DSC_TRY(find_input(program, DSC_PURPOSE_DOCUMENTS, DSC_TYPE(DSC_I32, rows, seq_len), &feeder->documents, err));
    feeder->counts = DSC_NEW(arena, int64_t, (size_t)feeder->data_ranks * COUNT_KINDS);
    feeder->document_values = DSC_NEW(arena, int32_t, (size_t)(rows * seq_len));
    feeder->id_values = DSC_NEW(arena, int32_t, (size_t)(rows * (seq_len + 1)));
    feeder->mask_values = DSC_NEW(arena, float, (size_t)(rows * seq_len));
    feeder->places = DSC_NEW(arena, int64_t, (size_t)seq_len);
    feeder->row_values = DSC_NEW(arena, float, (size_t)seq_len);
    feeder->read_failure = DSC_NEW(arena, dsc_read_failure, 1);
    if (!feeder->places || !feeder->row_values || !feeder->read_failure) return dsc_no_memory(err);
    return feeder->counts && feeder->document_values && feeder->id_values && feeder->mask_values ? DSC_OK
                                                                                                 : dsc_no_memory(err);
}

int64_t dsc_pipeline_batch(const dsc_feeder *feeder) {
    const dsc_layout *layout = &dsc_executor_program(feeder->executor)->layout;
    return dsc_layout_stages(layout) > 1 ? layout->micro_batches * feeder->data_ranks * feeder->micro_batch : 0;
}

/* With one stage they are empty. A batch that is not full takes the layout's own. */
static dsc_step_orders orders_for(const dsc_feeder *feeder, int64_t count) {
    const dsc_program *program = dsc_executor_program(feeder->executor);
    size_t index = program->ramp.count;
    while (index && program->ramp.items[index - 1].micro_batches * feeder->data_ranks * feeder->micro_batch != count)
        index--;
    return dsc_program_orders(program, index);
}

bool dsc_fills_a_step(const dsc_feeder *feeder, int64_t count) {
    const int64_t unit = feeder->data_ranks * feeder->micro_batch;
    return count > 0 &&
           (dsc_pipeline_batch(feeder) ? orders_for(feeder, count).micro_batches * unit == count : count % unit == 0);
}

static dsc_status write_input(const dsc_feeder *feeder, const dsc_tensor *input, const void *values, dsc_error *err) {
    if (!input || input->elsewhere) return DSC_OK;
    return dsc_executor_write(feeder->executor, input, 0, dsc_type_elements(&input->type), values, err);
}

static dsc_sequence room_in_row(const dsc_feeder *feeder, int64_t row) {
    const int64_t start = row * feeder->seq_len;
    return (dsc_sequence){feeder->id_values + start + row, feeder->mask_values + start, feeder->document_values + start,
                          0};
}

/* The other ranks wait for this one's transfers, so after a failure it ends the batch on padding. */
static dsc_status read_sequence(const dsc_feeder *feeder, int64_t index, dsc_sequence *sequence, dsc_error *err) {
    if (!dsc_executor_world(feeder->executor)) return dsc_data_read(feeder->data, index, sequence, err);
    dsc_read_failure *failure = feeder->read_failure;
    if (failure->status == DSC_OK) failure->status = dsc_data_read(feeder->data, index, sequence, &failure->error);
    if (failure->status == DSC_OK) return DSC_OK;
    const size_t length = (size_t)feeder->seq_len;
    memset(sequence->ids, 0, (length + 1) * sizeof *sequence->ids);
    memset(sequence->mask, 0, length * sizeof *sequence->mask);
    memset(sequence->documents, 0, length * sizeof *sequence->documents);
    sequence->targets = 0;
    return DSC_OK;
}

static dsc_status feed(const dsc_feeder *feeder, int64_t first, dsc_error *err) {
    for (int64_t row = 0; row < feeder->micro_batch; row++) {
        dsc_sequence sequence = room_in_row(feeder, row);
        DSC_TRY(read_sequence(feeder, first + row, &sequence, err));
        if (sequence.targets) continue;
        /* Rows of equal ids would all go to the same experts, and could overflow their rank. */
        DSC_TRY(read_sequence(feeder, (first + row) % dsc_data_sequences(feeder->data), &sequence, err));
        memset(sequence.mask, 0, (size_t)feeder->seq_len * sizeof *sequence.mask);
    }
    DSC_TRY(write_input(feeder, feeder->documents, feeder->document_values, err));
    DSC_TRY(write_input(feeder, feeder->ids, feeder->id_values, err));
    DSC_TRY(write_input(feeder, feeder->mask, feeder->mask_values, err));
    return feeder->hooks.feed ? feeder->hooks.feed(feeder->hooks.context, first, err) : DSC_OK;
}

static dsc_status after(const dsc_feeder *feeder, int64_t first, const dsc_function *ran, dsc_error *err) {
    return feeder->hooks.after ? feeder->hooks.after(feeder->hooks.context, first, ran, err) : DSC_OK;
}

static int64_t offset_of(const dsc_feeder *feeder, int64_t micro_batch) {
    return (micro_batch * feeder->data_ranks + feeder->data_rank) * feeder->micro_batch;
}

/* Every data rank runs as many micro-batches as the first, because they exchange tokens. */
static dsc_status run_phases(const dsc_feeder *feeder, int64_t first, int64_t count, dsc_phase from, dsc_phase last,
                             dsc_error *err) {
    const dsc_function *functions = dsc_executor_program(feeder->executor)->functions;
    for (int64_t m = 0; m * feeder->data_ranks * feeder->micro_batch < count; m++) {
        DSC_TRY(feed(feeder, first + offset_of(feeder, m), err));
        for (dsc_phase phase = from; phase <= last; phase++) {
            DSC_TRY(dsc_executor_run(feeder->executor, phase, err));
            DSC_TRY(after(feeder, first + offset_of(feeder, m), &functions[phase], err));
        }
    }
    return DSC_OK;
}

static dsc_status run_order(const dsc_feeder *feeder, int64_t first, const dsc_order *order, dsc_error *err) {
    const dsc_program *program = dsc_executor_program(feeder->executor);
    for (size_t i = 0; i < order->count; i++) {
        const dsc_invocation *invocation = &order->items[i];
        const dsc_routine *routine = &program->routines.items[invocation->routine];
        const int chunk = routine->fed_chunk >= 0 ? routine->fed_chunk : invocation->micro_batch[0] < 0;
        const int64_t at = first + offset_of(feeder, invocation->micro_batch[chunk]);
        if (routine->fed_chunk >= 0) DSC_TRY(feed(feeder, at, err));
        DSC_TRY(dsc_executor_invoke(feeder->executor, invocation, err));
        DSC_TRY(after(feeder, at, &routine->function, err));
    }
    return DSC_OK;
}

static dsc_status check_overflow(dsc_executor *executor, dsc_error *err) {
    const dsc_program *program = dsc_executor_program(executor);
    for (size_t i = 0; i < program->tensors.count; i++) {
        const dsc_tensor *tally = &program->tensors.items[i];
        if (tally->elsewhere || tally->purpose != DSC_PURPOSE_OVERFLOW) continue;
        float overflow;
        DSC_TRY(dsc_executor_read_floats(executor, tally, 0, 1, &overflow, err));
        if (overflow != 0)
            return dsc_fail(err,
                            "layer %" PRId64 ": more tokens came to rank %" PRId64
                            " than it has room for; raise --routed-headroom",
                            tally->layer, dsc_world_rank(dsc_executor_world(executor)));
    }
    return DSC_OK;
}

/* The place in the batch of this rank's sequence number `own`. */
static int64_t place_of(const dsc_feeder *feeder, int64_t own) {
    return offset_of(feeder, own / feeder->micro_batch) + own % feeder->micro_batch;
}

static void add_sequence(int64_t targets, int64_t *counts) {
    counts[TARGETS] += targets;
    counts[SEQUENCES] += targets > 0;
}

/* Where it takes reading, each data rank counts its own sequences. */
static dsc_status count_batch(const dsc_feeder *feeder, int64_t first, int64_t count, int64_t totals[COUNT_KINDS],
                              dsc_error *err) {
    if (dsc_data_targets(feeder->data, first) != DSC_READ_TO_COUNT) {
        for (int64_t i = 0; i < count; i++) add_sequence(dsc_data_targets(feeder->data, first + i), totals);
        return DSC_OK;
    }
    const size_t length = (size_t)feeder->data_ranks * COUNT_KINDS;
    memset(feeder->counts, 0, length * sizeof *feeder->counts);
    for (int64_t own = 0; place_of(feeder, own) < count; own++) {
        dsc_sequence sequence = room_in_row(feeder, 0);
        DSC_TRY(read_sequence(feeder, first + place_of(feeder, own), &sequence, err));
        add_sequence(sequence.targets, feeder->counts + feeder->data_rank * COUNT_KINDS);
    }
    DSC_TRY(
        dsc_world_maximum(dsc_executor_world(feeder->executor), "the count of targets", feeder->counts, length, err));
    for (size_t i = 0; i < length; i++) totals[i % COUNT_KINDS] += feeder->counts[i];
    return DSC_OK;
}

static dsc_status end_together(dsc_executor *executor, dsc_status status, const dsc_error *cause, dsc_error *err) {
    if (status != DSC_OK) *err = *cause;
    return dsc_go_on_together(dsc_executor_world(executor), "the end of a batch", status, err);
}

dsc_status dsc_run_batch(const dsc_feeder *feeder, int64_t first, int64_t count, int64_t *tokens, dsc_error *err) {
    dsc_executor *executor = feeder->executor;
    const dsc_program *program = dsc_executor_program(executor);
    const dsc_step_orders orders = orders_for(feeder, count);
    int64_t totals[COUNT_KINDS] = {0};
    DSC_TRY(count_batch(feeder, first, count, totals, err));
    *tokens = totals[TARGETS];
    for (int64_t own = 0; place_of(feeder, own) < count; own++) /* the next step's, unless its batch differs */
        dsc_data_prefetch(feeder->data, first + count + place_of(feeder, own));
    DSC_TRY(write_input(feeder, feeder->tokens, &(float){(float)dsc_max(*tokens, 1)}, err));
    DSC_TRY(write_input(feeder, feeder->sequences, &(float){(float)dsc_max(totals[SEQUENCES], 1)}, err));
    DSC_TRY(dsc_executor_run(executor, DSC_PHASE_PREPARE, err));
    DSC_TRY(program->functions[DSC_PHASE_CENSUS].count
                ? run_phases(feeder, first, count, DSC_PHASE_CENSUS, DSC_PHASE_CENSUS, err)
                : run_order(feeder, first, &orders.census_order, err));
    DSC_TRY(dsc_executor_run(executor, DSC_PHASE_TOTALS, err));
    DSC_TRY(dsc_pipeline_batch(feeder) ? run_order(feeder, first, &orders.order, err)
                                       : run_phases(feeder, first, count, DSC_PHASE_FORWARD, DSC_PHASE_WEIGHTS, err));
    dsc_error overflow_error;
    const dsc_status overflow = check_overflow(executor, &overflow_error);
    DSC_TRY(dsc_executor_run(executor, DSC_PHASE_REDUCE, err));
    /* In this order, because the padding after a failed read may itself overflow another rank. */
    DSC_TRY(end_together(executor, feeder->read_failure->status, &feeder->read_failure->error, err));
    return end_together(executor, overflow, &overflow_error, err);
}

bool dsc_function_writes(const dsc_function *function, const dsc_tensor *tensor) {
    for (size_t i = 0; !tensor->elsewhere && i < function->count; i++)
        for (size_t k = 0; k < function->items[i].operands.count; k++) {
            const dsc_operand *operand = &function->items[i].operands.items[k];
            if (operand->written && operand->buffer == tensor->buffer) return true;
        }
    return false;
}

bool dsc_is_metric(const dsc_tensor *tensor) {
    return tensor->role == DSC_ROLE_OUTPUT && tensor->phase == DSC_PHASE_REDUCE && tensor->type.rank == 0;
}
