#!/usr/bin/env bash
# Whatever stops a run while its state is sound, it saves first, and then resumes bit for bit. The arguments are a layout.
source "$(dirname "$0")/common.sh"
source "$root/tests/comm/processes.sh"

for name in one two held; do tr -cd 'a-z' <text.txt | sed 's/./&-/g' | tr 'a-z-' '\1-\32\0' >$name.u16; done
command=(train model.yaml --data one.u16 two.u16 --data-format u16 --average-decay 0.9 --save-every 0 "$@")
endless=("${command[@]}" --steps 1000000 -o run)
logged() { if [ -e run/metrics.jsonl ]; then wc -l <run/metrics.jsonl; else echo 0; fi; }

# start COMMAND...: returns once the run has logged two more steps.
start() {
    local goal=$(($(logged) + 2))
    "$@" 2>log &
    until [ "$(logged)" -ge $goal ]; do
        kill -0 $! || fail "the run ended: $(cat log)"
        sleep 0.01
    done
}

# ends STATUS PATTERN: with that message, once, and with every logged step saved.
ends() {
    exits "$1" wait $!
    [ "$(grep -c -E -e "$2" log)" = 1 ] || fail "not one '$2': $(cat log)"
    [ "$(saved_step run)" = "$(logged)" ] || fail "step $(logged) was not saved: $(cat log)"
}

# On several ranks, the first process passes a signal on. SIGUSR2 goes to one rank alone.
for signal in HUP USR2 XCPU; do
    start env --default-signal=HUP "$DSC" "${endless[@]}"
    target=$!
    [ $# = 0 ] || [ $signal != USR2 ] || target=$(children "$(children $!)" | tr ' ' '\n' | tail -n 1)
    kill -$signal "$target"
    ends 75 'stopped after step [0-9]+; the same command resumes'
done

# Slurm and systemd signal every process of a job. mpirun must leave the ranks the time that a real step takes.
if [ $# != 0 ]; then
    start "$DSC" "${endless[@]}"
    mpirun=$(children $!)
    kill -TERM "$mpirun" && kill -HUP "$mpirun"
    sleep 3
    is_alive "$mpirun" || fail "mpirun ended the ranks"
    kill -TERM $! "$mpirun" $(children "$mpirun")
    ends 75 'stopped after step [0-9]+; the same command resumes'
fi

start "$DSC" "${endless[@]}"
mv two.u16 away
ends 2 'two.u16: .*; the checkpoint of step [0-9]+ was saved first'
mv away two.u16

start "$DSC" "${endless[@]}" --val-data held.u16 --val-every 3
rm held.u16
ends 2 'held.u16: .*; the checkpoint of step [0-9]+ was saved first'

start nohup "$DSC" "${endless[@]}" >/dev/null
kill -HUP $!
goal=$(($(logged) + 20))
until [ "$(logged)" -ge $goal ]; do kill -0 $! || fail "SIGHUP ended a run under nohup"; done
kill $!
ends 75 'stopped after step'

# The console's reader leaves. Each validation writes to it.
before=$(logged)
closed_console() { dsc "${endless[@]}" --val-data one.u16 --val-every 1 2>&1 | sed -n '/validation/q'; }
exits 75 closed_console
[ "$(saved_step run)" = "$(logged)" ] && [ "$(logged)" -gt "$before" ] || fail "a closed console lost steps"

steps=$(($(logged) + 2))
ok dsc "${command[@]}" --steps $steps --resume -o run
ok dsc "${command[@]}" --steps $steps -o unbroken
same_checkpoints run unbroken $steps
same {run,unbroken}/checkpoints/step-$steps/average.safetensors
same_losses run unbroken

# A log reaches the limit on a file's size, which the checkpoint's files stay under. Only rank 0 writes logs.
limit=$((16 << 20))
ok dsc "${command[@]}" --steps 1 -o limited
padding=$((limit - $(wc -c <limited/metrics.jsonl) - 500))
{ head -c $padding /dev/zero | tr '\0' ' ' && cat limited/metrics.jsonl; } >padded && mv padded limited/metrics.jsonl
exits 1 prlimit --fsize=$limit "$DSC" "${command[@]}" --steps $steps -o limited
has err "cannot write limited/metrics.jsonl: File too large; the checkpoint of step $(saved_step limited) was saved first"
[ "$(saved_step limited)" = $(($(wc -l <limited/metrics.jsonl) + 1)) ] || fail "the step without a line was not saved"
ok dsc "${command[@]}" --steps $steps -o limited
same_checkpoints limited unbroken $steps
