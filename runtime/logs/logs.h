/* What a run writes as it goes: JSON Lines, each with a "step", and the same numbers for TensorBoard. */
#ifndef DSC_RUNTIME_LOGS_LOGS_H
#define DSC_RUNTIME_LOGS_LOGS_H

#include "ir/support/file.h"
#include "runtime/json.h"

#define DSC_METRICS_FILE "metrics.jsonl"
#define DSC_LOADS_FILE "loads.jsonl"
#define DSC_EVENTS_FOLDER "events"
#define DSC_LOAD_PREFIX "load." /* and a layer's number: the name of its accumulator, and of its list in a line */

typedef enum { DSC_LOG_METRICS, DSC_LOG_LOADS, DSC_LOG_EVENTS, DSC_LOG_COUNT } dsc_log;

/* Zeroed, they are closed, and take lines without writing them. */
typedef struct {
    FILE *files[DSC_LOG_COUNT];
    const char *paths[DSC_LOG_COUNT];
} dsc_logs;

/* First removes the steps after `last_step`, and whatever a crash left unfinished. Close them even if this fails. */
dsc_status dsc_logs_open(dsc_arena *arena, const char *run_folder, int64_t last_step, dsc_logs *logs, dsc_error *err);
void dsc_logs_close(dsc_logs *logs);

/* TensorBoard gets each number of the line, and of each list its largest over its mean. */
dsc_status dsc_logs_add(dsc_logs *logs, dsc_log log, json_t *record, dsc_error *err);
dsc_status dsc_logs_sync(dsc_logs *logs, dsc_error *err); /* waits for the disk */

#endif
