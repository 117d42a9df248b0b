# Nodes of eight A100s with a 200 Gb/s card each. docs/planning.md describes the keys.
# dsc's kernels have not been timed on one, so every kernel rate is assumed. The card has no FP8: codes widen to BF16.
#   specs  NVIDIA's figures, as github.com/stas00/ml-engineering lists them in compute/accelerator
#   FA2    FlashAttention-2, arXiv 2307.08691, which reaches 50% to 73% of this card's peak
version: 2
name: A100 SXM 80GB
target: cuda
arch: sm_80
ranks_per_node: 8
multiprocessors: 108 # specs
memory: 81000MiB # 79.1 GiB, as in h100.yaml
peak_tflops: {fp32: 19.5, bf16: 312} # specs, dense
kernels:
  source: assumed; dsc's own kernels have not been timed on this card
  multiprocessors: 108
  memory_gb_s: 1500 # the share of the peak in h800.yaml, of the specs' 2000
  launch_us: 3 # assumed
  host_wait_us: 20 # assumed
  tflops:
    bf16:
      forward: {512: 180, 2048: 220} # assumed: 70% of the peak, and h200.yaml's loss on narrow weights
      attention: 180 # assumed: 58% of the peak, within FA2's range
      attention_gradient: 120 # assumed: the bottom of FA2's range, less for the scores that dsc computes twice
    fp32: # the portable templates, at any precision: h200.yaml's shares of the FP32 peak
      forward: 8.4
      attention: 6.7
      attention_gradient: 2.9
links:
  nvlink: {gb_s: 230, latency_us: 3.3} # h800.yaml's, times NVIDIA's 600 / 400
  infiniband: {gb_s: 20, latency_us: 3.7} # half of h800.yaml's
  gb_s_per_multiprocessor: 8 # as in h800.yaml
