#!/usr/bin/env bash
# Going back to a checkpoint, branching from one, and which checkpoints stay. The arguments are a layout.
source "$(dirname "$0")/common.sh"

recipe+=("$@")
kept() { find "$1" -maxdepth 1 -name 'step-*' | sed 's/.*step-//' | sort -n | xargs; }
keeps() { [ "$(kept "$1")" = "$2" ] || fail "$1 has the steps $(kept "$1"), not $2"; }
from() { dsc train "$1" --data data.ids --resume "${@:2}"; }

ok dsc train "${recipe[@]}" --steps 8 --save-every 2 --keep-checkpoints 0 -o run
cp -r run unbroken

# A branch goes on as its run did, once. It outlives the checkpoint that it came from.
cp -r run parent
ok from parent/checkpoints/step-4 --steps 6 -o branch
has err 'branching from parent/checkpoints/step-4$'
rm -r parent
ok from parent/checkpoints/step-4 --steps 8 -o branch
has err 'resuming after step 6'
same_checkpoints branch unbroken 8
same {branch,unbroken}/checkpoints/step-8/average.safetensors
[ "$(field branch/metrics.jsonl step)" = "$(seq 5 8)" ] || fail "the branch does not log its own steps once"

# Two batches are the sequences that steps 3 and 4 read, as the batch ramps. They do not count as tokens.
skip=$(($(field unbroken/checkpoints/step-4/manifest.json sequences) - $(field unbroken/checkpoints/step-2/manifest.json sequences)))
ok from run/checkpoints/step-2 --skip-batches 2 --steps 8 -o skipped
has skipped/checkpoints/step-8/manifest.json "\"skipped_sequences\": $skip,"
same <(field skipped/metrics.jsonl tokens) <(field unbroken/metrics.jsonl tokens | tail -n 6)

# A rollback sets the later checkpoints aside, and goes on as that branch did, in however many starts.
back() { from run/checkpoints/step-2 --skip-batches 2 --keep-checkpoints 1 -o run "$@"; }
ok back --steps 2
keeps run/checkpoints 2
keeps run/rolled-back/1 '4 6 8'
same {run/rolled-back/1,unbroken}/metrics.jsonl
ok dsc train "${recipe[@]}" --steps 3 --save-every 2 --resume -o run
ok back --steps 5
has err 'already gone back to step 2'
keeps run/checkpoints 5
ok back --steps 8
has err 'resuming after step 5'
same_checkpoints run skipped 8
[ "$(field run/metrics.jsonl step)" = "$(seq 8)" ] || fail "the run does not log each step once"
[ "$(ls run/rolled-back)" = 1 ] || fail "the run went back twice"
[ $# = 0 ] || exit 0

refused 'no checkpoint of this name' back --steps 9 --skip-batches 3
refused 'needs --resume' dsc train unbroken/checkpoints/step-2 --data data.ids --skip-batches 1 -o new
ok dsc train unbroken/checkpoints/step-2 --data data.ids -o unbroken
has err '^warning: unbroken resumes from its newest checkpoint; give --resume to go back'
ok dsc train unbroken/checkpoints/step-8/ --data data.ids -o unbroken
lacks err warning
refused 'takes an integer' from unbroken/checkpoints/step-2 --skip-batches -1 -o new
refused 'already taken 6 steps' from unbroken/checkpoints/step-6 --steps 5 -o new
[ ! -e new ] || fail "a refusal left a folder"

# Skipped data is never read: the run equals one whose file lacks those lines.
for _ in 1 2 3 4; do cat data.ids; done >long.ids
sed 9,24d long.ids >short.ids
ok dsc train model.yaml --data long.ids --steps 1 -o long
ok dsc train long/checkpoints/step-1 --data long.ids --steps 3 --resume --skip-batches 2 -o long
ok dsc train model.yaml --data short.ids --steps 3 -o short
same_checkpoints long short 3

# A damaged newest checkpoint does not stand in the way, and a damaged named one changes nothing.
cp -r unbroken damaged
printf 'rot!' | dd of=damaged/checkpoints/step-4/model.safetensors bs=1 seek=30000 conv=notrunc status=none
refused 'damaged' from damaged/checkpoints/step-4 -o damaged
keeps damaged/checkpoints '2 4 6 8'
same {damaged,unbroken}/metrics.jsonl
echo >damaged/checkpoints/step-8/manifest.json
ok from damaged/checkpoints/step-6 -o damaged
equals_unbroken damaged unbroken 8

# A cooldown takes its own schedule. Another schedule is another branch, and a run stands for its newest checkpoint.
cool() { from unbroken --steps 10 --set "train.lr=[{step: 0, value: $1}, {step: 8, value: $1}, {step: 10, value: 0, ramp: linear}]" -o cool; }
ok cool 0.25
[ "$(field cool/metrics.jsonl lr | xargs)" = '0.125 0' ] || fail "not the cooldown's rates"
ok cool 0.25
has err 'already finished at step 10'
ok from unbroken/checkpoints/step-8 --steps 9 --lr 0.5 --lr-schedule constant -o cool
[ "$(field cool/metrics.jsonl lr | xargs)" = 0.5 ] || fail "the second branch did not start anew"
keeps cool/rolled-back/2 '8 10'

# A run that took only a checkpoint's weights resumes from its own.
ok dsc train unbroken/checkpoints/step-8 --data data.ids --steps 1 -o tuned
ok from unbroken/checkpoints/step-8 --steps 2 -o tuned
has err 'does not branch from'
keeps tuned/checkpoints '1 2'

# Milestones stay, by the flag or by hand, even for a command without the flag.
ok dsc train model.yaml --data data.ids --steps 7 --keep-every 3 --keep-checkpoints 1 -o kept
touch kept/checkpoints/step-7/keep
ok dsc train model.yaml --data data.ids --steps 10 --save-every 1 --keep-checkpoints 1 -o kept
keeps kept/checkpoints '3 6 7 10'
lacks err warning

# Checkpoints with a diverged loss displace only one another. The update of step 5 does the damage.
wild=(model.yaml --data data.ids --save-every 2 --keep-checkpoints 1 --set 'train.lr=[{step: 0, value: 1e-3}, {step: 5, value: 1}]')
ok dsc train "${wild[@]}" --steps 8 -o wild
has err 'warning: step [6-8]: the running average of the loss has risen'
ok dsc train "${wild[@]}" --steps 12 -o wild
keeps wild/checkpoints '4 12'

cosine=(train model.yaml --data data.ids --lr-schedule cosine -o cosine)
ok dsc "${cosine[@]}" --steps 3
ok dsc "${cosine[@]}" --steps 5
has err '^warning: --steps was 3 and is now 5, which moves the learning rate at step 3 from 0.0001 to 0.00055'
ok from kept/checkpoints/step-7 --steps 12 --lr-schedule cosine -o decayed
lacks err 'moves the learning rate'
has err '^  train.lr_schedule was constant and is now cosine$'
