#!/usr/bin/env bash
# On the model of NFS, the first release publishes damaged checkpoints, and this dsc whole ones from the same start.
# $DSC_FIRST_RELEASE names that program. Without it, it is built from the history.
source "$(dirname "$0")/../ranks/common.sh"

old=${DSC_FIRST_RELEASE:-$work/source/build/dsc}
if [ ! -e "$old" ]; then
    git -C "$root" archive 72f2848 >source.tar || { echo "skipped: the history lacks the first release" && exit 77; }
    mkdir source && tar -x -f source.tar -C source
    ok cmake -S source -B source/build -DDSC_TESTS=OFF -DCMAKE_BUILD_TYPE=Debug
    ok cmake --build source/build --target dsc --parallel 2
fi
on_nfs() { LD_PRELOAD=$NFS_CLIENT ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 "$@"; }
train=(train model.yaml --data data.ids --ep 2 --keep-checkpoints 1)

mkdir nfs
ok "$old" "${train[@]}" --steps 1 -o nfs/old
cp -r nfs/old nfs/reused
cp -r nfs/old nfs/new

# Ranks write over each other's bytes, and the only whole checkpoint is removed.
ok on_nfs "$old" "${train[@]}" --steps 2 -o nfs/old
[ "$(ls nfs/old/checkpoints)" = step-2 ] || fail "the run holds $(ls nfs/old/checkpoints)"
refused 'step-2/model.safetensors' dsc "${train[@]}" --steps 3 -o nfs/old

# At the second save, a rank still takes the temporary name for the first one's folder.
on_nfs "$old" "${train[@]}" --steps 3 --save-every 1 --keep-checkpoints 0 -o nfs/reused >out 2>err || true
refused 'safetensors' dsc "${train[@]}" --steps 4 -o nfs/reused

ok on_nfs "$DSC" "${train[@]}" --steps 3 --save-every 1 -o nfs/new
ok dsc "${train[@]}" --steps 4 -o nfs/new
