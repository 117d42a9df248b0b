/* Small programs for testing the runtime. */
#ifndef DSC_TESTS_SUPPORT_PROGRAMS_H
#define DSC_TESTS_SUPPORT_PROGRAMS_H

#include "runtime/executor.h"
#include "tests/support/test.h"

typedef struct {
    dsc_image image;
    dsc_device *device;
    dsc_executor *executor;
} dsc_test_machine;

/* A manifest and no instructions. It gives each tensor its buffer. */
dsc_image dsc_test_manifest(dsc_test *t, const dsc_tensor *tensors, size_t count);

/* A model with the inputs of every job, small enough to work out by hand. It guesses the next id, over 256, as
 * table[id], and its loss is the mean squared error. Its forward output is `guesses`; its counting pass counts the
 * targets in `load.0`; and its update is  velocity = velocity / 2 + gradient,  table -= lr * velocity. */
enum { DSC_GUESSER_SEQ_LEN = 4, DSC_GUESSER_VOCAB = 256 };
dsc_image dsc_test_guesser(dsc_test *t, int micro_batch);

/* On the CPU. */
dsc_test_machine *dsc_test_start(dsc_test *t, dsc_image image);
void dsc_test_stop(dsc_test_machine *machine);
float *dsc_test_values(dsc_test *t, const dsc_test_machine *machine, const char *name);

const char *dsc_test_path(dsc_test *t, const char *name); /* in the test's folder */
const char *dsc_test_text(dsc_test *t, const char *path);
/* A tensor of a safetensors file or folder, which must have this shape, such as "[2,3]". */
float *dsc_test_stored(dsc_test *t, const char *path, const char *name, const char *shape);

#endif
