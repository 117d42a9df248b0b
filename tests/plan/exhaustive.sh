#!/usr/bin/env bash
# On 4 GPUs, the search comes within 1% of planning every combination, with a small part of the plans.
source "$(dirname "$0")/common.sh"

# With the CPU as the target, a plan does not emit kernels to size their scratch, which the limit leaves out anyway.
problem=("$root/tests/plan/two_layers.yaml" --memory-limit "${LIMIT:-2.25GiB}" --target cpu --cluster h800)
plans_simulated() { sed -n 's/^Simulated \([0-9]*\) plans.*/\1/p' out; }

ok dsc tune "${problem[@]}" -o searched.yaml
cat out
tried=$(plans_simulated)
ok dsc tune "${problem[@]}" -o best.yaml --exhaustive
cat out
holds "5 * $tried < $(plans_simulated)"

best=$(step_of best.yaml)
plan searched.yaml
says ".fits and .step_s <= 1.01 * $best"

# The limit matters: this layout is faster, but too large.
plan "${problem[@]}" --dp 2 --tp 2 --ep 4 --micro-batch 2 --schedule dualpipev
says "(.fits | not) and 1.01 * .step_s < $best"
