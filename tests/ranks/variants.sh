#!/usr/bin/env bash
# Settings that need transfers or buffers of their own match one rank.
source "$(dirname "$0")/routing.sh"

# A balance loss over the batch needs every rank's counts first, and a tied head is a copy of the embedding.
other=(--set train.balance_scope=batch --set model.tie_embeddings=true)
train other "${other[@]}"
matches other "${other[@]}" --ep 2
matches other "${other[@]}" --pp 2 --dp 2 --schedule dualpipe
matches other "${other[@]}" --pp 2

# With this many tokens, a routed buffer is smaller than the worst case. It holds an even load, and no token is dropped.
train one
large=(--global-batch 2048 --micro-batch 1024 --steps 1)
train even "${large[@]}"
matches even "${large[@]}" --ep 2 --routed-headroom 1.9
biased last -2 -2 -2 -2 -2 -2 0 0
exits 1 dsc train model.yaml --data data.ids -o full --init-from last.weights "${large[@]}" --ep 2 --routed-headroom 1.9
has err 'layer 1: more tokens.*--routed-headroom'
[ ! -s full/metrics.jsonl ] || fail "a step that overflowed was counted"
