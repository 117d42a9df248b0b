#!/usr/bin/env bash
# The shipped specs, their parameter counts, and what is too large to run.
source "$(dirname "$0")/common.sh"

counts() {
    ok dsc spec "$1" --json
    [ "$(field out parameters) $(field out active_parameters) $(field out mtp_parameters)" = "$2" ] ||
        fail "$1 should count $2"
}
counts models/deepseek-v3.yaml '671026404352 37552282624 11610067968'
counts models/kimi-k2.yaml '1026408209408 32861477888 0'
counts models/moonlight-16b.yaml '15960108544 2914774528 0'
sed 's/^  hidden: .*/&\n  tie_embeddings: true/' models/moonlight-16b.yaml >tied.yaml
counts tied.yaml "$((15960108544 - 163840 * 2048)) $((2914774528 - 163840 * 2048)) 0"
ok dsc spec models/deepseek-v3.yaml
has out '^# parameters: 671,026,404,352$'

for spec in models/*.yaml fixtures/yarn fixtures/mtp/config.json; do
    ok dsc spec "$spec" -o resolved.yaml
    ok dsc spec resolved.yaml
    same out resolved.yaml
done

ok dsc spec models/moonlight-16b.yaml --hf-config -o config.json
counts config.json '15960108544 2914774528 0'

ok dsc spec small.yaml -o clean
{ printf '\357\273\277' && sed 's/$/\r/' small.yaml; } >windows.yaml
ok dsc spec windows.yaml
same out clean

# A flag wins over a target or an arch of the other kind in the file.
ok dsc spec small.yaml --arch sm_90a -o gpu.yaml
has gpu.yaml '^  target: cuda$'
ok dsc spec gpu.yaml --target cpu
same out clean
refused 'the target is cpu' dsc spec small.yaml --arch sm_90a --target cpu

refused '2048 ranks.*need mpirun' dsc train models/deepseek-v3.yaml --data text.txt -o run
refused 'memory limit is 1000;' dsc compile small.yaml --memory-limit 1kB -o program
[ ! -e run ] && [ ! -e program ] || fail "a refused command left a file"
