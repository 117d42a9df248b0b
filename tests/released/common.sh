# shellcheck shell=bash
# What write.sh asks of the released dsc, and check.sh of today's. Both work on the files in ./stored.
source "$(dirname "${BASH_SOURCE[0]}")/../e2e/common.sh"

# run_ir NAME FLAG...: the tensors of stored/NAME.ir on seeded inputs, in NAME.safetensors.
run_ir() { ok dsc opt "stored/$1.ir" --run --dump-tensors "$1.safetensors" "${@:2}"; }
run_graph() { run_ir graph --target cpu --precision fp32 --passes autodiff,quantize,simplify,fuse; }

# The run has done 2 steps. It goes on to 4 in ./resumed.
resume() {
    cp -r stored/run resumed
    ok dsc train stored/spec.yaml --data stored/shards --steps 4 -o resumed
}

# Figures that no later release may change, in figures.json. A simulated time is one only where the costs are given.
figures() {
    ok dsc plan stored/spec.yaml --cluster stored/cluster.yaml --target cuda --json
    jq '{parameters, memory_limit_bytes, cluster: .settings.cluster}' out >plan.json
    ok dsc plan stored/spec.yaml --schedule stored/order.txt --micro-batch 1 --costs 1,2,1,3 --json
    jq -s '.[0] + (.[1] | {step_s, idle_s: [.ranks[].idle_s]})' plan.json out >figures.json
    lacks figures.json null
}
