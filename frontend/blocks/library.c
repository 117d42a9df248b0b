#include "frontend/blocks/library.h"

#include "frontend/blocks/define.h"
#include "frontend/blocks/print_definition.h"
#include "ir/support/embedded.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

/* A run's spec holds all the definitions, and must be readable again. */
enum { FILE_LIMIT = 64, OWN_BLOCK_LIMIT = 256, PRINTED_LIMIT = DSC_SPEC_FILE_LIMIT / 2 };

extern const dsc_embedded_file dsc_shipped_blocks[];

typedef struct {
    dsc_arena *arena;
    dsc_error *err;
    dsc_library *library;
    bool is_shipped;
    size_t bytes;
} loader;

const dsc_definition *dsc_find_block(const dsc_library *library, const char *name) {
    return dsc_table_get(&library->by_name, name, strlen(name));
}

const dsc_definition *dsc_find_block_for(const dsc_library *library, const char *key, const char *name) {
    char longer[DSC_NAME_LIMIT + 1];
    const bool fits = snprintf(longer, sizeof longer, "%s_%s", name, key) < (int)sizeof longer;
    const dsc_definition *exact = dsc_find_block(library, name),
                         *suffixed = fits ? dsc_find_block(library, longer) : NULL;
    return suffixed && (!exact || exact->is_shipped || exact->replaces_shipped) ? suffixed : exact;
}

/* Aliases can repeat a long text many times, so this comes before any is parsed or printed. */
static bool count_bytes(loader *l, const dsc_value *value) {
    l->bytes += value->text ? strlen(value->text) : 0;
    for (size_t i = 0; i < value->entries.count && l->bytes <= PRINTED_LIMIT; i++)
        count_bytes(l, value->entries.items[i].value);
    return l->bytes <= PRINTED_LIMIT;
}

static dsc_status reject_size(const loader *l, const dsc_entry *entry) {
    return dsc_reject_at(l->err, entry->origin, "the blocks pass the limit of %d definitions or %d KiB",
                         OWN_BLOCK_LIMIT, PRINTED_LIMIT >> 10);
}

static dsc_status add_block(loader *l, const dsc_entry *entry) {
    dsc_library *library = l->library;
    const size_t before = l->bytes;
    if (!l->is_shipped &&
        (library->blocks.count - library->shipped_count == OWN_BLOCK_LIMIT || !count_bytes(l, entry->value)))
        return reject_size(l, entry);
    dsc_definition *block = DSC_NEW(l->arena, dsc_definition, 1);
    if (!block) return dsc_no_memory(l->err);
    DSC_TRY(dsc_define_block(l->arena, entry, block, l->err));
    block->is_shipped = l->is_shipped;
    dsc_text printed = {.arena = l->arena};
    if (!l->is_shipped) dsc_print_definition(block, &printed);
    l->bytes = before + printed.length;
    if (l->bytes > PRINTED_LIMIT) return reject_size(l, entry);

    const dsc_definition *earlier = dsc_find_block(library, block->name);
    if (earlier && !earlier->is_shipped)
        return dsc_reject_at(l->err, entry->origin, "%s is already defined at %s:%u", block->name,
                             earlier->origin.loc.file, earlier->origin.loc.line);
    block->replaces_shipped = earlier;
    void **slot = dsc_table_slot(&library->by_name, block->name, strlen(block->name));
    if (!slot || !DSC_PUSH(l->arena, library->blocks, block)) return dsc_no_memory(l->err);
    *slot = block;
    return DSC_OK;
}

static dsc_status add_definitions(loader *l, const dsc_value *root);

static dsc_status add_file(loader *l, const char *name, dsc_bytes text) {
    const dsc_value *root;
    if (!name) return dsc_no_memory(l->err);
    DSC_TRY(dsc_read_yaml(l->arena, name, true, dsc_without_bom(text), &root, l->err));
    /* The rest of a spec is passed over, so that one spec can borrow another's blocks. */
    if (!dsc_value_find(root, "blocks") && !dsc_value_find(root, "import"))
        return dsc_reject_at(l->err, root->origin, "a file of blocks must be a mapping with the key 'blocks'");
    return add_definitions(l, root);
}

/* A file names another from its own folder, and a flag from the working one. Each file is read once. */
static dsc_status import(loader *l, const dsc_value *name) {
    if (name->kind != DSC_VALUE_SCALAR || !dsc_is_spec_text(name->text))
        return dsc_reject_at(l->err, name->origin, "import must be a path, or a list of them");
    const char *from = name->origin.loc.file;
    const char *slash = name->origin.loc.line && *name->text != '/' ? strrchr(from, '/') : NULL;
    const char *path = dsc_arena_printf(l->arena, "%.*s%s", slash ? (int)(slash + 1 - from) : 0, from, name->text);
    char real[PATH_MAX];
    struct stat about;
    if (!path) return dsc_no_memory(l->err);
    if (!realpath(path, real) || stat(real, &about) != 0)
        return dsc_reject_at(l->err, name->origin, "cannot import %.256s: %s", path, strerror(errno));
    if (!S_ISREG(about.st_mode)) return dsc_reject_at(l->err, name->origin, "cannot import %.256s: not a file", path);
    dsc_names *files = &l->library->files;
    for (size_t i = 0; i < files->count; i++)
        if (!strcmp(files->items[i], real)) return DSC_OK;
    if (files->count == FILE_LIMIT)
        return dsc_reject_at(l->err, name->origin, "the imports pass the limit of %d files", FILE_LIMIT);
    const char *kept = dsc_arena_printf(l->arena, "%s", real);
    if (!kept || !DSC_PUSH(l->arena, *files, kept)) return dsc_no_memory(l->err);
    dsc_bytes text;
    DSC_TRY(dsc_read_file(l->arena, path, DSC_SPEC_FILE_LIMIT, &text, l->err));
    return add_file(l, path, text);
}

static dsc_status add_definitions(loader *l, const dsc_value *root) {
    const dsc_value *imports = dsc_value_find(root, "import"), *blocks = dsc_value_find(root, "blocks");
    if (imports && imports->kind == DSC_VALUE_LIST)
        for (size_t i = 0; i < imports->entries.count; i++) DSC_TRY(import(l, imports->entries.items[i].value));
    else if (imports && imports->kind != DSC_VALUE_NULL)
        DSC_TRY(import(l, imports));
    if (!blocks || blocks->kind == DSC_VALUE_NULL) return DSC_OK;
    if (blocks->kind != DSC_VALUE_MAP)
        return dsc_reject_at(l->err, blocks->origin, "blocks must be a mapping from names to definitions");
    for (size_t i = 0; i < blocks->entries.count; i++) DSC_TRY(add_block(l, &blocks->entries.items[i]));
    return DSC_OK;
}

dsc_status dsc_load_library(dsc_arena *arena, const dsc_value *spec, const dsc_library **library, dsc_error *err) {
    loader l = {arena, err, DSC_NEW(arena, dsc_library, 1), .is_shipped = true};
    if (!l.library) return dsc_no_memory(err);
    *library = l.library;
    l.library->by_name.arena = arena;
    for (const dsc_embedded_file *file = dsc_shipped_blocks; file->name; file++)
        DSC_TRY(add_file(&l, dsc_arena_printf(arena, "models/blocks/%s", file->name), file->contents));
    l.library->shipped_count = l.library->blocks.count;
    l.is_shipped = false;
    /* An import that leads back to the spec adds nothing. */
    char real[PATH_MAX];
    if (spec && spec->origin.loc.line && realpath(spec->origin.loc.file, real)) {
        const char *kept = dsc_arena_printf(arena, "%s", real);
        if (!kept || !DSC_PUSH(arena, l.library->files, kept)) return dsc_no_memory(err);
    }
    return add_definitions(&l, spec);
}
