#include "ir/support/file.h"

#include "ir/support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

dsc_status dsc_read_file(dsc_arena *arena, const char *path, size_t limit, dsc_bytes *contents, dsc_error *err) {
    FILE *file = fopen(path, "rbe");
    if (!file) return dsc_reject(err, DSC_IN_FILE(path), "%s", strerror(errno));
    dsc_text text = {.arena = arena};
    char chunk[1 << 16];
    for (size_t got; text.length <= limit && !text.failed && (got = fread(chunk, 1, sizeof chunk, file)) > 0;)
        dsc_text_append(&text, chunk, got);
    const int cause = ferror(file) ? errno : 0;
    fclose(file);
    if (cause) return dsc_reject(err, DSC_IN_FILE(path), "%s", strerror(cause));
    if (text.length > limit) return dsc_reject(err, DSC_IN_FILE(path), "larger than the limit of %zu bytes", limit);
    *contents = (dsc_bytes){dsc_text_string(&text), text.length};
    return dsc_text_status(&text, err);
}

dsc_bytes dsc_without_bom(dsc_bytes text) {
    const bool has_bom = text.size >= 3 && !memcmp(text.data, "\xEF\xBB\xBF", 3);
    return has_bom ? (dsc_bytes){text.data + 3, text.size - 3} : text;
}

static dsc_status cannot_write(const char *path, int cause, dsc_error *err) {
    return dsc_fail(err, "cannot write %s: %s", path, strerror(cause));
}

dsc_status dsc_temporary_name(const char *path, char name[PATH_MAX], dsc_error *err) {
    unsigned long long unique = 0; /* process ids repeat across the machines that share a folder */
    if (getrandom(&unique, sizeof unique, 0) < 0) return cannot_write(path, errno, err);
    const bool fits = snprintf(name, PATH_MAX, "%s.%016llx.tmp", path, unique) < PATH_MAX;
    return fits ? DSC_OK : cannot_write(path, ENAMETOOLONG, err);
}

void dsc_retire_tree(const char *path, const char *stem) {
    char name[PATH_MAX];
    if (dsc_temporary_name(stem, name, &(dsc_error){""}) != DSC_OK) return;
    if (rename(path, name) == 0) dsc_remove_tree(name);
}

void dsc_remove_leftovers(const char *stem) {
    dsc_arena scratch = {0};
    dsc_names names = {0};
    const char *folder = dsc_folder_of(&scratch, stem), *start = basename(stem);
    if (folder) dsc_list_folder(&scratch, folder, &names, &(dsc_error){""});
    for (size_t i = 0; i < names.count; i++) {
        if (strncmp(names.items[i], start, strlen(start)) != 0) continue;
        const char *suffix = names.items[i] + strlen(start); /* earlier releases put no random part in it */
        if (fnmatch("?(.+([0-9a-f])).tmp", suffix, FNM_EXTMATCH) != 0) continue;
        const char *path = dsc_arena_printf(&scratch, "%s%s", stem, suffix);
        if (path) dsc_retire_tree(path, stem);
    }
    dsc_arena_release(&scratch);
}

static void refresh_folder(const char *path) {
    const int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor >= 0) close(descriptor);
}

void dsc_refresh_lookups(const char *path) {
    char partial[PATH_MAX];
    const size_t length = strlen(path);
    if (*path != '/') refresh_folder(".");
    for (size_t end = 1; end <= length && end < sizeof partial; end++) {
        if (path[end] != '/' && path[end] != '\0') continue;
        snprintf(partial, end + 1, "%s", path);
        refresh_folder(partial);
    }
}

dsc_status dsc_draft_open(dsc_draft *draft, const char *path, dsc_error *err) {
    char target[PATH_MAX]; /* of a link, which renaming would replace */
    struct stat existing;
    if (lstat(path, &existing) == 0 && S_ISLNK(existing.st_mode) && realpath(path, target)) path = target;
    DSC_TRY(dsc_temporary_name(path, draft->temporary, err));
    snprintf(draft->path, PATH_MAX, "%s", path);
    if (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode)) /* renaming would replace the device or pipe */
        return dsc_reject(err, DSC_IN_FILE(path), "cannot be written: it exists and is not a regular file");
    draft->stream = fopen(draft->temporary, "wbxe");
    return draft->stream ? DSC_OK : cannot_write(path, errno, err);
}

static bool make_executable(int descriptor) {
    struct stat status;
    return fstat(descriptor, &status) == 0 && fchmod(descriptor, status.st_mode | (status.st_mode & 0444) >> 2) == 0;
}

dsc_status dsc_draft_publish(dsc_draft *draft, unsigned flags, dsc_error *err) {
    bool whole = fflush(draft->stream) == 0 && !ferror(draft->stream);
    if (whole && (flags & DSC_EXECUTABLE)) whole = make_executable(fileno(draft->stream));
    if (whole && (flags & DSC_DURABLE)) whole = fsync(fileno(draft->stream)) == 0;
    whole = fclose(draft->stream) == 0 && whole;
    draft->stream = NULL;
    if (whole && rename(draft->temporary, draft->path) == 0) return DSC_OK;
    const int cause = errno;
    unlink(draft->temporary);
    return cannot_write(draft->path, cause, err);
}

void dsc_draft_discard(dsc_draft *draft) {
    if (!draft->stream) return;
    fclose(draft->stream);
    draft->stream = NULL;
    unlink(draft->temporary);
}

dsc_status dsc_write_file(const char *path, dsc_bytes contents, unsigned flags, dsc_error *err) {
    dsc_draft draft;
    DSC_TRY(dsc_draft_open(&draft, path, err));
    fwrite(contents.data, 1, contents.size, draft.stream);
    return dsc_draft_publish(&draft, flags, err);
}

dsc_status dsc_make_folders(const char *path, dsc_error *err) {
    char partial[PATH_MAX];
    const size_t length = strlen(path);
    if (length >= sizeof partial) return cannot_write(path, ENAMETOOLONG, err);
    for (size_t end = 1; end <= length; end++) {
        if (path[end] != '/' && path[end] != '\0') continue;
        snprintf(partial, end + 1, "%s", path);
        if (mkdir(partial, 0777) != 0 && errno != EEXIST)
            return dsc_fail(err, "cannot create the folder %s: %s", partial, strerror(errno));
    }
    return dsc_is_folder(path) ? DSC_OK : dsc_reject(err, DSC_NOWHERE, "'%s' is not a folder", path);
}

const char *dsc_folder_of(dsc_arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? dsc_arena_string(arena, path, slash == path ? 1 : (size_t)(slash - path)) : ".";
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    remove(path); /* NFS keeps a file that is open, which need not keep the rest */
    return 0;
}

void dsc_remove_tree(const char *path) { nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS); }

dsc_status dsc_list_folder(dsc_arena *arena, const char *path, dsc_names *names, dsc_error *err) {
    *names = (dsc_names){0};
    struct dirent **entries;
    const int count = scandir(path, &entries, NULL, versionsort);
    if (count < 0) return dsc_reject(err, DSC_IN_FILE(path), "%s", strerror(errno));
    bool whole = true;
    for (int i = 0; i < count; i++) {
        const char *name = dsc_arena_string(arena, entries[i]->d_name, strlen(entries[i]->d_name));
        whole = whole && name && (*name == '.' || DSC_PUSH(arena, *names, name));
        free(entries[i]);
    }
    free(entries);
    return whole ? DSC_OK : dsc_no_memory(err);
}

bool dsc_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool dsc_exists(const char *path) { return access(path, F_OK) == 0; }

const char *dsc_cache_folder(dsc_arena *arena) {
    static const char *const places[][2] = {{"DSC_CACHE", ""}, {"XDG_CACHE_HOME", "/dsc"}, {"HOME", "/.cache/dsc"}};
    for (size_t i = 0; i < DSC_COUNT(places); i++) {
        const char *root = getenv(places[i][0]);
        if (root && *root) return dsc_arena_printf(arena, "%s%s", root, places[i][1]);
    }
    return NULL;
}
