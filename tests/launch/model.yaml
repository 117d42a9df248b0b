# The least model with experts to share out.
version: 1
model:
  vocab: 256
  hidden: 16
  layers:
    - attention: {heads: 1, kv_rank: 16, nope_dim: 8, rope_dim: 8, v_dim: 16}
      ffn: {type: moe, experts: 4, top_k: 2, shared: 0, width: 16}
train: {seq_len: 8, global_batch: 4, micro_batch: 1, steps: 3, lr: 1.0e-3, lr_schedule: constant}
parallel: {ep: 2}
compile: {target: cpu}
