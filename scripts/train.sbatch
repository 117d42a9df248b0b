#!/usr/bin/env bash
# Runs a dsc command under Slurm, and requeues the job whenever that stops resumably:
#
#     sbatch --nodes 4 --time 4:00:00 --ntasks-per-node 8 --gpus-per-node 8 train.sbatch \
#         dsc train model.yaml --data shards -o run --ep 8
#
# Give one task to each GPU. Do not ask for --gpus-per-task, which can hide from NCCL the other GPUs of a node.
# Options on sbatch's command line override those below.
#
#SBATCH --job-name=dsc
#SBATCH --requeue
#SBATCH --open-mode=append
# The ranks are told to stop 300 s before the time limit. That must cover one step and one checkpoint.
#SBATCH --signal=USR1@300
set -u
readonly stopped_resumable=75

if [ $# = 0 ]; then
    echo "usage: sbatch [OPTION...] train.sbatch dsc train SPEC --data FILE... -o DIR" >&2
    exit 2
fi
echo "job $SLURM_JOB_ID starts, after ${SLURM_RESTART_COUNT:-0} restarts" >&2

# Slurm sends SIGTERM when it cancels or preempts the job. The ranks get it too, and this shell stays while they save.
trap : TERM

# --wait ends a stalled rank once the others have given up on it. Under a cluster's KillOnBadExit, the rank that exits with
# 75 would get the others killed, and srun would report that signal instead. Since Slurm 22.05, srun does not inherit -c.
srun --mpi=pmix --wait=60 --kill-on-bad-exit=0 ${SLURM_CPUS_PER_TASK:+--cpus-per-task="$SLURM_CPUS_PER_TASK"} "$@"
status=$?

# A job that is no longer running was cancelled, and must stay so, or Slurm is requeuing it already.
if [ $status = $stopped_resumable ] && [ "$(squeue --noheader --jobs "$SLURM_JOB_ID" --format %T)" = RUNNING ]; then
    echo "job $SLURM_JOB_ID has saved its run, and is requeued" >&2
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
