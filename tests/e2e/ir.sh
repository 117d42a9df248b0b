#!/usr/bin/env bash
# dsc ir and dsc opt.
source "$(dirname "$0")/common.sh"

ok dsc ir models/deepseek-v3.yaml
has out 'model\.layers\.61\.eh_proj'

ok dsc ir small.yaml -o front.ir
has front.ir accumulate_grad
ok dsc ir small.yaml --after autodiff -o autodiff.ir
lacks autodiff.ir accumulate_grad
ok dsc opt front.ir --passes autodiff
same out autodiff.ir

ok dsc ir small.yaml --precision fp8 --dump-ir dumps
same dumps/00-input.ir front.ir
has dumps/03-quantize.ir e4m3
# The first release's names.
ok ls dumps/{01-autodiff,09-fuse,10-lower,14-check-comm}.ir
for dump in dumps/*.ir; do
    ok dsc opt - <"$dump"
    same out "$dump"
done
ok dsc opt autodiff.ir --passes=quantize --precision fp8
same out dumps/03-quantize.ir
ok dsc opt front.ir --passes autodiff,quantize,simplify,fuse,cast-in-update,store-first,memory --precision fp8
same out dumps/*-memory.ir

ok dsc ir small.yaml --job eval --format dot
has out '^digraph'
ok dsc ir small.yaml --format source
fused=$(grep -c '^// ==== kernel' out)
ok dsc ir small.yaml --format source --no-fuse
holds "$fused < $(grep -c '^// ==== kernel' out)"
ok dsc ir models/v3-slice.yaml --format source --arch sm_90a --precision fp8
has out 'wgmma\.mma_async'
ok dsc ir models/v3-slice.yaml --format source --arch sm_90a --precision fp8 --no-wgmma
lacks out 'wgmma\.mma_async'
has out __global__

cat >square.ir <<'END'
version 1
phase forward
%x = input {name = "x"} : f32[4,8]
%square = mul %x, %x
%sum = add %square, %x
%out = output %sum {name = "y"}
END
ok dsc opt square.ir --run --target cpu --dump-tensors plain
has out '^output y : f32\[4,8\] '
ok dsc opt square.ir --run --target cpu --passes simplify,fuse --dump-tensors fused
ok dsc diff fused plain --tolerance 0
ok dsc opt square.ir --run --target cpu --repeat 3 --trace trace.json
holds "$(grep -c '"name": "forward"' trace.json) == 4"
refused 'expected 0 to' dsc opt square.ir --run --repeat many
refused '[-]-repeat needs --run' dsc opt square.ir --repeat 3
ok dsc opt square.ir --run --target cpu --seed 1 --dump-tensors other
exits 1 dsc diff other plain --tolerance 0.01

# PTX needs NVRTC; a machine without it must be told so.
if dsc opt square.ir --format ptx >out 2>err; then has out '\.entry'; else has err 'NVRTC|nvrtc'; fi

refused "did you mean 'fuse'" dsc opt square.ir --passes simplify,fues
refused "did you mean 'autodiff'" dsc ir small.yaml --after autodif
refused 'the ranks go from 0 to 0' dsc ir small.yaml --rank 1
sed 's/add %square/add %cube/' square.ir >bad.ir
refused '^bad.ir:5:[0-9]+: ' dsc opt bad.ir
refused 'the file is empty' dsc opt - </dev/null
{ echo '# A comment must not swallow the file.' && cat square.ir; } | tr '\n' '\r' >bad.ir
refused '^bad.ir:1:[0-9]+: ' dsc opt bad.ir
