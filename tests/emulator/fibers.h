/* Runs a grid on the calling thread, with a fiber for each CUDA thread. */
#ifndef DSC_TESTS_EMULATOR_FIBERS_H
#define DSC_TESTS_EMULATOR_FIBERS_H

#include "ir/support/error.h"
#include "tests/emulator/machine.h"

enum { EMULATOR_MULTIPROCESSORS = 4, EMULATOR_MAX_THREADS = 1024, EMULATOR_MAX_SHARED = 227 * 1024 };

typedef struct {
    const emulator_module *module;
    const emulator_entry *entry;
    const void *argument;
    emulator_dim grid;
    unsigned threads, shared_bytes;
} emulator_launch;

typedef enum { EMULATOR_FINISHED, EMULATOR_FAULTED, EMULATOR_HUNG } emulator_outcome;

/* Unless it finishes, `err` says which thread did what. */
emulator_outcome emulator_run(const emulator_launch *launch, dsc_error *err);

#endif
