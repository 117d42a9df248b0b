# V3's head sizes, and sizes that the wgmma templates take but that end in partial tiles and FP8 blocks.
version: 1
model:
  vocab: 264
  hidden: 144
  init_std: 0.05
  layers:
    - attention: {heads: 1, kv_rank: 80, nope_dim: 128, rope_dim: 64, v_dim: 128}
      ffn: {type: moe, experts: 3, top_k: 2, width: 176, groups: 1, top_groups: 1}
train: {seq_len: 150, global_batch: 2, micro_batch: 1, lr: 1.0e-3, lr_schedule: constant}
