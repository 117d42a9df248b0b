# shellcheck shell=bash
# What the seeded tests of combinations share. $1 is the precision.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

precision=$1
state=$((${SEED:-1} * 1000 + ${precision//[a-z]/}))
# Sets $picked to one of the arguments.
pick() {
    state=$(((state * 1103515245 + 12345) % 2147483648))
    shift $((state / 65536 % $#))
    picked=$1
}

# Five examples of unequal lengths leave padding within sequences, and three whole sequences of it in each batch.
printf '{"prompt": "%s", "answer": "%s"}\n' ab cd e f g hij klm n op q >padded.jsonl

# choose_model ROUTER full|padded MTP_DEPTH
choose_model() {
    model=$1-$2-mtp$3
    data=data.ids
    model_flags=(--precision "$precision" --set "model.layers.*.ffn.router=$1" --set "model.mtp.depth=$3")
    [ "$2" = full ] || data=padded.jsonl model_flags+=(--set model.vocab=320 --no-pack --steps 3 --lr 1e-3)
}

run() {
    echo "$precision $model ${*:2}"
    train "$1" "${model_flags[@]}" "${@:2}"
}

# Below fp32, rows are rounded on their way between ranks. So each way to share out a layer is a reference of its
# own, and is held to one rank's result only loosely, with that rank's routing. Only step 1 is compared there, since
# an update's last bits can change a later rounding, and with it the routing.
declare -A sharing=([ep1]='' [ep2]='--ep 2' [ep4]='--ep 4 --ranks-per-node 2') loosely=([bf16]=0.05 [fp8]=0.3)
check() {
    local one_rank=$model-ep1 reference=$model-$1
    read -ra flags <<<"${sharing[$1]}"
    [ -e "$one_rank" ] || run "$one_rank"
    rm -rf case
    run case "${flags[@]}" "${@:2}"
    if [ "$precision" = fp32 ]; then
        same_result case "$one_rank"
        return
    fi
    if [ ! -e "$reference" ]; then
        run "$reference" "${flags[@]}"
        [ "$data" != data.ids ] || check_replayed "$reference" "$one_rank" "${flags[@]}"
    fi
    same_gradients case "$reference" 1e-4
    same_logs case "$reference" 1e-4 1
}

# Replaying takes lines of ids, which have no padding.
check_replayed() {
    ok dsc eval model.yaml --random-weights --data data.ids "${model_flags[@]}" --dump-tensors routing
    run "replayed-$1" "${@:3}" --steps 1 --replay-routing routing
    close_tensors "replayed-$1.dump" "$2.dump" "${loosely[$precision]}"
    lacks out '^ *[1-9].* load\.'
}

# Sets $schedule and $pp, and $options to recomputation, fusion and overlap.
pick_flags() {
    pick 1f1b zb1p dualpipe dualpipe dualpipev && schedule=$picked
    case $schedule in
    dualpipe) pick 2 2 4 ;;
    dualpipev) pick 1 2 ;;
    *) pick 1 2 3 4 ;;
    esac
    pp=$picked
    pick none paper full && options=(--recompute "$picked")
    pick true true false && options+=(--set "compile.fuse=$picked")
    pick true true false && options+=(--set "compile.overlap=$picked")
}

pick_model() {
    local router batch
    pick sigmoid softmax && router=$picked
    pick full padded && batch=$picked
    pick 0 1 1 2 && choose_model "$router" "$batch" "$picked"
}
