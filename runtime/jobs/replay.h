/* Feeds the experts that an evaluation chose to each layer's `replay` input, i32[micro_batch, seq_len, top_k].
 * Where such an input is negative, the router chooses for itself. */
#ifndef DSC_RUNTIME_JOBS_REPLAY_H
#define DSC_RUNTIME_JOBS_REPLAY_H

#include "runtime/checkpoint/store.h"
#include "runtime/data/data.h"
#include "runtime/executor.h"

/* Opens a dump of `dsc eval`, and checks it against the program and the data. Close the store even if this fails. */
dsc_status dsc_replay_open(dsc_store *dump, const char *path, const dsc_program *program, const dsc_data *data,
                           dsc_error *err);
/* For the micro-batch that starts at index `first`. A NULL dump replays nothing. */
dsc_status dsc_replay_feed(const dsc_store *dump, dsc_executor *executor, int64_t first, dsc_error *err);

#endif
