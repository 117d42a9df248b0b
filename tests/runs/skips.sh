#!/usr/bin/env bash
# A step whose gradient is not finite or spikes is skipped, as if its batch had not been there. The arguments are flags.
source "$(dirname "$0")/common.sh"

# Token 31's embedding overflows. Token 30's is zero, so that RMSNorm makes its gradient large.
ok dsc train model.yaml --data data.ids --steps 1 -o start "$@"
cp start/checkpoints/step-1/model.safetensors weights
header=$(od -An -tu8 -N8 weights)
embedding=$(head -c $((8 + header)) weights | tail -c +9 | tr -d ' ' |
    sed 's/.*"model.embed_tokens.weight":[^}]*"data_offsets":\[\([0-9]*\).*/\1/')
{ head -c 64 /dev/zero && head -c 64 /dev/zero | tr '\0' '\177'; } |
    dd of=weights bs=1 seek=$((8 + header + embedding + 30 * 64)) conv=notrunc status=none

# Eight lines are a step's batch.
awk 'BEGIN { for (i = 0; i < 18 * 72; i++) {
    step = int(i / 72) + 1; id = (x = (x * 75 + 74) % 65537) % 30
    if (i % 9 == 2) id = step == 12 || step == 13 ? 31 : step == 15 ? 30 : id
    printf "%d%s", id, i % 9 == 8 ? "\n" : " " } }' >bad.ids
grep -v -w -E '30|31' bad.ids >good.ids
command=(train model.yaml --init-from weights --data bad.ids "$@")
skipping=("${command[@]}" --max-skipped-steps 2 --spike-factor 5)

ok dsc "${skipping[@]}" --steps 18 --save-every 1 --keep-checkpoints 0 -o whole
[ "$(grep '"skipped": 1' whole/metrics.jsonl | field - step | xargs)" = '12 13 15' ] || fail "other steps were skipped"
has err '^step 13: .* is not finite .* skipped \(2 of at most 2 in a row\)'
has err '^step 15: grad_norm is .*, and its running average .* \(1 of'
has whole/metrics.jsonl '"step": 12, .*"grad_norm": null'
has whole/checkpoints/step-11/manifest.json '"version": 1,'
has whole/checkpoints/step-12/manifest.json '"version": 2,'
ok dsc report whole -o report.html

ok dsc train model.yaml --init-from weights --data good.ids --steps 15 -o clean "$@"
for file in model optimizer; do same {whole/checkpoints/step-18,clean/checkpoints/step-15}/$file.safetensors; done

# A resumed run remembers the averages that tell a spike, and how many updates Adam has made.
cp -r whole parts
rm -r parts/checkpoints/step-1[3-8]
ok dsc "${skipping[@]}" --steps 18 -o parts
has err '^step 13: .*\(2 of'
same_checkpoints parts whole 18
same <(sed 's/"tokens_per_s": [^,}]*//' parts/metrics.jsonl) <(sed 's/"tokens_per_s": [^,}]*//' whole/metrics.jsonl)

# Past the limit the run stops. The checkpoint of a skipped step does not displace the one before.
exits 1 dsc "${command[@]}" --max-skipped-steps 1 --steps 18 --save-every 10 --keep-checkpoints 1 -o limited
[ "$(grep -c 'step 13: .* stopped before the update, having skipped 1 in a row' err)" = 1 ] || fail "not one error"
[ "$(cd limited/checkpoints && echo *)" = 'step-10 step-12' ] || fail "not the checkpoints of steps 10 and 12"
same_checkpoints limited whole 12

# So does a run that may skip nothing. The loss is as usual, so the batch is at fault and the weights are saved.
exits 1 dsc "${command[@]}" --steps 18 -o strict
has err 'step 12: grad_norm is not finite .*; the checkpoint of step 11 was saved first'
same_checkpoints strict whole 11
