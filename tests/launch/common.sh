# shellcheck shell=bash
source "$(dirname "${BASH_SOURCE[0]}")/../e2e/common.sh"
source "$root/tests/comm/processes.sh"
cp "$root/tests/launch/model.yaml" .
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
train=(train model.yaml --data text.txt)

skip() {
    echo "skipped: $*"
    exit 77
}

# eventually SECONDS COMMAND...: waits until that succeeds.
eventually() {
    local end=$((SECONDS + $1))
    until "${@:2}"; do
        [ $SECONDS -lt $end ] || fail "not within $1 s: ${*:2}"
        sleep 0.1
    done
}

steps_of() { if [ -e "$1/metrics.jsonl" ]; then wc -l <"$1/metrics.jsonl"; else echo 0; fi; }
is_past_step() { [ "$(steps_of "$1")" -gt "$2" ]; }
same_weights() { same {"$1","$2"}/checkpoints/step-*3/model.safetensors; }

# pair WORD... : WORD...: two ranks on this machine, each with its own command.
pair() {
    local word words=()
    for word; do if [ "$word" = : ]; then words+=(: -n 1); else words+=("$word"); fi; done
    timeout 300 mpirun --oversubscribe --bind-to none --mca plm isolated --mca pml ob1 --mca btl self,vader \
        -n 1 "${words[@]}"
}
