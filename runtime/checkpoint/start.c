#include "runtime/checkpoint/start.h"

#include "runtime/checkpoint/checkpoints.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static dsc_rollback *last_rollback(const dsc_start *start) {
    return start->rollbacks.count ? &start->rollbacks.items[start->rollbacks.count - 1] : NULL;
}

static dsc_status find_newest(dsc_arena *arena, const char *folder, dsc_start *start, dsc_error *err) {
    dsc_paths found;
    DSC_TRY(dsc_list_checkpoints(arena, folder, &found, err));
    const dsc_rollback *last = last_rollback(start);
    for (size_t i = 0; i < found.count && !start->checkpoint; i++)
        if (!last || last->is_finished || !dsc_sets_aside(last, found.items[i])) start->checkpoint = found.items[i];
    return DSC_OK;
}

static dsc_status read_manifest(dsc_arena *arena, const char *checkpoint, dsc_manifest *manifest, dsc_error *err) {
    const char *inside = dsc_arena_printf(arena, "%s/.", checkpoint);
    if (!inside) return dsc_no_memory(err);
    return dsc_offer_older_checkpoint(inside, dsc_manifest_read(arena, checkpoint, manifest, err), err);
}

/* What makes a command ask for another rollback to the same checkpoint. A requeued job may find more data, another
 * layout or a dsc with more settings, and a longer --steps extends the run, so none of those count. */
static const char *hash_request(dsc_arena *arena, const dsc_run_options *options) {
    dsc_hash hash = dsc_hash_bytes(DSC_HASH_START, &options->from.skip_batches, sizeof options->from.skip_batches);
    for (const dsc_setting *pair = options->settings; pair < options->settings + options->setting_count; pair++)
        if (!pair->is_default) hash = dsc_hash_string(dsc_hash_string(hash, pair->name), pair->value);
    const dsc_hash_hex hex = dsc_hash_to_hex(hash);
    return dsc_arena_string(arena, hex.text, strlen(hex.text));
}

static bool went_to(const dsc_rollback *rollback, const dsc_manifest *manifest) {
    return rollback->step == manifest->position.step && rollback->model_crc == manifest->files[DSC_STATE_MODEL].crc;
}

/* By the name alone where there is no manifest. A NULL request stands for any. */
static const dsc_rollback *find_rollback(const dsc_start *start, const char *name, const dsc_manifest *manifest,
                                         const char *request) {
    for (size_t i = start->rollbacks.count; i-- > 0;) {
        const dsc_rollback *r = &start->rollbacks.items[i];
        if ((manifest ? went_to(r, manifest) : !strcmp(r->name, name)) && (!request || !strcmp(r->request, request)))
            return r;
    }
    return NULL;
}

bool dsc_lies_in(const char *path, const char *run_folder, const char *part) {
    char joined[PATH_MAX], folder[PATH_MAX], whole[PATH_MAX];
    return snprintf(joined, sizeof joined, "%s/%s", run_folder, part) < PATH_MAX && realpath(joined, folder) &&
           realpath(path, whole) && !strncmp(whole, folder, strlen(folder)) && whole[strlen(folder)] == '/';
}

static dsc_status set_note(dsc_start *start, const char *note, dsc_error *err) {
    start->note = note;
    return note ? DSC_OK : dsc_no_memory(err);
}

static dsc_status go_back(dsc_arena *arena, const dsc_run_options *options, const dsc_manifest *named,
                          const char *request, dsc_start *start, dsc_error *err) {
    const dsc_named_start *from = &options->from;
    const int64_t skipped = named->position.skipped_sequences + from->skip_sequences;
    if (skipped > DSC_MAX_SKIPPED_SEQUENCES) return dsc_reject(err, DSC_NOWHERE, "--skip-batches is too large");
    const bool had_checkpoints = start->checkpoint;
    start->checkpoint = from->checkpoint;
    start->is_branch = !dsc_lies_in(from->checkpoint, options->folder, DSC_CHECKPOINTS);
    const dsc_rollback rollback = {from->name, named->position.step,         named->files[DSC_STATE_MODEL].crc, request,
                                   skipped,    .is_branch = start->is_branch};
    if (last_rollback(start) && !last_rollback(start)->is_finished) start->rollbacks.count--;
    if (!DSC_PUSH(arena, start->rollbacks, rollback)) return dsc_no_memory(err);

    dsc_text note = {.arena = arena};
    dsc_text_printf(&note, "%s %s", start->is_branch ? "branching from" : "going back to", from->checkpoint);
    if (from->skip_sequences) dsc_text_printf(&note, ", and skipping %" PRId64 " sequences", from->skip_sequences);
    if (had_checkpoints)
        dsc_text_printf(&note, "; %s checkpoints move to %s/" DSC_SET_ASIDE "/%zu",
                        start->is_branch ? "the run's" : "any later", options->folder, start->rollbacks.count);
    return set_note(start, note.failed ? NULL : dsc_text_string(&note), err);
}

static dsc_status consider_named(dsc_arena *arena, const dsc_run_options *options, dsc_start *start, dsc_error *err) {
    const dsc_named_start *from = &options->from;
    const char *request = hash_request(arena, options);
    if (!request) return dsc_no_memory(err);
    dsc_manifest named;
    if (from->checkpoint) DSC_TRY(read_manifest(arena, from->checkpoint, &named, err));
    const dsc_rollback *done = find_rollback(start, from->name, from->checkpoint ? &named : NULL, request);
    if (done && start->checkpoint)
        return set_note(start,
                        dsc_arena_printf(arena, "this command has already %s step %" PRId64 ", and does not again",
                                         done->is_branch ? "branched from" : "gone back to", done->step),
                        err);
    if (!from->checkpoint)
        return dsc_reject(err, DSC_IN_FILE(from->name),
                          "there is no checkpoint of this name to go back to; give %s as SPEC, without "
                          "--skip-batches, to go on from its newest",
                          options->folder);
    if (!start->checkpoint || dsc_lies_in(from->checkpoint, options->folder, ".") ||
        find_rollback(start, NULL, &named, NULL))
        return go_back(arena, options, &named, request, start, err);
    /* As when a fine-tuning run, which took only the weights, is resumed with a change. */
    if (from->skip_batches)
        return dsc_reject(err, DSC_IN_FILE(options->folder),
                          "this run has checkpoints, and did not branch from %s; give -o a new folder", from->name);
    return set_note(start,
                    dsc_arena_printf(arena,
                                     "warning: this run has checkpoints of its own, so it does not branch from %s; "
                                     "give -o a new folder for that",
                                     from->name),
                    err);
}

dsc_status dsc_choose_start(dsc_arena *arena, const dsc_run_options *options, dsc_start *start, dsc_error *err) {
    *start = (dsc_start){0};
    DSC_TRY(dsc_read_rollbacks(arena, options->folder, &start->rollbacks, err));
    DSC_TRY(find_newest(arena, options->folder, start, err));
    if (options->from.name) DSC_TRY(consider_named(arena, options, start, err));
    if (!start->checkpoint) return DSC_OK;
    DSC_TRY(read_manifest(arena, start->checkpoint, &start->manifest, err));
    /* Until a later checkpoint is saved, only the record knows of the data to skip. */
    const dsc_rollback *last = last_rollback(start);
    if (last && went_to(last, &start->manifest)) start->manifest.position.skipped_sequences = last->skipped_sequences;
    return DSC_OK;
}
