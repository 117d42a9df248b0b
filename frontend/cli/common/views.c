#include "frontend/cli/common/views.h"

#include "ir/text/diff.h"
#include "passes/passes.h"

#include <string.h>

dsc_status dsc_cli_check_view_flags(const dsc_cli *cli) {
    const char *const *flags = cli->flags;
    const char *format = flags[DSC_FLAG_FORMAT] ? flags[DSC_FLAG_FORMAT] : "text";
    if (flags[DSC_FLAG_FOLD] && flags[DSC_FLAG_SCOPE])
        return dsc_cli_misuse(cli, "--scope shows one layer at most, so it takes no --fold");
    if (flags[DSC_FLAG_FOLD] && flags[DSC_FLAG_DIFF])
        return dsc_cli_misuse(cli, "a pass may change which layers are equal, so --diff takes --scope but not --fold");
    if ((flags[DSC_FLAG_FOLD] || flags[DSC_FLAG_SCOPE]) && !strcmp(format, "kernels"))
        return dsc_cli_misuse(cli, "--format kernels writes a whole step; with --scope or --fold, use source or ptx");
    if ((flags[DSC_FLAG_DIFF] || flags[DSC_FLAG_EXPLAIN]) && strcmp(format, "text") != 0)
        return dsc_cli_misuse(cli, "%s needs --format text", flags[DSC_FLAG_DIFF] ? "--diff" : "--explain");
    return DSC_OK;
}

bool dsc_cli_wants_fusion_notes(const dsc_cli *cli) {
    const char *const *flags = cli->flags;
    return flags[DSC_FLAG_EXPLAIN] || flags[DSC_FLAG_SCOPE] || flags[DSC_FLAG_FOLD];
}

static bool uses_muon(const dsc_graph *graph) {
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i]->op == DSC_OP_ORTHOGONALIZE) return true;
    return false;
}

dsc_status dsc_cli_check_scope(const dsc_cli *cli, const dsc_module *module) {
    const char *scope = cli->flags[DSC_FLAG_SCOPE];
    if (!scope || (!strcmp(scope, DSC_MUON_SCOPE) && uses_muon(&module->graph))) return DSC_OK;
    return dsc_check_scope(&module->graph, scope, cli->err);
}

dsc_status dsc_cli_select(const dsc_cli *cli, const dsc_module *module, const dsc_excerpt **excerpt) {
    const char *scope = cli->flags[DSC_FLAG_SCOPE];
    *excerpt = NULL;
    if (!scope && !cli->flags[DSC_FLAG_FOLD]) return DSC_OK;
    dsc_excerpt *made = DSC_NEW(cli->arena, dsc_excerpt, 1);
    if (!made) return dsc_no_memory(cli->err);
    *excerpt = made;
    return scope ? dsc_select_scope(cli->arena, &module->graph, scope, made, cli->err)
                 : dsc_fold_layers(cli->arena, &module->graph, made, cli->err);
}

dsc_status dsc_cli_view_text(const dsc_cli *cli, const dsc_module *module, dsc_text *out) {
    const dsc_excerpt *excerpt;
    DSC_TRY(dsc_cli_select(cli, module, &excerpt));
    if (excerpt)
        dsc_excerpt_print(module, excerpt, out, NULL);
    else
        dsc_module_print(module, out);
    return dsc_text_status(out, cli->err);
}

dsc_status dsc_cli_print_diff(const dsc_cli *cli, const dsc_text *before, const dsc_module *module,
                              const char *passes) {
    dsc_text after = {.arena = cli->arena}, hunks = after, out = after;
    DSC_TRY(dsc_cli_view_text(cli, module, &after));
    const dsc_diff_size size = dsc_diff_ir(dsc_text_string(before), dsc_text_string(&after), &hunks);
    DSC_TRY(dsc_text_status(&hunks, cli->err));
    const char *scope = cli->flags[DSC_FLAG_SCOPE];
    if (hunks.length)
        dsc_text_printf(&out, "# %s removed %zu lines and added %zu", passes, size.removed, size.added);
    else
        dsc_text_printf(&out, "# %s changed nothing", passes);
    dsc_text_printf(&out, "%s%s\n", scope ? " in " : "", scope ? scope : "");
    if (hunks.length) dsc_text_printf(&out, "--- before %s\n+++ after %s\n%s", passes, passes, dsc_text_string(&hunks));
    return dsc_cli_print(cli, &out);
}
