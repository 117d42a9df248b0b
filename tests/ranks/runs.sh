#!/usr/bin/env bash
# Checkpoints, stopping, evaluation, traces and memory on many ranks.
source "$(dirname "$0")/common.sh"
source "$root/tests/comm/processes.sh"

two_way=(--pp 2 --ep 2 --schedule dualpipe)
train one --steps 4

# Loading gives every copy of a weight the same bits. So a resumed run equals an unbroken one only if that one's twins,
# tied copies and data-parallel copies had stayed equal.
copies_stay_equal() {
    rm -rf whole halves
    train whole --steps 4 --save-every 2 "$@"
    [ "$(grep -c 'metrics.jsonl are in' err)" = 1 ] && [ "$(grep -c '^target' err)" = 1 ] || fail "not one voice"
    cp -r whole halves
    rm -r halves/checkpoints/step-4
    train halves --steps 4 "$@"
    has err 'resuming after step 2'
    same_checkpoints halves whole 4
}
copies_stay_equal --pp 3 --schedule zb1p
copies_stay_equal "${two_way[@]}"

# Any layout resumes any other.
train mixed --steps 1 "${two_way[@]}" --trace trace.json
has trace.json '"traceEvents"'
train mixed --steps 2 --pp 3
train mixed --steps 3
train mixed --steps 4 --ep 4 --ranks-per-node 2
close_metrics mixed one 5e-5
close_tensors mixed one 1e-4
close_tensors {mixed,one}/checkpoints/step-4/optimizer.safetensors 1e-4
lacks out '^only in'
[ -z "$(find mixed -name '*.tmp')" ] || fail "a draft was left"

# Eleven sequences fill no layout's last step.
ok dsc eval mixed --data data.ids --target cpu --json --dump-tensors one.logits
loss=$(field out loss)
for layout in "${two_way[*]}" '--dp 4 --ep 2' '--pp 2 --schedule dualpipev'; do
    read -ra flags <<<"$layout"
    ok dsc eval mixed --data data.ids --target cpu --json --dump-tensors many.logits "${flags[@]}"
    [ "$(wc -l <out)" = 1 ] || fail "not one result"
    holds "($(field out loss) / $loss - 1) ^ 2 < 5e-6 ^ 2"
    close_tensors many.logits one.logits 2e-5
    lacks out '^only in'
done

# Kernels' scratch is outside the plan, so the model must be large beside that.
ok dsc train model.yaml --data data.ids -o large --steps 1 --set 'model.layers.*.ffn.width=4096' "${two_way[@]}"
holds "$(sed -n 's/.*within \(.*\)% of the plan/\1/p' err) < 2"

await_a_step() {
    until [ -s "$1/metrics.jsonl" ]; do
        kill -0 "$parent" || fail "the run ended: $(cat "$1.err")"
        sleep 0.1
    done
}

# A signal to the first process stops all ranks after the same step, and a second run cannot take the folder.
"$DSC" train model.yaml --data data.ids -o stopped --steps 1000000 "${two_way[@]}" 2>stopped.err &
parent=$!
await_a_step stopped
status=0
dsc train model.yaml --data data.ids -o stopped --steps 1000000 "${two_way[@]}" >out 2>second.err || status=$?
kill -TERM $parent
exits 75 wait $parent
[ $status = 2 ] || fail "a second run gave status $status"
has second.err 'another run is using this folder'
steps=$(wc -l <stopped/metrics.jsonl)
[ "$(grep -c "stopped after step $steps;" stopped.err)" = 1 ] && [ -d "stopped/checkpoints/step-$steps" ] ||
    fail "the stop was not saved: $(cat stopped.err)"

# A rank that is killed ends the others. The ranks are the children of mpirun.
"$DSC" train model.yaml --data data.ids -o killed --steps 1000000 "${two_way[@]}" 2>killed.err &
parent=$!
await_a_step killed
read -ra ranks <<<"$(children "$(children $parent)")"
for pid in "${ranks[@]}"; do ! grep -qzx OMPI_COMM_WORLD_RANK=2 "/proc/$pid/environ" || kill -KILL "$pid"; done
exits 1 wait $parent
has killed.err '^rank 2 has died; rank [013] was in [[:alpha:]]'
[ ${#ranks[@]} = 4 ] || fail "not four ranks"
all_end "${ranks[@]}"

exits 1 dsc train model.yaml --data data.ids -o diverged "${two_way[@]}" --lr 1e30
[ "$(grep -c 'is not finite' err)" = 1 ] || fail "not one error"

# The launcher's size sets dp.
launch() { mpirun --allow-run-as-root --oversubscribe -n "$1" "$DSC" "${@:2}"; }
ok launch 4 train model.yaml --data data.ids -o launched --dump-tensors launched.dump --steps 4 --pp 2
same_result launched one
refused 'the launcher started 3 ranks, but pp 2 x dp 2 is 4' launch 3 train model.yaml --data data.ids -o new --pp 2 --dp 2
[ "$(grep -c 'nearest layout' err)" = 1 ] && [ ! -e new ] || fail "not one refusal"
