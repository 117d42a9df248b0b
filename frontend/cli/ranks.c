#include "frontend/cli/ranks.h"

#include "frontend/cli/data_paths.h"
#include "runtime/comm/launch.h"
#include "runtime/data/input.h"

#include <inttypes.h>

enum { SECONDS_TO_SHARE_AN_ERROR = 60 };

static int64_t rank_count(const dsc_cli *cli) { return cli->spec.parallel.pp * cli->spec.parallel.dp; }

static dsc_status check_rereadable(const dsc_cli *cli, const char *const *paths, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (dsc_is_stream(paths[i]))
            return dsc_reject(cli->err, DSC_IN_FILE(paths[i]), "every rank reads this, so it cannot be a pipe");
    return DSC_OK;
}

dsc_status dsc_cli_default_to_one_stage(dsc_cli *cli, int64_t ep) {
    const char *name = cli->command->name, *ranks = dsc_arena_printf(cli->arena, "%" PRId64, ep);
    const dsc_override defaults[] = {
        {name, "parallel.pp", "1", false},
        {name, "parallel.dp", cli->compiled ? ranks : "auto", false},
        {name, "parallel.ep", ranks, false},
        {name, "compile.schedule", "1f1b", false},
    };
    const size_t count = DSC_COUNT(defaults) + cli->overrides.count;
    dsc_override *all = DSC_NEW(cli->arena, dsc_override, count);
    if (!all || !ranks) return dsc_no_memory(cli->err);
    for (size_t i = 0; i < count; i++)
        all[i] = i < DSC_COUNT(defaults) ? defaults[i] : cli->overrides.items[i - DSC_COUNT(defaults)];
    cli->overrides.items = all;
    cli->overrides.count = cli->overrides.capacity = count;
    return DSC_OK;
}

dsc_status dsc_cli_join(dsc_cli *cli, dsc_spec_purpose purpose) {
    cli->spec_options = (dsc_spec_options){
        .purpose = purpose, .launched_ranks = dsc_launcher_size(), .most_local_ranks = DSC_MOST_LOCAL_RANKS};
    const dsc_status status = cli->program->load_spec(cli);
    if (status == DSC_OK) dsc_cli_take_data_paths(cli);
    /* Even after an error, so that only one rank prints it. */
    DSC_TRY(dsc_world_join(status == DSC_OK ? cli->spec.parallel.comm_timeout : SECONDS_TO_SHARE_AN_ERROR, &cli->world,
                           cli->err));
    if (status != DSC_OK || rank_count(cli) == 1) return status;
    DSC_TRY(check_rereadable(cli, cli->operands.items, cli->operands.count));
    DSC_TRY(check_rereadable(cli, cli->val_data.items, cli->val_data.count));
    return check_rereadable(cli, cli->data.items, cli->data.count);
}

dsc_status dsc_cli_prepare(dsc_cli *cli, dsc_status (*prepare)(dsc_cli *cli, void *context), void *context) {
    const bool is_first = dsc_world_rank(cli->world) == 0;
    if (is_first) DSC_TRY(prepare(cli, context));
    DSC_TRY(dsc_world_barrier(cli->world, "the compile", cli->err));
    return is_first ? DSC_OK : prepare(cli, context);
}

bool dsc_cli_is_parent(const dsc_cli *cli) {
    return cli->spec_options.most_local_ranks && !cli->spec_options.launched_ranks && rank_count(cli) > 1;
}

dsc_status dsc_cli_launch(dsc_cli *cli) {
    cli->device->ops->close(cli->device); /* a GPU context would take memory from a rank */
    cli->device = NULL;
    return dsc_launch(rank_count(cli), cli->argv, cli->err);
}

FILE *dsc_cli_messages(const dsc_cli *cli) {
    return dsc_cli_is_parent(cli) || (cli->spec_options.launched_ranks && dsc_launcher_rank()) ? NULL : stderr;
}

void dsc_cli_note(const dsc_cli *cli, const char *format, ...) {
    FILE *messages = dsc_cli_messages(cli);
    if (!messages) return;
    va_list args;
    va_start(args, format);
    vfprintf(messages, format, args);
    va_end(args);
}
