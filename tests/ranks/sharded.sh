#!/usr/bin/env bash
# The seeded combinations of same_result.sh, with tp and cp, in the precision $1. SEED and CASES draw others.
source "$(dirname "$0")/combinations.sh"
cp "$root/tests/ranks/wide.yaml" model.yaml
# The balance loss counts each token's best raw scores, which is a choice that replaying does not fix. Below fp32 one
# such choice can fall the other way, so there the loss has the report's small weight.
[ "$precision" = fp32 ] || sed -i 's/balance_alpha: 0.01/balance_alpha: 1.0e-4/' model.yaml

check_sharded() {
    sharing[tp$1-cp$2-ep$3]="--tp $1 --cp $2 --ep $3"
    check "tp$1-cp$2-ep$3" "${@:4}"
}

for ((drawn = 0; drawn < ${CASES:-3};)); do
    pick_flags
    pick 1 2 2 && tp=$picked
    pick 1 2 && cp=$picked
    pick 1 1 2 && dp=$picked
    pick 1 2 4 && ep=$picked
    ((tp * cp > 1 && pp * dp * cp * tp <= 8 && dp * cp * tp % ep == 0)) || continue
    pick_model
    check_sharded "$tp" "$cp" "$ep" --pp "$pp" --dp "$dp" --schedule "$schedule" "${options[@]}"
    drawn=$((drawn + 1))
done

# Whatever was drawn: all axes at once, on a batch whose routing can be replayed.
choose_model sigmoid full 1
check_sharded 2 2 4 --pp 2 --schedule dualpipe --recompute paper
