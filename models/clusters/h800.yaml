# The cluster that trained DeepSeek-V3. docs/planning.md describes the keys. Sources:
#   report  arXiv 2412.19437
#   trace   github.com/deepseek-ai/profile-data, train.json: kernel times over work worked out from the model's shapes
#   DeepEP  github.com/deepseek-ai/DeepEP, the README of February 2025
#   ISCA    "Insights into DeepSeek-V3", ISCA 2025
version: 2
name: H800 SXM
target: cuda
ranks_per_node: 8 # report
multiprocessors: 132 # report
memory: 81000MiB # 79.1 GiB: what CUDA offers of an "80 GB" card
peak_tflops: {fp32: 67, bf16: 989, fp8: 1979} # NVIDIA's dense figures for the H100 SXM, whose chip this is
kernels:
  source: DeepSeek's, from its published trace of V3 on H800s; dsc's own kernels have not been timed
  multiprocessors: 112 # trace: what the all-to-all leaves
  memory_gb_s: 2500 # trace: SwiGLU, its recomputation and its gradient move 1.66 GB in 0.65 ms
  launch_us: 3 # assumed
  host_wait_us: 20 # assumed
  tflops:
    fp8: # trace. 512 is the latent's projections, 2048 the shared expert, and 7168 the output projection
      forward: {512: 563, 2048: 909, 7168: 1068}
      input_gradient: {512: 522, 2048: 984, 7168: 1038}
      weight_gradient: {512: 485, 1536: 669}
      grouped_forward: 988
      grouped_input_gradient: 999
      grouped_weight_gradient: 711
    bf16:
      forward: {512: 510, 1536: 585, 7168: 635} # not in the trace: h200.yaml's, times 112 / 132
      grouped_forward: 570 # the same
      attention: 556 # trace
      attention_gradient: 473 # trace
    fp32: # the portable templates, at any precision. Modelled: h200.yaml's, times 112 / 132
      forward: 25
      attention: 20
      attention_gradient: 8.5
links:
  nvlink: {gb_s: 153, latency_us: 3.3} # DeepEP within a node, of the report's 160; ISCA
  infiniband: {gb_s: 40, latency_us: 3.7} # DeepEP's 46 at ep 64, less the eighth that stays in its node, of 50; ISCA
  gb_s_per_multiprocessor: 8 # report: 20 multiprocessors fill NVLink's 160
