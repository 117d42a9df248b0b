/* Preloaded, this makes each process behave like an NFS client on a host of its own, for the paths that start "nfs/".
 *
 * Writes:   pwrite extends to whole pages of the host's cache, up to the size that the host knows. The cache never
 *           holds another host's bytes, as when all hosts opened the file while it was empty.
 * Look-ups: a rank other than 0, which makes the names, remembers for good which folder a name led to, or that it was
 *           missing. Opening the parent folder makes it ask again, as close-to-open consistency promises.
 * Damage:   one bit of the checkpoint's file that $NFS_DAMAGE names flips on its way to the disk. The writer's cache
 * keeps the right bit, until the writer drops the cache or reads with O_DIRECT.
 *
 * $NFS_PAGE is the size of a page. The file "pages" gets a line "path page rank" for each page that is written. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

#define ROOT "nfs/"
#define REAL(function) (__extension__(__typeof__(&(function))) dlsym(RTLD_NEXT, #function))

enum { MAX_DESCRIPTORS = 1024, MAX_LOOKUPS = 1024, MAX_FILE_BYTES = 64 << 20, DAMAGED_BYTE = 20 };

typedef struct {
    ino_t parent;
    char name[NAME_MAX + 1];
    int folder; /* an O_PATH descriptor, or -1 if the name was missing */
} lookup;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static lookup lookups[MAX_LOOKUPS];
static size_t lookup_count;
static struct {
    char *path, *cache;
    off_t size;
} files[MAX_DESCRIPTORS];
static _Atomic ino_t damaged_but_cached;

static long setting(const char *name, long fallback) {
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : fallback;
}
static long rank(void) { return setting("OMPI_COMM_WORLD_RANK", 0); }
static bool is_shared(const char *path) { return !strncmp(path, ROOT, strlen(ROOT)); }

static ino_t inode_of(int descriptor) {
    struct stat status;
    return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

/* Gives a descriptor of the folder that `name` leads to, -1 if it seems missing, or -2 if it is a file. */
static int look_up(int folder, const char *name, bool creates) {
    const ino_t parent = inode_of(folder);
    for (size_t i = 0; i < lookup_count && !creates; i++)
        if (lookups[i].parent == parent && !strcmp(lookups[i].name, name)) return lookups[i].folder;
    const int found = openat(folder, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (found < 0 && (errno == ENOTDIR || creates)) return -2;
    if (lookup_count == MAX_LOOKUPS) abort();
    lookups[lookup_count] = (lookup){parent, .folder = found};
    snprintf(lookups[lookup_count++].name, NAME_MAX + 1, "%s", name);
    return found;
}

/* The path that leads where this host believes `path` to. */
static const char *resolve(const char *path, bool creates, char resolved[PATH_MAX]) {
    static int root;
    if (!is_shared(path) || !rank()) return path;
    pthread_mutex_lock(&mutex);
    if (!root) root = openat(AT_FDCWD, ROOT, O_PATH | O_CLOEXEC);
    char names[PATH_MAX], *rest = NULL;
    snprintf(names, sizeof names, "%s", path + strlen(ROOT));
    snprintf(resolved, PATH_MAX, ROOT);
    int folder = root;
    for (char *name = strtok_r(names, "/", &rest); name && folder >= 0; name = strtok_r(NULL, "/", &rest)) {
        const int next = look_up(folder, name, creates && !*rest);
        snprintf(resolved, PATH_MAX, "/proc/self/fd/%d/%s", next == -2 ? folder : next, next < 0 ? name : "");
        folder = next;
    }
    pthread_mutex_unlock(&mutex);
    return resolved;
}

static void revalidate(ino_t folder) {
    pthread_mutex_lock(&mutex);
    for (size_t i = lookup_count; i-- > 0;) {
        if (lookups[i].parent != folder) continue;
        if (lookups[i].folder >= 0) REAL(close)(lookups[i].folder);
        lookups[i] = lookups[--lookup_count];
    }
    pthread_mutex_unlock(&mutex);
}

int open(const char *path, int flags, ...) {
    va_list args;
    va_start(args, flags);
    const mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(args, mode_t) : 0;
    va_end(args);
    const bool is_direct = flags & O_DIRECT;
    if (!is_shared(path) && strcmp(path, "nfs") != 0) return REAL(open)(path, flags, mode);
    if (is_direct && getenv("NFS_NO_DIRECT")) return errno = EINVAL, -1;
    const int file = REAL(open)(resolve(path, flags & O_CREAT, (char[PATH_MAX]){0}), flags & ~O_DIRECT, mode);
    if (file < 0) return file;
    if (file >= MAX_DESCRIPTORS) abort();
    if (flags & O_DIRECTORY) revalidate(inode_of(file));
    if (is_direct && inode_of(file) == damaged_but_cached) damaged_but_cached = 0;
    if ((flags & O_ACCMODE) != O_WRONLY) return file;
    files[file].path = strdup(path);
    files[file].cache = calloc(MAX_FILE_BYTES, 1);
    files[file].size = 0;
    return file;
}

static bool is_written(int file) { return file >= 0 && file < MAX_DESCRIPTORS && files[file].cache; }

int close(int file) {
    if (is_written(file)) {
        free(files[file].path);
        free(files[file].cache);
        files[file].cache = NULL;
    }
    return REAL(close)(file);
}

int access(const char *path, int mode) { return REAL(access)(resolve(path, false, (char[PATH_MAX]){0}), mode); }
int stat(const char *path, struct stat *status) {
    return REAL(stat)(resolve(path, false, (char[PATH_MAX]){0}), status);
}

FILE *fopen(const char *path, const char *mode) {
    return REAL(fopen)(resolve(path, *mode != 'r', (char[PATH_MAX]){0}), mode);
}

int scandir(const char *path, struct dirent ***entries, int (*filter)(const struct dirent *),
            int (*compare)(const struct dirent **, const struct dirent **)) {
    struct stat status;
    if (is_shared(path) && stat(path, &status) == 0) revalidate(status.st_ino);
    return REAL(scandir)(resolve(path, false, (char[PATH_MAX]){0}), entries, filter, compare);
}

static bool is_to_be_damaged(const char *path) {
    const char *name = getenv("NFS_DAMAGE");
    return name && strstr(path, "/checkpoints/") && !strcmp(strrchr(path, '/') + 1, name);
}

static void damage(const char *path) {
    const int file = REAL(open)(path, O_RDWR | O_CLOEXEC);
    char byte;
    if (REAL(pread)(file, &byte, 1, DAMAGED_BYTE) != 1) abort();
    byte ^= 1;
    if (REAL(pwrite)(file, &byte, 1, DAMAGED_BYTE) != 1) abort();
    damaged_but_cached = inode_of(file);
    REAL(close)(file);
}

ssize_t pwrite(int file, const void *data, size_t size, off_t at) {
    if (!is_written(file)) return REAL(pwrite)(file, data, size, at);
    const off_t page = setting("NFS_PAGE", 4096), start = at / page * page;
    off_t end = at + (off_t)size;
    if (end > MAX_FILE_BYTES) abort();
    memcpy(files[file].cache + at, data, size);
    if (files[file].size < end) files[file].size = end;
    end = (end + page - 1) / page * page;
    if (end > files[file].size) end = files[file].size;
    if (REAL(pwrite)(file, files[file].cache + start, (size_t)(end - start), start) != end - start) return -1;
    if (!start && is_to_be_damaged(files[file].path)) damage(files[file].path);

    const int log = REAL(open)("pages", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    for (off_t i = start / page; i * page < end; i++) dprintf(log, "%s %ld %ld\n", files[file].path, (long)i, rank());
    REAL(close)(log);
    return (ssize_t)size;
}

/* Small files are written through stdio, which cannot be intercepted, and then renamed. */
int rename(const char *from, const char *to) {
    if (is_to_be_damaged(to)) damage(from);
    return REAL(rename)(from, to);
}

ssize_t pread(int file, void *data, size_t size, off_t at) {
    const ssize_t got = REAL(pread)(file, data, size, at);
    if (at <= DAMAGED_BYTE && at + got > DAMAGED_BYTE && damaged_but_cached && inode_of(file) == damaged_but_cached)
        ((char *)data)[DAMAGED_BYTE - at] ^= 1;
    return got;
}

int posix_fadvise(int file, off_t at, off_t size, int advice) {
    if (advice == POSIX_FADV_DONTNEED && inode_of(file) == damaged_but_cached) damaged_but_cached = 0;
    return REAL(posix_fadvise)(file, at, size, advice);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
