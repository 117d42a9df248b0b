#include "frontend/cli/common/run_data.h"

#include "frontend/cli/common/data.h"
#include "runtime/checkpoint/checkpoints.h"
#include "runtime/checkpoint/manifest.h"
#include "runtime/data/files.h"
#include "runtime/data/input.h"

#include <string.h>

/* The fingerprint of the data, if the run goes on from a checkpoint of the legacy rules; else NULL. */
static const char *legacy_fingerprint(const dsc_cli *cli, const char *weights) {
    dsc_error ignored; /* opening the run reports it */
    dsc_manifest manifest;
    if (!weights || !(cli->flags[DSC_FLAG_RESUME] || dsc_is_run_folder(cli->flags[DSC_FLAG_OUT]))) return NULL;
    if (dsc_is_run_folder(weights) && dsc_newest_checkpoint(cli->arena, weights, &weights, &ignored) != DSC_OK)
        return NULL;
    if (!dsc_is_checkpoint(weights) || dsc_manifest_read(cli->arena, weights, &manifest, &ignored) != DSC_OK)
        return NULL;
    for (size_t i = 0; i < manifest.setting_count; i++)
        if (!strcmp(manifest.settings[i].name, DSC_READING_SETTING)) return NULL;
    return manifest.data;
}

static bool has_stream(dsc_names paths) {
    for (size_t i = 0; i < paths.count; i++)
        if (dsc_is_stream(paths.items[i])) return true;
    return false;
}

dsc_status dsc_cli_open_run_data(dsc_cli *cli, const char *weights, dsc_status (*open)(dsc_cli *cli, void *context),
                                 void *context) {
    const char *fingerprint = legacy_fingerprint(cli, weights);
    if (!fingerprint || has_stream(cli->data)) return open(cli, context);
    const dsc_cli before = *cli;
    cli->reads_legacy_data = true;
    const dsc_status status = open(cli, context);
    if (status == DSC_OK && !strcmp(dsc_hash_to_hex(dsc_data_fingerprint(cli->data_set)).text, fingerprint)) {
        /* Only now is it known that files are passed over. */
        const dsc_reading reading = {.is_legacy = true, .notes = dsc_cli_reading(&before).notes};
        return dsc_list_data_files(cli->arena, cli->data.items, cli->data.count, "text", &reading, &(dsc_data_files){0},
                                   cli->err);
    }
    dsc_data_close(cli->data_set);
    *cli = before;
    return status == DSC_FAILED ? status : open(cli, context);
}
