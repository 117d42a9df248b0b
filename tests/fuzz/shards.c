/* A data file. The first byte is the digit of its format, from 0 for text. For megatron the next is the size of the
 * .bin, which comes before the .idx. */
#include "runtime/data/data.h"
#include "runtime/data/files.h"
#include "tests/fuzz/harness/fuzz.h"

enum { SEQ_LEN = 3, VOCAB = 1000, MAX_READ = 32 };

static dsc_status read_sequences(const dsc_data *data, dsc_error *err) {
    int32_t ids[SEQ_LEN + 1], documents[SEQ_LEN];
    float mask[SEQ_LEN];
    for (int64_t index = 0; index <= dsc_data_sequences(data) && index < MAX_READ; index++) {
        dsc_sequence sequence = {ids, mask, documents, 0};
        DSC_TRY(dsc_data_read(data, index, &sequence, err));
        for (int i = 0; i <= SEQ_LEN; i++) fuzz_require(ids[i] >= 0 && ids[i] < VOCAB);
        for (int i = 0; i < SEQ_LEN; i++) fuzz_require(documents[i] >= 0 && documents[i] <= i);
    }
    return DSC_OK;
}

static dsc_bytes take(dsc_bytes *input, size_t size) {
    const dsc_bytes front = {input->data, size < input->size ? size : input->size};
    *input = (dsc_bytes){input->data + front.size, input->size - front.size};
    return front;
}

dsc_status dsc_fuzz_target(dsc_arena *arena, dsc_bytes input, dsc_error *err) {
    if (input.size < 2) return dsc_reject(err, DSC_NOWHERE, "no format");
    const dsc_data_format format = (unsigned char)(*take(&input, 1).data - '0') % (DSC_DATA_MEGATRON + 1);
    const size_t size = format == DSC_DATA_MEGATRON ? (unsigned char)*take(&input, 1).data : input.size;
    const char *path = dsc_fuzz_file(arena, "input.bin", take(&input, size));
    if (format == DSC_DATA_MEGATRON) dsc_fuzz_file(arena, "input.idx", input);
    const bool trains = size % 4 == 0;
    const dsc_data_options options = {&path,
                                      1,
                                      dsc_data_format_name(format),
                                      VOCAB,
                                      SEQ_LEN,
                                      &dsc_byte_tokenizer,
                                      .masks_documents = true,
                                      .training = trains,
                                      .fim_rate = 0.5};
    dsc_data *data;
    DSC_TRY(dsc_data_open(arena, &options, &data, err));
    const dsc_status status = read_sequences(data, err);
    dsc_data_close(data);
    return status;
}
