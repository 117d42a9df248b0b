#!/usr/bin/env bash
# Post-training with MTP: packed and alone, on several ranks, in an executable and in fp8.
source "$(dirname "$0")/../e2e/common.sh"
export OMP_NUM_THREADS=1

for i in $(seq 0 13); do
    echo "{\"prompt\": \"$((i ** 3))=\", \"answer\": \"$((i ** 5))\"}"
    echo "{\"prompt\": \"$i\", \"choices\": [\"a\", \"$((i ** 4))\"], \"answer\": 1}" >>questions.jsonl
done >pairs.jsonl
echo '{"messages": [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "hello"}]}' >>pairs.jsonl
ok dsc spec small.yaml --seq-len 32 --global-batch 16 --micro-batch 2 --balance-alpha 0 --set model.mtp.depth=1 -o model.yaml

ok dsc train model.yaml --data pairs.jsonl -o alone --dump-tensors alone.safetensors --no-pack
ok dsc eval alone --choices questions.jsonl --json
grep -o -E -e '-[0-9.]+' out >likelihoods
same_result() {
    ok "${@:1:$#-1}" --data pairs.jsonl -o "${!#}" --dump-tensors grads.safetensors
    close_tensors grads.safetensors alone.safetensors 1e-5
    for loss in loss mtp_loss; do
        holds "($(field "${!#}/metrics.jsonl" $loss | head -1) - $(field alone/metrics.jsonl $loss | head -1))^2 < 1e-11"
    done
}
same_likelihoods() {
    ok "$@" --choices questions.jsonl --json
    grep -o -E -e '-[0-9.]+' out | paste - likelihoods |
        awk 'NF != 2 || ($1 - $2)^2 > 1e-9 { bad = 1 } END { exit bad || !NR }' || fail "they differ: $*"
}
same_result dsc train model.yaml packed
same_result dsc train model.yaml --pp 2 --ep 2 ranks
same_likelihoods dsc eval alone --pp 2 --ep 2

ok dsc compile model.yaml -o plain
same_likelihoods ./plain eval alone
refused 'must be compiled with --mask-documents' ./plain train --data pairs.jsonl -o none
ok dsc compile model.yaml --mask-documents --no-generate -o masked
same_result ./masked train compiled

for i in $(seq 0 9); do echo "{\"prompt\": \"$i=\", \"answer\": \"$((i % 2))\"}"; done >parity.jsonl
ok dsc train model.yaml --data parity.jsonl --lr 0.01 --steps 100 -o parity
for command in "dsc eval parity" "dsc eval parity --ep 2" "./plain eval parity"; do
    ok $command --exact-match parity.jsonl --json
    has out '"accuracy": 1,'
done

# GRPO keeps the MTP module, and takes the passes' flags.
learn() { dsc grpo alone --data parity.jsonl --reward format --reward-format '[^a-z]*' --max-tokens 3 --steps 2 --updates 2 "$@"; }
for precision in fp32 fp8; do
    ok learn --precision $precision --dump-tensors fused.safetensors -o "fused-$precision"
    holds "$(field "fused-$precision/metrics.jsonl" grad_norm | head -1) > 0.1"
    ok learn --precision $precision --no-fuse --recompute full --dump-tensors apart.safetensors -o "apart-$precision"
    close_tensors fused.safetensors apart.safetensors 1e-4
done
ok dsc generate fused-fp32 --prompt 1 --speculate
ok dsc report fused-fp32 -o report.html
