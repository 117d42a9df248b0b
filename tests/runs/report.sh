#!/usr/bin/env bash
# The page of dsc report.
source "$(dirname "$0")/common.sh"

ok dsc train "${recipe[@]}" --steps 12 -o run
odd='<img src=x onerror="go()">&'
mkdir "$odd"
# As an editor might save it, with a metric of the user's own, and with the last line still being written.
printf '\xEF\xBB\xBF{"step": 1, "loss": 4, "<i>": 1}\r\n\r\n{"step": 24, "loss": 1}\r\n{"step": 25, "lo' \
    >"$odd/metrics.jsonl"
echo '{"step": 24, "load.<u>": [0, 2, 2, 12]}' >"$odd/loads.jsonl"

ok dsc report run "$odd" -o page.html
for title in Loss 'Learning rate' 'Gradient norm' 'Tokens a second' 'MTP loss' 'Each expert at step 12'; do
    has page.html "<h3>$title"
done
for layer in 1 2 3; do has page.html "Layer $layer at step 12: expert [0-7] has"; done
has page.html 'Layer &#60;u&#62; at step 24: expert 3 has 3.00 times the mean load; 1 of 4 are idle'
has page.html '&#60;img src=x onerror=&#34;go\(\)&#34;&#62;&#38;<td>24<'
lacks page.html '<img|<i>|<u>|<script|https?:|nan|inf'

# Steps 1 and 24 lie a 24th and all of the way along, and the losses at the top and the bottom.
ok dsc report "$odd"
has out 'd="M76 10.0L536 200.0h0"'

# chart SECTION TITLE: that chart of ./out, in ./chart. table ID: the same for a table, without its pictures.
chart() { sed -n "/<h2>$1/,/^<\/div>/p" out | sed -n "/<h3>$2[< ]/,/<\/section>/p" >chart; }
table() { sed -n "/<table id=\"$1\"/,/<\/table>/p" out | sed 's/<svg[^>]*><path[^>]*><\/svg>//g' >table; }

# `fast` takes half the steps and a quarter of the time for the same tokens. Neither has event files or a spec.
mkdir slow fast
for step in 1 2 3 4; do
    echo "{\"step\": $step, \"tokens\": ${step}00, \"tokens_per_s\": 10, \"loss\": $((5 - step))}"
done >slow/metrics.jsonl
for step in 1 2; do
    echo "{\"step\": $step, \"tokens\": $((200 * step)), \"tokens_per_s\": 40, \"loss\": $((5 - 2 * step)), \"val_loss\": $step.5}"
done >fast/metrics.jsonl
ok dsc report slow fast
table runs
has table '<td>slow<td>4<td>400<td>40 s, estimated<td>1<td><td><td>10<'
has table '<td>fast<td>2<td>400<td>10 s, estimated<td>1<td>2.5<td>1.5 at step 1<td>40<'
has out 'Not compared: slow/spec.yaml'
chart 'By tokens' Loss && has chart '<title>fast</title>.* d="M296 73.3L536 200.0h0"'
chart 'By time, in seconds' Loss && has chart '<title>fast</title>.* d="M116 73.3L176 200.0h0"'
chart 'By step' Loss && has chart '<title>fast</title>.* d="M176 73.3L296 200.0h0"'
chart 'By tokens' 'Validation loss' && has chart '<title>fast</title>.* d="M296 [0-9.]+L536 '

# A loss that is not finite is logged as null. The summary must not show the last finite one as if it were the latest.
mkdir diverged
printf '%s\n' '{"step": 1, "tokens": 9999.6, "loss": 3}' '{"step": 2, "tokens": 999960, "loss": null}' >diverged/metrics.jsonl
ok dsc report diverged
table runs && has table '<td>diverged<td>2<td>1M<td><td>3 at step 1<'
sed -i 2d diverged/metrics.jsonl
ok dsc report diverged
table runs && has table '<td>diverged<td>1<td>10k<td><td>3<'

# The same holds for the time, if an event file is cut short.
cp -r run cut
truncate -s $(($(cat cut/events/* | wc -c) / 2)) cut/events/*
ok dsc report cut
table runs && has table '<td>cut<td>12<td>[0-9]+<td>[0-9.]+ (ms|s|min) at step [1-9]<'

# A run of the first release has its own clock, and lacks none of the keys that came later.
released=fixtures/released/run
mkdir current
cp $released/metrics.jsonl current
ok dsc spec $released --set train.lr=0.5 --set 'model.layers.0.ffn.z_loss=0.25' --set 'data.text_key="<s>"' -o current/spec.yaml
ok dsc report $released current
table runs && has table "<td>$released<td>2<td>64<td>2.106 ms<"
table settings
[ "$(grep '^<tr>' table)" = '<tr><td>model.layers.0.ffn.z_loss<td>0<td>0.25
<tr><td>train.lr<td>0.01<td>0.5
<tr><td>data.text_key<td>text<td>&#34;&#60;s&#62;&#34;' ] || fail "the settings that differ are $(cat table)"

# The time between two starts does not count. Here the first start is that release's, from days before.
ok dsc train "${recipe[@]}" --steps 2 -o resumed
rm resumed/events/* && cp $released/events/* resumed/events
ok dsc train "${recipe[@]}" --steps 12 --resume -o resumed
ok dsc report resumed run
table runs && has table '<td>resumed<td>12<td>[0-9]+<td>[0-9.]+ (ms|s|min), in 2 starts<.*<td>pretraining'
has out 'The specs have the same settings'

cp run/metrics.jsonl before
refused 'will not write it' dsc report run -o run/metrics.jsonl
same before run/metrics.jsonl
refused '^nowhere: not a run folder' dsc report run nowhere
refused '^models: no step is logged' dsc report models
sed -i '3s/{/[/' run/metrics.jsonl
refused '^run/metrics.jsonl:3:1: not a line of JSON' dsc report run
