#include "frontend/cli/common/compiler.h"

#include "codegen/autotune.h"
#include "codegen/codegen.h"
#include "codegen/compile/compiler.h"
#include "frontend/cli/common/kernel_folder.h"
#include "frontend/cli/common/order_flag.h"
#include "frontend/driver/payload.h"
#include "frontend/driver/self_check.h"
#include "frontend/planner/plan/plan.h"
#include "frontend/spec/shipped.h"
#include "runtime/jobs/progress.h"

#include <inttypes.h>
#include <string.h>

dsc_status dsc_cli_load_spec(dsc_cli *cli) {
    const char *path = cli->operands.items[0];
    dsc_text notes = {.arena = cli->arena};
    const char *shipped = dsc_exists(path) ? NULL : dsc_shipped_file(cli->arena, path);
    if (shipped) {
        dsc_text_printf(&notes, "%s is the shipped spec %s\n", path, shipped);
        path = cli->operands.items[0] = shipped;
    }
    if (dsc_is_folder(path)) cli->weights = path;
    DSC_TRY(dsc_cli_expand_order_flag(cli));
    dsc_spec_options options = cli->spec_options;
    options.activations = dsc_activations;
    options.overrides = cli->overrides.items;
    options.override_count = cli->overrides.count;
    options.notes = &notes;
    if (!cli->flags[DSC_FLAG_RANDOM_WEIGHTS])
        options.weights = cli->flags[DSC_FLAG_INIT_FROM] ? cli->flags[DSC_FLAG_INIT_FROM] : cli->weights;
    DSC_TRY(dsc_load_spec(cli->arena, path, &options, &cli->spec, cli->err));
    dsc_cli_note(cli, "%s", dsc_text_string(&notes));
    return DSC_OK;
}

dsc_status dsc_cli_suit_format(dsc_cli *cli) {
    dsc_compile_spec *compile = &cli->spec.compile;
    const dsc_ir_format format = (dsc_ir_format)dsc_cli_choice(cli, DSC_FLAG_FORMAT);
    if (format < DSC_FORMAT_PTX) return DSC_OK;
    if (!compile->auto_target && compile->target != DSC_TARGET_CUDA)
        return dsc_reject(cli->err, DSC_NOWHERE, "--format %s needs --target cuda", cli->flags[DSC_FLAG_FORMAT]);
    compile->target = DSC_TARGET_CUDA;
    compile->auto_target = false;
    return format == DSC_FORMAT_KERNELS ? dsc_cli_check_kernel_folder(cli) : DSC_OK;
}

typedef struct {
    const char *folder;
    int count;
} dumper;

static dsc_status dump_module(void *context, const char *pass, const dsc_module *module, dsc_error *err) {
    dumper *dumps = context;
    dsc_arena scratch = {0};
    dsc_text text = {.arena = &scratch};
    dsc_module_print(module, &text);
    const char *path = dsc_arena_printf(&scratch, "%s/%02d-%s.ir", dumps->folder, dumps->count++, pass);
    const dsc_status status =
        path && !text.failed ? dsc_write_file(path, (dsc_bytes){text.data, text.length}, 0, err) : dsc_no_memory(err);
    dsc_arena_release(&scratch);
    return status;
}

dsc_status dsc_cli_job_options(const dsc_cli *cli, dsc_job job, dsc_pass_options *options) {
    DSC_TRY(dsc_spec_pass_options(cli->arena, &cli->spec, job, options, cli->err));
    if (options->recompute != DSC_RECOMPUTE_AUTO || !cli->spec.compile.searches_price) return DSC_OK;
    if (!cli->spec.model.layers.count)
        return dsc_cli_misuse(cli, "with no spec to plan, --recompute auto needs --memory-price");
    dsc_cluster cluster;
    DSC_TRY(dsc_load_cluster(cli->arena, &cli->spec, &cluster, cli->err));
    return dsc_choose_recomputation(&cli->spec, &cluster, options, cli->err);
}

dsc_status dsc_cli_pass_options(const dsc_cli *cli, dsc_job job, const dsc_module *module, dsc_pass_options *options) {
    DSC_TRY(dsc_cli_job_options(cli, job, options));
    const dumper dumps = {.folder = cli->flags[DSC_FLAG_DUMP_IR]};
    if (!dumps.folder || dsc_world_rank(cli->world)) return DSC_OK;
    options->after_pass = dump_module;
    options->context = dsc_arena_copy(cli->arena, &dumps, 1, sizeof dumps);
    if (!options->context) return dsc_no_memory(cli->err);
    DSC_TRY(dsc_make_folders(dumps.folder, cli->err));
    return dump_module(options->context, "input", module, cli->err);
}

typedef struct {
    dsc_progress progress;
    const char *what;
} reporter;

static void report(void *context, size_t done, size_t total) {
    reporter *r = context;
    if (!done) return;
    const bool is_first = !r->progress.total;
    r->progress.total = (int64_t)total;
    dsc_progress_show(&r->progress, (int64_t)done, r->what, is_first || done == total);
}

static dsc_status build_with_ptx(const dsc_cli *cli, dsc_image *image, dsc_bytes **ptx) {
    reporter r = {dsc_progress_start(stderr, "compiling kernel", 0, 0), cli->target.arch};
    const dsc_status status =
        dsc_build_kernels_with_ptx(cli->arena, image, &(dsc_build_options){report, &r}, ptx, cli->err);
    dsc_progress_end(&r.progress);
    return status;
}

static dsc_status print_kernels(const dsc_cli *cli, const dsc_module *module, bool as_ptx, dsc_text *out) {
    dsc_image image;
    dsc_bytes *ptx = NULL;
    DSC_TRY(dsc_generate(cli->arena, module, &cli->target, &image, cli->err));
    if (as_ptx) DSC_TRY(build_with_ptx(cli, &image, &ptx));
    for (size_t i = 0; i < image.kernels.count; i++) {
        const dsc_kernel *kernel = &image.kernels.items[i];
        const dsc_bytes code = ptx ? ptx[i] : (dsc_bytes){kernel->source, strlen(kernel->source)};
        dsc_text_printf(out, "// ==== kernel %zu of %zu: %s\n// planned: %.0f bytes and %.0f FLOPs\n%.*s\n", i + 1,
                        image.kernels.count, kernel->name, kernel->work.work.bytes, kernel->work.work.flops,
                        (int)code.size, code.data);
    }
    return DSC_OK;
}

static dsc_status write_kernels(const dsc_cli *cli, const dsc_module *module, dsc_step_scope step) {
    dsc_image image, launched;
    dsc_kernel_index index;
    dsc_bytes *ptx = NULL;
    DSC_TRY(dsc_generate(cli->arena, module, &cli->target, &image, cli->err));
    DSC_TRY(dsc_index_kernels(cli->arena, module, &image, step, &index, cli->err));
    launched = (dsc_image){.target = image.target};
    for (size_t i = 0; i < index.kernels.count; i++)
        if (!DSC_PUSH(cli->arena, launched.kernels, *index.kernels.items[i].kernel)) return dsc_no_memory(cli->err);
    DSC_TRY(build_with_ptx(cli, &launched, &ptx));
    return dsc_cli_write_kernel_folder(cli, &index, launched.kernels.items, ptx);
}

dsc_status dsc_cli_print_module(const dsc_cli *cli, const dsc_module *module, dsc_step_scope step) {
    dsc_text text = {.arena = cli->arena};
    const dsc_ir_format format = (dsc_ir_format)dsc_cli_choice(cli, DSC_FLAG_FORMAT);
    switch (format) {
    case DSC_FORMAT_TEXT: dsc_module_print(module, &text); break;
    case DSC_FORMAT_DOT: dsc_module_print_dot(module, &text); break;
    case DSC_FORMAT_KERNELS: return write_kernels(cli, module, step);
    default: DSC_TRY(print_kernels(cli, module, format == DSC_FORMAT_PTX, &text));
    }
    return dsc_cli_print(cli, &text);
}

dsc_status dsc_cli_build(const dsc_cli *cli, const dsc_module *module, const char *what, dsc_runnable *runnable) {
    *runnable = (dsc_runnable){0};
    if (cli->target.kind == DSC_TARGET_CUDA && cli->command != &dsc_compile_command)
        DSC_TRY(dsc_nvrtc_check_driver(cli->err));
    DSC_TRY(dsc_generate(cli->arena, module, &cli->target, &runnable->image, cli->err));
    if (cli->command != &dsc_compile_command)
        DSC_TRY(dsc_add_candidates(cli->arena, module, DSC_AUTOTUNE_MIN_FLOPS, &runnable->image, &runnable->candidates,
                                   cli->err));
    FILE *messages = dsc_world_rank(cli->world) ? NULL : stderr;
    reporter r = {dsc_progress_start(messages, "compiling kernel", 0, 0), what};
    const dsc_build_options options = {report, &r};
    dsc_status status = dsc_build_kernels(cli->arena, &runnable->image, &options, cli->err);
    dsc_progress_end(&r.progress);
    DSC_TRY(status);
    r = (reporter){dsc_progress_start(messages, "compiling kernel", 0, 0), "self-checks"};
    status = dsc_make_self_checks(cli->arena, &runnable->image, &options, &runnable->checks, cli->err);
    dsc_progress_end(&r.progress);
    return status;
}

/* Before the kernels compile, which is the slow part. */
static dsc_status check_memory(const dsc_cli *cli, const dsc_module *module) {
    const dsc_program *largest = module->program;
    int64_t total = 0;
    for (const dsc_program *program = module->program; program < module->program + module->program_count; program++) {
        if (program->arena_bytes > largest->arena_bytes) largest = program;
        total += program->arena_bytes * cli->spec.parallel.dp;
    }
    dsc_cluster cluster;
    DSC_TRY(dsc_load_cluster(cli->arena, &cli->spec, &cluster, cli->err));
    dsc_reserved reserved = {.limit = INT64_MAX};
    if (cli->spec.compile.memory_limit || cli->spec.cluster)
        DSC_TRY(dsc_find_reserved(&cli->spec, &cluster, module, &cli->target, &reserved, cli->err));
    const int64_t bytes = largest->arena_bytes, limit = reserved.limit;
    if (bytes > limit)
        return dsc_reject(cli->err, DSC_NOWHERE,
                          "the program needs %" PRId64 " bytes on pipeline rank %" PRId64
                          ", and the memory limit is %" PRId64 "; dsc plan says what would help",
                          bytes, largest->rank, limit);
    if (!cli->device || cli->command == &dsc_compile_command) return DSC_OK;
    if (cli->world) return DSC_OK; /* the parent has checked, or the executor is about to */
    dsc_program needed = *largest;
    if (cli->target.kind == DSC_TARGET_CPU) needed.arena_bytes = total; /* local ranks share the host's memory */
    return dsc_executor_check_fit(cli->device, &needed, cli->err);
}

void dsc_cli_note_fallbacks(dsc_cli *cli, const dsc_fallback_notices *notices) {
    for (size_t i = 0; i < notices->count; i++) {
        const uint32_t bit = 1U << notices->items[i].cause;
        if (!(cli->noted_fallbacks & bit)) dsc_cli_note(cli, "warning: %s\n", notices->items[i].message);
        cli->noted_fallbacks |= bit;
    }
}

static dsc_status note_fallbacks(dsc_cli *cli, const dsc_module *module) {
    dsc_arena scratch = {0};
    dsc_region_list regions;
    dsc_fallback_notices notices;
    dsc_status status = dsc_graph_regions(&module->graph, &scratch, &regions, cli->err);
    if (status == DSC_OK) status = dsc_list_fallback_notices(&scratch, &regions, &cli->target, &notices, cli->err);
    if (status == DSC_OK) dsc_cli_note_fallbacks(cli, &notices);
    dsc_arena_release(&scratch);
    return status;
}

dsc_status dsc_cli_compile_job(dsc_cli *cli, dsc_job job, const char *weights, dsc_runnable *runnable) {
    dsc_module module;
    dsc_pass_options options;
    DSC_TRY(dsc_build_model(cli->arena, &cli->spec, job, dsc_activations, &module, cli->err));
    DSC_TRY(dsc_cli_pass_options(cli, job, &module, &options));
    DSC_TRY(dsc_run_passes(&module, NULL, &options, cli->err));
    if (weights) DSC_TRY(dsc_cli_match_weights(cli, weights, module.program));
    DSC_TRY(note_fallbacks(cli, &module));
    DSC_TRY(check_memory(cli, &module));
    return dsc_cli_build(cli, &module, dsc_job_name(job), runnable);
}
