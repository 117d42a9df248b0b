#include "frontend/cli/common/resume.h"

#include "frontend/cli/common/ranks.h"
#include "frontend/model/scalars.h"
#include "ir/support/numbers.h"
#include "runtime/checkpoint/checkpoints.h"
#include "runtime/checkpoint/manifest.h"
#include "runtime/checkpoint/rollbacks.h"
#include "runtime/checkpoint/start.h"
#include "runtime/data/prompts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SKIP_BATCHES = 10000000 };

/* An executable passes its operand on as --init-from. */
static const char *resumed_operand(const dsc_cli *cli) {
    const char *operand = cli->operands.count ? cli->operands.items[0] : NULL, *given = cli->flags[DSC_FLAG_INIT_FROM];
    const bool has_other_weights = cli->flags[DSC_FLAG_RANDOM_WEIGHTS] || (given && given != operand);
    return cli->flags[DSC_FLAG_RESUME] && cli->flags[DSC_FLAG_OUT] && !has_other_weights ? operand : NULL;
}

dsc_status dsc_cli_replace_removed_checkpoint(dsc_cli *cli) {
    const char *operand = resumed_operand(cli), *folder = cli->flags[DSC_FLAG_OUT];
    if (!operand || dsc_exists(operand) || !dsc_is_run_folder(folder)) return DSC_OK;
    dsc_rollbacks rollbacks;
    DSC_TRY(dsc_read_rollbacks(cli->arena, folder, &rollbacks, cli->err));
    for (size_t i = 0; i < rollbacks.count; i++)
        if (!strcmp(rollbacks.items[i].name, operand)) cli->removed_checkpoint = operand;
    if (cli->removed_checkpoint) cli->operands.items[0] = folder;
    return DSC_OK;
}

const char *dsc_cli_named_checkpoint(const dsc_cli *cli) {
    const char *operand = resumed_operand(cli);
    return operand && dsc_is_checkpoint(operand) ? operand : NULL;
}

static dsc_status read_skip_batches(const dsc_cli *cli, int64_t *batches) {
    const char *text = cli->flags[DSC_FLAG_SKIP_BATCHES];
    char *end = NULL;
    *batches = text ? strtoll(text, &end, 10) : 0;
    if (!text || (!*end && *batches >= 0 && *batches <= MAX_SKIP_BATCHES)) return DSC_OK;
    return dsc_cli_misuse(cli, "--skip-batches takes an integer from 0 to %d, not '%.64s'", MAX_SKIP_BATCHES, text);
}

static double scalar_at(const dsc_train_spec *train, dsc_purpose purpose, int64_t step, int64_t sequences) {
    double value = 0;
    dsc_model_scalar(train, purpose, step, sequences, &value);
    return value;
}

/* What the steps after `done` would read, so a ramp of the batch counts. */
static int64_t sequences_in(const dsc_cli *cli, dsc_position done, int64_t batches) {
    if (cli->command->keys & DSC_FOR_GRPO) return batches * cli->spec.grpo.prompts;
    int64_t sequences = 0;
    for (int64_t i = 1; i <= batches; i++)
        sequences +=
            (int64_t)scalar_at(&cli->spec.train, DSC_PURPOSE_GLOBAL_BATCH, done.step + i, done.sequences + sequences);
    return sequences;
}

static bool has_settings(const dsc_manifest *manifest, const dsc_setting *required, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!dsc_manifest_setting(manifest, required[i].name)) return false;
    return true;
}

static bool has_checkpoint(const dsc_cli *cli, const char *folder, const char **newest) {
    return dsc_is_run_folder(folder) && dsc_newest_checkpoint(cli->arena, folder, newest, &(dsc_error){""}) == DSC_OK;
}

const char *dsc_cli_continued_checkpoint(const dsc_cli *cli) {
    const char *checkpoint = dsc_cli_named_checkpoint(cli), *folder = cli->flags[DSC_FLAG_OUT], *own;
    if (!checkpoint || !has_checkpoint(cli, folder, &own) || dsc_lies_in(checkpoint, folder, ".")) return checkpoint;
    dsc_rollbacks rollbacks;
    const bool has_branched =
        dsc_read_rollbacks(cli->arena, folder, &rollbacks, &(dsc_error){""}) == DSC_OK && rollbacks.count;
    return has_branched ? checkpoint : NULL;
}

/* A run stands for its newest checkpoint, but only until the branch has one. SFT begins anew from a run's weights. */
static void name_run(const dsc_cli *cli, const char *run, dsc_named_start *from) {
    const char *own, *format = cli->spec.data.format;
    if (has_checkpoint(cli, cli->flags[DSC_FLAG_OUT], &own))
        from->name = from->skip_batches ? run : NULL;
    else if (format && !strcmp(format, DSC_SFT_FORMAT))
        dsc_cli_note(cli, "SFT starts at step 1; to go on from a step of %s, name its checkpoint\n", run);
    else if (has_checkpoint(cli, run, &from->checkpoint))
        from->name = run;
}

dsc_status dsc_cli_named_start(const dsc_cli *cli, const dsc_setting *required, size_t required_count,
                               dsc_named_start *from) {
    const char *operand = resumed_operand(cli), *checkpoint = dsc_cli_named_checkpoint(cli);
    *from = (dsc_named_start){checkpoint ? checkpoint : cli->removed_checkpoint, .checkpoint = checkpoint};
    DSC_TRY(read_skip_batches(cli, &from->skip_batches));
    if (!from->name && operand && dsc_is_run_folder(operand)) name_run(cli, operand, from);
    if (from->checkpoint) {
        dsc_manifest manifest;
        DSC_TRY(dsc_manifest_read(cli->arena, from->checkpoint, &manifest, cli->err));
        from->skip_sequences = sequences_in(cli, manifest.position, from->skip_batches);
        if (!has_settings(&manifest, required, required_count)) {
            dsc_cli_note(cli, "%s is not from %s, so --resume does not go on from its step\n", from->name,
                         cli->command->name);
            from->name = from->checkpoint = NULL;
        }
    }
    if (from->name || !from->skip_batches) return DSC_OK;
    return dsc_cli_misuse(cli, "--skip-batches needs --resume, and as SPEC the checkpoint to go on from");
}

void dsc_cli_warn_of_moved_lr(const dsc_cli *cli, const dsc_run *run) {
    const char *checkpoint = dsc_run_first_checkpoint(run);
    const dsc_train_spec *now = &cli->spec.train;
    const dsc_position done = dsc_run_position(run);
    dsc_spec saved;
    if (!checkpoint || !dsc_cli_messages(cli) || done.step >= now->steps ||
        dsc_load_spec(cli->arena, checkpoint, &(dsc_spec_options){0}, &saved, &(dsc_error){""}) != DSC_OK)
        return;
    /* A learning rate that did not depend on the steps has been moved by the new schedule, if at all. */
    if (saved.train.lr_schedule != DSC_LR_COSINE || saved.train.piecewise.lr.count) return;
    dsc_train_spec before = *now; /* so that only the effect of the steps shows */
    before.steps = saved.train.steps;
    if (now->auto_warmup && saved.train.auto_warmup) before.warmup_steps = saved.train.warmup_steps;
    /* In a warm-up the next step may be as before, while the decay is not. */
    const int64_t end = dsc_min(before.steps, now->steps), steps[] = {dsc_min(done.step + 1, end), end};
    for (size_t i = 0; i < DSC_COUNT(steps); i++) {
        const double was = scalar_at(&before, DSC_PURPOSE_LR, steps[i], done.sequences);
        const double is = scalar_at(now, DSC_PURPOSE_LR, steps[i], done.sequences);
        if (was == is) continue;
        dsc_cli_note(cli,
                     "warning: --steps was %" PRId64 " and is now %" PRId64 ", which moves the learning rate at step "
                     "%" PRId64 " from %.3g to %.3g. A learning rate that is a list of points does not move\n",
                     before.steps, now->steps, steps[i], was, is);
        return;
    }
}
