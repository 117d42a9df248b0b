#!/usr/bin/env bash
# What the transport asks of NCCL, from the emulator's log: channels, connections and endings.
source "$(dirname "$0")/../e2e/common.sh"
unset "${!NCCL_@}"
export DSC_EMULATOR_NCCL_LOG=$PWD/log

# Each event of a rank, as "COMMUNICATOR EVENT". They are numbered: node; data_mirrored, which all shares; and pipeline.
events() { awk -v rank="$1" '$1 == rank { print $2, $3 }' log; }
channels() { awk '$1 == 0 && $3 == "create" { print $4 }' log | xargs; }
count() { awk -v event="$1" '$3 == event { n++ } END { print n + 0 }' log; }
all_destroyed() { holds "$(count create) > 0 && $(count destroy) == $(count create)"; }
# The launcher may kill a slow rank before it has aborted, but none exits by itself without.
aborts() { holds "$(count abort) > 0 && $(count destroy) == 0" && lacks err 'neither destroyed nor aborted'; }

DSC_TEST_COMM_SMS=20 ok "$RANKS" instructions cuda 60 trace.json
same <(events 0) <(printf '%s\n' '0 create' '0 send' '0 send' '0 ring' '1 create' '1 ring' \
    '2 create' '2 send' '2 tree' {0,1,2}' destroy')
all_destroyed
# The arena has 10 x 128 KiB, and no connection may find it there.
holds "$(awk '$3 ~ /send|ring|tree/ { print $4 }' log | sort -n | tail -n 1) < 10 * 2 ^ 17"
# The pipeline and the experts run at once, within 16. Persistent kernels leave what the two take.
same <(channels && cat out) <(printf '8 8 4\n12\n')

rm log
DSC_TEST_COMM_SMS=32 NCCL_RUNTIME_CONNECT=0 ok "$RANKS" instructions cuda 60 trace.json
same <(channels && cat out) <(printf '16 16 4\n20\n')
holds "$(count nvls) == $(count create)" # the user's setting is kept

# One rank fails while the others are idle, so it cannot wait for them.
rm log
exits 1 "$RANKS" lone_failure cuda 60
same err <(echo 'this rank fails alone (rank 2)')
aborts

rm log
exits 1 "$RANKS" stuck_write cuda 2
aborts

rm log
exits 75 "$RANKS" stop cuda 60
all_destroyed
