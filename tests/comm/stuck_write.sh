#!/usr/bin/env bash
# A write that has to wait for a stopped GPU ends at the timeout.
source "$(dirname "$0")/../e2e/common.sh"

exits 1 "$RANKS" stuck_write cuda 2
has err 'rank 1 has stalled past the timeout of 2 s'
