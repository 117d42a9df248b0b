#!/usr/bin/env bash
# Padding changes nothing that a step logs, and the console warns of a router that collapses.
source "$(dirname "$0")/common.sh"

# One example, alone and then with three sequences of padding, of which one shares its micro-batch.
echo '{"prompt": "Who?", "answer": " We do."}' >one.jsonl
for scope in sequence micro_batch; do
    for batch in 1 4; do
        ok dsc train small.yaml --data one.jsonl --set train.balance_scope=$scope --balance-alpha 0.01 --steps 2 \
            --global-batch $batch --micro-batch $((batch > 1 ? 2 : 1)) -o "$scope$batch"
    done
    holds "$(field "${scope}1/metrics.jsonl" balance_loss | head -n 1) > 0.009"
    for key in loss balance_loss grad_norm; do
        close_numbers <(field "${scope}4/metrics.jsonl" $key) <(field "${scope}1/metrics.jsonl" $key) 1e-5 ||
            fail "padding changed $key, with the balance loss by $scope"
    done
    same "${scope}"{1,4}/loads.jsonl
done

# Equal tokens all choose the same experts, and at a rate of 0 only the biases can change that.
head -c 2000 /dev/zero | tr '\0' a >same.txt
ok dsc train small.yaml --data same.txt --lr 0 --bias-speed 0 --steps 60 -o collapsed
has err '^warning: step 21: the router has collapsed in layer 0 \(2 of 4 experts\)'
holds "$(grep -c collapsed\ in err) == 1"
ok dsc train small.yaml --data same.txt --lr 0 --steps 60 -o recovered \
    --set 'train.bias_speed=[{step: 0, value: 0}, {step: 30, value: 0.5}]'
has err '^step 31: the router has recovered in layer 0$'
ok dsc train small.yaml --data text.txt --lr 1e-3 --steps 60 -o healthy
lacks err 'warning'
