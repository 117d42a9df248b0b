#!/usr/bin/env bash
# DeepSeek-V3's two YaRN stages fit 2048 GPUs, beside NCCL's buffers.
source "$(dirname "$0")/common.sh"

for length in 32k 128k; do
    plan models/deepseek-v3-$length.yaml
    says '.fits and .reserved_bytes.nccl > 0 and .mfu > 0.3 and (.settings | .pp * .dp * .cp * .tp) == 2048'
    echo "$length: $(get '"\(.step_s) s a step, MFU \(.mfu)"')"
done
