/* The blocks that a spec can use: the shipped ones, those of the files that it imports, and its own. */
#ifndef DSC_FRONTEND_BLOCKS_LIBRARY_H
#define DSC_FRONTEND_BLOCKS_LIBRARY_H

#include "frontend/blocks/block.h"
#include "ir/support/table.h"

typedef struct dsc_library {
    DSC_LIST(const dsc_definition *) blocks; /* the shipped ones first */
    size_t shipped_count;
    dsc_table by_name; /* where a user's block replaces a shipped one */
    dsc_names files;   /* the real paths of the spec and of all that it imports */
} dsc_library;

/* Reads the keys `import` and `blocks` of a spec, which may be NULL. */
dsc_status dsc_load_library(dsc_arena *arena, const dsc_value *spec, const dsc_library **library, dsc_error *err);

const dsc_definition *dsc_find_block(const dsc_library *library, const char *name); /* or NULL */
/* The block that a key's value names. Under the key `router`, `sigmoid` stands for `sigmoid_router`. */
const dsc_definition *dsc_find_block_for(const dsc_library *library, const char *key, const char *name);

static inline bool dsc_has_own_blocks(const dsc_library *library) {
    return library && library->blocks.count > library->shipped_count;
}

#endif
