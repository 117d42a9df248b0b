#include "runtime/data/files.h"

#include "ir/support/suggest.h"
#include "runtime/data/folder.h"
#include "runtime/data/input.h"
#include "runtime/data/shard.h"

#include <string.h>
#include <strings.h>

static const struct {
    const char *name, *extensions[3];
} formats[] = {
    [DSC_DATA_TEXT] = {"text", {".txt"}},         [DSC_DATA_JSONL] = {"jsonl", {".jsonl", ".ndjson"}},
    [DSC_DATA_IDS] = {"ids", {".ids"}},           [DSC_DATA_U16] = {"u16", {".u16"}},
    [DSC_DATA_U32] = {"u32", {".u32"}},           [DSC_DATA_LLMC] = {"llmc", {NULL}},
    [DSC_DATA_MEGATRON] = {"megatron", {".idx"}},
};

typedef struct {
    dsc_arena *arena;
    bool is_named;
    dsc_data_format named;
    const dsc_reading *reading;
    dsc_data_files *files;
    dsc_error *err;
} lister;

const char *dsc_data_format_name(dsc_data_format format) { return formats[format].name; }

static dsc_status format_named(const char *name, dsc_data_format *format, dsc_error *err) {
    dsc_suggestion suggestion = {.typed = name};
    if (!strcmp(name, "parquet")) name = formats[DSC_DATA_JSONL].name;
    for (*format = 0; *format < DSC_COUNT(formats); ++*format) {
        if (!strcmp(formats[*format].name, name)) return DSC_OK;
        dsc_suggestion_offer(&suggestion, formats[*format].name);
    }
    dsc_error_set(err, DSC_NOWHERE, "unknown data format '%s'", name);
    dsc_suggestion_append(&suggestion, err);
    return DSC_BAD_INPUT;
}

static bool ends_in(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && !strcasecmp(dot, extension);
}

static bool find_by_extension(const char *path, dsc_data_format *format) {
    for (*format = 0; *format < DSC_COUNT(formats); ++*format)
        for (const char *const *extension = formats[*format].extensions; *extension; extension++)
            if (ends_in(path, *extension)) return true;
    return false;
}

/* The name of what a compressed file holds. */
static const char *inner_name(const char *path, bool is_legacy, char name[PATH_MAX]) {
    if (is_legacy) return path;
    snprintf(name, PATH_MAX, "%.*s", (int)dsc_length_without_compression(path), path);
    return name;
}

/* In a folder, a plain .json is a config or a list of files. */
static bool is_named_as_data(const char *path, bool is_legacy) {
    char buffer[PATH_MAX];
    const char *name = inner_name(path, is_legacy, buffer);
    if (ends_in(name, ".bin") || find_by_extension(name, &(dsc_data_format){0})) return true;
    return !is_legacy && (ends_in(name, ".parquet") || (ends_in(name, ".json") && !ends_in(path, ".json")));
}

static dsc_status detect_format(const lister *l, const char *index, dsc_data_file *file) {
    char buffer[PATH_MAX];
    const char *path = file->path, *name = inner_name(path, l->reading->is_legacy, buffer);
    const bool is_stdin = !strcmp(path, DSC_STDIN_PATH);
    file->format_source = DSC_BY_NAME;
    if (find_by_extension(name, &file->format)) return DSC_OK;
    if (!is_stdin && (ends_in(path, ".bin") || !dsc_exists(path)) && dsc_exists(index))
        file->format = DSC_DATA_MEGATRON;
    else if ((!is_stdin && dsc_has_llmc_magic(path)) || (ends_in(name, ".bin") && !ends_in(path, ".bin")))
        file->format = DSC_DATA_LLMC;
    else if (ends_in(path, ".bin") && dsc_exists(path))
        return dsc_reject(l->err, DSC_IN_FILE(path),
                          "a .bin file needs --data-format u16 or u32 if it holds bare token ids; it has neither "
                          "llm.c's header nor a .idx");
    else if (ends_in(name, ".json") || (ends_in(name, ".parquet") && !l->reading->is_legacy))
        file->format = DSC_DATA_JSONL;
    else
        *file = (dsc_data_file){path, NULL, DSC_DATA_TEXT, DSC_BY_DEFAULT, file->given_as};
    return DSC_OK;
}

/* Megatron's pair goes by either name, or by what the two have in common. */
static dsc_status add_file(const lister *l, const char *path, size_t given_as) {
    const int stem = (int)strlen(path) - (ends_in(path, ".bin") || ends_in(path, ".idx") ? 4 : 0);
    const char *index = dsc_arena_printf(l->arena, "%.*s.idx", stem, path);
    const char *tokens = dsc_arena_printf(l->arena, "%.*s.bin", stem, path);
    if (!index || !tokens) return dsc_no_memory(l->err);
    dsc_data_file file = {path, NULL, l->named, DSC_BY_FLAG, given_as};
    if (!l->is_named) DSC_TRY(detect_format(l, index, &file));
    const bool is_compressed = path[dsc_length_without_compression(path)] && !l->reading->is_legacy;
    if (dsc_is_binary(file.format) && (is_compressed || !strcmp(path, DSC_STDIN_PATH)))
        return dsc_reject(l->err, DSC_IN_FILE(path), "shards are read in any order, so %s",
                          is_compressed ? "they cannot be compressed; unpack it" : "they must be files");
    if (file.format == DSC_DATA_MEGATRON) file.path = tokens, file.index = index;
    const dsc_data_file *last = l->files->count ? &l->files->items[l->files->count - 1] : NULL;
    if (last && last->index && !strcmp(last->index, path)) return DSC_OK; /* as in data.* */
    if (last && (last->format == DSC_DATA_IDS) != (file.format == DSC_DATA_IDS))
        return dsc_reject(l->err, DSC_IN_FILE(path), "its format is %s, but that of %s is %s; ids mixes with no other",
                          formats[file.format].name, last->path, formats[last->format].name);
    return DSC_PUSH(l->arena, *l->files, file) ? DSC_OK : dsc_no_memory(l->err);
}

static dsc_status add_folder(const lister *l, const char *folder, size_t given_as) {
    dsc_names paths;
    DSC_TRY(dsc_walk_data_folder(l->arena, folder, is_named_as_data, l->reading, &paths, l->err));
    for (size_t i = 0; i < paths.count; i++) DSC_TRY(add_file(l, paths.items[i], given_as));
    return DSC_OK;
}

dsc_status dsc_list_data_files(dsc_arena *arena, const char *const *paths, size_t path_count, const char *format,
                               const dsc_reading *reading, dsc_data_files *files, dsc_error *err) {
    lister l = {arena, format, DSC_DATA_TEXT, reading, files, err};
    *files = (dsc_data_files){0};
    if (format) DSC_TRY(format_named(format, &l.named, err));
    for (size_t i = 0; i < path_count; i++) {
        const bool is_folder = strcmp(paths[i], DSC_STDIN_PATH) != 0 && dsc_is_folder(paths[i]);
        DSC_TRY((is_folder ? add_folder : add_file)(&l, paths[i], i));
    }
    return files->count ? DSC_OK : dsc_reject(err, DSC_NOWHERE, "no data: give --data FILE");
}
