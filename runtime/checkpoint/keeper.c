#include "runtime/checkpoint/keeper.h"

#include "runtime/checkpoint/average.h"
#include "runtime/checkpoint/checkpoints.h"
#include "runtime/checkpoint/checksum.h"
#include "runtime/checkpoint/weights.h"
#include "runtime/device/host_memory.h"

#include <string.h>

#define SAVING "the checkpoint"

typedef struct {
    const dsc_portion *portion;
    char path[PATH_MAX]; /* in the unfinished folder */
    dsc_shared_file shared;
    uint32_t read_crc; /* this rank's part of what was read back */
    void *room;        /* for a copy; NULL unless the run saves in the background */
    const void *copy;  /* that this save writes from; NULL for the executor */
} state_file;

typedef enum { WRITING, FINISHING, READING_BACK, PUBLISHING } save_phase;

struct dsc_keeper {
    dsc_arena *arena;
    const dsc_run_options *options;
    dsc_executor *executor;
    dsc_world *world;
    dsc_portion weights, moments;
    dsc_average average;
    state_file files[DSC_STATE_FILE_COUNT];
    dsc_state_file file_count;

    save_phase phase; /* that was begun last */
    char unfinished[PATH_MAX];
    dsc_worker worker;
    dsc_manifest manifest;
    _Atomic int64_t published_step;
};

/* Touched at once, so that a shortage shows now and not at the first save. */
static void *take_memory(dsc_arena *arena, int64_t bytes) {
    void *memory = dsc_arena_alloc(arena, (size_t)bytes + 1, 1);
    return memory ? memset(memory, 0, (size_t)bytes) : NULL;
}

static dsc_status take_copies(dsc_keeper *k, dsc_error *err) {
    const bool averages = k->average.decay != 0, copies = k->options->saves_in_background;
    int64_t for_saves = 0;
    for (dsc_state_file i = 0; copies && i < k->file_count; i++) for_saves += k->files[i].portion->bytes;
    const int64_t for_average = averages ? 2 * k->weights.bytes : 0, available = dsc_host_memory_available();
    if (for_saves + for_average > available)
        return dsc_fail(err,
                        "the host has %.2f GB of memory left, but checkpoints need %.2f GB (--no-background-save needs "
                        "none) and the moving average %.2f GB",
                        (double)available / 1e9, (double)for_saves / 1e9, (double)for_average / 1e9);
    for (dsc_state_file i = 0; copies && i < k->file_count; i++)
        if (!(k->files[i].room = take_memory(k->arena, k->files[i].portion->bytes))) return dsc_no_memory(err);
    if (!averages) return DSC_OK;
    k->average.values = take_memory(k->arena, k->weights.bytes);
    k->average.latest = take_memory(k->arena, k->weights.bytes);
    return k->average.values && k->average.latest ? DSC_OK : dsc_no_memory(err);
}

dsc_status dsc_keeper_create(dsc_arena *arena, const dsc_run_options *options, dsc_executor *executor,
                             dsc_keeper **keeper, dsc_error *err) {
    dsc_keeper *k = *keeper = DSC_NEW(arena, dsc_keeper, 1);
    if (!k) return dsc_no_memory(err);
    *k = (dsc_keeper){arena,
                      options,
                      executor,
                      dsc_executor_world(executor),
                      .average = {.decay = options->average_decay, .weights = &k->weights},
                      .file_count = options->average_decay != 0 ? DSC_STATE_FILE_COUNT : DSC_STATE_AVERAGE,
                      .phase = PUBLISHING};
    DSC_TRY(dsc_find_portion(arena, executor, dsc_is_weight, &k->weights, err));
    DSC_TRY(dsc_find_portion(arena, executor, dsc_is_moment, &k->moments, err));
    for (dsc_state_file i = 0; i < k->file_count; i++)
        k->files[i].portion = i == DSC_STATE_OPTIMIZER ? &k->moments : &k->weights;
    return take_copies(k, err);
}

void dsc_keeper_stop(dsc_keeper *k) {
    if (!k) return;
    dsc_average_values(&k->average);
    dsc_worker_join(&k->worker, &(dsc_error){""});
    for (dsc_state_file i = 0; i < k->file_count; i++) dsc_shared_file_close(&k->files[i].shared);
    if (!dsc_world_rank(k->world)) dsc_checkpoint_drop(k->options->folder);
}

dsc_status dsc_keeper_load(dsc_keeper *k, const char *checkpoint, dsc_error *err) {
    const char *optimizer = dsc_arena_printf(k->arena, "%s/%s", checkpoint, dsc_state_file_name(DSC_STATE_OPTIMIZER));
    const char *average = dsc_arena_printf(k->arena, "%s/%s", checkpoint, dsc_state_file_name(DSC_STATE_AVERAGE));
    if (!optimizer || !average) return dsc_no_memory(err);
    dsc_manifest manifest;
    DSC_TRY(dsc_manifest_read(k->arena, checkpoint, &manifest, err));
    DSC_TRY(dsc_load_weights(k->executor, checkpoint, err));
    DSC_TRY(dsc_load_moments(k->executor, optimizer, err));
    if (k->average.decay == 0 || !manifest.averaged_steps) return DSC_OK;
    k->average.steps = manifest.averaged_steps;
    return dsc_load_portion(&k->weights, average, k->world, k->average.values, err);
}

static dsc_status publish(void *context, dsc_error *err) {
    dsc_keeper *k = context;
    if (!dsc_world_rank(k->world)) DSC_TRY(dsc_checkpoint_publish(k->options, k->unfinished, &k->manifest, err));
    k->published_step = k->manifest.position.step;
    return DSC_OK;
}

static dsc_status exchange_fragments(dsc_keeper *k, dsc_error *err) {
    for (dsc_state_file i = 0; i < k->file_count; i++) DSC_TRY(dsc_shared_file_exchange(&k->files[i].shared, err));
    return DSC_OK;
}

static dsc_status finish_files(void *context, dsc_error *err) {
    dsc_keeper *k = context;
    for (dsc_state_file i = 0; i < k->file_count; i++) {
        DSC_TRY(dsc_shared_file_finish(&k->files[i].shared, err));
        dsc_shared_file_close(&k->files[i].shared);
    }
    return DSC_OK;
}

static dsc_status read_back(void *context, dsc_error *err) {
    dsc_keeper *k = context;
    for (state_file *file = k->files; file < k->files + k->file_count; file++)
        DSC_TRY(dsc_read_back(file->path, file->portion->file_bytes, k->world, &file->read_crc, err));
    return DSC_OK;
}

static dsc_status compare_checksums(dsc_keeper *k, dsc_error *err) {
    for (dsc_state_file i = 0; i < k->file_count; i++) {
        uint64_t sums[] = {k->files[i].read_crc, k->manifest.files[i].crc};
        DSC_TRY(dsc_world_xor(k->world, SAVING, sums, DSC_COUNT(sums), err));
        k->manifest.files[i].crc = (uint32_t)sums[1];
        DSC_TRY(dsc_check_read_back(k->files[i].path, (uint32_t)sums[0], (uint32_t)sums[1], err));
    }
    return DSC_OK;
}

/* Only the thread that runs the steps may talk to other ranks, so this part of a save is never in the background. */
static dsc_status scatter_files(dsc_keeper *k, dsc_error *err) {
    for (dsc_state_file i = 0; i < k->file_count; i++) {
        state_file *file = &k->files[i];
        k->manifest.files[i].crc = 0;
        DSC_TRY(
            dsc_scatter_portion(file->portion, file->copy, k->executor, &file->shared, &k->manifest.files[i].crc, err));
    }
    return DSC_OK;
}

static dsc_status write_files(void *context, dsc_error *err) {
    dsc_keeper *k = context;
    for (dsc_state_file i = 0; i < k->file_count; i++) {
        state_file *file = &k->files[i];
        k->manifest.files[i].is_there = true;
        DSC_TRY(
            dsc_write_portion(file->portion, file->copy, k->executor, &file->shared, &k->manifest.files[i].crc, err));
    }
    if (k->world) return DSC_OK;
    /* A lone rank has nobody to wait for. */
    DSC_TRY(finish_files(k, err));
    DSC_TRY(read_back(k, err));
    DSC_TRY(compare_checksums(k, err));
    return publish(k, err);
}

/* A worker gives its failure only once, so the save must not go on after that. */
static dsc_status end_save_on_failure(dsc_keeper *k, dsc_status status) {
    if (status != DSC_OK) k->phase = PUBLISHING;
    return status;
}

static dsc_status join(dsc_keeper *k, dsc_error *err) {
    return end_save_on_failure(k, dsc_worker_join(&k->worker, err));
}

/* Begins the next phase if every rank has ended this one. It waits for no thread. */
static dsc_status advance(dsc_keeper *k, dsc_error *err) {
    static dsc_task_function *const tasks[] = {[FINISHING] = finish_files, read_back, publish};
    int64_t is_busy = k->worker.is_busy;
    if (!is_busy) DSC_TRY(join(k, err));
    if (k->phase == PUBLISHING) return DSC_OK;
    DSC_TRY(dsc_world_maximum(k->world, SAVING, &is_busy, 1, err));
    if (is_busy) return DSC_OK;
    dsc_status status = DSC_OK;
    if (k->phase == WRITING) status = exchange_fragments(k, err);
    if (k->phase == READING_BACK) status = compare_checksums(k, err);
    if (status == DSC_OK) status = dsc_worker_start(&k->worker, tasks[++k->phase], k, err);
    return end_save_on_failure(k, status);
}

dsc_status dsc_keeper_after_update(dsc_keeper *k, dsc_error *err) {
    DSC_TRY(dsc_average_add(&k->average, k->executor, err));
    return advance(k, err);
}

dsc_status dsc_keeper_finish(dsc_keeper *k, dsc_error *err) {
    while (k->phase != PUBLISHING) {
        DSC_TRY(join(k, err));
        DSC_TRY(advance(k, err));
    }
    return join(k, err);
}

static dsc_status choose_source(dsc_keeper *k, dsc_state_file i, bool in_background, dsc_error *err) {
    state_file *file = &k->files[i];
    const float *average = i == DSC_STATE_AVERAGE ? dsc_average_values(&k->average) : NULL;
    file->copy = in_background ? file->room : average;
    if (!in_background) return DSC_OK;
    if (!average) return dsc_copy_portion(k->executor, file->portion, file->room, err);
    memcpy(file->room, average, (size_t)file->portion->bytes);
    return DSC_OK;
}

static dsc_status open_files(dsc_keeper *k, const char *folder_name, dsc_error *err) {
    for (dsc_state_file i = 0; i < k->file_count; i++) {
        state_file *file = &k->files[i];
        if (snprintf(file->path, PATH_MAX, "%s/" DSC_CHECKPOINTS "/%s/%s", k->options->folder, folder_name,
                     dsc_state_file_name(i)) >= PATH_MAX)
            return dsc_reject(err, DSC_IN_FILE(k->options->folder), "the name is too long");
        dsc_shared_file_close(&file->shared); /* which a failed save leaves open */
        DSC_TRY(dsc_shared_file_open(&file->shared, k->world, file->path, err));
    }
    return DSC_OK;
}

/* Rank 0 makes the folder and its files, and then tells the others the name. */
static dsc_status begin_folder(dsc_keeper *k, dsc_error *err) {
    const bool is_first = !dsc_world_rank(k->world);
    char name[NAME_MAX + 1] = "";
    if (is_first) {
        DSC_TRY(dsc_checkpoint_begin(k->options->folder, k->unfinished, err));
        snprintf(name, sizeof name, "%s", basename(k->unfinished));
        DSC_TRY(open_files(k, name, err));
    }
    DSC_TRY(dsc_world_broadcast(k->world, SAVING, 0, name, sizeof name, err));
    return is_first ? DSC_OK : open_files(k, name, err);
}

dsc_status dsc_keeper_save(dsc_keeper *k, const dsc_manifest *manifest, bool in_background, dsc_error *err) {
    DSC_TRY(dsc_keeper_finish(k, err));
    DSC_TRY(begin_folder(k, err));
    k->manifest = *manifest;
    k->manifest.averaged_steps = k->average.steps;
    in_background &= k->options->saves_in_background;
    for (dsc_state_file i = 0; i < k->file_count; i++) DSC_TRY(choose_source(k, i, in_background, err));
    DSC_TRY(scatter_files(k, err));
    DSC_TRY(in_background ? dsc_worker_start(&k->worker, write_files, k, err) : write_files(k, err));
    if (k->world) k->phase = WRITING;
    return in_background ? DSC_OK : dsc_keeper_finish(k, err);
}

int64_t dsc_keeper_published_step(const dsc_keeper *k) { return k->published_step; }
