#!/usr/bin/env bash
# fixtures.sh FLAG...: every fixture, or each of $FIXTURES, gives its greedy tokens.
source "$(dirname "$0")/common.sh"

for fixture in ${FIXTURES:-basic yarn no_q_lora fp8_checkpoint mtp}; do matches $fixture "$@"; done
matches mtp "$@" --speculate
