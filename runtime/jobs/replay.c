#include "runtime/jobs/replay.h"

#include "ir/support/numbers.h"

#include <inttypes.h>
#include <math.h>

#define CHOICES_IN_DUMP "experts.%" PRId64 /* the name under which `dsc eval` stores a layer's */

static bool is_replayed(const dsc_tensor *tensor) { return tensor->purpose == DSC_PURPOSE_REPLAY; }

static const dsc_stored *find_choices(const dsc_store *dump, const dsc_tensor *input) {
    char name[64];
    snprintf(name, sizeof name, CHOICES_IN_DUMP, input->layer);
    return dsc_store_find(dump, name);
}

static dsc_status check_experts(const dsc_store *dump, const dsc_stored *choices, int64_t experts, dsc_error *err) {
    float previous = 0, expert;
    for (int64_t i = 0; i < choices->count; i++, previous = expert) {
        dsc_store_read(dump, choices, i, 1, &expert);
        const float least = i % choices->shape.dims[2] ? previous + 1 : 0;
        if (!(expert >= least && expert < (float)experts && expert == floorf(expert)))
            return dsc_reject(err, DSC_IN_FILE(dump->path),
                              "'%s' holds %g, but each token's experts must rise and lie below %" PRId64, choices->name,
                              expert, experts);
    }
    return DSC_OK;
}

static dsc_status check_layer(const dsc_store *dump, const dsc_program *program, const dsc_tensor *input,
                              int64_t sequences, dsc_error *err) {
    const dsc_stored *choices = find_choices(dump, input);
    if (!choices)
        return dsc_reject(err, DSC_IN_FILE(dump->path),
                          "tensor '" CHOICES_IN_DUMP "' is missing; eval --dump-tensors writes it", input->layer);
    const int64_t *dims = choices->shape.dims, *wanted = input->type.dims;
    /* An MTP module has fewer positions. */
    if (choices->shape.rank != 3 || dims[0] != sequences || dims[1] > wanted[1] || dims[2] != wanted[2])
        return dsc_reject(err, DSC_IN_FILE(dump->path),
                          "tensor '%s' has shape %s, but this model and data need [%" PRId64 ",%" PRId64 ",%" PRId64
                          "]",
                          choices->name, dsc_shape_str(&choices->shape).text, sequences, wanted[1], wanted[2]);
    DSC_TRY(dsc_store_check(dump, choices, err));
    const dsc_tensor *load = dsc_layer_tensor_for(program, DSC_PURPOSE_LOAD, input->layer);
    return load ? check_experts(dump, choices, dsc_type_elements(&load->type), err)
                : dsc_fail(err, "the program does not count the loads of layer %" PRId64, input->layer);
}

dsc_status dsc_replay_open(dsc_store *dump, const char *path, const dsc_program *program, const dsc_data *data,
                           dsc_error *err) {
    DSC_TRY(dsc_store_open(dump, path, err));
    if (!dsc_data_is_lines(data))
        return dsc_reject(err, DSC_NOWHERE,
                          "--replay-routing needs --data-format ids, because train and eval cut text differently");
    for (size_t i = 0; i < program->tensors.count; i++)
        if (is_replayed(&program->tensors.items[i]))
            DSC_TRY(check_layer(dump, program, &program->tensors.items[i], dsc_data_sequences(data), err));
    return DSC_OK;
}

static dsc_status feed_layer(const dsc_stored *choices, const dsc_store *dump, dsc_executor *executor,
                             const dsc_tensor *input, int64_t first, dsc_error *err) {
    const int64_t width = input->type.dims[1] * input->type.dims[2];
    const int64_t known = choices ? choices->count / choices->shape.dims[0] : 0;
    float values[DSC_CHUNK];
    for (int64_t row = 0; row < input->type.dims[0]; row++)
        for (int64_t at = 0; at < width; at += DSC_CHUNK) {
            const int64_t part = dsc_min(DSC_CHUNK, width - at);
            for (int64_t i = 0; i < part; i++) values[i] = -1;
            if (choices && at < known)
                dsc_store_read(dump, choices, (first + row) % choices->shape.dims[0] * known + at,
                               dsc_min(part, known - at), values);
            DSC_TRY(dsc_executor_write_floats(executor, input, row * width + at, part, values, err));
        }
    return DSC_OK;
}

dsc_status dsc_replay_feed(const dsc_store *dump, dsc_executor *executor, int64_t first, dsc_error *err) {
    const dsc_program *program = dsc_executor_program(executor);
    for (size_t i = 0; i < program->tensors.count; i++) {
        const dsc_tensor *input = &program->tensors.items[i];
        if (is_replayed(input) && !input->elsewhere)
            DSC_TRY(feed_layer(dump ? find_choices(dump, input) : NULL, dump, executor, input, first, err));
    }
    return DSC_OK;
}
