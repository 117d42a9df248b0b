#!/usr/bin/env bash
# Each form of a corpus takes the memory that a tenth of it takes. $RECORDS, of about 1 kB each, sets the smaller size.
source "$(dirname "$0")/../e2e/common.sh"
source "$root/tests/data/duckdb.sh"
[ -x /usr/bin/time ] || exit 77
if ldd "$DSC" | grep libasan >/dev/null; then exit 77; fi # it holds on to freed memory
records=${RECORDS:-8000}
forms=(corpus.jsonl corpus.jsonl.gz corpus.jsonl.zst folder -)
if has_duckdb; then forms+=(corpus.parquet); fi

for size in 1 10; do
    mkdir -p $size/folder/part
    awk -v count=$((size * records)) 'BEGIN {
        for (i = 0; i < 4000; i++) words[i] = sprintf("%x", rand() * 2 ^ 28) " " sprintf("%x", rand() * 2 ^ 28)
        for (i = 0; i < count; i++) {
            text = ""
            for (k = 0; k < 60; k++) text = text " " words[int(rand() * 4000)]
            printf "{\"text\": \"%s\"}\n", text
        } }' >$size/corpus.jsonl
    gzip -1 -k $size/corpus.jsonl
    zstd -q $size/corpus.jsonl
    split -l 1000 --filter 'zstd -1 >$FILE.json.zst' $size/corpus.jsonl $size/folder/part/
    if has_duckdb; then parquet "FROM '$size/corpus.jsonl'" $size/corpus.parquet 'ROW_GROUP_SIZE 2048'; fi
    for form in "${forms[@]}"; do
        path=$size/$form
        [ "$form" != - ] || path=-
        OMP_NUM_THREADS=2 ok /usr/bin/time -f %M -o "peak$size$form" "$DSC" tokenize "$path" --tokenizer bytes -o shards \
            < <([ "$form" != - ] || cat $size/corpus.jsonl)
        if [ -d plain ]; then ok diff -r plain shards && rm -r shards; else mv shards plain; fi
    done
    rm -r $size plain
done
for form in "${forms[@]}"; do
    echo "$form: $(<"peak1$form") KiB, and $(<"peak10$form") KiB at ten times the size"
    holds "$(<"peak10$form") < 1.25 * $(<"peak1$form")"
done
