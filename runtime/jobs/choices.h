/* Scores multiple-choice questions by the likelihood of each choice. */
#ifndef DSC_RUNTIME_JOBS_CHOICES_H
#define DSC_RUNTIME_JOBS_CHOICES_H

#include "runtime/data/prompts.h"
#include "runtime/executor.h"

/* `data` holds the questions' choices. Gives every rank the log-likelihood of each choice, in nats. */
dsc_status dsc_score_choices(dsc_arena *arena, dsc_executor *executor, const dsc_questions *questions,
                             const dsc_data *data, FILE *messages, double **likelihoods, dsc_error *err);
/* Lines to read, or one JSON object, which also lists the log-likelihoods. Of equal choices the first is taken. */
dsc_status dsc_print_choices(const dsc_questions *questions, const double *likelihoods, bool json, FILE *out,
                             dsc_error *err);

#endif
