# One layer with V3's hidden size, ranks and routing, so that rows are as long as in a real run.
version: 1
model:
  vocab: 512
  hidden: 7168
  layers:
    - attention: {heads: 8, q_rank: 1536, kv_rank: 512, nope_dim: 128, rope_dim: 64, v_dim: 128}
      ffn: {type: moe, experts: 8, top_k: 4, shared: 1, width: 128, groups: 4, top_groups: 3, route_scale: 2.5}
train: {seq_len: 1024, global_batch: 2, micro_batch: 1, lr: 1.0e-4, lr_schedule: constant}
