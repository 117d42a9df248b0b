#!/usr/bin/env bash
# Collectives along the mesh's axes give the right values on $DSC_TEST_TARGET, and each rank gets its indices.
source "$(dirname "$0")/../e2e/common.sh"

cat >collectives.ir <<'IR'
program kernels 0 arena 2304 rank 0 of layout pp 1 dp 1 cp 2 tp 2 ep 4 node 2 schedule 1f1b micro_batches 1
buffer @0 bytes 256 at 0
buffer @1 bytes 256 at 256
buffer @2 bytes 256 at 512
buffer @3 bytes 256 at 768
buffer @4 bytes 256 at 1024
buffer @5 bytes 256 at 1280
buffer @6 bytes 256 at 1536
buffer @7 bytes 256 at 1792
buffer @8 bytes 256 at 2048
tensor input "x" bf16[8] in @0
tensor rank "cp" i32[] in @1 over cp
tensor rank "cp.tp" i32[] in @2 over cp.tp
tensor output "over_all" bf16[8] in @3
tensor output "over_cp" bf16[6] in @4
tensor output "alone" bf16[3] in @5
tensor output "gathered" bf16[6] in @6
tensor output "in_node" bf16[2] in @7
tensor rank "self" i32[] in @8
function forward
  all_to_all out @3, @0 count 2 of bf16 over cp.tp
  all_to_all out @4, @0 count 3 of bf16 over cp
  all_to_all out @5, @0 count 3 of bf16 over dp
  all_gather out @6, @0 count 3 of bf16 over tp
  all_to_all out @7, @0 count 1 of bf16 over node # on tp's communicator
  wait out @3, @0
  wait out @4, @0
  wait out @5, @0
  wait out @6, @0
  wait out @7, @0
IR
ok "$MESH" collectives.ir "${DSC_TEST_TARGET:-cpu}" result
# Rank r's x counts up from 32 r + 1.
same result.1 <(printf '%s\n' 'cp 0' 'cp.tp 1' 'over_all 3 4 35 36 67 68 99 100' 'over_cp 33 34 35 97 98 99' \
    'alone 33 34 35' 'gathered 1 2 3 33 34 35' 'in_node 2 34' 'self 0')
same result.2 <(printf '%s\n' 'cp 1' 'cp.tp 2' 'over_all 5 6 37 38 69 70 101 102' 'over_cp 4 5 6 68 69 70' \
    'alone 65 66 67' 'gathered 65 66 67 97 98 99' 'in_node 65 97' 'self 0')
