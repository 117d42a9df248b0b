#!/usr/bin/env bash
# What a plan leaves to CUDA, NCCL and kernels' scratch: memory and multiprocessors.
source "$(dirname "$0")/common.sh"

nccl_mib() { plan wide.yaml "$@" && get '.reserved_bytes.nccl / 1048576'; }

plan wide.yaml
has err '^--comm-sms 20 is rounded down to 16, .* up to 12 multiprocessors'
says '.settings.comm_sms == 16 and .nccl_sms == {taken: 12, pipeline: 4, expert: 8, data: 8}'
says '.reserved_bytes | .total == .context + .nccl + .scratch'
says '.memory_limit_bytes + .reserved_bytes.total == 81000 * 1048576'
holds "$(get .step_s) == $(step_of wide.yaml --comm-sms 16)"
lacks err comm-sms
plan wide.yaml --comm-sms 1
has err 'one multiprocessor each'
says '.nccl_sms.taken == 2'
plan wide.yaml --comm-sms 0
says '.nccl_sms.taken == 64'

# The data stream has no share of its own, so no plan may count on its running beside the others.
for schedule in dualpipe zb1p; do
    ok dsc plan wide.yaml --schedule $schedule --global-batch 32 --trace trace.json
    jq -e '[.traceEvents[] | select(.ph == "X" and .pid == 0) | {tid, ts, stop: (.ts + .dur - 0.01)}]
        | map(select(.tid == 3)) as $data | map(select(.tid == 1 or .tid == 2)) as $others
        | ($data | length) > 0 and all($data[]; . as $d | all($others[]; .stop <= $d.ts or $d.stop <= .ts))' \
        trace.json >/dev/null || fail "the data stream overlaps another under $schedule"
done

# The scratch is that of the attention gradient's workspace, as the compiler emits it.
ok dsc ir wide.yaml --arch sm_90a --format source --set model.layers.0.repeat=2 --comm-sms 20
has err 'rounded down to 16'
emitted=$(sed -n 's/^#define DSC_WORKSPACE_BYTES \([0-9]*\).*/\1/p' out | sort -n | tail -n 1)
plan wide.yaml --pp 1 --dp 1 --ep 1
says ".reserved_bytes.scratch == $emitted and .reserved_bytes.nccl == 0 and .nccl_sms.taken == 0"

# In one node, an all-to-all has 7 peers and a ring for its counts. `data` has a ring and a tree, which `all` shares.
holds "$(nccl_mib --pp 1 --dp 8 --ep 8 --comm-sms 32) == 2 * 64 + 12 * 32 * (8 + 3)"
holds "$(nccl_mib --pp 1 --dp 8 --ep 8 --comm-sms 8) == 2 * 64 + 12 * 8 * (8 + 3)"
# With ep 1 there is no all-to-all, and the experts' gradients share that communicator too.
holds "$(nccl_mib --pp 1 --dp 8 --ep 1 --comm-sms 8) == 64 + 12 * 8 * 3"
# The hop between two nodes adds a ring over the network, and the buffers that its sends share.
holds "$(nccl_mib --pp 1 --dp 16 --ep 16 --comm-sms 8) == 3 * 64 + 12 * 8 * (8 + 3 + 1) + 8 * 20"
# In a pipeline `all` has a communicator of its own, whose small sums get 2 channels.
holds "$(nccl_mib --pp 4 --dp 1 --ep 1 --schedule 1f1b --comm-sms 8) == 2 * 64 + 12 * (8 * 2 + 2 * 3)"

# A cluster file's `reserved` is a floor.
{ cat models/clusters/h800.yaml && echo 'reserved: 3GiB'; } >floor.yaml
plan wide.yaml --cluster floor.yaml --pp 1 --dp 1 --ep 1
says '.reserved_bytes.total == 3 * pow(2; 30)'
plan wide.yaml --cluster floor.yaml --pp 1 --dp 8 --comm-sms 32
says '.reserved_bytes.total > 5 * pow(2; 30)'

# plan, --recompute auto and the compiler hold to one limit.
plan wide.yaml --recompute none
sed "s/^memory: .*/memory: $(($(peak) + $(get .reserved_bytes.total) - 1))/" models/clusters/h800.yaml >tight.yaml
plan wide.yaml --recompute none --cluster tight.yaml
says '.fits == false and (.advice | test("1 B over.*smaller --comm-sms"))'
refused "memory limit is $(get .memory_limit_bytes);" dsc compile wide.yaml --recompute none --cluster tight.yaml \
    --target cuda --arch sm_90a -o program
plan wide.yaml --recompute auto --cluster tight.yaml
says '.fits and .settings.recompute != "none"'
