# shellcheck shell=sh
# Runs a Rust test program, and records its results, its output and how it ended.

: "${scratch:?}"

# choose_tests TARGET: exits if none of its tests is chosen. Sets `names` to the chosen ones, one
# on each line, or to nothing if all should run.
choose_tests() {
    names=
    is_tests_only || return 0
    # The start of its tests' ids, which probes record.
    HEDGEROW_TEST=${CARGO_PKG_NAME:-}
    [ "$(printf %s "$HEDGEROW_TEST" | tr - _)" = "$1" ] || HEDGEROW_TEST=$HEDGEROW_TEST::$1
    export HEDGEROW_TEST
    is_choosing || return 0
    ! grep -qxF -e "$HEDGEROW_TEST" "$scratch/chosen" || return 0
    names=$(awk '$1 == ENVIRON["HEDGEROW_TEST"] { print substr($0, length($1) + 2) }' "$scratch/chosen")
    [ -n "$names" ] || exit_without_tests
    # The length of a command line is limited.
    [ "${#names}" -lt 100000 ] || names=
}

# An empty report says that the tests were built.
exit_without_tests() {
    new_report lines >/dev/null
    exit 0
}

# start_report TARGET: sets `report`.
start_report() {
    target=$1
    report=$(new_report libtest) &&
        printf '%s\n%s\n' "${CARGO_PKG_NAME:-}" "$target" >"$report" &&
        mkfifo "$report.output-pipe" "$report.log-pipe"
}

# Drops the warning about our option, which would puzzle whoever reads the output.
without_warning() {
    # shellcheck disable=SC2016 # The backticks are text.
    warning='warning: `--logfile` is deprecated'
    [ "$target" != doc ] || exec sed "s/$warning//"
    # Unlike sed, this holds nothing back, so the output shows which test hangs.
    IFS= read -r first
    printf '%s\n' "${first#"$warning"}"
    exec cat
}

# record COMMAND...: exits as it does. The log is a pipe, which is also open as descriptor 9,
# because rustdoc opens it once for each group of tests and would empty a file.
record() {
    cat "$report.log-pipe" >"$report.log" 2>/dev/null &
    log_reader=$!
    without_warning <"$report.output-pipe" | tee "$report.output" &
    output_reader=$!

    ("$@") 9>"$report.log-pipe" >"$report.output-pipe" 2>&1
    status=$?
    echo "$status" >"$report.status"

    # A process that a test left running may hold the pipes open, so the wait is bounded.
    tries=0
    while [ "$tries" -lt 200 ] && { kill -0 "$log_reader" || kill -0 "$output_reader"; } 2>/dev/null; do
        sleep 0.01
        tries=$((tries + 1))
    done
    # Cargo names the signal that ended the program.
    case $status in 132 | 134 | 135 | 136 | 137 | 139) kill -$((status - 128)) $$ ;; esac
    exit "$status"
}
