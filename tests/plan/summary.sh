#!/usr/bin/env bash
# What a plan reports, and that it responds to each setting as it should.
source "$(dirname "$0")/common.sh"

plan wide.yaml
cp out base.json
base=$(get .step_s)
says '.simulated and .fits and .advice == null and (.ranks | length) == 2 and .mfu > 0.1 and .mfu < 1'
says '(.tokens_per_s_per_gpu * 16 * .step_s / (128 * 4096) - 1 | fabs) < 1e-9'
says '(.gpu_hours_per_trillion_tokens * 3600 * .tokens_per_s_per_gpu / 1e12 - 1 | fabs) < 1e-9'
says 'all(.ranks[]; (.bytes | add) == .peak_bytes and all(.bytes[]; . > 0))'
says '.step_s as $s | all(.ranks[]; ((.seconds | add) / $s - 1 | fabs) < 1e-9 and all(.seconds[]; . >= 0))'
says '(.settings.stage_layers | add) == 4'
peak=$(peak)
ok dsc spec wide.yaml --json
[ "$(get .parameters)" = "$(jq .parameters base.json)" ] || fail "spec and plan count differently"

# It is the program that would run.
ok dsc ir wide.yaml --after check-comm
has out "^program .* arena $peak "
[ "$(grep -c '^ *all_reduce .*local\.terms' out)" = 2 ] || fail "a rank sums the gradient norm more than once"

for worse in --no-overlap --no-fuse --no-inline "--imbalance 1.3" "--comm-sms 2" "--recompute full" \
    "--precision bf16" "--schedule 1f1b"; do
    # shellcheck disable=SC2086
    holds "$(step_of wide.yaml $worse) > 1.01 * $base"
done
# With no pipeline to share them, 64 multiprocessors are more than the links need.
holds "$(step_of wide.yaml --pp 1 --comm-sms 100) > 1.01 * $(step_of wide.yaml --pp 1)"
holds "$(step_of wide.yaml --cluster h200) < $base"
# The same ranks, but experts across two nodes. A token crosses less if its router keeps fewer groups.
spread=(wide.yaml --pp 1 --dp 16 --ep 16)
holds "$(step_of "${spread[@]}") < $(step_of "${spread[@]}" --set 'model.layers.*.ffn.top_groups=4')"
holds "$(step_of wide.yaml --pp 1 --dp 16 --ep 8) < $(step_of "${spread[@]}")"

plan wide.yaml --memory-limit $((peak - 1))
says '.fits == false and (.advice | test("rank [01] is the fullest.*--recompute auto"))'
plan wide.yaml --memory-limit 1GiB
says '.memory_limit_bytes == 1073741824 and (.advice | test("larger --ep") and (test("recompute") | not))'
# The advice leads with what shrinks the largest part: the experts' gradients, the activations, or a vast vocabulary's.
leads_with() { plan wide.yaml --pp 1 --precision bf16 --schedule 1f1b "${@:2}" && says ".advice | test(\"help: $1;\")"; }
leads_with 'a larger --ep' --ep 1 --memory-limit 4GiB
leads_with 'a smaller --micro-batch' --micro-batch 8 --recompute full --memory-limit 6GiB
leads_with 'a larger --tp' --set model.vocab=1000000 --set 'model.layers.0.repeat=1' --memory-limit 4GiB
ok dsc plan wide.yaml --memory-limit 1GiB
has out 'DOES NOT FIT'
ok dsc plan wide.yaml --memory-limit 1GiB --format order
refused 'memory limit is 1024; dsc plan' dsc train model.yaml --data data.ids -o run --memory-limit 1KiB
ok dsc plan wide.yaml --imbalance 2
has out 'above --routed-headroom, so this is a step of the slow path, with 2 rounds'
# Rounds cost more than the same rows would in a larger buffer, and the memory does not depend on the imbalance.
plan wide.yaml --imbalance 3.5 --routed-headroom 4
roomy=$(jq .step_s out)
says '.slow_path == null'
plan wide.yaml
bytes=$(jq '.ranks[0].peak_bytes' out)
plan wide.yaml --imbalance 3.5
says ".slow_path.rounds == 4 and .step_s > $roomy and .step_s < 2 * $roomy and .ranks[0].peak_bytes == $bytes"
refused '--imbalance must be a number from 1' dsc plan wide.yaml --imbalance 0.5

ok dsc plan wide.yaml --recompute paper --explain --trace trace.json
for said in '^partition: ' '^recompute: paper' '%layer[0-9]*.attention.mixed.saved *e5m6<rows>' 'quantize: a matmul reads its operands' 'Fa&Bb' '^the critical path'; do
    has out "$said"
done
cp trace.json out
says '[.traceEvents[] | select(.ph == "X")] | ([.[].pid] | unique) == [0, 8] and ([.[].tid] | unique) == [0, 1, 2, 3]'
# Kernels of one rank never overlap, but for the rounding of their times.
says '[.traceEvents[] | select(.cat == "launch" and .pid == 0)] | sort_by(.ts) | . as $k
      | all(range(1; length); $k[.].ts > $k[. - 1].ts + $k[. - 1].dur - 0.01)'
