#!/usr/bin/env bash
# Seeded combinations of layout, schedule, recomputation, fusion and overlap give the same result, in the precision $1.
# SEED and CASES draw others.
source "$(dirname "$0")/common.sh"

precision=$1
state=$((${SEED:-1} * 1000 + ${precision//[a-z]/}))
# Sets $picked to one of the arguments.
pick() {
    state=$(((state * 1103515245 + 12345) % 2147483648))
    shift $((state / 65536 % $#))
    picked=$1
}

run() {
    echo "$precision ${*:2}"
    train "$1" --precision "$precision" "${@:2}"
}

run ep1
if [ "$precision" != fp32 ]; then
    ok dsc eval model.yaml --random-weights --data data.ids --precision "$precision" --dump-tensors routing
fi

# Below fp32, rows are rounded on their way between ranks. So each way to share out the experts is a reference of its
# own, and is held to one rank's result only loosely, with that rank's routing.
declare -A sharing=([ep1]='' [ep2]='--ep 2' [ep4]='--ep 4 --ranks-per-node 2') loosely=([bf16]=0.05 [fp8]=0.3)
check() {
    local experts=$1
    read -ra flags <<<"${sharing[$experts]}"
    rm -rf case
    run case "${flags[@]}" "${@:2}"
    if [ "$precision" = fp32 ]; then
        same_result case ep1
        return
    fi
    if [ ! -e "$experts" ]; then
        run "$experts" "${flags[@]}" --steps 1
        run "replayed_$experts" "${flags[@]}" --steps 1 --replay-routing routing
        close_tensors "replayed_$experts.dump" ep1.dump "${loosely[$precision]}"
        lacks out '^ *[1-9].* load\.'
    fi
    same_gradients case "$experts" 1e-4
}

for ((drawn = 0; drawn < ${CASES:-10};)); do
    pick 1f1b zb1p dualpipe dualpipe dualpipev && schedule=$picked
    case $schedule in
    dualpipe) pick 2 2 4 ;;
    dualpipev) pick 1 2 ;;
    *) pick 1 2 3 4 ;;
    esac
    pp=$picked
    pick 1 2 2 4 && ep=$picked
    pick 1 1 2 && dp=$((ep * picked))
    pick none paper full && options=(--recompute "$picked")
    pick true true false && options+=(--set "compile.fuse=$picked")
    pick true true false && options+=(--set "compile.overlap=$picked")
    ((pp * dp <= 6)) || continue
    check "ep$ep" --pp "$pp" --dp "$dp" --schedule "$schedule" "${options[@]}"
    drawn=$((drawn + 1))
done

# Everything at once: FP8, MTP, DualPipe, both hops to the experts, overlap, fusion and recomputation.
if [ "$precision" = fp8 ]; then check ep4 --pp 2 --schedule dualpipe --recompute paper; fi
