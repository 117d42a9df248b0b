#!/usr/bin/env bash
# On GPUs, FP8 with DualPipe, both hops to the experts and recomputation gives the CPU's gradients under its routing.
source "$(dirname "$0")/../e2e/common.sh"

awk 'BEGIN { for (i = 1; i <= 8 * 9; i++) printf "%d%s", i * i % 251, i % 9 ? " " : "\n" }' >data.ids
model=("$root/tests/comm/model.yaml" --data data.ids --precision fp8 --global-batch 8)
ok dsc eval "${model[@]}" --target cpu --random-weights --dump-tensors routing
for target in cpu cuda; do
    ok dsc train "${model[@]}" --target $target --pp 2 --ep 4 --ranks-per-node 2 --schedule dualpipe --recompute paper \
        --comm-sms 1 --replay-routing routing -o $target --dump-tensors $target.dump
done
close_tensors cuda.dump cpu.dump 0.05
tail -n 1 out
lacks out '^ *[1-9].* load\.'
