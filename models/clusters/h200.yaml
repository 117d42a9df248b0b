# Nodes of eight H200s with a 400 Gb/s card each. docs/planning.md describes the keys.
# FP8 and BF16 rates are those of other people's kernels, not of dsc's: DeepGEMM (54e2261), cuBLAS and cuDNN on one H200 with
# CUDA 13.0, at DeepSeek-V3's shapes and 4096 tokens. They are medians of short bursts, and a long run may be 15% slower.
version: 2
name: H200 SXM
target: cuda
ranks_per_node: 8
multiprocessors: 132 # NVIDIA
memory: 139GiB # what CUDA offers of NVIDIA's "141 GB", rounded down
peak_tflops: {fp32: 67, bf16: 989, fp8: 1979} # NVIDIA, dense
kernels:
  source: those of DeepGEMM, cuBLAS and cuDNN on one H200; dsc's own kernels have not been timed
  multiprocessors: 132
  memory_gb_s: 3600 # the share of the peak in h800.yaml, of 4800. A plain copy reaches 4270
  launch_us: 3 # assumed
  host_wait_us: 20 # assumed
  tflops:
    fp8: # DeepGEMM
      forward: {512: 1040, 2048: 1271, 7168: 1310}
      weight_gradient: {512: 775, 2048: 874, 7168: 988}
      grouped_forward: {2048: 1173, 4096: 1288}
      grouped_input_gradient: {2048: 1173, 4096: 1288}
    bf16:
      forward: {512: 601, 1536: 689, 7168: 749} # cuBLAS
      grouped_forward: {2048: 653, 4096: 698} # PyTorch
      attention: 545 # cuDNN
      attention_gradient: 444
    fp32: # dsc's portable templates, at any precision. Modelled by the audit of tests/bench/portable.ir; not measured
      forward: 29
      attention: 23
      attention_gradient: 10
links:
  nvlink: {gb_s: 344, latency_us: 3.3} # h800.yaml's, times NVIDIA's 900 / 400
  infiniband: {gb_s: 40, latency_us: 3.7} # as in h800.yaml
  gb_s_per_multiprocessor: 8 # as in h800.yaml
