# shellcheck shell=bash
source "$(dirname "${BASH_SOURCE[0]}")/../ranks/common.sh"
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$work"' EXIT

# Every setting that can change does, within the first dozen steps.
recipe=(
    model.yaml --data data.ids --average-decay 0.9
    --set 'train.global_batch=[{tokens: 0, value: 4}, {tokens: 128, value: 12, ramp: linear}, {step: 6, value: 8}]'
    --set 'train.lr=[{step: 0, value: 0}, {step: 2, value: 1e-3, ramp: linear}, {step: 40, value: 1e-4, ramp: cosine}]'
    --set 'train.bias_speed=[{step: 0, value: 0.01}, {step: 9, value: 0}]'
    --set 'train.mtp_weight=[{tokens: 0, value: 0.3}, {tokens: 200, value: 0.1}]'
)

# The step of a run's newest checkpoint, or 0.
saved_step() {
    local path step=0
    for path in "$1"/checkpoints/step-*; do
        if [ -d "$path" ] && [ "${path##*-}" -gt "$step" ]; then step=${path##*-}; fi
    done
    echo "$step"
}

# equals_unbroken RUN UNBROKEN STEPS: in every bit of its state, and in its logs but for the speed.
equals_unbroken() {
    same_checkpoints "$@"
    same {"$1","$2"}"/checkpoints/step-$3/average.safetensors"
    [ "$(field "$1/metrics.jsonl" step)" = "$(seq "$3")" ] || fail "$1 does not log each step once"
    same <(sed 's/"tokens_per_s": [^,}]*//' "$1/metrics.jsonl") <(sed 's/"tokens_per_s": [^,}]*//' "$2/metrics.jsonl")
    same {"$1","$2"}/loads.jsonl
    [ -z "$(find "$1" -name '*.tmp' -type d)" ] || fail "an unfinished checkpoint was left"
}
