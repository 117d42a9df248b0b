# shellcheck shell=bash
# Sourced by tests of Parquet. $DSC_DUCKDB is libduckdb.so in a conda-forge environment that has duckdb-cli.
duckdb_prefix=$(dirname "${DSC_DUCKDB:-/missing/x}")/..
has_duckdb() { [ -x "$duckdb_prefix/bin/duckdb" ]; }

# parquet QUERY FILE [OPTIONS]
parquet() { "$duckdb_prefix/bin/duckdb" -c "COPY ($1) TO '$2' (FORMAT parquet${3:+, $3})"; }

# The sanitizers load the system's libstdc++ at the start, and it may be too old for this DuckDB.
if has_duckdb && ldd "$DSC" | grep libasan >/dev/null; then
    dsc() {
        LD_PRELOAD=$duckdb_prefix/lib/libstdc++.so.6 ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 "$DSC" "$@"
    }
fi
