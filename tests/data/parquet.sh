#!/usr/bin/env bash
# Parquet gives the ids of the same records as JSONL. It is skipped without DuckDB.
source "$(dirname "$0")/../e2e/common.sh"
source "$root/tests/data/duckdb.sh"
has_duckdb || exit 77
cp "$root"/tests/data/small/{samples.jsonl,samples.parquet,tokenizer.json,v3.expected} .
ids() { dsc tokenize "$@" --tokenizer tokenizer.json; }
gives() { ok ids "${@:2}" && same out "$1"; }

# PyArrow wrote this one from samples.jsonl, in row groups of 3, with a column of NaN and one of bytes.
gives v3.expected samples.parquet
gives v3.expected - <samples.parquet

awk 'BEGIN { for (i = 0; i < 9000; i++) printf "{\"id\": %d, \"text\": \"%." i % 17 "f\"}\n", i, rand() }' >big.jsonl
ok ids big.jsonl && mv out big.ids
for codec in snappy zstd gzip; do
    parquet "FROM 'big.jsonl'" big.parquet "COMPRESSION $codec, ROW_GROUP_SIZE 4096"
    gives big.ids big.parquet
done
parquet "SELECT encode(text) AS text FROM 'big.jsonl'" unmarked.parquet
gives big.ids unmarked.parquet --data-format parquet

# Names are never SQL, globs, partitions or URLs.
mkdir -p 'odd/text=no' s3:/bucket
cp big.parquet "odd/text=no/it's [a]*.parquet" && cp samples.parquet 's3:/bucket/a.parquet'
gives big.ids odd
gives v3.expected s3://bucket/a.parquet
key="a\"b'); --.c"
parquet "SELECT 'no' AS text, text AS \"${key//\"/\"\"}\" FROM 'big.jsonl'" key.parquet
gives big.ids key.parquet --text-key "$key"
refused '^big.parquet: it has no column "TEXT"; --text-key names one of "id", "text"' ids big.parquet --text-key TEXT
refused '^big.parquet:1:1: .*"id" is not a string' ids big.parquet --text-key id

parquet "FROM (VALUES ('a'), (NULL), ('b')) t(text)" nulls.parquet
refused '^nulls.parquet:2:1: ' ids nulls.parquet
ok dsc tokenize nulls.parquet --tokenizer bytes --skip-bad-records
[ "$(xargs <out)" = '97 98' ] || fail "wrong ids"
has err 'skipped 1 bad record;'

head -c -100 big.parquet >cut.parquet
refused '^cut.parquet: this Parquet file is truncated' ids cut.parquet
{ head -c 50000 big.parquet && head -c 9000 /dev/zero && tail -c +59001 big.parquet; } >holed.parquet
refused '^holed.parquet: cannot read this Parquet file' ids holed.parquet
parquet "SELECT repeat('a', 20000) AS text FROM range(60000)" bomb.parquet
refused '^bomb.parquet: it expands past the limit' ids bomb.parquet

# Nested messages, and a null where JSONL has no field.
for i in $(seq 8); do
    echo "{\"prompt\": \"$i+1=\", \"answer\": \"$((i + 1))\"}"
    echo "{\"messages\": [{\"role\": \"user\", \"content\": \"$i\"}, {\"role\": \"assistant\", \"content\": \"ok\"}]}"
done >chat.jsonl
parquet "SELECT *, 'NaN'::DOUBLE AS score FROM 'chat.jsonl'" chat.parquet
score=(dsc eval "$root/tests/data/tiny.yaml" --random-weights --seq-len 32 --target cpu --json --data)
ok "${score[@]}" chat.jsonl && mv out plain
ok "${score[@]}" chat.parquet
same out plain

# Ranks read it after MPI has loaded libraries of its own.
mkdir -p mixed/part
cp samples.parquet mixed/part/ && echo '{"text": "more"}' | gzip >mixed/z.json.gz
{ cat samples.jsonl && echo '{"text": "more"}'; } >mixed.jsonl
score=(dsc eval "$root/tests/data/tiny.yaml" --set model.vocab=256 --random-weights --dp 2 --target cpu --json --data)
ok "${score[@]}" mixed.jsonl && mv out plain
ok "${score[@]}" mixed
same out plain
refused '^holed.parquet: cannot read this Parquet file' "${score[@]}" holed.parquet
