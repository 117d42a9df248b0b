# Every kind of layer, with V3's head sizes. All sizes fill their tiles, and a micro-batch has 4096 rows.
version: 1
model:
  vocab: 512
  hidden: 256
  init_std: 0.05
  layers:
    - attention: &mla {heads: 2, q_rank: 256, kv_rank: 128, nope_dim: 128, rope_dim: 64, v_dim: 128}
      ffn: {type: glu, width: 512}
    - attention: *mla
      ffn: {type: moe, experts: 8, top_k: 2, shared: 1, width: 256, groups: 4, top_groups: 2, route_scale: 2.5}
  mtp: {depth: 1}
train: {seq_len: 1024, global_batch: 8, micro_batch: 4, lr: 1.0e-3, lr_schedule: constant}
