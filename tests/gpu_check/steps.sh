# shellcheck shell=bash
# How gpu-check runs a step: in a process of its own, with a log, and with no more time than its stage has left.
# Needs $out, $only and $budget. A step is named STAGE/NAME.
kill_seconds=3

report() { printf '%s\n' "$1" | tee -a "$out/report.txt"; }
indented() { sed 's/^/        /' | cut -c 1-400; }
log_of() { echo "$out/logs/${1//\//-}.log"; }
is_chosen() { [[ $1 =~ $only ]]; }

# stage TITLE PERCENT JOBS [STEP_PERCENT]: its steps run JOBS at a time, and end when that share of the whole time has
# passed. So what a stage does not use goes to the next. The last share keeps one step from taking all of its stage.
stage() {
    wait
    # Ending a step takes a moment.
    deadline=$(((budget - kill_seconds - 1) * $2 / 100)) max_jobs=$(($3 > 1 ? $3 : 1))
    max_step_seconds=$((budget * ${4:-100} / 100))
    report $'\n'"== $1 (at $SECONDS s)"
}

conclude() {
    local line
    printf -v line '%-7s %s' "$1" "$2"
    report "$line${3:+$'\n'$(indented <<<"$3")}"
}

skip() { ! is_chosen "$1" || conclude skipped "$1: $2"; }

run_step() {
    local name=$1 summarize=$2 log status=0 started=$SECONDS verdict details
    log=$(log_of "$name")
    local seconds=$((deadline - started < max_step_seconds ? deadline - started : max_step_seconds))
    if ((seconds <= 0)); then
        conclude TIMEOUT "$name: its stage had no time left to start it"
        return
    fi
    timeout --kill-after=$kill_seconds $seconds "${@:3}" </dev/null >"$log" 2>&1 &
    trap 'kill $! 2>/dev/null; wait; exit' TERM
    wait $! 2>/dev/null || status=$?
    # A summary may find fault with a command that succeeded.
    details=$("$summarize" "$log") || ((status)) || status=1
    case $status in
    0) verdict=ok ;;
    77) verdict=skipped ;;
    *) verdict=FAILED ;;
    esac
    if ((status == 124 || (status == 137 && SECONDS >= started + seconds))); then verdict=TIMEOUT; fi
    [ $verdict = ok ] || [ -n "$details" ] || details=$(tail -n 8 "$log")
    conclude $verdict "$name ($((SECONDS - started)) s)" "$details"
}

# step NAME SUMMARIZE COMMAND...: starts it once there is room. `SUMMARIZE LOG` prints its lines of the report.
step() {
    is_chosen "$1" || return 0
    while (($(jobs -p -r | wc -l) >= max_jobs)); do wait -n; done
    run_step "$@" &
}

stop_steps() {
    # shellcheck disable=SC2046 # a list of ids
    kill $(jobs -p) 2>/dev/null
    wait
    report "stopped by a signal at $SECONDS s"
    exit 130
}
