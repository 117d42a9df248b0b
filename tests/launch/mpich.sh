#!/usr/bin/env bash
# MPICH's mpirun, first on PATH. It is only ever run through a wrapper that limits the depth, since a dsc that took its
# ranks for first processes would start ranks without end.
source "$(dirname "$0")/common.sh"
[ -x "${DSC_MPICH:-/none}/bin/mpirun" ] || skip "\$DSC_MPICH does not name an installation of MPICH"

# limit FOLDER COMMAND: makes FOLDER/mpirun, which notes the depth of each launch in ./depths.
limit() {
    mkdir "$1"
    cat >"$1/mpirun" <<END
#!/bin/sh
export DEPTH=\$((\${DEPTH:-0} + 1))
[ "\$1" = --version ] || echo \$DEPTH >>"$work/depths"
[ \$DEPTH -le 2 ] || exit 99
$2
END
    chmod +x "$1/mpirun"
}
launched_once() { same depths <(echo 1) && rm depths; }
limit mpich "exec '$DSC_MPICH/bin/mpirun' -launcher fork \"\$@\""

# Open MPI's is found behind it.
ok env PATH="$work/mpich:$PATH" "$DSC" "${train[@]}" -o run
has err '^2 ranks hold'
[ ! -e depths ] || fail "MPICH's mpirun was used"

# With no other, the ranks refuse.
mkdir tools
for tool in cc gcc as ld; do ln -s "$(command -v $tool)" tools; done
exits 1 env PATH="$work/mpich:$work/tools" "$DSC" "${train[@]}" -o other
[ "$(grep -c "^the mpirun on PATH is not Open MPI's" err)" = 1 ] || fail "not one refusal"
launched_once
exits 1 env PATH="$work/mpich:$work/tools" "$DSC" doctor
has out '^FAULT +MPI'
launched_once

# The user runs it.
refused '^the mpirun of MPICH or Intel MPI started these 2 ranks' \
    env PATH="$work/mpich:$work/tools" mpirun -n 2 "$DSC" "${train[@]}" -o other
launched_once

# A launcher that dsc has never heard of sets none of the variables that it reads.
limit unknown '[ "$1" = -n ] && shift 2 && exec "$@"'
exits 1 env PATH="$work/unknown:$work/tools" "$DSC" doctor
has err "^the mpirun on PATH is not Open MPI's"
launched_once
