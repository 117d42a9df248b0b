#!/usr/bin/env bash
# An executable knows its kernels with no spec, and a pipeline's ranks agree on them though their programs differ.
source "$(dirname "$0")/common.sh"
train=(--data text.txt --steps 2 --no-checkpoint)
layout=(--pp 2 --stage-layers 1,1)
sed -i 's/- attention: \(.*\)/- {repeat: 2, attention: \1,/; s/^\( *ffn: .*\)/\1}/' own.yaml

ok dsc ir own.yaml "${layout[@]}" --format source
titles out >source.titles
ok dsc plan own.yaml "${layout[@]}" --precision fp32 --trace simulated.json
ok dsc compile own.yaml "${layout[@]}" -o own
mv own.yaml away.yaml
ok ./own train "${train[@]}" -o run --profile --trace real.json
follow out
has out "%  $title, other kernels, in layer0\.moe[a-z.]* and 1 more, at own\.yaml:$line$"
has out ", at models/blocks/[a-z]*\.yaml:[0-9]+, from own\.yaml:[0-9]+$"
titles out >profile.titles
among profile.titles source.titles

for rank in 0 1; do
    ok dsc ir away.yaml "${layout[@]}" --rank $rank
    grep '^  launch ' out >launches
    titles launches >$rank.titles
    traced_titles real.json ".pid == $rank" >real.titles
    same real.titles $rank.titles
    traced_titles simulated.json ".pid == $rank" >simulated.titles
    among simulated.titles $rank.titles
done
same <(sort -u 0.titles 1.titles) source.titles
# The second stage has a launch of its own for the first one's kernel.
says real.json "[.traceEvents[] | select(.args.kernel == $id) | [.pid, .args.launch == $id]] | unique == [[0, true], [1, false]]"
