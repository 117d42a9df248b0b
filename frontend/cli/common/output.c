/* Writes a command's outputs, and never over what it reads or what a run keeps. */
#include "frontend/cli/common/cli.h"

#include "frontend/blocks/library.h"
#include "runtime/checkpoint/checkpoints.h"
#include "runtime/checkpoint/run.h"
#include "runtime/data/files.h"
#include "runtime/logs/logs.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool is_same_file(const char *path, const struct stat *file) {
    struct stat other;
    return path && stat(path, &other) == 0 && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static bool is_in_checkpoints(const dsc_cli *cli, const char *run, const char *path) {
    char folder[PATH_MAX], whole[PATH_MAX];
    const char *checkpoints = dsc_arena_printf(cli->arena, "%s/" DSC_CHECKPOINTS, run);
    return checkpoints && realpath(checkpoints, folder) && realpath(path, whole) &&
           !strncmp(whole, folder, strlen(folder)) && whole[strlen(folder)] == '/';
}

/* An input may be a folder, of which commands read the spec, the weights or the logs. */
static bool is_read_through(const dsc_cli *cli, const char *input, const char *path, const struct stat *file) {
    if (!input || !dsc_is_folder(input)) return is_same_file(input, file);
    if (is_in_checkpoints(cli, input, path)) return true;
    const char *name = basename(path);
    const bool is_read = !strcmp(name, "config.json") || !strcmp(name, "spec.yaml") ||
                         !strcmp(name, DSC_METRICS_FILE) || !strcmp(name, DSC_LOADS_FILE) || !strncmp(name, "model", 5);
    return is_read && is_same_file(dsc_arena_printf(cli->arena, "%s/%s", input, name), file);
}

static bool is_read_as_data(const dsc_cli *cli, const char *input, const struct stat *file) {
    if (!dsc_is_folder(input)) return is_same_file(input, file);
    dsc_data_files files;
    dsc_error ignored; /* whoever reads the folder reports it */
    dsc_list_data_files(cli->arena, &input, 1, dsc_data_format_name(DSC_DATA_TEXT), &(dsc_reading){0}, &files,
                        &ignored);
    for (size_t i = 0; i < files.count; i++)
        if (is_same_file(files.items[i].path, file)) return true;
    return false;
}

static bool is_read_for_blocks(const dsc_library *library, const struct stat *file) {
    for (size_t i = 0; i < library->files.count; i++)
        if (is_same_file(library->files.items[i], file)) return true;
    return false;
}

static bool is_input(const dsc_cli *cli, const char *path) {
    struct stat file;
    if (stat(path, &file) != 0) return false;
    if (cli->spec.library && is_read_for_blocks(cli->spec.library, &file)) return true;
    for (size_t i = 0; i < cli->operands.count; i++)
        if (is_read_through(cli, cli->operands.items[i], path, &file)) return true;
    for (size_t i = 0; i < cli->data.count; i++)
        if (is_read_as_data(cli, cli->data.items[i], &file)) return true;
    for (size_t i = 0; i < cli->val_data.count; i++)
        if (is_read_as_data(cli, cli->val_data.items[i], &file)) return true;
    const char *const others[] = {cli->tokenizer.name,
                                  cli->spec.cluster,
                                  cli->order_file,
                                  cli->flags[DSC_FLAG_CHAT_TEMPLATE],
                                  DSC_OWN_EXECUTABLE,
                                  cli->flags[DSC_FLAG_REPLAY_ROUTING],
                                  cli->flags[DSC_FLAG_FROM_PROFILE]};
    for (size_t i = 0; i < DSC_COUNT(others); i++)
        if (is_same_file(others[i], &file)) return true;
    return is_read_through(cli, cli->flags[DSC_FLAG_INIT_FROM], path, &file);
}

static bool is_device_or_pipe(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && (S_ISCHR(file.st_mode) || S_ISFIFO(file.st_mode));
}

/* Neither file need exist yet. */
static bool is_same_place(const dsc_cli *cli, const char *path, const char *folder, const char *name) {
    struct stat place;
    return !strcmp(basename(path), name) && stat(folder, &place) == 0 &&
           is_same_file(dsc_folder_of(cli->arena, path), &place);
}

static bool is_written_twice(const dsc_cli *cli, const char *path, const char *folder) {
    static const dsc_flag outputs[] = {DSC_FLAG_OUT, DSC_FLAG_REPORT, DSC_FLAG_TRACE, DSC_FLAG_DUMP_TENSORS,
                                       DSC_FLAG_DUMP_LOADS};
    size_t count = 0;
    for (size_t i = 0; i < DSC_COUNT(outputs); i++)
        count += cli->flags[outputs[i]] && is_same_place(cli, cli->flags[outputs[i]], folder, basename(path));
    return count > 1 && !is_device_or_pipe(path);
}

dsc_status dsc_cli_check_output(const dsc_cli *cli, const char *path) {
    if (!path) return DSC_OK;
    const char *folder = dsc_folder_of(cli->arena, path);
    if (!folder) return dsc_no_memory(cli->err);
    if (dsc_is_file_of_run(folder, basename(path)))
        return dsc_reject(cli->err, DSC_IN_FILE(path), "it belongs to a run, so this command will not write it");
    if (is_input(cli, path))
        return dsc_reject(cli->err, DSC_IN_FILE(path), "this command reads it, so will not write it");
    if (is_written_twice(cli, path, folder))
        return dsc_reject(cli->err, DSC_IN_FILE(path), "two flags name it as their output");
    dsc_draft draft;
    if (dsc_draft_open(&draft, path, cli->err) != DSC_OK) return DSC_BAD_INPUT;
    dsc_draft_discard(&draft);
    return DSC_OK;
}

dsc_status dsc_cli_print(const dsc_cli *cli, const dsc_text *text) {
    DSC_TRY(dsc_text_status(text, cli->err));
    const char *path = cli->flags[DSC_FLAG_OUT];
    if (path && !is_device_or_pipe(path)) {
        DSC_TRY(dsc_cli_check_output(cli, path));
        return dsc_write_file(path, (dsc_bytes){dsc_text_string(text), text->length}, 0, cli->err);
    }
    FILE *out = path ? fopen(path, "we") : stdout;
    bool written = out && fwrite(dsc_text_string(text), 1, text->length, out) == text->length;
    if (path && out) written &= fclose(out) == 0;
    return written ? DSC_OK : dsc_fail(cli->err, "cannot write %s: %s", path ? path : "the output", strerror(errno));
}
