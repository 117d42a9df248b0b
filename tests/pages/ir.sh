#!/usr/bin/env bash
# dsc ir --report. With the argument `click`, also clicks on its pages in a browser.
source "$(dirname "$0")/common.sh"

mkdir '<'
spec='</script><!--"<b>.yaml'
cp "$root/tests/pages/own.yaml" "$spec"
sed 's/^name: .*/name: <i>card/' models/clusters/h800.yaml >cluster.yaml
ok dsc ir "$spec" --cluster cluster.yaml --report own.html
lacks err warning
lacks own.html '<(img|b|i)[ >]|<!--|https?:|(src|href)="'
[ "$(grep -o -i '</\?script' own.html | wc -l)" = 4 ] || fail "a name opens or ends a script"
page_says own.html '.about | test("bf16, for sm_90a.*modelled on one <i>card, whose kernel rates are DeepSeek")'
page_says own.html '[.blocks[] | select(.scope | test("^layer.[.]squashed")) | 1 + (.equal_layers | length)] | length < 4 and add == 4'
ok dsc ir "$spec" --target cuda --arch sm_90a --format source -o source.txt

ok dsc ir "$spec" --scope layer2 --after autodiff --target cpu --cluster h800 --report scoped.html
has err 'times are modelled on cpu'
page_says scoped.html '[.blocks[].scope] == ["layer2.attention", "layer2.squashed"] and .passes[.first_pass].name == "autodiff"'
ok dsc ir fixtures/basic/config.json --job generate --target cpu --report config.html
refused "unknown scope 'layer9'" dsc ir "$spec" --scope layer9 --report none.html
refused 'takes no --format' dsc ir "$spec" --format dot --report none.html
refused 'this command reads it' dsc ir "$spec" --report "$spec"
sed '/^model:/,$d' "$spec" >imported.yaml
echo 'import: imported.yaml' >between.yaml
{ echo 'import: between.yaml' && sed -n '/^model:/,$p' "$spec"; } >importing.yaml
refused 'this command reads it' dsc ir importing.yaml --report imported.yaml
refused 'this command reads it' dsc spec importing.yaml -o between.yaml

[ "${1:-}" = click ] || exit 0
cp "$root/tests/pages/clicks.js" .
cat >frame.html <<'END'
<iframe id="own" src="own.html" width="1366" height="700"></iframe>
<iframe id="config" src="config.html#block=layer1.moe&pass=overlap" width="1366" height="700"></iframe>
<iframe id="source" src="source.txt"></iframe>
<script src="clicks.js"></script>
END
browse frame.html
has out '^all [0-9]{3,} checks passed'
