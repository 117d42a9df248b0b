/* Makes every file a shard, checks those, and joins them into sources. */
#include "ir/support/numbers.h"
#include "runtime/data/blocks.h"
#include "runtime/data/prompts.h"
#include "runtime/data/shard_folder.h"
#include "runtime/data/state.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Shards are checked and hashed whole up to this many tokens in all. Past it a sample is, and the rest when read. */
enum { MAX_SCANNED = 1 << 26, SCAN_PART = 1 << 16, SAMPLES = 16, SAMPLE = 1024 };

typedef struct {
    dsc_arena *arena;
    dsc_data *data;
    dsc_data_files files;
    dsc_shard *shards;         /* one for each file */
    dsc_shard_folder *folders; /* one for each path */
    int64_t spool_width;
    dsc_error *err;
} opener;

static const dsc_data_file *find_file(const opener *o, bool (*is_wanted)(dsc_data_format)) {
    for (size_t i = 0; i < o->files.count; i++)
        if (is_wanted(o->files.items[i].format)) return &o->files.items[i];
    return NULL;
}

static bool lacks_index(dsc_data_format format) { return format != DSC_DATA_MEGATRON; }
static bool is_spooled(dsc_data_format format) { return !dsc_is_binary(format); }

static dsc_status choose_tokenizer(const opener *o) {
    dsc_data_options *options = &o->data->options;
    const dsc_data_file *prose = find_file(o, dsc_is_prose), *binary = find_file(o, dsc_is_binary);
    if (prose && !options->tokenizer) {
        if (options->why_not_bytes)
            return dsc_reject(o->err, DSC_IN_FILE(prose->path), "cannot be read as byte tokens: %s",
                              options->why_not_bytes);
        if (binary)
            return dsc_reject(o->err, DSC_IN_FILE(prose->path), "give the --tokenizer that made %s, to read this alike",
                              binary->path);
        options->tokenizer = &dsc_byte_tokenizer;
    }
    const bool encodes = prose || options->fim_rate > 0 || options->split_rate > 0;
    const dsc_tokenizer *tokenizer = options->tokenizer;
    if (!encodes || !tokenizer || dsc_tokenizer_size(tokenizer) <= options->vocab) return DSC_OK;
    if (tokenizer == &dsc_byte_tokenizer) return DSC_OK; /* the text may keep to the lower bytes */
    return dsc_reject(o->err, DSC_NOWHERE,
                      "the tokenizer has %" PRId64 " tokens, but the model's vocabulary is %" PRId64
                      "; give new weights --set model.vocab=%" PRId64,
                      dsc_tokenizer_size(tokenizer), options->vocab, dsc_tokenizer_size(tokenizer));
}

static dsc_status choose_eos(const opener *o) {
    dsc_data *data = o->data;
    const dsc_data_options *options = &data->options;
    DSC_TRY(dsc_choose_eos(options->tokenizer, options->eos, options->vocab, &data->eos, o->err));
    const char *chosen_by = NULL;
    for (size_t i = 0; i < options->path_count; i++) {
        DSC_TRY(dsc_read_shard_folder(options->paths[i], &o->folders[i], o->err));
        if (options->eos || o->folders[i].eos == DSC_NO_TOKEN) continue;
        if (chosen_by && o->folders[i].eos != data->eos)
            return dsc_reject(o->err, DSC_IN_FILE(options->paths[i]),
                              "its end token differs from that of %s; give --eos", chosen_by);
        data->eos = o->folders[i].eos;
        chosen_by = options->paths[i];
    }
    const dsc_data_file *unmarked = find_file(o, lacks_index);
    if (!options->masks_documents || data->eos != DSC_NO_TOKEN || !unmarked) return DSC_OK;
    return dsc_reject(o->err, DSC_IN_FILE(unmarked->path),
                      "--mask-documents needs to know what ends a document: give --eos ID");
}

static const char *spool_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static dsc_status cannot_spool(dsc_error *err) {
    return dsc_fail(err, "cannot keep the tokens in %s: %s; set TMPDIR, or write shards with dsc tokenize",
                    spool_folder(), strerror(errno));
}

static dsc_status spool(void *context, size_t file, const int32_t *ids, size_t count, dsc_error *err) {
    const opener *o = context;
    dsc_write_ids(o->data->spool, o->spool_width, ids, count);
    o->shards[file].count += (int64_t)count;
    return ferror(o->data->spool) ? cannot_spool(err) : DSC_OK;
}

static dsc_status open_spool(const opener *o) {
    char *path = dsc_arena_printf(o->arena, "%s/dsc-tokens-XXXXXX", spool_folder());
    const int descriptor = path ? mkostemp(path, O_CLOEXEC) : -1;
    if (descriptor < 0) return cannot_spool(o->err);
    remove(path);
    o->data->spool = fdopen(descriptor, "w");
    return o->data->spool ? DSC_OK : cannot_spool(o->err);
}

static dsc_status spool_files(opener *o) {
    const dsc_data *data = o->data;
    const dsc_data_options *options = &data->options;
    const bool wants_ends = options->masks_documents || options->eos;
    const dsc_block_options reading = {
        .tokenizer = data->is_lines ? &dsc_byte_tokenizer : options->tokenizer,
        .vocab = options->vocab,
        .seq_len = options->seq_len,
        .text_key = options->text_key,
        .eos = data->eos,
        .ends_texts = dsc_texts_need_ends(&o->files, wants_ends ? NULL : options->tokenizer),
        .allows_nul = options->format,
        .reading = options->reading,
        .messages = options->messages,
        .take = spool,
        .context = o,
    };
    o->spool_width = options->vocab <= 1 << 8 ? 1 : options->vocab <= 1 << 16 ? 2 : 4;
    DSC_TRY(open_spool(o));
    DSC_TRY(dsc_tokenize_files(&o->files, &reading, o->err));
    if (fflush(data->spool) != 0) return cannot_spool(o->err);
    const char *path = dsc_arena_printf(o->arena, "/proc/self/fd/%d", fileno(data->spool));
    dsc_stamped_file file;
    DSC_TRY(path ? dsc_stamp_file(path, &file, o->err) : dsc_no_memory(o->err));
    int64_t offset = 0;
    for (size_t i = 0; i < o->files.count; i++) {
        if (!is_spooled(o->files.items[i].format)) continue;
        o->shards[i] =
            (dsc_shard){.file = file, .offset = offset, .count = o->shards[i].count, .width = o->spool_width};
        offset += o->shards[i].count * o->spool_width;
    }
    return DSC_OK;
}

static dsc_status scan_part(const opener *o, const dsc_shard *shard, int64_t first, int64_t count, int32_t *ids) {
    dsc_data *data = o->data;
    DSC_TRY(dsc_shard_read(shard, first, count, data->options.vocab, ids, o->err));
    for (int64_t i = 0; i < count; i++) /* an id has at most 22 bits */
        data->fingerprint = dsc_hash_bytes(data->fingerprint, &ids[i], data->options.vocab <= 1 << 8 ? 1 : 3);
    return DSC_OK;
}

static dsc_status scan(const opener *o) {
    int64_t total = 0;
    for (size_t i = 0; i < o->files.count; i++) total += o->shards[i].count;
    int32_t *ids = DSC_NEW(o->arena, int32_t, SCAN_PART);
    if (!ids) return dsc_no_memory(o->err);
    o->data->fingerprint = dsc_hash_bytes(DSC_HASH_START, &total, sizeof total);
    for (size_t i = 0; i < o->files.count; i++) {
        const dsc_shard *shard = &o->shards[i];
        const bool is_whole = total <= MAX_SCANNED || is_spooled(o->files.items[i].format);
        const int64_t part = is_whole ? SCAN_PART : SAMPLE;
        const int64_t stride = is_whole ? part : dsc_max(part, (shard->count - part) / (SAMPLES - 1));
        for (int64_t first = 0; first < shard->count; first += stride)
            DSC_TRY(scan_part(o, shard, first, dsc_min(part, shard->count - first), ids));
    }
    return DSC_OK;
}

static bool extend(dsc_arena *arena, dsc_source *source, const dsc_shard *shard, int64_t first, int64_t count) {
    const dsc_extent extent = {shard, first, count, source->count};
    source->count += count;
    return !count || DSC_PUSH(arena, source->extents, extent);
}

/* Files `first` to end - 1 came from one path. */
static dsc_status add_path(const opener *o, size_t first, size_t end, dsc_source *source) {
    dsc_data *data = o->data;
    const int64_t unit = data->is_lines ? data->options.seq_len + 1 : 1;
    int64_t kept = 0;
    for (size_t i = first; i < end; i++) kept += o->shards[i].count;
    const size_t path = o->files.items[first].given_as;
    if (o->folders[path].exists && o->folders[path].tokens != kept)
        return dsc_reject(o->err, DSC_IN_FILE(data->options.paths[path]),
                          "it was written with %lld tokens and has %" PRId64 "; to use it as it is, name its files",
                          o->folders[path].tokens, kept);
    const int64_t units = kept / unit;
    kept -= llround(data->options.held_out * (double)units) * unit;
    for (const dsc_shard *shard = o->shards + first; shard < o->shards + end; shard++) {
        const int64_t count = dsc_min(kept, shard->count);
        if (!extend(o->arena, source, shard, 0, count) ||
            !extend(o->arena, &data->held_out, shard, count, shard->count - count))
            return dsc_no_memory(o->err);
        kept -= count;
    }
    return DSC_OK;
}

static dsc_status check_length(const dsc_data *data, const dsc_source *source, const char *path, dsc_error *err) {
    const int64_t fewest = data->options.training ? data->options.seq_len + 1 : 2;
    if (source->count >= fewest) return DSC_OK;
    return dsc_reject(err, DSC_IN_FILE(path),
                      "the data is too short: it has %" PRId64 " of the %" PRId64 " tokens that one sequence needs",
                      source->count, fewest);
}

static dsc_status make_sources(const opener *o) {
    dsc_data *data = o->data;
    const double *weights = data->options.weights;
    data->source_count = weights ? data->options.path_count : 1;
    data->sources = DSC_NEW(o->arena, dsc_source, data->source_count);
    data->weight_sums = DSC_NEW(o->arena, double, data->source_count + 1);
    if (!data->sources || !data->weight_sums) return dsc_no_memory(o->err);
    for (size_t first = 0, end; first < o->files.count; first = end) {
        const size_t path = o->files.items[first].given_as;
        for (end = first; end < o->files.count && o->files.items[end].given_as == path;) end++;
        DSC_TRY(add_path(o, first, end, &data->sources[weights ? path : 0]));
        if (!data->options.training) DSC_TRY(add_path(o, first, end, &data->by_path[path].source));
    }
    for (size_t i = 0; i < data->source_count; i++) {
        const dsc_source *source = &data->sources[i];
        data->weight_sums[i + 1] = data->weight_sums[i] + (weights ? weights[i] : 1);
        DSC_TRY(check_length(data, source, data->options.paths[i], o->err));
        data->fingerprint = dsc_hash_bytes(data->fingerprint, &source->count, sizeof source->count);
    }
    data->fingerprint = dsc_hash_bytes(data->fingerprint, &data->is_lines, sizeof data->is_lines);
    return data->weight_sums[data->source_count] > 0 ? DSC_OK
                                                     : dsc_reject(o->err, DSC_IN_FILE("--data-weights"), "all are 0");
}

static dsc_status open_files(opener *o) {
    dsc_data *data = o->data;
    const dsc_data_options *options = &data->options;
    DSC_TRY(dsc_list_data_files(o->arena, options->paths, options->path_count, options->format, &options->reading,
                                &o->files, o->err));
    data->is_lines = o->files.items[0].format == DSC_DATA_IDS;
    data->starts = DSC_NEW(o->arena, bool, (size_t)options->seq_len + 1);
    o->shards = DSC_NEW(o->arena, dsc_shard, o->files.count);
    o->folders = DSC_NEW(o->arena, dsc_shard_folder, options->path_count);
    if (!data->starts || !o->shards || !o->folders) return dsc_no_memory(o->err);
    DSC_TRY(choose_tokenizer(o));
    DSC_TRY(choose_eos(o));
    if (options->fim_rate > 0 || options->split_rate > 0)
        DSC_TRY(dsc_rewriter_create(options, data->eos, &data->rewriter, o->err));
    for (size_t i = 0; i < o->files.count; i++)
        if (dsc_is_binary(o->files.items[i].format)) DSC_TRY(dsc_shard_open(&o->files.items[i], &o->shards[i], o->err));
    if (find_file(o, is_spooled)) DSC_TRY(spool_files(o));
    DSC_TRY(scan(o));
    return make_sources(o);
}

static void stop_training(dsc_data_options *options) {
    options->training = false;
    options->weights = NULL;
    options->held_out = options->fim_rate = options->split_rate = 0;
}

dsc_status dsc_data_open(dsc_arena *arena, const dsc_data_options *options, dsc_data **data, dsc_error *err) {
    opener o = {.arena = arena, .data = DSC_NEW(arena, dsc_data, 1), .err = err};
    if (o.data) o.data->by_path = DSC_NEW(arena, dsc_path_data, options->path_count);
    if (!o.data || !o.data->by_path) return dsc_no_memory(err);
    o.data->options = *options;
    if (!options->training) stop_training(&o.data->options);
    const dsc_status status = options->format && !strcmp(options->format, DSC_SFT_FORMAT)
                                  ? dsc_open_packed(arena, o.data, err)
                                  : open_files(&o);
    if (status != DSC_OK) dsc_data_close(o.data);
    *data = status == DSC_OK ? o.data : NULL;
    return status;
}

dsc_status dsc_data_held_out(dsc_arena *arena, const dsc_data *data, int64_t max_sequences, dsc_data **held_out,
                             dsc_error *err) {
    dsc_data *part = *held_out = dsc_arena_copy(arena, data, 1, sizeof *data);
    if (!part) return dsc_no_memory(err);
    stop_training(&part->options);
    part->options.max_sequences = max_sequences;
    part->sources = &part->held_out;
    part->source_count = 1;
    part->spool = NULL;
    part->rewriter = NULL;
    part->packing = data->held_out_packing;
    return part->packing.examples ? DSC_OK : check_length(part, part->sources, "--val-fraction", err);
}

dsc_status dsc_data_of_path(dsc_arena *arena, const dsc_data *data, size_t path, dsc_data **part, dsc_error *err) {
    dsc_path_data *own = &data->by_path[path];
    *part = NULL;
    if (own->source.count < 2 && !own->packing.rows.count) return DSC_OK;
    *part = dsc_arena_copy(arena, data, 1, sizeof *data);
    if (!*part) return dsc_no_memory(err);
    (*part)->sources = &own->source;
    (*part)->packing = own->packing;
    (*part)->spool = NULL;
    return DSC_OK;
}

void dsc_data_close(dsc_data *data) {
    if (!data) return;
    if (data->spool) fclose(data->spool);
    dsc_rewriter_destroy(data->rewriter);
    data->spool = NULL;
    data->rewriter = NULL;
}
