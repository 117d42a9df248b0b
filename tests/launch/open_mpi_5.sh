#!/usr/bin/env bash
# dsc starts more ranks than there are cores under Open MPI 5, and gets the weights that the system's MPI gives.
source "$(dirname "$0")/common.sh"
[ -x "${DSC_OPEN_MPI_5:-/none}/bin/mpirun" ] || skip "\$DSC_OPEN_MPI_5 does not name an installation of Open MPI 5"

ok dsc "${train[@]}" -o system
export PATH=$DSC_OPEN_MPI_5/bin:$PATH LD_LIBRARY_PATH=$DSC_OPEN_MPI_5/lib
ok mpirun --version
has out 'Open MPI\) 5\.'

# One slot, inside what looks like a Slurm job. This srun keeps a real one from looking for a cluster.
mkdir tools && ln -s /bin/false tools/srun
PATH=$work/tools:$PATH
echo 'localhost slots=1' >hostfile
export PRTE_MCA_prte_default_hostfile=$work/hostfile
ok env SLURM_JOBID=1 SLURM_NODELIST=localhost SLURM_TASKS_PER_NODE=1 "$DSC" "${train[@]}" -o own
has err '^2 ranks hold'
same_weights system own
ok mpirun --oversubscribe -n 2 "$DSC" "${train[@]}" -o launched
same_weights system launched

status=0
"$DSC" "${train[@]}" -o stopped --steps 10000000 >out 2>err &
eventually 100 is_past_step stopped 1
kill -TERM $!
wait $! || status=$?
[ $status = 75 ] || fail "exit status $status, not 75"
has err '^stopped after step'
