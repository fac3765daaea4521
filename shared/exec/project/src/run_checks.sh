#!/bin/sh
# The start of `run-checks`. hedgerow adds a loop that sets `number` and calls these.
number='' all='' verdicts='' status=0

# check NAME FOLDER COMMAND...
check() {
    name=$1 folder=$2 log=${TMPDIR:-/tmp}/check-$number.log
    shift 2
    if (cd "$folder" && "$@") >"$log" 2>&1; then
        verdict=passed lines=5
    else
        verdict="failed (all of its output is in $log)" lines=60 status=1
    fi
    printf '== %s. %s\n' "$number" "$name"
    shown=$(grep -av -e ' \.\.\. ok$' -e ' PASSED ' "$log" | tail -n "$lines" | tee "$log.end" | grep -ac '')
    total=$(grep -ac '' "$log")
    [ "$shown" -ge "$total" ] || echo "[$((total - shown)) of $total lines are left out. All are in $log]"
    cat "$log.end"
    verdicts="$verdicts
check $number $verdict"
}

unknown() {
    echo "There is no check $number. The checks are: $all"
    status=1
}

finish() {
    printf '%s\n' "$verdicts"
    exit "$status"
}
