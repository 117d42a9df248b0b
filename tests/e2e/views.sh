#!/usr/bin/env bash
# Names that last from pass to pass, and the views of dsc ir: --scope, --fold, --diff and --explain.
source "$(dirname "$0")/common.sh"

# A plain diff is small, counting a changed line twice.
ok dsc ir models/tiny.yaml --precision fp8 --recompute paper --after store-first --dump-ir dumps
touched() { diff dumps/*-"$1".ir dumps/*-"$2".ir | grep -c '^[<>]' || true; }
lines() { cat dumps/*-"$1".ir | wc -l; }
holds "0 < $(touched quantize simplify) && 3 * $(touched quantize simplify) < $(lines simplify)"
holds "3 * $(touched unpad recompute) < $(lines recompute)"
holds "10 * $(touched fuse cast-in-update) < $(lines fuse)"
holds "10 * $(touched cast-in-update store-first) < $(lines fuse)"
for dump in dumps/*.ir; do lacks "$dump" '%[0-9]'; done
for name in gate gate.bf16 gate.saved gate.grad gate.grad.fp8_t normed.recomputed centroids.main_grad router.balancing_bias; do
    has dumps/*-store-first.ir "^ *%layer2\.moe\.$name = "
done
ok dsc ir small.yaml --after quantize --precision fp32
has out '^%layer0\.attention\.state = add '

ok dsc opt dumps/*-cast-on-load.ir --passes fuse --recompute paper --scope layer2.moe -o moe.ir
has moe.ir '^view "layer2.moe" .*only a part'
has moe.ir '^%layer2.attention.state = outside : bf16\[2048,128\] '
has moe.ir "not fused with %layer2.moe.gate.saved: a matmul's epilogue cannot quantize"
lacks moe.ir 'scope "(embedding|layer0)'
grep -o -E '^(phase [a-z]+|# (Values|Recomputation|The rest))' moe.ir | tr '\n' ' ' >parts
has parts '^# Values phase setup phase prepare phase forward phase backward # Recomputation # The rest phase update $'
sed -n '/^# Recomputation/,/^# The rest/p' moe.ir >recomputed
has recomputed '%layer2.moe.normed.recomputed[.0-9]* = '
lacks recomputed '^ *%[^ ]*\.grad[^ ]* = '
refused '^moe.ir:2:1: this is a partial view' dsc opt moe.ir

cat >deep.yaml <<'END'
model:
  vocab: 50
  hidden: 32
  layers:
    - {repeat: 4, attention: &a {heads: 2, kv_rank: 8, nope_dim: 8, rope_dim: 4, v_dim: 8}, ffn: {type: glu, width: 16}}
    - {attention: *a, ffn: {type: glu, width: 16, activation: gelu}}
    - {repeat: 6, attention: *a, ffn: {type: glu, width: 16}}
train: {seq_len: 16}
END
ok dsc ir deep.yaml --fold
has out '^# Layer 0 also stands for 1-3, 5-10\.$'
has out '^%layer4\.glu\.inner = '
lacks out '^scope "layer([1-35-9]|10)'
ok dsc ir deep.yaml --fold --after fuse
has out '^# Layer 1 also stands for 2-3, 5-10\.$'
has out '%layer4\.glu\.inner = '
ok dsc ir deep.yaml --scope layer1
has out '^scope "layer1.attention"'
has out '^scope "layer1.glu"'
lacks out '^scope "layer10'
for scope in layer1.moe layer1. layer1.glu.gate; do
    refused "^unknown scope '$scope'; layer1 has layer1.attention, layer1.glu$" dsc ir deep.yaml --scope $scope
done
for scope in layer layer11.glu glu .; do
    refused "^unknown scope '$scope'; the outermost scopes are .*embedding, layer0 to layer10, " dsc ir deep.yaml --scope $scope
done

# A shipped block's ops name the line of the spec that chose it. The fifth layer is on line 6, and reuses line 5's attention.
ok dsc ir deep.yaml --scope layer4 --after fuse
has out '^ *scope "layer4.attention" .* at "models/blocks/attention.yaml":[0-9:]+ from "deep.yaml":5:'
has out '^ *scope "layer4.glu" .* at "models/blocks/activations.yaml":[0-9:]+ from "deep.yaml":6:'
has out '^ *scope "layer4.glu" .* at "models/blocks/basic.yaml":[0-9:]+ from "deep.yaml":6:'
ok dsc ir deep.yaml --after fuse
lacks out 'at "models/blocks/[^ ]*$|at "deep.yaml"[^ ]* from'

# What passes make has a scope that can be selected, and a label without a node's number.
muon=(dsc ir small.yaml --target cpu --optimizer muon --after orthogonalize)
ok "${muon[@]}" --scope optimizer.muon
has out '^%layer0\.[a-z_.]*\.weight\.orthogonalize\.bucket\.matmul = matmul '
refused "unknown scope 'optimizer.muon'" dsc ir small.yaml --scope optimizer.muon
ok dsc ir models/tiny.yaml --target cpu --dp 4 --ep 4 --seq-len 4096 --micro-batch 4 --after partition
has out '^%grad_norm\.squared\.terms = state '
has out '^%layer1\.moe\.overflow = state '
has out '^%layer1\.moe\.centroids\.grad_norm_squared = '
lacks out '^%(local|overflow)\.'
ok dsc ir deep.yaml --target cpu --job eval --pp 2 --rank 1 --scope layer0
has out "^# This rank's program runs nothing of this view"

# Each format shows the same kernels, and the program names its buffers.
view=(dsc ir small.yaml --job eval --target cpu --scope layer0.attention)
ok "${view[@]}" --after memory
has out '^buffer @[0-9]+ bytes [0-9]+ at [0-9]+ holds "layer0.attention.mixed"'
kernels=$(grep -c '^kernel ' out)
holds "$kernels > 3 && $(grep -c '^  launch ' out) == $kernels"
ok "${view[@]}" --after memory --format dot
has out 'label="A partial view: layer0.attention"'
has out 'style=dashed'
holds "$(grep -c 'subgraph cluster' out) == $kernels"
ok "${view[@]}" --format source
has out '^// .*partial view'
holds "3 < $(grep -c '^// ==== kernel' out) && $(grep -c '^// ==== kernel' out) <= $kernels"

ok dsc ir small.yaml --after unpad --diff
has out '^# unpad changed nothing$'
ok dsc ir small.yaml --precision bf16 --after quantize --diff --scope layer0.attention
has out '^# quantize removed [0-9]+ lines and added [0-9]+ in layer0.attention$'
has out '^\+%layer0.attention.normed.bf16 = cast '
lacks out '^\+%layer1'

# The notes are comments, so the text still reads back.
ok dsc ir small.yaml --job eval --after fuse -o plain.ir
ok dsc ir small.yaml --job eval --after fuse --explain -o noted.ir
has noted.ir '# not fused with '
ok dsc opt noted.ir
same out plain.ir

refused '[-]-diff needs --after' dsc ir small.yaml --diff
refused '[-]-diff needs --format text' dsc ir small.yaml --after fuse --diff --format dot
refused '[-]-explain needs --after fuse' dsc ir small.yaml --after simplify --explain
refused 'takes no --fold' dsc ir small.yaml --scope layer0 --fold
refused 'takes no --scope' dsc opt plain.ir --run --scope layer0
