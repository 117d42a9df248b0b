#include "runtime/jobs/validate.h"

#include "runtime/jobs/eval.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#define FIELD "val_loss"

static void add_field(const char *name, double loss, dsc_text *record) {
    json_t *string = name ? json_sprintf(FIELD "/%s", name) : json_string(FIELD);
    char *key = json_dumps(string, JSON_ENCODE_ANY);
    record->failed |= !key;
    if (key && isfinite(loss)) dsc_text_printf(record, ", %s: %.9g", key, loss);
    if (key && !isfinite(loss)) dsc_text_printf(record, ", %s: null", key); /* only a step's own loss may end the run */
    free(key);
    json_decref(string);
}

static dsc_status score(const dsc_validation_part *part, dsc_executor *executor, int64_t step, dsc_progress *progress,
                        dsc_text *record, dsc_error *err) {
    dsc_eval_result result = {.loss = NAN};
    if (part->data) DSC_TRY(dsc_score(executor, part->data, &(dsc_eval_options){0}, &result, err));
    dsc_progress_end(progress);
    if (progress->stream)
        fprintf(progress->stream, "step %" PRId64 ": validation loss %.4f%s%s\n", step, result.loss,
                part->name ? " on " : "", part->name ? part->name : "");
    add_field(part->name, result.loss, record);
    return DSC_OK;
}

dsc_status dsc_validate(const dsc_validation *validation, dsc_executor *executor, int64_t step, dsc_progress *progress,
                        dsc_text *record, dsc_error *err) {
    const bool is_due = step == progress->total || (validation->every && step % validation->every == 0);
    if (!validation->data || !is_due) return DSC_OK;
    DSC_TRY(score(&(dsc_validation_part){NULL, validation->data}, executor, step, progress, record, err));
    for (size_t i = 0; i < validation->parts.count; i++)
        DSC_TRY(score(&validation->parts.items[i], executor, step, progress, record, err));
    return DSC_OK;
}
