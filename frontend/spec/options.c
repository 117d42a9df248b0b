#include "frontend/spec/options.h"

#include <string.h>

bool dsc_is_overridden(const dsc_spec_options *options, const char *path) {
    for (size_t i = 0; i < options->override_count; i++)
        if (!strcmp(options->overrides[i].path, path)) return true;
    return false;
}
