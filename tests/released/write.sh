#!/usr/bin/env bash
# DSC=/path/to/a/released/dsc write.sh FOLDER: has it write one of each kind of file, and what it computes from them.
folder=$(realpath -m "$1")
source "$(dirname "$0")/common.sh"
mkdir stored stored/expected

cat >model.yaml <<'END'
version: 1
model:
  vocab: 256
  hidden: 8
  init_std: 0.2
  tie_embeddings: true
  layers:
    - attention: {heads: 1, kv_rank: 8, nope_dim: 4, rope_dim: 4, v_dim: 8}
      ffn: {type: moe, experts: 4, top_k: 2, width: 8, groups: 2, top_groups: 1}
train: {seq_len: 8, global_batch: 4, micro_batch: 2, lr: 1.0e-2, lr_schedule: constant, average_decay: 0.9}
compile: {target: cpu}
END
ok dsc spec model.yaml -o stored/spec.yaml
ok dsc tokenize text.txt --tokenizer bytes --shard-tokens 2000 -o stored/shards
ok dsc train stored/spec.yaml --data stored/shards --steps 2 -o stored/run
ok dsc plan stored/spec.yaml --pp 2 --schedule zb1p --micro-batch 1 --format order -o stored/order.txt
cp models/clusters/h800.yaml stored/cluster.yaml
ok dsc ir stored/spec.yaml -o stored/graph.ir
ok dsc ir stored/spec.yaml --after check-comm -o stored/program.ir

# FP8 casts and sums that do not depend on one another, which that release put side by side in one kernel.
cat >loops.ir <<'END'
%x = input : f32[3,136]
%y = input : f32[130,5]
%w = input : f32[16,136]
%x8 = quantize %x : e4m3<1x128>[3,136]
%y8 = quantize %y {pow2} : e4m3<128x1>[130,5]
%w8 = quantize %w : e4m3<128x128>[16,136]
%product = matmul %x8, %w8 {tb}
%columns = sum %y8 {axis = 0}
%squares = mul %x, %x
%rows = sum %squares {axis = 1}
%a = output %product
%b = output %columns
%c = output %rows
END
ok dsc opt loops.ir --passes fuse,lower,memory -o stored/loops.ir
has stored/loops.ir '^ *beside$'
has stored/program.ir '^ *beside$'

run_graph
run_ir program --target cpu
run_ir loops --target cpu
resume
figures
same graph.safetensors program.safetensors
cp {program,loops}.safetensors figures.json resumed/metrics.jsonl stored/expected
cp resumed/checkpoints/step-4/{model,average}.safetensors stored/expected
cp -rT stored "$folder"
