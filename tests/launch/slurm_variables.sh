#!/usr/bin/env bash
# What dsc makes of Slurm's variables. slurm.sh checks the same under a real Slurm.
source "$(dirname "$0")/common.sh"

ok env SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0 SLURM_LOCALID=0 "$DSC" "${train[@]}" -o run
has err '^2 ranks hold'
refused 'use srun --mpi=pmix' env SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=0 "$DSC" "${train[@]}" -o other
exits 2 env SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 "$DSC" "${train[@]}" -o other
[ ! -s err ] || fail "rank 1 spoke too"
