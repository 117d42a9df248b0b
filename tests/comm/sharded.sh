#!/usr/bin/env bash
# On GPUs, tp and cp over NCCL give the CPU's gradients under its routing, in bf16 and with a padded vocabulary.
source "$(dirname "$0")/../e2e/common.sh"

awk 'BEGIN { for (i = 1; i <= 2 * 9; i++) printf "%d%s", i * i % 251, i % 9 ? " " : "\n" }' >data.ids
model=("$root/tests/comm/model.yaml" --data data.ids --precision bf16 --global-batch 2 --set model.vocab=251
    --set 'model.layers.*.attention.heads=4' --set 'model.layers.*.ffn.shared=1')
ok dsc eval "${model[@]}" --target cpu --random-weights --dump-tensors routing
for target in cpu cuda; do
    ok dsc train "${model[@]}" --target $target --tp 2 --cp 2 --ep 4 --recompute paper --comm-sms 1 \
        --replay-routing routing -o $target --dump-tensors $target.dump
done
close_tensors cuda.dump cpu.dump 0.05
tail -n 1 out
lacks out '^ *[1-9].* load\.'
