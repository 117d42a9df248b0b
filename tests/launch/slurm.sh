#!/usr/bin/env bash
# A real Slurm of one node, on the loopback of a network namespace, with its own configuration, key and folders. A job
# of scripts/train.sbatch is warned of its time limit, preempted and cancelled, and loses nothing.
if [ -z "${DSC_TEST_IS_ISOLATED:-}" ]; then
    PATH=$PATH:/usr/sbin
    for program in slurmctld slurmd sbatch munged ip script; do
        command -v $program >/dev/null || { echo "skipped: there is no $program" && exit 77; }
    done
    # The daemons end with the first process of their namespace, however the test does.
    isolate=(unshare --net --uts --pid --mount-proc --kill-child)
    [ "$EUID" = 0 ] && "${isolate[@]}" true || { echo "skipped: it needs root, and namespaces" && exit 77; }
    DSC_TEST_IS_ISOLATED=1 exec "${isolate[@]}" bash -c 'bash "$0"; exit $?' "$0"
fi
source "$(dirname "$0")/common.sh"
hostname localhost
ip link set lo up
# getaddrinfo passes over IPv4 on a machine whose only address is 127.0.0.1.
ip link add name one type veth peer name two
ip address add 192.0.2.1/24 dev one
ip link set one up
ip link set two up

chmod 755 .
mkdir state spool
(umask 077 && head -c 128 /dev/urandom >munge.key)
munged --foreground --force --key-file munge.key --socket "$work/munge.socket" --pid-file "$work/munge.pid" \
    --seed-file "$work/munge.seed" 2>munge.log &
export SLURM_CONF=$work/slurm.conf
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$work/munge.socket,cred_expire=5
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
TmpFS=$work
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=low Nodes=localhost PriorityTier=1 Default=YES
PartitionName=high Nodes=localhost PriorityTier=2 PreemptMode=OFF
END
eventually 30 test -S munge.socket
slurmctld -D 2>slurmctld.log &
slurmd -D 2>slurmd.log &
disown -a
is_idle() { [ "$(sinfo --noheader --partition low --format %T 2>/dev/null)" = idle ]; }
eventually 60 is_idle
srun --mpi=list 2>&1 | grep -q pmix || skip "this Slurm has no pmix plugin"

ok dsc "${train[@]}" -o alone
ok srun -n 2 --mpi=pmix "$DSC" "${train[@]}" -o tasks
same_weights alone tasks
refused 'use srun --mpi=pmix' srun -n 2 "$DSC" "${train[@]}" -o plain

# In an interactive shell, dsc starts its own ranks.
mkfifo keyboard
exec 8<>keyboard
for options in '-n 1' '-n 2' '-n 2 --mpi=pmix'; do
    rm -rf shell
    echo "\"\$DSC\" ${train[*]} -o shell; exit" >&8
    ok timeout 60 script -qec "srun $options --pty sh" /dev/null <&8
    same_weights alone shell
done

job=$(sbatch --parsable --ntasks 2 --output job.log "$root/scripts/train.sbatch" \
    "$DSC" "${train[@]}" -o run --steps 10000000 --save-every 10000000)
trap 'cat job.log >&2; squeue --long >&2; tail -n 20 slurmctld.log >&2; rm -rf "$work"' EXIT
is_in_state() { [ "$(squeue --noheader --states all --jobs "$job" --format %T)" = "$1" ]; }
newest() { find run/checkpoints -name 'step-*' | sort -V | tail -n 1; }
# Nothing saves but a stop, so a checkpoint of the last step shows that the stop was clean.
has_lost_nothing() {
    local checkpoint
    checkpoint=$(newest)
    holds "$((10#${checkpoint##*-})) == $(steps_of run)"
}
runs_on() {
    local steps
    steps=$(steps_of run)
    sleep 2 # Slurm refuses a start in the second in which it revoked the job's last credential
    scontrol update "job=$job" StartTime=now
    eventually 200 is_past_step run $((steps + 2))
}

# The signal that comes before a time limit. The script requeues the job.
eventually 100 is_past_step run 2
scancel --signal USR1 "$job"
eventually 100 is_in_state PENDING
has job.log 'has saved its run, and is requeued'
has_lost_nothing
runs_on

# Preemption. Slurm requeues it.
urgent=$(sbatch --parsable --partition high --ntasks 2 --output /dev/null --wrap 'sleep 900')
eventually 100 is_in_state PENDING
has_lost_nothing
scancel "$urgent"
runs_on

# A job that is cancelled saves too, and stays cancelled.
scancel "$job"
eventually 100 is_in_state CANCELLED
has_lost_nothing
has job.log 'after 2 restarts'
[ "$(grep -c 'is requeued' job.log)" = 1 ] || fail "the script requeued a job that Slurm had ended"

ok dsc "${train[@]}" -o unbroken --steps "$(steps_of run)"
same {"$(newest)","unbroken/checkpoints/$(basename "$(newest)")"}/model.safetensors
