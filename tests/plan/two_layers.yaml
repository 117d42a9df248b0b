# As wide as wide.yaml, but with so few layers and ranks that every plan of it can be simulated. It is only ever planned.
version: 1
model:
  vocab: 32000
  hidden: 2048
  layers:
    - attention: {type: gqa, heads: 16, kv_heads: 2}
      ffn: {type: glu, width: 8192}
    - attention: {type: gqa, heads: 16, kv_heads: 2}
      ffn: {type: moe, experts: 32, top_k: 4, width: 1024}
train: {seq_len: 4096, global_batch: 4, micro_batch: 1}
parallel: {dp: 4}
compile: {precision: bf16}
