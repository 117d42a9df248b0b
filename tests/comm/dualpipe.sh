#!/usr/bin/env bash
# DualPipe with ep 2 over NCCL gives the gradients and the losses of one rank.
source "$(dirname "$0")/../e2e/common.sh"

# NCCL lets ranks share a card if each seems to be on a machine of its own.
export NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
four_ranks() {
    mpirun -n 4 --oversubscribe --bind-to none --mca plm isolated --mca pml ob1 --mca btl self,vader \
        sh -c 'NCCL_HOSTID=rank$OMPI_COMM_WORLD_RANK exec "$@"' sh "$DSC" "$@"
}

train=(train "$root/tests/comm/model.yaml" --data text.txt --precision fp32)
ok dsc "${train[@]}" --target cuda -o one --dump-tensors one.safetensors
dualpipe=("${train[@]}" --target cuda --pp 2 --ep 2 --schedule dualpipe --comm-sms 1)
ok four_ranks "${dualpipe[@]}" -o four --dump-tensors four.safetensors
close_tensors four.safetensors one.safetensors 1e-4
tail -n 1 out
holds "($(field four/metrics.jsonl loss | tail -n 1) / $(field one/metrics.jsonl loss | tail -n 1) - 1) ^ 2 < 1e-5 ^ 2"

# A trace turns CUDA graphs off, so it has a run of its own.
ok four_ranks "${dualpipe[@]}" -o traced --trace trace.json
close_numbers <(field traced/metrics.jsonl loss) <(field one/metrics.jsonl loss) 1e-5 || fail "a trace changes the loss"
has trace.json '"name": "F.&B."'
