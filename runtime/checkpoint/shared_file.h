/* A file that many ranks write, each page of it by one rank alone.
 *
 * An NFS client may extend a write to whole pages, and so overwrite what another host put next to it. A rank therefore
 * writes the pages that it fills by itself, and sends its fragments of any other page to that page's owner.
 *
 * The calls come in the order of their declarations. Only scattering and the exchange wait for other ranks, so the
 * rest may run on any thread. */
#ifndef DSC_RUNTIME_CHECKPOINT_SHARED_FILE_H
#define DSC_RUNTIME_CHECKPOINT_SHARED_FILE_H

#include "ir/support/file.h"
#include "ir/support/text.h"
#include "runtime/comm/world.h"

/* The largest page of x86-64, Arm and POWER hosts, and a multiple of the smaller ones. */
enum { DSC_MAX_PAGE_BYTES = 1 << 16 };

/* It points into itself, so it must not move. */
typedef struct {
    dsc_arena arena;
    dsc_world *world;
    const char *name; /* for messages */
    bool is_open;
    int descriptor;
    char *pending; /* consecutive bytes of one page, from `pending_at` on */
    int64_t pending_at, pending_bytes;
    dsc_text *outgoing; /* the fragments for each rank */
    int64_t outgoing_bytes;
    dsc_bytes incoming;
} dsc_shared_file;

/* Rank 0 creates the file, and the others open it after that. Close it even if this fails. */
dsc_status dsc_shared_file_open(dsc_shared_file *file, dsc_world *world, const char *path, dsc_error *err);
/* A write for ranks whose bytes interleave. Nearly all of those are fragments, so they are exchanged in rounds, which
 * keeps the memory flat. If any rank scatters, all must then call the second function. */
dsc_status dsc_shared_file_scatter(dsc_shared_file *file, dsc_bytes bytes, int64_t at, dsc_error *err);
dsc_status dsc_shared_file_end_scatter(dsc_shared_file *file, dsc_error *err);
dsc_status dsc_shared_file_write(dsc_shared_file *file, dsc_bytes bytes, int64_t at, dsc_error *err);
dsc_status dsc_shared_file_flush(dsc_shared_file *file, dsc_error *err); /* after the last write */
dsc_status dsc_shared_file_exchange(dsc_shared_file *file, dsc_error *err);
/* Writes the fragments that came, and waits for the disk. The file is whole once all ranks have done so. */
dsc_status dsc_shared_file_finish(dsc_shared_file *file, dsc_error *err);
void dsc_shared_file_close(dsc_shared_file *file); /* at any point; accepts a zeroed one */

#endif
