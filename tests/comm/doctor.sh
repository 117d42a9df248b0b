#!/usr/bin/env bash
# dsc doctor, on the emulated GPU and with parts missing.
source "$(dirname "$0")/../e2e/common.sh"

ok dsc doctor
for part in 'C compiler' 'driver +emulated GPU' 'NVRTC .* sm_80' 'NCCL +version 2\.28\.9' 'MPI .* 2$'; do
    has out "^ok +$part"
done

exits 1 env PATH=/nowhere CUDA_VISIBLE_DEVICES= "$DSC" doctor
has out '^FAULT +C compiler'
has out 'install gcc'
has out '^absent +driver'
has out '^FAULT +MPI .*install Open MPI'
has err '^2 of the checks'
