#include "runtime/checkpoint/shared_file.h"

#include "ir/support/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define PAGES "the pages of a file"

enum { ROUND_BYTES = 1 << 22 }; /* that a rank collects before it sends them */

/* In a message, the fragment's bytes follow this. */
typedef struct {
    int64_t at, bytes;
} fragment;

static dsc_status cannot_write(const dsc_shared_file *file, dsc_error *err) {
    return dsc_fail(err, "cannot write %s: %s", file->name, strerror(errno));
}

dsc_status dsc_shared_file_open(dsc_shared_file *file, dsc_world *world, const char *path, dsc_error *err) {
    *file = (dsc_shared_file){.world = world};
    file->name = dsc_arena_string(&file->arena, path, strlen(path));
    file->pending = DSC_NEW(&file->arena, char, DSC_MAX_PAGE_BYTES);
    file->outgoing = DSC_NEW(&file->arena, dsc_text, (size_t)dsc_world_size(world));
    if (!file->name || !file->pending || !file->outgoing) return dsc_no_memory(err);
    for (int64_t rank = 0; rank < dsc_world_size(world); rank++) file->outgoing[rank].arena = &file->arena;
    if (dsc_world_rank(world)) dsc_refresh_lookups(path);
    file->descriptor = open(path, O_WRONLY | O_CLOEXEC | (dsc_world_rank(world) ? 0 : O_CREAT), 0666);
    file->is_open = file->descriptor >= 0;
    return file->is_open ? DSC_OK : cannot_write(file, err);
}

static dsc_status write_at(const dsc_shared_file *file, const char *data, fragment place, dsc_error *err) {
    for (int64_t done = 0; done < place.bytes;) {
        const ssize_t written = pwrite(file->descriptor, data + done, (size_t)(place.bytes - done), place.at + done);
        if (written < 0) return cannot_write(file, err);
        done += written;
    }
    return DSC_OK;
}

/* Hashed, because shares often end a power of two of pages apart, and a few ranks would then own all such pages. */
static int64_t owner_of(const dsc_shared_file *file, int64_t at) {
    const uint64_t hash = (uint64_t)(at / DSC_MAX_PAGE_BYTES) * 0x9e3779b97f4a7c15U;
    return (int64_t)(hash >> 32) % dsc_world_size(file->world);
}

dsc_status dsc_shared_file_flush(dsc_shared_file *file, dsc_error *err) {
    const fragment place = {file->pending_at, file->pending_bytes};
    const int64_t owner = owner_of(file, place.at);
    file->pending_bytes = 0;
    if (!place.bytes || place.bytes == DSC_MAX_PAGE_BYTES || owner == dsc_world_rank(file->world))
        return write_at(file, file->pending, place, err);
    dsc_text_append(&file->outgoing[owner], (const char *)&place, sizeof place);
    dsc_text_append(&file->outgoing[owner], file->pending, (size_t)place.bytes);
    file->outgoing_bytes += (int64_t)sizeof place + place.bytes;
    return dsc_text_status(&file->outgoing[owner], err);
}

dsc_status dsc_shared_file_write(dsc_shared_file *file, dsc_bytes bytes, int64_t at, dsc_error *err) {
    if (at != file->pending_at + file->pending_bytes) DSC_TRY(dsc_shared_file_flush(file, err));
    for (const int64_t end = at + (int64_t)bytes.size; at < end;) {
        const int64_t count = dsc_min(end - at, DSC_MAX_PAGE_BYTES - at % DSC_MAX_PAGE_BYTES);
        if (!file->pending_bytes) file->pending_at = at;
        memcpy(file->pending + file->pending_bytes, bytes.data, (size_t)count);
        file->pending_bytes += count;
        bytes.data += count;
        at += count;
        if (at % DSC_MAX_PAGE_BYTES == 0) DSC_TRY(dsc_shared_file_flush(file, err));
    }
    return DSC_OK;
}

static dsc_status write_fragments(const dsc_shared_file *file, dsc_bytes fragments, dsc_error *err) {
    for (size_t done = 0; done < fragments.size;) {
        fragment place;
        memcpy(&place, fragments.data + done, sizeof place);
        DSC_TRY(write_at(file, fragments.data + done + sizeof place, place, err));
        done += sizeof place + (size_t)place.bytes;
    }
    return DSC_OK;
}

/* `goes_on` says whether this rank has more to scatter, and then whether any has. */
static dsc_status run_round(dsc_shared_file *file, int64_t *goes_on, dsc_error *err) {
    dsc_arena scratch = {0};
    dsc_bytes fragments;
    dsc_status status = dsc_world_exchange(file->world, PAGES, file->outgoing, &scratch, &fragments, err);
    if (status == DSC_OK) status = write_fragments(file, fragments, err);
    dsc_arena_release(&scratch);
    DSC_TRY(status);
    for (int64_t rank = 0; rank < dsc_world_size(file->world); rank++) file->outgoing[rank].length = 0;
    file->outgoing_bytes = 0;
    return dsc_world_maximum(file->world, PAGES, goes_on, 1, err);
}

dsc_status dsc_shared_file_scatter(dsc_shared_file *file, dsc_bytes bytes, int64_t at, dsc_error *err) {
    DSC_TRY(dsc_shared_file_write(file, bytes, at, err));
    return file->outgoing_bytes < ROUND_BYTES ? DSC_OK : run_round(file, &(int64_t){true}, err);
}

dsc_status dsc_shared_file_end_scatter(dsc_shared_file *file, dsc_error *err) {
    DSC_TRY(dsc_shared_file_flush(file, err));
    for (int64_t goes_on = true; goes_on;) {
        goes_on = false;
        DSC_TRY(run_round(file, &goes_on, err));
    }
    return DSC_OK;
}

dsc_status dsc_shared_file_exchange(dsc_shared_file *file, dsc_error *err) {
    if (!file->world) return DSC_OK;
    return dsc_world_exchange(file->world, PAGES, file->outgoing, &file->arena, &file->incoming, err);
}

dsc_status dsc_shared_file_finish(dsc_shared_file *file, dsc_error *err) {
    DSC_TRY(write_fragments(file, file->incoming, err));
    if (fsync(file->descriptor) != 0) return cannot_write(file, err);
    file->is_open = false;
    return close(file->descriptor) == 0 ? DSC_OK : cannot_write(file, err);
}

void dsc_shared_file_close(dsc_shared_file *file) {
    if (file->is_open) close(file->descriptor);
    dsc_arena_release(&file->arena);
    *file = (dsc_shared_file){0};
}
