#!/usr/bin/env bash
# On the model of NFS in client.c, ranks save what they save on a local disk, and damage evicts no checkpoint.
source "$(dirname "$0")/../ranks/common.sh"

mkdir nfs
on_nfs() { LD_PRELOAD=$NFS_CLIENT ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 "$DSC" "$@"; }
# An expert's matrix is over two pages of 64 KiB, so there are whole pages, shared ones and tensors within one.
lone=(train model.yaml --data data.ids --set 'model.layers.*.ffn.width=2176' --average-decay 0.9 --save-every 1)
many=("${lone[@]}" --dp 4 --ep 2)

ok dsc "${many[@]}" -o local --steps 3 --dump-tensors local.dump
NFS_PAGE=65536 ok on_nfs "${many[@]}" -o nfs/run --steps 2 --dump-tensors nfs/run.dump
same local.dump nfs/run.dump
same_checkpoints local nfs/run 2
[ "$(cut -d ' ' -f 3 pages | sort -u | xargs)" = "0 1 2 3" ] || fail "not every rank wrote"
[ -z "$(sort -u pages | cut -d ' ' -f 1,2 | uniq -d)" ] || fail "two hosts wrote one page"

# Resuming removes what kills have left, and uses no name of before.
mkdir nfs/run/checkpoints/{unfinished.tmp,unfinished.0123456789abcdef.tmp,unfinished.notes.tmp}
NFS_PAGE=4096 ok on_nfs "${many[@]}" -o nfs/run --steps 3 --keep-checkpoints 1
has err 'resuming after step 2'
same_checkpoints local nfs/run 3
same {local,nfs/run}/checkpoints/step-3/average.safetensors
rmdir nfs/run/checkpoints/unfinished.notes.tmp
[ "$(grep -o 'unfinished[^/]*' pages | sort -u | wc -l)" = 3 ] || fail "three saves did not have three names"

damage_is_noticed() {
    NFS_DAMAGE=$1 exits 1 on_nfs "${@:2}" -o nfs/run --keep-checkpoints 1
    has err "/$1 was damaged on its way to the disk"
    has err 'the checkpoint of step 3 is untouched'
    [ "$(ls nfs/run/checkpoints)" = step-3 ] || fail "the run holds $(ls nfs/run/checkpoints)"
    same_checkpoints local nfs/run 3
}
damage_is_noticed optimizer.safetensors "${many[@]}" --steps 4
damage_is_noticed manifest.json "${many[@]}" --steps 9 # in the background
NFS_NO_DIRECT=1 damage_is_noticed average.safetensors "${lone[@]}" --steps 9
damage_is_noticed spec.yaml "${lone[@]}" --steps 4
