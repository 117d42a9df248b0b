#include "frontend/cli/data_paths.h"

#include "frontend/spec/data_paths.h"
#include "frontend/spec/layout.h"

static dsc_spec_options overrides_of(const dsc_cli *cli) {
    return (dsc_spec_options){.overrides = cli->overrides.items, .override_count = cli->overrides.count};
}

void dsc_cli_forget_recorded_data(const dsc_cli *cli, dsc_data_spec *data) {
    const dsc_spec_options options = overrides_of(cli);
    if (data->is_recorded) dsc_forget_data_paths(&options, data);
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
}
