# shellcheck shell=bash
# The scratch folder, and the processes that are stopped when the script ends, however it ends.

readonly START_SECONDS=180 STOP_SECONDS=10

children=()
stop_signals=()
# The prefix for a server's command. PostgreSQL and Gitea refuse to run as root.
as_server_user=(env)
if ((EUID == 0)); then
    as_server_user=(setpriv --reuid "$(id -u nobody)" --regid "$(id -g nobody)" --clear-groups env USER=nobody)
fi

open_scratch() {
    local parent=${TMPDIR:-/tmp}
    "${as_server_user[@]}" test -x "$parent" || parent=/tmp
    scratch=$(mktemp -d "$parent/hedgerow-tests.XXXXXX")
    trap stop_all EXIT
    trap 'exit 129' HUP
    trap 'exit 130' INT
    trap 'exit 143' TERM
    chmod 711 "$scratch"
}

# server_home NAME: makes and prints a folder that only the servers' user can open.
server_home() {
    mkdir -m 700 "$scratch/$1"
    if ((EUID == 0)); then
        chown nobody "$scratch/$1"
    fi
    echo "$scratch/$1"
}

# free_ports COUNT: below the range that the system hands out, so none is taken meanwhile.
free_ports() {
    python3 - "$1" <<'END'
import random, socket, sys

free = []
for port in random.sample(range(20000, 32000), 1000):
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            continue
    free.append(port)
    if len(free) == int(sys.argv[1]):
        print(*free)
        break
else:
    sys.exit("no free loopback ports between 20000 and 32000")
END
}

random_secret() {
    od -An -N16 -tx1 /dev/urandom | tr -d ' \n'
}

# spawn STOP_SIGNAL COMMAND...: starts it in a process group of its own, and sets $spawned.
spawn() {
    local signal=$1
    shift
    set -m
    "$@" </dev/null &
    spawned=$!
    set +m
    children+=("$spawned")
    stop_signals+=("$signal")
}

# logged NAME FOLDER COMMAND...: becomes the command, so call it in a subshell or through `spawn`.
logged() {
    local log=$scratch/$1.log
    cd "$2" || exit
    shift 2
    exec "$@" >>"$log" 2>&1
}

failed_to_start() {
    tail -n 40 "$scratch/$1.log" >&2
    fail "$1 did not start. The end of its log is above."
}

# await NAME PID PROBE...: returns once the probe succeeds.
await() {
    local name=$1 pid=$2 deadline=$((SECONDS + START_SECONDS))
    shift 2
    until "$@" >/dev/null 2>&1; do
        if ! kill -0 "$pid" 2>/dev/null || ((SECONDS > deadline)); then
            failed_to_start "$name"
        fi
        sleep 0.2
    done
}

answers() {
    curl --fail --silent --noproxy '*' --max-time 5 "$1"
}

# listens PORT
listens() {
    : <"/dev/tcp/127.0.0.1/$1"
}

# Stops the last process that `spawn` started.
stop_last() {
    local pid=${children[-1]} signal=${stop_signals[-1]} deadline=$((SECONDS + STOP_SECONDS))
    unset 'children[-1]' 'stop_signals[-1]'
    kill -s "$signal" -- "-$pid" || return 0
    while kill -0 "$pid" && ((SECONDS < deadline)); do
        sleep 0.1
    done
    kill -s KILL -- "-$pid" || true
    wait "$pid" || true
} 2>/dev/null

stop_all() {
    trap '' HUP INT TERM
    while ((${#children[@]} > 0)); do
        stop_last
    done
    rm -rf "$scratch"
}
