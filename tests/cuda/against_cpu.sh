#!/usr/bin/env bash
# against_cpu.sh PRECISION TOLERANCE: training gives the CPU's first gradients on the GPU, and the same bits again
# from a compiled executable.
source "$(dirname "$0")/../e2e/common.sh"
model=("$root/tests/cuda/model.yaml" --precision "$1")

ok dsc train "${model[@]}" --data text.txt --target cpu -o cpu --dump-tensors cpu.safetensors
ok dsc train "${model[@]}" --data text.txt --target cuda -o gpu --dump-tensors gpu.safetensors
close_tensors gpu.safetensors cpu.safetensors "$2"
tail -n 1 out
# The last loss has passed through the optimizer.
holds "($(field gpu/metrics.jsonl loss | tail -n 1) / $(field cpu/metrics.jsonl loss | tail -n 1) - 1) ^ 2 < 1e-2 ^ 2"

ok dsc compile "${model[@]}" --target cuda --no-generate -o program
DSC_CACHE=$PWD/empty ok ./program train --data text.txt -o again
close_tensors again gpu 0
