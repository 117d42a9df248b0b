#!/usr/bin/env bash
# train and eval on prompts and answers, and eval --choices.
source "$(dirname "$0")/../e2e/common.sh"

for i in $(seq 0 39); do echo "{\"prompt\": \"$((i * i))=\", \"answer\": \"$((i % 2))\"}"; done >pairs.jsonl

# The report's defaults, whatever the spec says of pre-training.
ok dsc train small.yaml --data pairs.jsonl --global-batch 12 -o usual
has err 'SFT: 1[4-7] sequences, 2 steps an epoch'
[ "$(field usual/metrics.jsonl lr | xargs)" = '5e-6 4e-6 2e-6 1e-6' ] || fail 'the rate is no cosine over two epochs'

# An epoch takes each example once, packed or not.
once=(--data pairs.jsonl --global-batch 40 --micro-batch 4 --epochs 1 --balance-alpha 0)
ok dsc train small.yaml "${once[@]}" -o packed --dump-tensors packed.safetensors
ok dsc train small.yaml "${once[@]}" -o alone --dump-tensors alone.safetensors --no-pack
has err 'SFT: 40 sequences'
close_tensors packed.safetensors alone.safetensors 1e-5
ok dsc eval small.yaml --random-weights --data pairs.jsonl --json
has out '"tokens": 80,'
holds "($(field out loss) - $(field packed/metrics.jsonl loss))^2 < 1e-11"

# Resuming, with the file as another editor would save it.
tune=(--lr 0.01 --lr-schedule constant --val-fraction 0.1)
ok dsc train small.yaml --data pairs.jsonl "${tune[@]}" --epochs 20 -o whole
holds "$(field whole/metrics.jsonl val_loss) < 1"
{ printf '\xef\xbb\xbf' && sed 's/$/\r\n\r/' pairs.jsonl | head -c -4; } >windows.jsonl
ok dsc train small.yaml --data pairs.jsonl "${tune[@]}" --steps 3 -o parts
ok dsc train small.yaml --data windows.jsonl "${tune[@]}" --epochs 20 -o parts
same_losses whole parts
sed 's/0=", "answer": "/0", "answer": "=/' pairs.jsonl >moved.jsonl
refused 'trained otherwise' dsc train small.yaml --data moved.jsonl "${tune[@]}" --epochs 21 -o parts

# A rollback or a branch keeps the rate and the length that flags gave its run, also once that checkpoint is gone.
rates() { field "$1/metrics.jsonl" lr | xargs; }
ok dsc train small.yaml --data pairs.jsonl "${tune[@]}" --warmup-steps 4 --steps 5 --save-every 2 -o flagged
cp -r flagged back
for _ in 1 2; do ok dsc train back/checkpoints/step-2 --resume --keep-checkpoints 1 -o back; done
has err 'already finished at step 5'
same {flagged,back}/checkpoints/step-5/model.safetensors
ok dsc train flagged/checkpoints/step-4 --resume --set sft.lr=0.02 -o faster
[ "$(rates faster)" = 0.02 ] || fail "the branch did not take its own rate: $(rates faster)"
# A run that took only the weights has the defaults.
ok dsc train flagged/checkpoints/step-4 --data pairs.jsonl --lr-schedule constant --steps 1 -o anew
ok dsc train flagged/checkpoints/step-4 --data pairs.jsonl --lr-schedule constant --steps 2 --resume -o anew
[ "$(rates anew)" = '5e-6 5e-6' ] || fail "the run took another's rate: $(rates anew)"

# Only the assistant's words and their end tokens are targets.
chat() { echo "{\"messages\": [$1]}"; }
user='{"role": "user", "content": "u"}' assistant='{"role": "assistant", "content": "ab"}'
chat "$assistant" >chat.jsonl
ok dsc eval whole --data chat.jsonl --json
has out '"tokens": 3,'
chat '{"role": "system", "content": "s"}'", $user, $assistant, $user, $assistant" >chat.jsonl
refused 'chat.jsonl:1:1: this example has 49 tokens, but --seq-len 16 has room for 17' dsc eval whole --data chat.jsonl

# A choice's log-likelihood is that of its tokens alone.
cat >questions.jsonl <<'END'
{"prompt": "4=", "choices": ["x", "0", "yy"], "answer": 1}
{"prompt": "9=", "choices": ["1\u0000", "q"], "answer": "q"}
END
ok dsc eval whole --choices questions.jsonl --json
has out '^\{"accuracy": 0.5, "accuracy_per_byte": 0.5, "questions": 2, "log_likelihoods": \[\[[^]]*\], \[[^]]*\]\]\}$'
likelihood=$(sed 's/.*\], \[\([^,]*\),.*/\1/' out)
cp out by-flag
ok dsc eval --choices whole --data questions.jsonl --json
same out by-flag
echo '{"prompt": "9=", "answer": 1}' >one.jsonl
ok dsc eval whole --data one.jsonl --json
holds "(2 * $(field out loss) + $likelihood)^2 < 1e-11"

malformed() {
    while IFS='|' read -r record cause; do
        printf '%s\n' '{"prompt": "a", "choices": ["b", "c"], "answer": "b"}' "$record" >bad.jsonl
        refused "^bad.jsonl:2:[0-9]+: .*$cause" dsc "$@"
    done
}
malformed train small.yaml --data bad.jsonl -o whole --resume <<'END'
{"prompt": "a", "answer": "b"|not a JSON record
["a", "b"]|must be a JSON object
{"text": "a"}|neither "prompt" nor "messages"
{"prompt": 1, "answer": "b"}|"prompt" is not a string
{"prompt": "", "answer": "b"}|the prompt is empty
{"prompt": "a", "answer": ""}|no "answer"
{"prompt": "a", "answer": null}|"answer" is not a string
{"prompt": "0123456789", "answer": "0123456"}|18 tokens
{"messages": {}}|must be a list
{"messages": [{"role": "user"}]}|message 1 needs
{"messages": [{"role": "tool", "content": "a"}]}|the role 'tool'
{"messages": [{"role": "user", "content": "a"}]}|no message of the assistant
END
close_tensors whole parts 0
malformed eval whole --choices bad.jsonl <<'END'
{"prompt": "a", "choices": ["b"], "answer": 0}|two or more
{"prompt": "a", "choices": ["b", ""], "answer": 0}|choice 1 is empty
{"prompt": "a", "choices": ["b", "c"], "answer": 2}|index from 0 to 1
{"prompt": "a", "choices": ["b", "c"]}|index from 0 to 1
{"prompt": "0123456789", "choices": ["b", "01234567"], "answer": 0}|18 tokens
END
: >empty.jsonl
refused 'has no records' dsc train small.yaml --data empty.jsonl --data-format sft -o none
refused 'leaves no example to score' dsc train small.yaml --data one.jsonl --val-fraction 0.1 -o none
refused '--epochs is for prompts' dsc train small.yaml --data text.txt --epochs 2 -o none
[ ! -e none ] || fail 'a refusal left a folder'
