#!/usr/bin/env bash
# What a run knows of its data: paths in the spec, a loss for each validation file, a length in tokens, and old runs.
source "$(dirname "$0")/../e2e/common.sh"
cp "$root/tests/data/tiny.yaml" .
train() { dsc train "$@" --target cpu; }
steps() { wc -l <"$1/metrics.jsonl"; }
sed 's/.*/{"text": "&"}/' text.txt >records.jsonl
mkdir -p project/{web/en,wiki,code}
gzip <records.jsonl >project/web/en/0.json.gz
head -9 text.txt >project/wiki/val.txt
seq 99 >project/code/val.txt
seq 50 | zstd >'project/"odd".txt.zst'

{ cat tiny.yaml && cat <<'END'; } >project/model.yaml
data:
  paths: [web, ../text.txt]
  weights: [1, 3]
  val_paths: [wiki/val.txt, code/val.txt, '"odd".txt.zst']
END
ok train tiny.yaml --data records.jsonl text.txt --data-weights 1,3 --steps 6 -o plain
ok train project/model.yaml -o run
mkdir away
(cd away && ok train ../run --steps 6 -o ../run)
same_losses plain run
for name in wiki/val.txt code/val.txt '"odd".txt.zst'; do
    ok dsc eval run --data "project/$name" --target cpu --json
    holds "($(field out loss) - $(tail -1 run/metrics.jsonl | jq --arg key "val_loss/$name" '.[$key]')) ^ 2 < 1e-10"
done
ok dsc eval run --target cpu --json
holds "($(field out loss) - $(field run/metrics.jsonl val_loss | tail -1)) ^ 2 < 1e-10"
# What a run recorded says nothing about other data.
ok train run --data - --steps 1 -o tuned <records.jsonl
lacks tuned/metrics.jsonl val_loss
refused 'needs --data' train tuned -o tuned
refused '^-: every rank reads this' train tiny.yaml --data - --dp 2 -o ranks <records.jsonl

ok dsc compile project/model.yaml --target cpu --no-generate -o program
(cd away && ok ../program train --tokens 190 -o compiled)
same_losses plain away/compiled

ok train tiny.yaml --data text.txt --tokens 0.129K -o short
holds "$(steps short) == 5"
ok train short --steps 6 -o short
holds "$(steps short) == 6"
ok train tiny.yaml --data text.txt --tokens 200 -o ramp --set 'train.global_batch=[{step: 0, value: 1}, {tokens: 40, value: 4}]'
[ "$(field ramp/metrics.jsonl tokens | xargs)" = '16 32 48 112 176 240' ] || fail "not the fewest steps"
refused 'not both' train tiny.yaml --data text.txt --tokens 1M --steps 1 -o both

# Examples that cannot be learned leave nothing behind.
for i in $(seq 6); do echo "{\"prompt\": \"$i+1=\", \"answer\": \"$((i + 1))\", \"score\": NaN}"; done >sums.jsonl
{ echo '{"prompt": "cut' && cat sums.jsonl && echo '{"prompt": "1", "answer": "far too long for a sequence"}'; } | zstd >sums
ok train tiny.yaml --data sums.jsonl --steps 3 -o clean
ok train tiny.yaml --data sums --skip-bad-records --tokens 96 --val-data sums sums.jsonl -o skipped
has err '^sums: skipped 2 bad records'
same_losses clean skipped
[ "$(tail -1 skipped/metrics.jsonl | jq '."val_loss/sums" > 0 and ."val_loss/sums" == ."val_loss/sums.jsonl"')" = true ] ||
    fail "equal files have other losses"
cat sums.jsonl | refused 'data-format sft' train tiny.yaml --data - -o piped

# GRPO reads its problems alike, and one with no answer to match is a bad record.
mkdir -p problems/part
{ cat sums.jsonl && echo '{"prompt": "2+2="}'; } | gzip >problems/part/0.json.gz
learn=(dsc grpo --max-tokens 2 --prompts-per-step 2 --group-size 2 --target cpu)
refused '^problems/part/0.json.gz:7:1: .*no "answer"' "${learn[@]}" clean --data problems -o rl

# dsc 0.1.0 wrote old_run in 2 steps on this folder, of which it read only the two .txt files, both as text.
mkdir -p corpus/more
cp text.txt corpus/a.txt && cp records.jsonl corpus/b.txt
gzip <records.jsonl >corpus/c.jsonl.gz && cp text.txt corpus/more/
cp -r "$root/tests/data/old_run" old && cp -r old changed
ok train old/checkpoints/step-2 --resume --data corpus --steps 3 -o branch
has err '^corpus/more: passed over: the run began before'
ok train tiny.yaml --data corpus --steps 4 -o old
has err '^corpus/more: passed over: the run began before'
has err '^corpus/c.jsonl.gz: passed over'
has err 'corpus/b.txt looks like JSONL'
ok train old --steps 5 -o old --val-data corpus/c.jsonl.gz
ok train old --steps 6 -o old --val-data corpus
ok train tiny.yaml --data corpus/{a,b}.txt --val-data corpus/{a,b}.txt --data-format text --steps 6 -o new
holds "($(field old/metrics.jsonl val_loss | tail -1) - $(field new/metrics.jsonl val_loss)) ^ 2 < 1e-9"
close_numbers <(field old/metrics.jsonl loss) <(field new/metrics.jsonl loss) 1e-5 || fail "the old run read other data"
rm corpus/b.txt
refused 'the data .* has changed' train tiny.yaml --data corpus --steps 4 -o changed
ok train tiny.yaml --data corpus --steps 4 -o changed --resume
lacks err 'passed over'
