#!/usr/bin/env bash
# DeepSeek-V2's router, and RoPE over halves, give the logits and experts that transformers gave.
source "$(dirname "$0")/common.sh"

for name in softmax rope_halves; do
    ok dsc eval "fixtures/$name" --target cpu --data "fixtures/$name/batch.txt" --data-format ids --seq-len 24 \
        --global-batch 2 --micro-batch 2 --dump-tensors ours.safetensors
    ok dsc diff ours.safetensors "fixtures/$name/expected.safetensors" --tolerance 2e-5
    has out 'worst of'
done
