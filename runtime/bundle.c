/* The file is the runner, the payload, then a trailer. One set of functions both writes and reads the payload, so the
 * two cannot disagree. */
#include "runtime/bundle.h"

#include "ir/program/stash.h"
#include "ir/support/hash.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "dsc-exe"

enum { VERSION = 4, FILE_LIMIT = 1 << 30 };

/* The version and the magic end the file in every version. */
typedef struct {
    dsc_hash checksum;
    uint64_t payload_bytes, version;
    char magic[sizeof MAGIC];
} trailer;

typedef struct {
    dsc_arena *arena;
    dsc_text *out; /* NULL when reading */
    dsc_bytes rest;
    bool failed; /* after which everything reads as zero */
} codec;

static const char *take(codec *c, size_t size) {
    c->failed |= size > c->rest.size;
    if (c->failed) return NULL;
    c->rest = (dsc_bytes){c->rest.data + size, c->rest.size - size};
    return c->rest.data - size;
}

static void code_raw(codec *c, void *value, size_t size) {
    if (c->out) {
        dsc_text_append(c->out, value, size);
        return;
    }
    const char *stored = take(c, size);
    if (stored) memcpy(value, stored, size);
}

/* A number, or an array of numbers. */
#define CODE(c, field) code_raw(c, &(field), sizeof(field))

/* When reading, gives zeroed room for the items. */
static void *code_count(codec *c, void *items, size_t *count, size_t size) {
    CODE(c, *count);
    if (c->out) return items;
    items = c->failed || *count > c->rest.size ? NULL : dsc_arena_alloc(c->arena, *count, size);
    c->failed |= !items;
    if (!items) *count = 0;
    return items;
}

/* Writing goes through the same calls, and must not store into the caller's bundle. */
#define CODE_LIST(c, list, code_item)                                                                                  \
    do {                                                                                                               \
        void *items = code_count(c, (list).items, &(list).count, sizeof *(list).items);                                \
        if (!(c)->out) (list).items = items, (list).capacity = (list).count;                                           \
        for (size_t i = 0; items && i < (list).count; i++) code_item(c, &(list).items[i]);                             \
    } while (0)

static void code_bytes(codec *c, dsc_bytes *bytes) {
    CODE(c, bytes->size);
    if (c->out) {
        dsc_text_append(c->out, bytes->data, bytes->size);
        return;
    }
    const char *stored = take(c, bytes->size);
    const char *copy = stored ? dsc_arena_string(c->arena, stored, bytes->size) : NULL;
    c->failed |= !copy;
    *bytes = copy ? (dsc_bytes){copy, bytes->size} : (dsc_bytes){"", 0};
}

static void code_string(codec *c, const char **string) {
    dsc_bytes bytes = {*string, c->out ? strlen(*string) : 0};
    code_bytes(c, &bytes);
    if (!c->out) *string = bytes.data;
}

static void code_name(codec *c, char *name, size_t size) {
    const char *string = name;
    code_string(c, &string);
    if (!c->out) snprintf(name, size, "%s", string);
}

static void code_flag(codec *c, bool *flag) {
    uint8_t byte = *flag;
    CODE(c, byte);
    if (!c->out) *flag = byte;
}

static void code_field(codec *c, dsc_field *field) {
    CODE(c, field->position);
    CODE(c, field->operand);
    CODE(c, field->offset);
    code_flag(c, &field->is_map);
    if (!field->is_map) return;
    CODE(c, field->map.dtype);
    CODE(c, field->map.rank);
    CODE(c, field->map.sizes);
    CODE(c, field->map.stride_bytes);
    CODE(c, field->map.box);
    CODE(c, field->map.swizzle_bytes);
    CODE(c, field->map.l2_promotion_bytes);
}

static void code_call(codec *c, dsc_call *call) {
    code_name(c, call->entry, sizeof call->entry);
    CODE(c, call->grid);
    CODE(c, call->threads);
    CODE(c, call->shared_bytes);
    CODE(c, call->persistent_multiple);
    CODE(c, call->argument_bytes);
    CODE_LIST(c, call->fields, code_field);
}

static void code_kernel(codec *c, dsc_kernel *kernel) {
    code_name(c, kernel->name, sizeof kernel->name);
    code_name(c, kernel->title, sizeof kernel->title);
    code_name(c, kernel->variant, sizeof kernel->variant);
    code_flag(c, &kernel->contracts);
    code_bytes(c, &kernel->binary);
    CODE(c, kernel->threading);
    CODE(c, kernel->scratch_bytes);
    CODE(c, kernel->cleared_bytes);
    CODE(c, kernel->work);
    c->failed |= kernel->work.work.kind >= DSC_WORK_KIND_COUNT;
    CODE_LIST(c, kernel->calls, code_call);
}

static void code_program(codec *c, dsc_program *program) {
    dsc_text printed = {.arena = c->arena};
    if (c->out) dsc_program_print(program, &printed);
    dsc_bytes text = {dsc_text_string(&printed), printed.length};
    code_bytes(c, &text);
    dsc_error unused;
    c->failed |= printed.failed;
    if (!c->out && !c->failed) c->failed = dsc_program_parse(c->arena, "payload", text, program, &unused) != DSC_OK;
}

static void code_kernel_index(codec *c, uint32_t **kernel_index, size_t launches, size_t kernels) {
    size_t count = launches;
    uint32_t *index = code_count(c, *kernel_index, &count, sizeof *index);
    if (!c->out) *kernel_index = index;
    c->failed |= count != launches;
    for (size_t k = 0; index && k < count; k++) {
        CODE(c, index[k]);
        c->failed |= index[k] >= kernels;
    }
}

static void code_line(codec *c, dsc_loc *line) {
    bool is_known = line->file;
    code_flag(c, &is_known);
    if (is_known) code_string(c, &line->file);
    CODE(c, line->line);
}

static void code_number(codec *c, uint32_t *number) { code_raw(c, number, sizeof *number); }

static void code_identity(codec *c, dsc_kernel_identity *identity) {
    CODE(c, identity->id);
    code_flag(c, &identity->is_on_slow_path);
    code_flag(c, &identity->has_template);
    code_string(c, &identity->name);
    code_string(c, &identity->title);
    CODE_LIST(c, identity->launches, code_number);
    CODE_LIST(c, identity->scopes, code_string);
    CODE_LIST(c, identity->lines, code_line);
}

static void code_origin(codec *c, dsc_launch_origin *origin) {
    CODE(c, origin->number);
    code_line(c, &origin->line);
    code_line(c, &origin->caller);
}

static void code_identities(codec *c, dsc_kernel_identities *all) {
    CODE_LIST(c, all->kernels, code_identity);
    CODE_LIST(c, all->launches, code_origin);
    for (size_t i = 0; i < all->launches.count; i++) {
        size_t place = c->out ? (size_t)(all->launches.items[i].kernel - all->kernels.items) : 0;
        CODE(c, place);
        c->failed |= place >= all->kernels.count;
        if (!c->out && !c->failed) all->launches.items[i].kernel = &all->kernels.items[place];
    }
}

static void code_image(codec *c, dsc_image *image) {
    CODE(c, image->target.kind);
    code_name(c, image->target.arch, sizeof image->target.arch);
    code_flag(c, &image->target.wgmma);
    code_flag(c, &image->target.deterministic);
    code_program(c, &image->program);
    CODE_LIST(c, image->programs, code_program);
    for (size_t i = 0; i < image->programs.count; i++)
        c->failed |= image->programs.items[i].kernel_count != image->program.kernel_count;
    CODE_LIST(c, image->kernels, code_kernel);
    code_kernel_index(c, &image->kernel_index, image->program.kernel_count, image->kernels.count);
    code_identities(c, &image->identities);
    CODE(c, image->stash_kernels);
    c->failed |= image->stash_kernels && image->stash_kernels + (size_t)DSC_STASH_KINDS > image->kernels.count;

    CODE_LIST(c, image->slow_path.programs, code_program);
    const dsc_program *slow = image->slow_path.programs.items;
    const size_t ranks = image->slow_path.programs.count;
    for (size_t i = 0; i < ranks; i++) c->failed |= slow[i].kernel_count != slow->kernel_count;
    if (ranks) code_kernel_index(c, &image->slow_path.kernel_index, slow->kernel_count, image->kernels.count);
    code_identities(c, &image->slow_path.identities);
}

static void code_named_text(codec *c, dsc_named_text *named) {
    code_string(c, &named->name);
    code_bytes(c, &named->text);
}

static void code_named_image(codec *c, dsc_named_image *named) {
    code_string(c, &named->name);
    code_image(c, &named->image);
}

static void code_self_check(codec *c, dsc_self_check *check) {
    code_name(c, check->variant, sizeof check->variant);
    code_image(c, &check->fast);
    code_image(c, &check->portable);
}

static void code_bundle(codec *c, dsc_bundle *bundle) {
    CODE_LIST(c, bundle->texts, code_named_text);
    CODE_LIST(c, bundle->images, code_named_image);
    CODE_LIST(c, bundle->self_checks, code_self_check);
}

dsc_status dsc_bundle_write(const char *path, dsc_bytes runner, const dsc_bundle *bundle, dsc_error *err) {
    dsc_arena arena = {0};
    dsc_text file = {.arena = &arena};
    codec c = {.arena = &arena, .out = &file};
    dsc_bundle shallow = *bundle;
    dsc_text_append(&file, runner.data, runner.size);
    code_bundle(&c, &shallow);
    if (!file.failed) {
        const size_t size = file.length - runner.size;
        trailer end = {dsc_hash_bytes(DSC_HASH_START, file.data + runner.size, size), size, VERSION, MAGIC};
        CODE(&c, end);
    }
    dsc_status status = c.failed ? dsc_fail(err, "cannot pack the program") : dsc_text_status(&file, err);
    if (status == DSC_OK && file.length > FILE_LIMIT) status = dsc_fail(err, "%s would be larger than 1 GiB", path);
    if (status == DSC_OK) status = dsc_write_file(path, (dsc_bytes){file.data, file.length}, DSC_EXECUTABLE, err);
    dsc_arena_release(&arena);
    return status;
}

static dsc_status unpack(dsc_arena *arena, dsc_loc loc, dsc_bytes file, dsc_bundle *bundle, dsc_error *err) {
    trailer end = {0};
    if (file.size >= sizeof end) memcpy(&end, file.data + file.size - sizeof end, sizeof end);
    if (memcmp(end.magic, MAGIC, sizeof MAGIC) != 0)
        return dsc_reject(err, loc, "it holds no compiled model: it was cut short or stripped; compile it again");
    if (end.version != VERSION)
        return dsc_reject(err, loc, "its compiled model has version %" PRIu64 ", but this program reads version %d",
                          end.version, VERSION);
    codec c = {.arena = arena, .rest = {file.data, file.size - sizeof end}};
    take(&c, c.rest.size - end.payload_bytes); /* which fails if the difference wraps around */
    const dsc_hash checksum = dsc_hash_bytes(DSC_HASH_START, c.rest.data, c.rest.size);
    c.failed |= memcmp(&checksum, &end.checksum, sizeof checksum) != 0;
    code_bundle(&c, bundle);
    return c.failed || c.rest.size ? dsc_reject(err, loc, "its compiled model is damaged; copy or compile it again")
                                   : DSC_OK;
}

dsc_status dsc_bundle_read(dsc_arena *arena, const char *path, dsc_bundle *bundle, dsc_error *err) {
    *bundle = (dsc_bundle){0};
    char real[PATH_MAX]; /* says more than /proc/self/exe does */
    dsc_arena scratch = {0};
    dsc_bytes file;
    dsc_status status = dsc_read_file(&scratch, path, FILE_LIMIT, &file, err);
    if (status == DSC_OK) status = unpack(arena, DSC_IN_FILE(realpath(path, real) ? real : path), file, bundle, err);
    dsc_arena_release(&scratch);
    return status;
}

const dsc_bytes *dsc_bundle_text(const dsc_bundle *bundle, const char *name) {
    for (size_t i = 0; i < bundle->texts.count; i++)
        if (!strcmp(bundle->texts.items[i].name, name)) return &bundle->texts.items[i].text;
    return NULL;
}

const dsc_image *dsc_bundle_image(const dsc_bundle *bundle, const char *name) {
    for (size_t i = 0; i < bundle->images.count; i++)
        if (!strcmp(bundle->images.items[i].name, name)) return &bundle->images.items[i].image;
    return NULL;
}
