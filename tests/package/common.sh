# shellcheck shell=bash
source "$(dirname "${BASH_SOURCE[0]}")/../e2e/common.sh"
rm models # so that only the installed ones can be found

# Everything in models/ is under this prefix, and its program finds each spec by name.
finds_shipped_specs() {
    local prefix=$1 spec
    ok diff -r "$root/models" "$prefix/share/dsc/models"
    same "$root/scripts/train.sbatch" "$prefix/share/dsc/train.sbatch"
    for spec in "$root"/models/*.yaml; do
        ok "$prefix/bin/dsc" plan "$(basename "$spec" .yaml)" --format order
        has err "$(realpath "$prefix")/share/dsc/models/"
    done
}
