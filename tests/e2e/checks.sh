#!/usr/bin/env bash
# The checks that the other scripts rely on can fail: none takes a missing value for a good one.
source "$(dirname "$0")/common.sh"

# as_test STATUS 'COMMANDS': as a test of their own, the commands end with that status.
as_test() {
    printf 'source %q\n%s\n' "$root/tests/plan/common.sh" "$2" >case.sh
    exits "$1" bash "$PWD/case.sh"
}
passes() { as_test 0 "$1"; }
fails() { as_test 1 "$1" && has err "$2"; }
fails_in_subshell() { as_test $((128 + 15)) "$1" && has err "$2"; }

passes 'holds "1 <= 1" && holds "(2.5e-3 / -.5 - 1) ^ 2 > 1 && (0 > 1 || log(2) / 0.05 != 3.)" && holds "1 - -1 == 2"'
fails 'holds "2 <= 1"' 'not true'
for bad in 'null <= 1' 'nan <= 1' '-nan <= 1' '-inf < 1' ' <= 1' '( - 0)^2 < 1' '2 *  + 1 < 9' '1 2 > 3' $'1\n-2 < 3' '5' ''; do
    fails "holds '$bad'" 'not a comparison of numbers'
done
fails 'holds "0 / 0.0 <= 1"' 'undefined at 0'

passes 'close_numbers <(seq 3) <(printf "1\n2.01\n3e0\n") 0.01'
for lines in '1\n2.1\n3\n' '1\n2\n' '1\n\n3\n' '1\nnan\n3\n'; do
    fails "close_numbers <(printf '$lines') <(seq 3) 0.01 || fail apart" apart
done
fails 'close_numbers /dev/null /dev/null 1 || fail apart' apart
fails 'mkdir run && echo "{\"loss\": null}" >run/metrics.jsonl && same_losses run run' differ
fails 'same_losses absent absent' differ

passes 'lacks text.txt wolf && same text.txt text.txt'
fails 'lacks text.txt fox' "has 'fox'"
fails 'lacks absent fox' 'cannot search'
fails 'lacks text.txt "("' 'cannot search'
fails ': >empty && same empty empty' empty
fails_in_subshell '[ "$(ok false)" = "$(ok false)" ]' 'exit status 1'
fails 'close_tensors fixtures/no_q_lora{/model-00001-of-00003.safetensors,} 0' "has '.only in'"

plan='echo "{\"step_s\": 2, \"advice\": null, \"ranks\": [{\"idle_s\": 1}, {\"idle_s\": 3}]}" >out'
passes "$plan; says '.step_s < 2.5 and .advice == null'; says '.ranks[].idle_s > 0'; holds \"\$(get .step_s) == 2\""
fails "$plan; says '.setp_s < 3'" 'has no setp_s'
fails "$plan; says '.advice < 3'" 'has no advice'
fails "$plan; says '.ranks[].idle_s > 2'" 'not true'
fails "$plan; says .step_s" 'not true'
fails_in_subshell "$plan; [ \"\$(get .absent)\" = \"\$(get .absent)\" ]" 'has no absent'
fails ': >out; says true' 'not true'
