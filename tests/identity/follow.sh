#!/usr/bin/env bash
# Follows a kernel from a profile to its source, its IR and its line in the spec, and finds every other kernel under the
# same id and name in each of those.
source "$(dirname "$0")/common.sh"
train=(--data text.txt --steps 2 --no-checkpoint)

NVTX_INJECTION64_PATH=$NVTX_MOCK ok dsc train own.yaml "${train[@]}" -o run --profile --trace real.json
grep -v '^range ' out >profile
grep '^range ' out >ranges
follow profile
has profile "%  $title, other kernels, in layer0\.moe[a-z.]*, at own\.yaml:$line$"

ok dsc ir own.yaml --format source
cp out c
sed -n "/^\/\/ ==== $title\$/,/^void dsc_kernel/p" c >kernel.c
has kernel.c "^// from own\.yaml:$line$"
has kernel.c '^// scopes: "layer0\.moe'
holds "$(grep -c tanh kernel.c) > 1"

# A shipped block's kernel leads on to the line of the spec that chose the block.
chosen="own\.yaml:$(grep -n 'attention: ' own.yaml | cut -d: -f1)"
has profile "%  kernel [0-9]+ attention, .*, at models/blocks/attention\.yaml:[0-9]+, from $chosen$"
sed -n '/^\/\/ ==== kernel [0-9]* attention,/,/^void dsc_kernel/p' c >attention.c
has attention.c "^// from $chosen$"
says real.json --arg chosen "^$chosen$" \
    '[.traceEvents[] | select(.name | startswith("attention ")).args.caller | test($chosen)] | unique == [true]'

ok dsc ir own.yaml --after fuse
cp out fused
sed -n "/^kernel $id {  # runs $title\$/,/^}/p" fused >kernel.ir
has kernel.ir 'curve[a-z0-9_.]* = tanh '
has kernel.ir " at \"own\.yaml\":$line:"
ok dsc ir own.yaml --rank 0
cp out program
has program "^  launch $id .*  # runs $title$"

ok dsc ir own.yaml --format source --target cuda --precision fp32
cp out cuda
has cuda "(^| )${title##* }\("
ok dsc plan own.yaml --precision fp32 --explain --trace simulated.json
cp out explained
has explained " $title, at own\.yaml:$line$"
has explained " attention, at models/blocks/attention\.yaml:[0-9]+, from $chosen$"
has ranges "^range /forward/layer0\.moe[a-z.]*/$title$"
has ranges '^range /update/optimizer/kernel '
for trace in real simulated; do
    says $trace.json "[.traceEvents[].args | select(.kernel == $id) | .launch == $id and .line == \"own.yaml:$line\"] | unique == [true]"
    traced_titles $trace.json >$trace.titles
done

for file in profile ranges c fused program cuda explained; do titles $file >$file.titles; done
for file in ranges real program cuda; do same $file.titles c.titles; done
for file in profile explained simulated; do among $file.titles c.titles; done
# The passes after fuse add kernels, but renumber none.
kernels_of() { awk '$1 == "phase" { phase = $2 } $1 == "kernel" { print phase, $0 }' "$1" | grep -E '^(forward|reduce) '; }
[ "$(kernels_of fused)" = "$(kernels_of program)" ] || fail "a pass after fuse changed the numbers"

# A comment moves every line and the file's name is hostile, yet the code is the same, and nothing is compiled.
odd=$'a */ "b"\n#error é \xff\\.yaml'
mkdir 'a *'
{ echo '# a comment' && cat own.yaml; } >"$odd"
ok dsc ir "$odd" --format source
grep -a -q -F "// from a */ \"b\"\\x0a#error é "$'\xff'"\\x5c.yaml:$((line + 1))" out || fail "the name is not one line of text"
same <(grep -a -v '^// from ' out) <(grep -v '^// from ' c)
NVTX_MOCK_DECLINES=1 NVTX_INJECTION64_PATH=$NVTX_MOCK ok dsc train "$odd" "${train[@]}" -o moved --profile --trace odd.json
lacks err compiling
lacks out '^range |^#error'
says odd.json "[.traceEvents[].args | select(.kernel == $id).line | startswith(\"a */ \\\"b\\\"\\n#error é \\ufffd\\\\.yaml:\")] | unique == [true]"
