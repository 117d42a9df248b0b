# As small as a model gets, for tests of data.
model:
  vocab: 128
  hidden: 4
  init_std: 0.1
  layers:
    - attention: {heads: 1, kv_rank: 2, nope_dim: 2, rope_dim: 2, v_dim: 2}
      ffn: {width: 4}
train: {seq_len: 16, global_batch: 2, lr: 0.01, lr_schedule: constant, steps: 4}
