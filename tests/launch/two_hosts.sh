# shellcheck shell=bash
# Sourced first. It makes the hosts alpha, where the test goes on, and beta: network namespaces with only a link between
# them. They share the test's folder, except that beta sees ./beta in place of ./local.
if [ -z "${DSC_TEST_IS_ON_ALPHA:-}" ]; then
    isolate=(unshare --net --uts)
    [ "$EUID" = 0 ] || isolate+=(--map-root-user)
    if ! "${isolate[@]}" sh -c 'ip link add name one type veth peer name two && unshare --mount true' 2>/dev/null; then
        echo "skipped: it needs ip, and the right to make namespaces"
        exit 77
    fi
    DSC_TEST_IS_ON_ALPHA=1 exec "${isolate[@]}" bash "$0"
fi
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

mkdir local beta
unshare --net --uts --mount sh -c 'hostname beta && mount --bind beta local && : >ready && exec sleep 900' &
beta=$!
# Whatever is left on beta is this test's, since the namespace is.
clean_up() {
    local process
    for process in /proc/[0-9]*; do
        [ "$(readlink "$process/ns/net" 2>/dev/null)" != "${beta_network:-none}" ] || kill -KILL "${process#/proc/}" || true
    done
    kill $beta 2>/dev/null || true
    rm -rf "$work"
}
trap clean_up EXIT
disown
eventually 30 test -e ready
exec 9</proc/$beta/ns/net # held open, so that no other namespace can get its number
beta_network=$(readlink /proc/$beta/ns/net)

hostname alpha
ip link add wire type veth peer name wire netns $beta
connect='ip link set lo up && ip address add "$0/24" dev wire && ip link set wire up'
sh -c "$connect" 192.0.2.1
nsenter --target $beta --net sh -c "$connect" 192.0.2.2

# In place of ssh.
cat >remote_shell <<END
#!/bin/sh
while [ "\$1" != 192.0.2.2 ]; do shift; done
shift
exec nsenter --target $beta --net --uts --mount sh -c "\$*"
END
chmod +x remote_shell
export OMPI_MCA_plm_rsh_agent=$work/remote_shell PRTE_MCA_plm_ssh_agent=$work/remote_shell

# A rank on each host. With no limit on its time, a hang would show only when CTest gave up.
on_both() {
    timeout --kill-after 5 200 mpirun --host 192.0.2.1,192.0.2.2 -n 2 --bind-to none --mca pml ob1 --mca btl self,tcp \
        --wdir "$work" "$DSC" "$@"
}

copy_to_both() { cp -r "$@" local && cp -r "$@" beta; }
