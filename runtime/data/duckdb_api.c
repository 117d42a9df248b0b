#include "runtime/data/duckdb_api.h"

#include "ir/support/library.h"

#include <dlfcn.h>
#include <stdlib.h>

dsc_status dsc_duckdb_load(const char *path, dsc_duckdb *duckdb, dsc_error *err) {
#define SYMBOL(result, name, ...) {#name, offsetof(dsc_duckdb, name)},
    static const dsc_symbol symbols[] = {DSC_DUCKDB_FUNCTIONS(SYMBOL)};
    const char *named = getenv("DSC_DUCKDB");
    void *library = dlopen(named && *named ? named : "libduckdb.so", RTLD_NOW);
    if (!library)
        return dsc_fail(err,
                        "%s: cannot load DuckDB, which reads Parquet (%s): install conda-forge's libduckdb, and set "
                        "$DSC_DUCKDB to its libduckdb.so or name its folder in $LD_LIBRARY_PATH",
                        path, dlerror());
    return dsc_find_symbols(library, "DuckDB", symbols, DSC_COUNT(symbols), duckdb, err);
}
