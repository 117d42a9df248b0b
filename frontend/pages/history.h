/* A run's logs, read for drawing. The run may still be writing them. */
#ifndef DSC_FRONTEND_PAGES_HISTORY_H
#define DSC_FRONTEND_PAGES_HISTORY_H

#include "frontend/pages/chart.h"

enum { DSC_MAX_METRICS = 64, DSC_MAX_LOGGED_LAYERS = 1024, DSC_MAX_LOGGED_EXPERTS = 4096 };

typedef struct {
    const char *name;      /* the layer's number */
    dsc_samples busiest;   /* by step: the busiest expert's load over the mean */
    DSC_LIST(double) last; /* each expert's load over the mean, at the last of those steps */
} dsc_layer_history;

typedef struct {
    const char *folder;
    DSC_LIST(dsc_line) metrics; /* each number of metrics.jsonl, by step */
    DSC_LIST(dsc_layer_history) layers;
    dsc_samples busiest; /* of any layer */
} dsc_history;

dsc_status dsc_read_history(dsc_arena *arena, const char *folder, dsc_history *history, dsc_error *err);
dsc_samples dsc_history_metric(const dsc_history *history, const char *name); /* empty if it has none */

#endif
