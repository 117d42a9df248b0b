#!/usr/bin/env bash
# Schedules and the moving average, on one rank and on a pipeline that has an order for each size of the batch.
source "$(dirname "$0")/common.sh"

two_way=(--pp 2 --ep 2 --schedule dualpipe)
ok dsc train "${recipe[@]}" --steps 8 -o one
[ "$(field one/metrics.jsonl global_batch | xargs)" = '4 4 8 12 12 8 8 8' ] || fail "the batch is not the schedule's"
[ "$(field one/metrics.jsonl tokens | xargs)" = '32 64 128 224 320 384 448 512' ] || fail "the tokens are miscounted"
lambdas=$(for key in total_loss loss balance_loss mtp_loss; do field one/metrics.jsonl $key | xargs; done |
    awk '{ for (i = 1; i <= NF; i++) x[NR, i] = $i }
         END { for (i = 1; i <= 8; i++) printf "%.3f ", (x[1, i] - x[2, i] - x[3, i]) / x[4, i] }')
[ "$lambdas" = '0.300 0.300 0.300 0.300 0.100 0.100 0.100 0.100 ' ] || fail "lambda was $lambdas"

# The pipeline saves in the background, and another layout takes over its average in the middle of the ramp.
ok dsc train "${recipe[@]}" --steps 8 --save-every 1 --keep-checkpoints 0 -o many "${two_way[@]}"
close_metrics many one 5e-5
same {many,one}/loads.jsonl
cp -r many mixed
rm -r mixed/checkpoints/step-[4-8]
ok dsc train "${recipe[@]}" --steps 8 -o mixed
close_metrics mixed one 5e-5
for run in many mixed; do
    close_tensors {$run,one}/checkpoints/step-8/average.safetensors 1e-5
done

ok dsc eval one --data data.ids --target cpu --json
latest=$(field out loss)
ok dsc eval one --data data.ids --target cpu --json --average
holds "$(field out loss) > $latest && $(field out loss) < $(field one/metrics.jsonl loss | head -1) + 1"

ok dsc ir one "${two_way[@]}" --after check-comm -o program.ir
has program.ir '^ramp micro_batches 6$'
ok dsc opt program.ir --passes check-comm
same out program.ir
refused 'must be even.* is 1 \(where its schedule gives 4\)' dsc train "${recipe[@]}" -o odd "${two_way[@]}" --dp 4
