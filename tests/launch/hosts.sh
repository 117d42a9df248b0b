#!/usr/bin/env bash
# Two hosts train as one does, and a stale or missing file on either is refused by name and host.
source "$(dirname "$0")/two_hosts.sh"
train=(train local/model.yaml --data local/text.txt)
copy_to_both model.yaml text.txt

ok dsc "${train[@]}" -o one_host
ok on_both "${train[@]}" -o two_hosts
same_weights one_host two_hosts

sed -i 's/lr: 1.0e-3/lr: 2.0e-3/' beta/model.yaml
refused '^the ranks disagree on the spec: 1 of 2, on beta, differs' on_both "${train[@]}" -o run
has err '^  train\.lr$'
has err '^    rank 0 on alpha: 0\.001 \(local/model\.yaml\)'
has err '^    rank 1 on beta: 0\.002 '
[ ! -e run ] || fail "a refused run made its folder"

# A layout that this launcher cannot run.
sed 's/ep: 2/ep: 4, dp: 4/' model.yaml >beta/model.yaml
refused 'only 1 of 2, on beta$' on_both "${train[@]}" -o run
has err '^local/model\.yaml:.*the launcher started 2 ranks'

cp model.yaml beta
rm local/text.txt
refused '^    rank 0 on alpha: missing \(local/text\.txt\)' on_both "${train[@]}" -o run

# A copy that only rank 0's host cannot use.
echo short >local/text.txt
refused '^this was on alpha' on_both "${train[@]}" -o run
has err '^local/text\.txt: .*too short'
