#include "runtime/data/stamp.h"

#include "ir/support/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { SAMPLE_BYTES = 1024 };

dsc_stamped_reader dsc_stamped_open(const dsc_stamped_file *file) {
    const int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO may have taken its place */
    return (dsc_stamped_reader){file, descriptor, .cause = descriptor < 0 ? errno : 0};
}

void dsc_stamped_read(dsc_stamped_reader *r, int64_t offset, size_t size, void *bytes) {
    size_t done = 0;
    while (done < size && !r->cause && !r->is_short) {
        const ssize_t got = pread(r->descriptor, (char *)bytes + done, size - done, offset + (int64_t)done);
        if (got < 0 && errno != EINTR) r->cause = errno;
        if (got > 0) done += (size_t)got;
        r->is_short = !got;
    }
    memset((char *)bytes + done, 0, size - done);
}

static dsc_hash hash_sample(dsc_stamped_reader *r) {
    char bytes[SAMPLE_BYTES];
    const int64_t size = dsc_min(r->file->size, SAMPLE_BYTES);
    dsc_stamped_read(r, (r->file->size - size) / 2, (size_t)size, bytes);
    return dsc_hash_bytes(DSC_HASH_START, bytes, (size_t)size);
}

static bool is_same_time(struct timespec a, struct timespec b) {
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool is_unchanged(dsc_stamped_reader *r, const struct stat *now) {
    const dsc_stamped_file *then = r->file;
    if (now->st_size != then->size || now->st_ino != then->inode || !is_same_time(now->st_mtim, then->modified))
        return false;
    /* A copy that restores the time of modification moves the ctime, but so do chmod and a new link. */
    return is_same_time(now->st_ctim, then->changed) || hash_sample(r).low == then->sample.low;
}

dsc_status dsc_stamped_close(dsc_stamped_reader *r, dsc_error *err) {
    struct stat now;
    if (!r->cause && fstat(r->descriptor, &now) != 0) r->cause = errno;
    const bool is_same = !r->cause && !r->is_short && is_unchanged(r, &now);
    if (r->descriptor >= 0) close(r->descriptor);
    if (r->cause) return dsc_reject(err, DSC_IN_FILE(r->file->path), "%s", strerror(r->cause));
    return is_same ? DSC_OK : dsc_reject(err, DSC_IN_FILE(r->file->path), "the file changed while it was in use");
}

dsc_status dsc_stamp_file(const char *path, dsc_stamped_file *file, dsc_error *err) {
    *file = (dsc_stamped_file){.path = path};
    /* Opened first, because NFS answers a bare stat from its cache. */
    dsc_stamped_reader r = dsc_stamped_open(file);
    struct stat status = {0};
    if (!r.cause && fstat(r.descriptor, &status) != 0) r.cause = errno;
    *file = (dsc_stamped_file){path, status.st_size, status.st_ino, status.st_mtim, .changed = status.st_ctim};
    if (S_ISREG(status.st_mode)) file->sample = hash_sample(&r);
    DSC_TRY(dsc_stamped_close(&r, err));
    if (!S_ISREG(status.st_mode)) return dsc_reject(err, DSC_IN_FILE(path), "a shard must be a regular file");
    return file->size ? DSC_OK : dsc_reject(err, DSC_IN_FILE(path), "the file is empty");
}
