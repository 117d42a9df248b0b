# DeepSeek-V3's head sizes, in a model that an emulated card can train. Its tokens are bytes.
version: 1
model:
  vocab: 256
  hidden: 128
  init_std: 0.02
  layers:
    - attention: {heads: 2, q_rank: 128, kv_rank: 128, nope_dim: 128, rope_dim: 64, v_dim: 128}
      ffn: {type: moe, experts: 4, top_k: 2, shared: 1, width: 128, groups: 2, top_groups: 2}
train: {seq_len: 128, global_batch: 2, micro_batch: 2, steps: 60, lr: 1.0e-3}
compile: {precision: fp8}
