#!/usr/bin/env bash
# Corpora as they are downloaded give the ids of the plain file, or a message that names the cause.
source "$(dirname "$0")/../e2e/common.sh"
cp "$root"/tests/data/small/{samples.jsonl,tokenizer.json,v3.expected} .
ids() { dsc tokenize "$@" --tokenizer tokenizer.json; }
gives() { ok ids "${@:2}" && same out "$1"; }

# Compression goes by the first bytes. Joined members, padding, pzstd's frames and a long window all occur.
gzip -k samples.jsonl
zstd -q samples.jsonl
head -3 samples.jsonl >front && tail -n +4 samples.jsonl >back
{ gzip <front && gzip </dev/null && gzip <back && head -c 512 /dev/zero; } >joined.json.gz
{ zstd <front && zstd <back; } >joined.JSON.ZST
pzstd -q samples.jsonl -o parallel.ndjson.zstd
zstd --long=31 <samples.jsonl >long.jsonl.zst
cp samples.jsonl.gz misnamed.jsonl
cp samples.jsonl part-00000
for file in samples.jsonl.* joined.* parallel.* long.* misnamed.jsonl part-00000; do
    gives v3.expected "$file"
    gives v3.expected - <"$file"
    gives v3.expected <(cat "$file")
done
ok ids text.txt && mv out text.ids
sed 's/$/\r/' text.txt | gzip >text.txt.gz
gives text.ids text.txt.gz
gives text.ids - <text.txt

# Blocks and buffers leave no seams.
awk 'BEGIN { for (i = 0; i < 30000; i++) printf "{\"text\": \"%.17g\"}\r\n", rand() }' >big.jsonl
ok ids big.jsonl && mv out big.ids
gzip -k big.jsonl && zstd -q --check big.jsonl
for kind in gz zst; do
    gives big.ids big.jsonl.$kind
    for keep in 4 100000 -1; do
        head -c $keep big.jsonl.$kind >cut.jsonl.$kind
        refused "^cut.jsonl.$kind: its (gzip|zstd) data is truncated" ids cut.jsonl.$kind --skip-bad-records -o shards
    done
    { head -c -8 big.jsonl.$kind && printf 12345678; } >bad.jsonl.$kind
    refused "^bad.jsonl.$kind(: its (gzip|zstd) data is damaged|:30000:)" ids bad.jsonl.$kind -o shards
done
{ cat samples.jsonl.gz && echo more; } >tail.jsonl.gz
refused '^tail.jsonl.gz: its gzip data is damaged' ids tail.jsonl.gz

# Nothing that is not text is read as text, and no message says how to.
tar cf corpus.tar samples.jsonl && gzip -k corpus.tar && gzip <samples.jsonl.zst >twice.gz
printf '\3757zXZ\0\0' >corpus.jsonl.xz && printf 'ab\0cd' >binary
echo 'version https://git-lfs.github.com/spec/v1' >pointer.txt
for case in 'corpus.tar:tar archive' 'corpus.tar.gz:tar archive' 'twice.gz:compressed twice' 'corpus.jsonl.xz:xzcat' \
    'binary:binary data' 'pointer.txt:Git LFS'; do
    refused "^${case%:*}.*${case#*:}" ids "${case%:*}"
    lacks err data-format
done
printf abcd | gzip >shard.u16.gz
refused '^shard.u16.gz: .*cannot be compressed' dsc train small.yaml --data shard.u16.gz -o run
cp samples.jsonl samples.txt
refused '^samples.txt: .*looks like JSONL; give --data-format jsonl' ids samples.txt
gives v3.expected samples.txt --data-format jsonl
ok ids samples.txt --data-format text
[ "$(wc -l <out)" = 1 ] || fail "not one document"
tail -c +5 samples.jsonl | refused '^-:1:' ids -
printf '[\n  {\n    "text": "a"\n  }\n]\n' | refused 'turns a JSON array into lines' ids -
printf '%s\n' '{braces} open this prose,' '{"which": "quotes"}' 'a record' 'once.' | ok ids -

# Python writes these for a missing score.
printf '%s\n' '{"a": NaN, "b": [Infinity, -Infinity, 1e999], "text": "NaN \"NaN"}' >nan.jsonl
echo '{"text": "NaN \"NaN"}' | ok ids - && mv out nan.ids
gives nan.ids nan.jsonl
echo '{"text": NaN}' | refused '"text" is not a string' ids -

{ cat front && printf '%s\n' '{"text": "cut' '{"body": 1}' '[]' && cat back; } >dirty.jsonl
echo '{"text": null}' >hopeless.jsonl
refused '^dirty.jsonl:4:' ids dirty.jsonl
gives v3.expected dirty.jsonl hopeless.jsonl --skip-bad-records
has err '^dirty.jsonl: skipped 3 bad records; the first is dirty.jsonl:4:'
has err '^skipped 4 bad records in all'
refused 'no "body".*no record is good' ids samples.jsonl --text-key body --skip-bad-records

# A folder is read in the order of its names, each file once, and all else is named.
mkdir -p web/{2,10/deep,.cache} elsewhere
sed -n 1p samples.jsonl >web/1.jsonl && gzip -k web/1.jsonl
sed -n 2p samples.jsonl | gzip >web/2/c4.json.gz
sed -n 3p samples.jsonl | zstd >web/10/deep/pile.json.zst
cp back elsewhere/rest.jsonl
ln -s ../elsewhere web/linked && ln -s 2 web/latest && ln -s ../.. web/10/up
cp samples.jsonl web/.cache/ && cp samples.jsonl web/info.json && cp corpus.jsonl.xz web/2/
ok ids web -o web/shards
gives v3.expected web
for name in 1.jsonl.gz .cache info.json 2/corpus.jsonl.xz latest 10/up shards; do has err "^web/$name: passed over"; done
[ "$(wc -l <err)" = 7 ] || fail "named something else"

# Two GiB of blank lines, as frames of 16 MiB.
head -c 16M /dev/zero | tr '\0' '\n' | zstd >frame
for _ in $(seq 128); do cat frame; done >bomb.jsonl.zst
refused '^bomb.jsonl.zst: it expands past the limit' ids bomb.jsonl.zst
head -c 70M /dev/zero | tr '\0' ' ' | zstd >line.jsonl.zst
refused '^line.jsonl.zst:1:1: this line passes the limit' ids line.jsonl.zst
cat frame samples.jsonl.zst >sparse.jsonl.zst
gives v3.expected sparse.jsonl.zst

printf 'PAR1\25\0PAR1' >a.parquet
DSC_DUCKDB=$PWD/missing.so exits 1 ids a.parquet
has err '^a.parquet: cannot load DuckDB'
refused '^/dev/fd/[0-9]+: Parquet .* pipe' ids <(cat a.parquet)
