# shellcheck shell=sh
# Runs a Rust test program, and records its results, its output and how it ended.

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
