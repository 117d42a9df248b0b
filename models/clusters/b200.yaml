# Nodes of eight B200s with a 400 Gb/s card each. docs/planning.md describes the keys.
# dsc does not use Blackwell's own instructions (tcgen05), without which the card stays far below its peaks. FP8 gains
# nothing here: its mma.sync compiles to conversions and FP16 matmuls. So the rates are BF16's, for mma.sync, and all are
# assumed, since dsc's kernels have not been timed on this card.
#   specs  NVIDIA's figures, as github.com/stas00/ml-engineering lists them in compute/accelerator
#   FA2    FlashAttention-2, which uses mma.sync, on a B200: github.com/meta-pytorch/tritonbench/pull/171 and
#          github.com/Dao-AILab/flash-attention/issues/1589
version: 2
name: B200 SXM
target: cuda
arch: sm_100
ranks_per_node: 8
multiprocessors: 148 # NVIDIA
memory: 178GiB # what CUDA offers, rounded down: PyTorch reports 178.35
peak_tflops: {fp32: 75, bf16: 2250, fp8: 4500} # specs, dense; FP32 is h100.yaml's, times 148 / 132
kernels:
  source: assumed; dsc's own kernels have not been timed on this card
  multiprocessors: 148
  memory_gb_s: 6000 # the share of the peak in h800.yaml, of the specs' 8000
  launch_us: 3 # assumed
  host_wait_us: 20 # assumed
  tflops:
    bf16:
      forward: {512: 350, 2048: 430} # assumed: above attention by as much as in a100.yaml
      attention: 350 # FA2, with heads of 128 and 4096 tokens
      attention_gradient: 225 # FA2's 315, less for the scores that dsc computes twice
    fp32: # the portable templates, at any precision: h200.yaml's, times 148 / 132
      forward: 33
      attention: 26
      attention_gradient: 11
links:
  nvlink: {gb_s: 688, latency_us: 3.3} # h800.yaml's, times NVIDIA's 1800 / 400
  infiniband: {gb_s: 40, latency_us: 3.7} # as in h800.yaml
  gb_s_per_multiprocessor: 8 # as in h800.yaml
