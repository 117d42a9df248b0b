#!/usr/bin/env bash
# --recompute auto, from the least memory that any choice needs to more than enough.
source "$(dirname "$0")/common.sh"

sweep() {
    local none none_peak paper paper_peak least limit step last=1e99
    none=$(step_of "$@" --recompute none) && none_peak=$(peak)
    paper=$(step_of "$@" --recompute paper) && paper_peak=$(peak)
    plan "$@" --recompute auto --memory-limit 1
    says '.fits == false'
    least=$(peak)
    for limit in $(printf '%s\n' "$paper_peak" $(seq "$least" $(((none_peak - least) / 3)) "$none_peak") "$none_peak" | sort -nu); do
        step=$(step_of "$@" --recompute auto --memory-limit "$limit")
        says .fits
        holds "$(peak) <= $limit && $step <= $last && ($limit < $paper_peak || $step <= $paper)"
        last=$step
        echo "$step" >>steps
    done
    says ".settings.recompute == \"none\" and .step_s == $none"
}

sweep wide.yaml --set model.layers.0.repeat=2 --global-batch 32 --comm-sms 32
holds "$(sort -u steps | wc -l) >= 4" # so it has choices between none, paper and full
sweep model.yaml
