#!/usr/bin/env bash
# The model of NFS has the faults that it is meant to have: each of them defeats the first release's way of saving.
source "$(dirname "$0")/../e2e/common.sh"

host() { OMPI_COMM_WORLD_RANK=$1 LD_PRELOAD=$NFS_CLIENT "$NAIVE_WRITER"; }
checkpoints=nfs/run/checkpoints
file=$checkpoints/unfinished.tmp/model
mkdir -p $checkpoints/unfinished.tmp local

# Neighbours in one page.
for path in local/model $file; do
    host 0 <<<"$path 0 left" >out
    host 1 <<<"$path 4 right" >out
done
[ "$(<local/model)" = leftright ] || fail "a local file was damaged"
same $file <(printf '\0\0\0\0right')

coproc second { host 1; }
ask() { echo "$1" >&"${second[1]}" && read -r answer <&"${second[0]}"; }

# A name that is used again leads to the checkpoint that was published under it.
ask "$file 0 first"
mv $checkpoints/{unfinished.tmp,step-1}
mkdir $checkpoints/unfinished.tmp
ask "$file 0 again"
has $checkpoints/step-1/model again
[ ! -e $file ] || fail "the new folder was found"

# A name that was missing stays so.
ask "nfs/late/model 0 text"
mkdir nfs/late
ask "nfs/late/model 0 text"
[ "$answer" = "No such file or directory" ] || fail "the new folder was found"

# Damage does not show in the writer's cache.
text=abcdefghijklmnopqrstuvwxyz
NFS_DAMAGE=model host 0 <<<"$file 0 $text" >out
has out $text
has $file abcdefghijklmnopqrsttvwxyz
