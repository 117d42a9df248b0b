# The least model whose matmuls and attention take the wgmma templates. Every token goes to both experts, so that a
# rounding cannot change the routing.
version: 1
model:
  vocab: 256
  hidden: 128
  init_std: 0.02
  layers:
    - attention: {heads: 1, kv_rank: 64, nope_dim: 128, rope_dim: 64, v_dim: 128}
      ffn: {type: moe, experts: 2, top_k: 2, width: 128, groups: 1, top_groups: 1}
train: {seq_len: 136, global_batch: 2, micro_batch: 1, steps: 1}
compile: {target: cuda}
