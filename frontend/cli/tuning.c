#include "frontend/cli/tuning.h"

#include "frontend/cli/ranks.h"
#include "frontend/spec/run_length.h"
#include "ir/support/numbers.h"
#include "runtime/data/prompts.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

bool dsc_cli_sets(const dsc_cli *cli, const char *key) {
    for (size_t i = 0; i < cli->overrides.count; i++)
        if (!strcmp(cli->overrides.items[i].path, key)) return true;
    return false;
}

void dsc_cli_mask_examples(dsc_cli *cli) { cli->spec.data.mask_documents |= !cli->compiled; }

bool dsc_cli_detect_sft(dsc_cli *cli) {
    dsc_data_spec *data = &cli->spec.data;
    const bool is_jsonl = data->format && (!strcmp(data->format, "jsonl") || !strcmp(data->format, "parquet"));
    const dsc_reading reading = {data->skip_bad_records, .is_legacy = cli->reads_legacy_data};
    if ((is_jsonl || !data->format) && dsc_holds_dialogues(cli->data.items[0], data->text_key, is_jsonl, reading))
        data->format = DSC_SFT_FORMAT;
    if (!data->format || strcmp(data->format, DSC_SFT_FORMAT) != 0) return false;
    dsc_cli_mask_examples(cli);
    return true;
}

/* Every other schedule stays at the value that pre-training ended with. */
static void leave_pre_training(dsc_cli *cli, double lr, dsc_lr_schedule schedule) {
    dsc_train_spec *train = &cli->spec.train;
    if (!dsc_cli_sets(cli, "train.lr")) train->lr = lr, train->piecewise.lr.count = 0;
    if (!dsc_cli_sets(cli, "train.lr_schedule")) train->lr_schedule = schedule;
    if (!dsc_cli_sets(cli, "train.warmup_steps")) train->warmup_steps = 0;
    if (!dsc_cli_sets(cli, "train.balance_alpha")) train->piecewise.balance_alpha.count = 0;
    if (!dsc_cli_sets(cli, "train.bias_speed")) train->piecewise.bias_speed.count = 0;
    if (!dsc_cli_sets(cli, "train.mtp_weight")) train->piecewise.mtp_weight.count = 0;
    train->piecewise.global_batch.count = 0;
    if (!dsc_cli_sets(cli, "train.tokens")) train->tokens = 0;
    train->auto_warmup = false;
    cli->spec.data.fim_rate = cli->spec.data.split_rate = 0;
    if (!dsc_cli_sets(cli, "data.weights")) cli->spec.data.weights.count = 0;
}

dsc_status dsc_cli_tune_for_sft(dsc_cli *cli) {
    if (!cli->spec.data.mask_documents)
        return dsc_reject(cli->err, DSC_IN_FILE(cli->data.items[0]),
                          "to train on prompts and answers, %s must be compiled with --mask-documents", cli->name);
    leave_pre_training(cli, cli->spec.sft.lr, DSC_LR_COSINE);
    if (!dsc_cli_sets(cli, "train.final_lr_ratio")) cli->spec.train.final_lr_ratio = cli->spec.sft.final_lr_ratio;
    return DSC_OK;
}

void dsc_cli_count_sft_steps(dsc_cli *cli) {
    dsc_train_spec *train = &cli->spec.train;
    const int64_t sequences = dsc_data_sequences(cli->data_set), epoch = dsc_ceil_div(sequences, train->global_batch);
    if (train->tokens)
        train->steps = dsc_steps_for_tokens(train);
    else if (!dsc_cli_sets(cli, "train.steps"))
        train->steps = (int64_t)fmin(ceil(cli->spec.sft.epochs * (double)epoch), 1e9);
    dsc_cli_note(cli, "SFT: %" PRId64 " sequences, %" PRId64 " steps an epoch, peak rate %g\n", sequences, epoch,
                 train->lr);
}

void dsc_cli_tune_for_grpo(dsc_cli *cli) {
    dsc_train_spec *train = &cli->spec.train;
    leave_pre_training(cli, cli->spec.grpo.lr, DSC_LR_CONSTANT);
    if (!dsc_cli_sets(cli, "train.steps")) train->steps = cli->spec.grpo.steps;
    train->tokens = 0;
    /* Where rewards are equal the gradient is 0, and Adam would scale any other term up to a full step. */
    if (!dsc_cli_sets(cli, "train.balance_alpha")) train->balance_alpha = 0;
    if (!dsc_cli_sets(cli, "train.bias_speed")) train->bias_speed = 0;
    if (!dsc_cli_sets(cli, "train.mtp_weight")) train->mtp_weight = 0;
}
