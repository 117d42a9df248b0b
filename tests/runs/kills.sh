#!/usr/bin/env bash
# 50 SIGKILLs never lose a published checkpoint, and the run still equals an unbroken one. Arguments give a layout.
source "$(dirname "$0")/common.sh"

recipe+=("$@")
layout=$*
command=(train "${recipe[@]}" --save-every 1 --keep-checkpoints 1 -o run)
ok dsc "${command[@]}" --steps 1
RANDOM=${SEED:-1}
mkfifo never
exec 3<>never
pause() { read -r -t "$1" -u 3 || true; }

family() {
    local child
    echo "$1"
    [ "$layout" ] || return 0
    for child in $(pgrep -P "$1"); do family "$child"; done
}

await() { until "$@"; do pause 0.001 && kill -0 $! || fail "the run ended: $(cat log)"; done; }
is_training() { pause 0.03 && [[ $(<log) == *$'\n'step\ * ]]; }
has_published() { [ ! -d "run/checkpoints/step-$before" ]; }

# The kills take turns: during the start, at any moment of training, while tensors are written, just before they are
# published, and as the checkpoint before is removed.
is_unfinished() { compgen -G "run/checkpoints/unfinished.*.tmp/${1-}" >/dev/null; }
during_a_save=0
for kill in $(seq 50); do
    turn=$((kill % 5)) before=$(saved_step run)
    : >log
    "$DSC" "${command[@]}" --steps 1000000 2>log &
    if ((turn)); then await is_training; else pause "$(printf '0.%03d' $((RANDOM % 300)))"; fi
    processes=$(family $!)
    ((!turn)) || pause "$(printf '0.%03d' $((RANDOM % 30)))"
    published=$(saved_step run)
    case $turn in
    2) await is_unfinished model.safetensors ;;
    3) await is_unfinished spec.yaml ;;
    4) await has_published && published=$((before + 1)) ;;
    esac
    for process in $processes; do kill -KILL "$process" 2>/dev/null || true; done
    exits 137 wait $! 2>/dev/null
    flock run/.lock true
    if ((turn)) && is_unfinished; then during_a_save=$((during_a_save + 1)); fi
    saved=$(saved_step run)
    ((saved >= published && saved >= before)) || fail "kill $kill left step $saved, after steps $before and $published"
done

steps=$(($(saved_step run) + 1))
echo "$during_a_save of 50 kills left a save unfinished, in $steps steps"
[ $during_a_save -ge 5 ] || fail "too few kills came during a save"
ok dsc "${command[@]}" --steps $steps --resume
ok dsc train "${recipe[@]}" --steps $steps -o unbroken
equals_unbroken run unbroken $steps
