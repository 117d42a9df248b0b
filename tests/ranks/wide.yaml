# Wide enough that tp 2 with cp 2 splits every weight between blocks of 128, as fp8 needs.
version: 1
model:
  vocab: 33
  hidden: 128
  init_std: 0.05
  layers:
    - attention: &mla {heads: 4, q_rank: 32, kv_rank: 32, nope_dim: 64, rope_dim: 64, v_dim: 64}
      ffn: {type: glu, width: 256}
    - repeat: 2
      attention: *mla
      ffn: {type: moe, experts: 8, top_k: 2, shared: 8, width: 32, groups: 4, top_groups: 2}
  mtp: {depth: 1}
train: {seq_len: 8, global_batch: 8, micro_batch: 1, steps: 3, lr: 1.0e-3, lr_schedule: constant, balance_alpha: 0.01}
compile: {target: cpu}
