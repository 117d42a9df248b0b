#!/usr/bin/env bash
# When the link between two hosts is cut, the stall is reported and mpirun ends, which by itself it would not.
source "$(dirname "$0")/two_hosts.sh"

has_ended() { ! is_alive "$1"; }

cut_link() {
    local status=0 launcher
    on_both "${train[@]}" -o "$1" --steps 10000000 --comm-timeout 5 >out 2>err &
    launcher=$!
    eventually 100 is_past_step "$1" 1
    nsenter --target $beta --net ip link set wire down
    eventually 100 has_ended $launcher
    wait $launcher || status=$?
    has err '^rank 1 has stalled past the timeout'
    case $status in 0 | 75) fail "exit status $status" ;; esac
    nsenter --target $beta --net ip link set wire up
}

ok dsc "${train[@]}" -o compiled
cut_link system
if [ -x "${DSC_OPEN_MPI_5:-/none}/bin/mpirun" ]; then
    export PATH=$DSC_OPEN_MPI_5/bin:$PATH LD_LIBRARY_PATH=$DSC_OPEN_MPI_5/lib
    cut_link open_mpi_5
fi
