#!/usr/bin/env bash
# dsc place: its inputs, outputs and refusals. tests/unit/placement.c checks the placements themselves.
source "$(dirname "$0")/../e2e/common.sh"

printf '\xef\xbb\xbf[30, 10.0,\r\n 10, 10]' >layer.json
ok dsc place --loads layer.json --replicas 6 --gpus 6 --nodes 2 --groups 1 --json
has out '"policy": "global", "max_over_mean": 1, "slot_to_expert": \[([0-3], ){5}[0-3]\]}$'
ok dsc place --loads layer.json --replicas 4 --gpus 2 --nodes 2 --groups 2
has out 'has 1.3333 times the mean'
has out 'node 0, GPU 0: (0 1|1 0)$'

# It takes as many slots as a spec does.
ok dsc spec --keys
slots=$(sed -n 's/^| `expert_slots` | an integer from 0 to \([0-9]*\) .*/\1/p' out)
ok dsc place --loads layer.json --replicas "$slots" --gpus 1
refused "from 1 to $slots," dsc place --loads layer.json --replicas $((slots + 1)) --gpus 1

# Only the last tenth of a run counts.
mkdir run
cat >run/loads.jsonl <<'END'
{"step": 1, "load.1": [900, 0], "load.2": [0, 900]}
{"step": 19, "load.1": [1, 3], "load.2": [1, 1]}
{"step": 20, "load.1": [1, 1], "load.2": [2, 0]}
END
ok dsc place --loads run --replicas 2 --gpus 2 --json
[ "$(field out layer | xargs) $(field out max_over_mean | xargs)" = '1 2 1.33333333 1.5' ] || fail 'wrong layers'
ok dsc place --loads run/loads.jsonl --layer 1 --replicas 3 --gpus 3 --json
has out '"hierarchical", "max_over_mean": 1, "slot_to_expert"'

refused 'needs --loads' dsc place --replicas 4 --gpus 2
refused "no loads of a layer '7'" dsc place --loads run --layer 7 --replicas 2 --gpus 2
refused '3 slots cannot hold 4 experts' dsc place --loads layer.json --replicas 3 --gpus 1
refused '5 slots do not divide among 2 GPUs' dsc place --loads layer.json --replicas 5 --gpus 2
refused '2 GPUs do not divide among 3 nodes' dsc place --loads layer.json --replicas 4 --gpus 2 --nodes 3
refused '4 experts do not divide into 3 groups' dsc place --loads layer.json --replicas 4 --gpus 2 --groups 3
refused '--gpus takes an integer from 1' dsc place --loads layer.json --replicas 4 --gpus 0
refused '--replicas takes an integer from 1' dsc place --loads layer.json --replicas 99999999999 --gpus 1
refused 'will not write it' dsc place --loads layer.json --replicas 4 --gpus 2 -o layer.json
while IFS='|' read -r loads cause; do
    echo "$loads" >bad.json
    refused "^bad.json.*$cause" dsc place --loads bad.json --replicas 4 --gpus 2
done <<'END'
[]|an array of 1 to
[1, -1]|expert 1 must be a number
[[1, 2]]|expert 0 must be a number
[1, NaN]|not a JSON array
{"a": [1]}|it has no loads
END

# A shared expert gets every token: here 20, so it needs two of the spare slots.
echo '[10, 10, 10, 10]' >even.json
ok dsc place --loads even.json --replicas 6 --gpus 6 --shared 1 --experts-per-token 2 --json
has out '"max_over_mean": 1, "slot_to_expert": .*4.*4'
refused 'go together' dsc place --loads even.json --replicas 6 --gpus 6 --shared 1
refused 'takes no --groups' dsc place --loads even.json --replicas 6 --gpus 6 --shared 1 --experts-per-token 2 --groups 2
refused 'loads are of 4 experts' dsc place --loads even.json --replicas 6 --gpus 6 --shared 1 --experts-per-token 5
refused '4 slots cannot hold 5 experts' dsc place --loads even.json --replicas 4 --gpus 2 --shared 1 --experts-per-token 2
