# shellcheck shell=bash
source "$(dirname "${BASH_SOURCE[0]}")/../ranks/common.sh"
cp "$root/tests/plan/wide.yaml" .

# plan SPEC FLAG...: the JSON is in ./out.
plan() { ok dsc plan "$@" --json; }

# jq reads a missing key as null, which is less than any number and adds as 0. So each key that a filter reads must have
# a value somewhere in ./out. A filter that expects a null says so.
has_keys() {
    local missing
    [[ $1 != *null* ]] || return 0
    missing=$(jq -r --arg filter "$1" '($filter | gsub("\"[^\"]*\""; "")) as $code
        | [$code | scan("[.]([a-zA-Z_]\\w*)")[]] - [$code | scan("([a-zA-Z_]\\w*):")[]] - ["key", "value"]
        - [.. | objects | to_entries[] | select(.value != null).key] | join(" ")' out)
    [ -z "$missing" ] || fail "the plan has no $missing"
}

get() { has_keys "$1" && jq -r "$1" out; }
says() { has_keys "$1" && [ "$(jq "$1" out | sort -u)" = true ] || fail "not true of the plan: $1"; }
step_of() { plan "$@" && get .step_s; }
peak() { get '[.ranks[].peak_bytes] | max'; }
