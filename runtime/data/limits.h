/* How large data may be, so that a damaged or hostile file takes bounded time and memory. */
#ifndef DSC_RUNTIME_DATA_LIMITS_H
#define DSC_RUNTIME_DATA_LIMITS_H

#include "ir/support/error.h"
#include "ir/support/numbers.h"

enum { DSC_LINE_LIMIT = 64 << 20 };

/* Real text shrinks 3 to 10 times. A file that expands to no more than the allowance may have any ratio. */
enum { DSC_MAX_EXPANSION = 200, DSC_EXPANSION_ALLOWANCE = 1 << 30 };

static inline int64_t dsc_max_expanded_bytes(int64_t stored_bytes) {
    return dsc_max(DSC_EXPANSION_ALLOWANCE, DSC_MAX_EXPANSION * stored_bytes);
}

#define dsc_reject_expansion(err, path)                                                                                \
    dsc_reject(                                                                                                        \
        err, DSC_IN_FILE(path),                                                                                        \
        "it expands past the limit, to more than %d GiB and %d times its size; if that is right, unpack it first",     \
        DSC_EXPANSION_ALLOWANCE >> 30, DSC_MAX_EXPANSION)

#endif
