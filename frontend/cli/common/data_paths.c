#include "frontend/cli/common/data_paths.h"

#include "frontend/spec/data_paths.h"
#include "frontend/spec/layout.h"
#include "runtime/data/duckdb_api.h"
#include "runtime/data/files.h"
#include "runtime/data/input.h"

static dsc_spec_options overrides_of(const dsc_cli *cli) {
    return (dsc_spec_options){.overrides = cli->overrides.items, .override_count = cli->overrides.count};
}

void dsc_cli_forget_recorded_data(const dsc_cli *cli, dsc_data_spec *data) {
    const dsc_spec_options options = overrides_of(cli);
    if (data->is_recorded) dsc_forget_data_paths(&options, data);
}

/* MPI loads the system's libstdc++, after which a DuckDB that needs its own newer one, as conda's does, cannot load. */
static void load_duckdb_if_needed(dsc_names paths) {
    dsc_arena scratch = {0};
    dsc_error ignored; /* whoever reads the files reports it */
    dsc_data_files files;
    dsc_list_data_files(&scratch, paths.items, paths.count, NULL, &(dsc_reading){0}, &files, &ignored);
    for (size_t i = 0; i < files.count; i++)
        if (dsc_is_prose(files.items[i].format) && dsc_is_parquet_file(files.items[i].path)) {
            dsc_duckdb_load(files.items[i].path, &(dsc_duckdb){0}, &ignored);
            break;
        }
    dsc_arena_release(&scratch);
}

void dsc_cli_take_data_paths(dsc_cli *cli) {
    dsc_data_spec *data = &cli->spec.data;
    const dsc_spec_options options = overrides_of(cli);
    if (!dsc_cli_offers_flag(cli, DSC_FLAG_DATA)) return;
    if (cli->data.count || dsc_is_overridden(&options, "data.paths")) dsc_cli_forget_recorded_data(cli, data);
    const bool trains = dsc_cli_offers_flag(cli, DSC_FLAG_VAL_DATA);
    if (!cli->data.count)
        cli->data = trains || dsc_is_overridden(&options, "data.paths") ? data->paths : data->val_paths;
    if (!cli->val_data.count && trains) cli->val_data = data->val_paths;
    if (!cli->spec_options.launched_ranks) return;
    load_duckdb_if_needed(cli->data);
    load_duckdb_if_needed(cli->val_data);
}
