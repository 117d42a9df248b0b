#!/usr/bin/env bash
source "$(dirname "$0")/common.sh"

# Two ranks of a CPU cluster leave few enough choices to try them all.
small=(model.yaml --global-batch 2 --dp 2 --recompute full)
before=$(step_of "${small[@]}")
ok dsc tune "${small[@]}" -o tuned.yaml
has err '^plan ([0-9]+)/\1 .* in all$'
has out '^ +[0-9.]+ [mu]?s +[0-9.]+ [KM]iB  --pp '
holds "$(step_of tuned.yaml) < $before"
says '.settings | .pp * .dp * .cp * .tp == 2'
limit=$(($(peak) - 1))
mkdir elsewhere && echo '{}' >elsewhere/blob && ln -s elsewhere/blob words.json
OMP_NUM_THREADS=1 ok dsc tune "${small[@]}" --memory-limit "$limit" --tokenizer words.json -o elsewhere/smaller.yaml
plan elsewhere/smaller.yaml
says ".fits and .memory_limit_bytes == $limit"
ok dsc spec elsewhere/smaller.yaml --json
says ".spec.data.tokenizer == \"$(pwd -P)/words.json\""

exits 1 dsc tune "${small[@]}" --global-batch 1 --dp 1 --memory-limit 1KiB -o none.yaml
has err 'none of [0-9]+ plans fits'
[ ! -e none.yaml ] || fail "a spec that does not fit was written"
refused 'no layout of 7 ranks' dsc tune model.yaml --gpus 7 -o none.yaml
refused 'needs -o' dsc tune model.yaml
