#!/usr/bin/env bash
# Weights whose rows or columns are split, and padded ones, are drawn, loaded and saved as whole ones are. On the model
# of NFS, no two hosts write one page of them.
source "$(dirname "$0")/../e2e/common.sh"

# A rank's part of "columns" takes more than one round to scatter. "raw" shows the buffer of "vocabulary", which
# prepare fills with numbers that are not 0.
cat >split.ir <<'IR'
program kernels 0 arena 20001024 rank 0 of layout pp 1 dp 2 cp 1 tp 2 ep 4 node 4 schedule 1f1b micro_batches 1
buffer @0 bytes 256 at 0
buffer @1 bytes 256 at 256
buffer @2 bytes 256 at 512
buffer @3 bytes 256 at 768
buffer @4 bytes 20000000 at 1024
tensor input "junk" f32[12] in @0
tensor weight "vocabulary" f32[5,3]{0:tp} in @1 mean 0 std 1 padded 8 over dp
tensor weight "columns" f32[2399,2050]{1:tp, flat:dp} in @4 mean 0 std 1 over dp
tensor weight "experts.*" f32[4,3,5]{0:ep} in @2 mean 0 std 1 by_expert
tensor weight "middle" f32[3,4,5]{1:tp} in @3 mean 0 std 1 over dp
tensor output "raw" f32[12] in @1
function prepare
  copy out @1, @0 count 48
IR
sed -E 's/ rank 0 of .*//; s/\{.*\}| padded 8| over dp//g' split.ir >whole.ir

mkdir nfs
on_nfs() { LD_PRELOAD=$NFS_CLIENT ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 NFS_PAGE=65536 "$MESH" "$@"; }
ok "$MESH" whole.ir cpu whole
ok on_nfs split.ir cpu nfs/drawn
ok "$MESH" split.ir cpu loaded whole.saved
for result in nfs/drawn loaded; do
    same whole.saved $result.saved
    same whole.saved $result.dump
    same whole.0 $result.2
    has $result.3 '^raw( -?[0-9]\.[0-9]+){3}( 0){9}$'
done
[ "$(cut -d ' ' -f 3 pages | sort -u | xargs)" = "0 1 2 3" ] || fail "not every rank wrote"
[ -z "$(sort -u pages | cut -d ' ' -f 1,2 | uniq -d)" ] || fail "two hosts wrote one page"
