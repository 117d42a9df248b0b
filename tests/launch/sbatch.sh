#!/usr/bin/env bash
# When scripts/train.sbatch requeues, with mocks of Slurm's commands. slurm.sh runs it under the real ones.
source "$(dirname "$0")/../e2e/common.sh"

# This srun is on a cluster with KillOnBadExit=1, where the first task to fail gets the others killed.
mkdir tools
cat >tools/srun <<'END'
#!/bin/sh
case " $* " in *" --kill-on-bad-exit=0 "*) exit "$STATUS" ;; esac
exit $((STATUS ? 137 : 0))
END
printf '#!/bin/sh\necho "$STATE"\n' >tools/squeue
printf '#!/bin/sh\necho "$@"\n' >tools/scontrol
chmod +x tools/*
job() { PATH=$work/tools:$PATH SLURM_JOB_ID=7 STATUS=$1 STATE=$2 bash "$root/scripts/train.sbatch" dsc train; }

exits 75 job 75 RUNNING
has out '^requeue 7$'
for ending in '75 COMPLETING' '1 RUNNING' '0 RUNNING'; do
    exits "${ending% *}" job "${ending% *}" "${ending#* }"
    lacks out requeue
done
