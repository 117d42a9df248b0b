version: 1
cluster: null
model:
  vocab: 128
  hidden: 4
  norm_eps: 1.0e-06
  init_std: 0.1
  tie_embeddings: false
  rope:
    theta: 10000
    interleaved: true
    yarn:
      factor: 1
      original_length: 4096
      beta_fast: 32
      beta_slow: 1
      mscale: 1
      mscale_all_dim: 1
  layers:
    - repeat: 1
      attention:
        type: mla
        heads: 1
        q_rank: 0
        kv_rank: 2
        nope_dim: 2
        rope_dim: 2
        v_dim: 2
        latent_norm_eps: 1.0e-06
      ffn:
        type: glu
        activation: silu
        width: 4
  mtp:
    depth: 0
train:
  seq_len: 16
  global_batch: 2
  micro_batch: 1
  steps: 2
  seed: 0
  lr: 0.01
  lr_schedule: constant
  warmup_steps: auto
  final_lr_ratio: 0.1
  beta1: 0.9
  beta2: 0.95
  adam_eps: 1.0e-08
  weight_decay: 0.1
  clip_norm: 1
  balance_alpha: 0.0001
  balance_scope: sequence
  bias_speed: 0.001
  mtp_weight: 0.3
  save_every: 500
  keep_checkpoints: 3
  background_save: true
  average_decay: 0
data:
  tokenizer: bytes
  format: null
  text_key: text
  eos: null
  weights: null
  mask_documents: false
  fim_rate: 0
  split_rate: 0
  val_fraction: 0
  val_every: 500
  val_sequences: 1024
  shard_tokens: 100000000
sft:
  epochs: 2
  lr: 5.0e-06
  final_lr_ratio: 0.2
  pack: true
grpo:
  steps: 100
  lr: 1.0e-06
  prompts: 16
  group_size: 8
  updates: 1
  kl_beta: 0.04
  clip_epsilon: 0.2
  reward: exact
  format: null
  reward_timeout: 300
  shuffle_rewards: false
generate:
  max_tokens: 128
  temperature: 0
  top_k: 0
  top_p: 1
  stop_ids: null
  batch: auto
  prefill_tokens: 64
  expert_slots: 0
parallel:
  pp: 1
  dp: auto
  ep: 1
  ranks_per_node: 8
  comm_timeout: 600
compile:
  target: auto
  arch: null
  precision: fp32
  wide_moments: false
  fuse: true
  inlining: true
  absorb: true
  wgmma: true
  deterministic: false
  memory_limit: null
  recompute: none
  memory_price: auto
  schedule: 1f1b
  order: null
  stage_layers: null
  overlap: true
  comm_sms: 20
  routed_headroom: 1.5
