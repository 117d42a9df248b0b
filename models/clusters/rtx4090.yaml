# Machines of up to eight RTX 4090s, joined by PCIe 4.0. docs/planning.md describes the keys.
# dsc's kernels have not been timed on one, so every kernel rate is assumed.
#   specs  NVIDIA's figures, as waredb.com/processor/nvidia-geforce-rtx-4090 lists them
version: 2
name: RTX 4090
target: cuda
arch: sm_89
ranks_per_node: 8
multiprocessors: 128 # specs: 16384 cores
memory: 24064MiB # 23.5 GiB: assumed to be what CUDA offers of the specs' 24, with no display attached
peak_tflops: {fp32: 82.6, bf16: 165, fp8: 330} # specs, dense, with FP32 sums
kernels:
  source: assumed; dsc's own kernels have not been timed on this card
  multiprocessors: 128
  memory_gb_s: 750 # the share of the peak in h800.yaml, of the specs' 1008
  launch_us: 3 # assumed
  host_wait_us: 20 # assumed
  tflops:
    fp8:
      forward: {512: 190, 2048: 230} # assumed: a100.yaml's shares of the peak
    bf16: # assumed: these tensor cores are slow beside the rest of the card, which makes them easier to keep busy
      forward: {512: 115, 2048: 140} # 85% of the peak
      attention: 120
      attention_gradient: 80
    fp32: # the portable templates, at any precision: h200.yaml's, whose multiprocessors have as many FP32 units
      forward: 29
      attention: 23
      attention_gradient: 10
links:
  nvlink: {gb_s: 10, latency_us: 10} # assumed. The card has no NVLink, so this is PCIe 4.0 through the host's memory
  infiniband: {gb_s: 1, latency_us: 30} # assumed: 10 Gb/s of Ethernet for each card
  gb_s_per_multiprocessor: 8 # as in h800.yaml
