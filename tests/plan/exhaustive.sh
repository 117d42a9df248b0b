#!/usr/bin/env bash
# On 16 GPUs, the search comes within 1% of planning every combination.
source "$(dirname "$0")/common.sh"

# With the CPU as the target, a plan does not emit kernels to size their scratch, which the limit leaves out anyway.
problem=(wide.yaml --global-batch 32 --schedule 1f1b --recompute full --memory-limit "${LIMIT:-4GiB}"
    --target cpu --cluster h800)
ok dsc tune "${problem[@]}" -o searched.yaml
cat out
ok dsc tune "${problem[@]}" -o best.yaml --exhaustive
cat out
holds "$(step_of searched.yaml) <= 1.01 * $(step_of best.yaml)"
