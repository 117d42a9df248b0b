#include "runtime/jobs/validate.h"

#include "runtime/jobs/eval.h"

#include <inttypes.h>
#include <math.h>

#define FIELD "val_loss"

/* A loss that is not finite is null: only a step's own loss may end the run. */
static dsc_status add_field(const char *name, double loss, json_t **record, dsc_error *err) {
    json_t *key = name ? json_sprintf(FIELD "/%s", name) : json_string(FIELD);
    dsc_json_set(record, json_string_value(key), dsc_json_float(loss));
    json_decref(key);
    return *record ? DSC_OK : dsc_no_memory(err);
}

static dsc_status score(const dsc_validation_part *part, dsc_executor *executor, int64_t step, dsc_progress *progress,
                        json_t **record, dsc_error *err) {
    dsc_eval_result result = {.loss = NAN};
    if (part->data) DSC_TRY(dsc_score(executor, part->data, &(dsc_eval_options){0}, &result, err));
    dsc_progress_end(progress);
    if (progress->stream)
        fprintf(progress->stream, "step %" PRId64 ": validation loss %.4f%s%s\n", step, result.loss,
                part->name ? " on " : "", part->name ? part->name : "");
    return add_field(part->name, result.loss, record, err);
}

dsc_status dsc_validate(const dsc_validation *validation, dsc_executor *executor, int64_t step, dsc_progress *progress,
                        json_t **record, dsc_error *err) {
    const bool is_due = step == progress->total || (validation->every && step % validation->every == 0);
    if (!validation->data || !is_due) return DSC_OK;
    DSC_TRY(score(&(dsc_validation_part){NULL, validation->data}, executor, step, progress, record, err));
    for (size_t i = 0; i < validation->parts.count; i++)
        DSC_TRY(score(&validation->parts.items[i], executor, step, progress, record, err));
    return DSC_OK;
}
