/* Reads a file that must stay as it was when it was first seen. Unlike a mapping, a read cannot raise SIGBUS. */
#ifndef DSC_RUNTIME_DATA_STAMP_H
#define DSC_RUNTIME_DATA_STAMP_H

#include "ir/support/error.h"
#include "ir/support/hash.h"

#include <stdbool.h>
#include <sys/stat.h>

typedef struct {
    const char *path;
    int64_t size;
    ino_t inode;
    struct timespec modified, changed;
    dsc_hash sample; /* of a few bytes from the middle */
} dsc_stamped_file;

/* Anything but a regular file with something in it is bad input. */
dsc_status dsc_stamp_file(const char *path, dsc_stamped_file *file, dsc_error *err);

/* Errors are kept until it is closed. After one, reads give zeros. */
typedef struct {
    const dsc_stamped_file *file;
    int descriptor, cause;
    bool is_short;
} dsc_stamped_reader;

dsc_stamped_reader dsc_stamped_open(const dsc_stamped_file *file);
void dsc_stamped_read(dsc_stamped_reader *reader, int64_t offset, size_t size, void *bytes);
/* Trust what was read only if this succeeds. A file that has changed or gone is bad input. */
dsc_status dsc_stamped_close(dsc_stamped_reader *reader, dsc_error *err);

#endif
