#include "frontend/cli/common/order_flag.h"

#include "passes/schedule/orders.h"

#include <inttypes.h>
#include <string.h>

static bool names_a_file(const dsc_override *override) {
    if (!override->verbatim || strcmp(override->path, "compile.schedule") != 0) return false;
    for (dsc_pipeline_schedule schedule = 0; schedule < DSC_SCHEDULE_COUNT; schedule++)
        if (!strcmp(override->value, dsc_schedule_name(schedule))) return false;
    return strpbrk(override->value, "./") || dsc_exists(override->value);
}

static bool gives(const dsc_cli *cli, const char *path) {
    for (size_t i = 0; i < cli->overrides.count; i++)
        if (!strcmp(cli->overrides.items[i].path, path)) return true;
    return false;
}

static dsc_status add_override(dsc_cli *cli, const char *file, const char *path, const char *value) {
    return value && DSC_PUSH(cli->arena, cli->overrides, (dsc_override){file, path, value, true})
               ? DSC_OK
               : dsc_no_memory(cli->err);
}

dsc_status dsc_cli_expand_order_flag(dsc_cli *cli) {
    dsc_override *last = NULL;
    for (size_t i = 0; i < cli->overrides.count; i++)
        if (!strcmp(cli->overrides.items[i].path, "compile.schedule")) last = &cli->overrides.items[i];
    if (!last || !names_a_file(last)) return DSC_OK;
    const char *file = cli->order_file = last->value;
    dsc_bytes text;
    dsc_layout layout = {0};
    dsc_steps *orders;
    DSC_TRY(dsc_read_file(cli->arena, file, DSC_ORDER_FILE_LIMIT, &text, cli->err));
    DSC_TRY(dsc_read_orders(cli->arena, file, text, false, &layout, &orders, cli->err));
    last->value = dsc_schedule_name(layout.schedule);
    if (!gives(cli, "parallel.pp"))
        DSC_TRY(add_override(cli, file, "parallel.pp", dsc_arena_printf(cli->arena, "%" PRId64, layout.pp)));
    dsc_text line = {.arena = cli->arena};
    dsc_print_orders(&layout, orders, ";", &line);
    return add_override(cli, file, "compile.order", line.failed ? NULL : line.data);
}
