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
    grep -av -e ' \.\.\. ok$' -e ' PASSED ' "$log" | tail -n "$lines"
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
