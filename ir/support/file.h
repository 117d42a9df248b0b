/* Whole-file reads, and writes that appear whole or not at all. */
#ifndef DSC_IR_SUPPORT_FILE_H
#define DSC_IR_SUPPORT_FILE_H

#include "ir/support/arena.h"

#include <limits.h>
#include <stdio.h>

typedef struct {
    const char *data;
    size_t size;
} dsc_bytes;

/* The contents are followed by a NUL. A file that cannot be read, or is longer than `limit`, is bad input. */
dsc_status dsc_read_file(dsc_arena *arena, const char *path, size_t limit, dsc_bytes *contents, dsc_error *err);
dsc_bytes dsc_without_bom(dsc_bytes text);

/* `path`.<64 random bits>.tmp. No name is used twice, so no host can have cached what it led to before. */
dsc_status dsc_temporary_name(const char *path, char name[PATH_MAX], dsc_error *err);
/* Gives it a temporary name of `stem` first, so that nobody sees or publishes it half removed. */
void dsc_retire_tree(const char *path, const char *stem);
/* Retires all that has a temporary name of `stem`. The caller holds a lock that keeps other writers out. */
void dsc_remove_leftovers(const char *stem);
/* NFS caches what a name leads to, or that it is missing, for up to a minute. This opens each folder along the path,
 * which makes the client ask the server whether that folder has changed. */
void dsc_refresh_lookups(const char *path);

/* Written under a temporary name. Write errors show when it is published. */
typedef struct {
    FILE *stream;
    char path[PATH_MAX], temporary[PATH_MAX];
} dsc_draft;

enum { DSC_EXECUTABLE = 1, DSC_DURABLE = 2 /* on the disk before it is renamed */ };

dsc_status dsc_draft_open(dsc_draft *draft, const char *path, dsc_error *err);
dsc_status dsc_draft_publish(dsc_draft *draft, unsigned flags, dsc_error *err); /* closes it, even on failure */
void dsc_draft_discard(dsc_draft *draft);
dsc_status dsc_write_file(const char *path, dsc_bytes contents, unsigned flags, dsc_error *err);

dsc_status dsc_make_folders(const char *path, dsc_error *err);
const char *dsc_folder_of(dsc_arena *arena, const char *path); /* NULL when memory runs out */
/* What cannot be removed costs only disk space, so it is no error. */
void dsc_remove_tree(const char *path);
typedef DSC_LIST(const char *) dsc_names;
/* Sorted, and without the names that start with a dot. */
dsc_status dsc_list_folder(dsc_arena *arena, const char *path, dsc_names *names, dsc_error *err);
bool dsc_is_folder(const char *path);
bool dsc_exists(const char *path);

/* $DSC_CACHE, else $XDG_CACHE_HOME/dsc, else ~/.cache/dsc; NULL if none is set. It may not exist yet. */
const char *dsc_cache_folder(dsc_arena *arena);

#endif
