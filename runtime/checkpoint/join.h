/* Turns the shards of a model into one safetensors file in memory. */
#ifndef DSC_RUNTIME_CHECKPOINT_JOIN_H
#define DSC_RUNTIME_CHECKPOINT_JOIN_H

#include "runtime/checkpoint/store.h"

/* The tensors stay as they are stored. The file is empty if they take more than `max_bytes`. */
dsc_status dsc_join_tensors(dsc_arena *arena, const dsc_store *store, size_t max_bytes, dsc_bytes *file,
                            dsc_error *err);

#endif
