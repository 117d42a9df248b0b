#!/usr/bin/env bash
# What the host does for the ranks that share a micro-batch: SFT, the moving average, choices, sampling and executables.
source "$(dirname "$0")/../ranks/common.sh"

for i in $(seq 0 13); do
    echo "{\"prompt\": \"$((i ** 3))=\", \"answer\": \"$((i ** 5))\"}"
    echo "{\"prompt\": \"$i\", \"choices\": [\"a\", \"$((i ** 4))\"], \"answer\": 1}" >>questions.jsonl
done >pairs.jsonl
ok dsc spec small.yaml --seq-len 32 --global-batch 4 --micro-batch 2 --average-decay 0.9 --mask-documents \
    --set model.mtp.depth=1 --set model.vocab=259 -o model.yaml
layout=(--tp 2 --ep 4)
learn=(--data pairs.jsonl --steps 3 --save-every 1)

ok dsc train model.yaml "${learn[@]}" -o alone
ok dsc compile model.yaml "${layout[@]}" --batch 2 -o program
ok ./program train "${learn[@]}" -o split
has err '^4 ranks'
same_logs split alone 5e-5
for file in model average; do close_tensors {split,alone}/checkpoints/step-3/$file.safetensors 1e-4; done
refused '^--tp: .*fixed as 2' ./program train "${learn[@]}" -o other --tp 1

# Step 2 was saved in the background.
cp -r split resumed
rm -r resumed/checkpoints/step-3
ok ./program train "${learn[@]}" -o resumed
has err 'resuming after step 2'
same_checkpoints resumed split 3
same {resumed,split}/checkpoints/step-3/average.safetensors

likelihoods() { ok "$@" --choices questions.jsonl --json && jq '.log_likelihoods[][]' out; }
likelihoods dsc eval split >wanted
likelihoods ./program eval split >got
close_numbers got wanted 1e-5

# Five prompts leave a replica's slots idle at the end.
prompts=(--prompt 1= --prompt 27= --prompt 1000= --prompt 8 --prompt 64= --max-tokens 6 --temperature 1 --no-stop --json)
for speculates in '' --speculate; do
    ok dsc generate split "${prompts[@]}" $speculates
    mv out wanted
    ok ./program generate split "${prompts[@]}" $speculates
    same out wanted
done
ok dsc generate split "${prompts[@]}" --speculate --cp 2 --seq-len 31
same out wanted
