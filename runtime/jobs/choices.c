#include "runtime/jobs/choices.h"

#include "runtime/jobs/eval.h"
#include "runtime/json.h"

#include <math.h>
#include <string.h>

dsc_status dsc_score_choices(dsc_arena *arena, dsc_executor *executor, const dsc_questions *questions,
                             const dsc_data *data, FILE *messages, double **likelihoods, dsc_error *err) {
    const dsc_examples *choices = &questions->choices;
    const size_t count = choices->ends.count;
    const dsc_eval_options options = {.messages = messages, .log_probs = DSC_NEW(arena, float, choices->ids.count)};
    int64_t *bits = DSC_NEW(arena, int64_t, count);
    double *sums = *likelihoods = DSC_NEW(arena, double, count);
    if (!options.log_probs || !bits || !sums) return dsc_no_memory(err);
    dsc_eval_result result;
    DSC_TRY(dsc_score(executor, data, &options, &result, err));
    if (!isfinite(result.loss)) return dsc_fail(err, "the loss is not finite");
    /* One rank scored each choice, and the others have 0. The bits of positive doubles order as they do. */
    for (size_t i = 0; i < count; i++)
        for (int64_t place = dsc_example_start(choices, i); place < choices->ends.items[i]; place++)
            sums[i] += fabsf(options.log_probs[place]);
    memcpy(bits, sums, count * sizeof *bits);
    DSC_TRY(dsc_world_maximum(dsc_executor_world(executor), "the choices' likelihoods", bits, count, err));
    memcpy(sums, bits, count * sizeof *bits);
    for (size_t i = 0; i < count; i++) sums[i] = -sums[i];
    return DSC_OK;
}

static double accuracy(const dsc_questions *questions, const double *likelihoods, bool per_byte) {
    size_t right = 0;
    for (size_t i = 0; i < questions->list.count; i++) {
        const dsc_question *question = &questions->list.items[i];
        size_t taken = 0;
        double best = -INFINITY;
        for (size_t k = 0; k < question->count; k++) {
            const size_t choice = question->first + k;
            const double score = likelihoods[choice] / (per_byte ? (double)questions->bytes.items[choice] : 1);
            if (score > best) best = score, taken = k;
        }
        right += taken == question->answer;
    }
    return (double)right / (double)questions->list.count;
}

dsc_status dsc_print_choices(const dsc_questions *questions, const double *likelihoods, bool json, FILE *out,
                             dsc_error *err) {
    const double whole = accuracy(questions, likelihoods, false), per_byte = accuracy(questions, likelihoods, true);
    const size_t count = questions->list.count;
    if (!json) {
        fprintf(out, "accuracy           %.4f\naccuracy per byte  %.4f\nquestions          %zu\n", whole, per_byte,
                count);
        return DSC_OK;
    }
    json_t *all = json_array();
    for (size_t i = 0; i < count; i++) {
        const dsc_question *question = &questions->list.items[i];
        json_t *own = json_array();
        for (size_t k = 0; k < question->count; k++)
            dsc_json_append(&own, dsc_json_float(likelihoods[question->first + k]));
        dsc_json_append(&all, own);
    }
    return dsc_json_put_line(json_pack("{s:o, s:o, s:I, s:o}", "accuracy", dsc_json_float(whole), "accuracy_per_byte",
                                       dsc_json_float(per_byte), "questions", (json_int_t)count, "log_likelihoods",
                                       all),
                             out, err);
}
