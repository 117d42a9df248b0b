# shellcheck shell=bash
# Sourced with the build folder as $1. Packs gpu-check's folder and moves it to $folder, as a user does.
build=$1
source "$(dirname "${BASH_SOURCE[0]}")/../e2e/common.sh"
ok bash "$root/tests/gpu_check/pack.sh" "$build" packed
folder="$PWD/on another machine"
mv packed "$folder"
unset DSC DSC_POISON
export PYTHON=false
