/* Which files a folder of data stands for. */
#ifndef DSC_RUNTIME_DATA_FOLDER_H
#define DSC_RUNTIME_DATA_FOLDER_H

#include "ir/support/file.h"
#include "runtime/data/reading.h"

#define DSC_SHARD_NOTE "shards.json" /* marks a folder that `dsc tokenize` wrote */

/* Those whose names `is_data` accepts, in the order of their names, with a subfolder's files where its name falls.
 * It tells reading->notes of every other. A folder that has none is bad input. */
dsc_status dsc_walk_data_folder(dsc_arena *arena, const char *folder, bool (*is_data)(const char *name, bool is_legacy),
                                const dsc_reading *reading, dsc_names *paths, dsc_error *err);

size_t dsc_length_without_compression(const char *path); /* less a final .gz, .zst or .zstd */

#endif
