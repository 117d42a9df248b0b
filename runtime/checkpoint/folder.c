#include "runtime/checkpoint/folder.h"

#include "ir/support/file.h"

#include <limits.h>

bool dsc_folder_holds(const char *folder, const char *name) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX && dsc_exists(path);
}

bool dsc_is_run_folder(const char *path) {
    dsc_refresh_lookups(path); /* another host may just have made it */
    return dsc_folder_holds(path, DSC_RUN_MARKER);
}
