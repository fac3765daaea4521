# shellcheck shell=bash disable=SC2154 # processes.sh sets the shared variables

# prepare_pgbouncer PORT POSTGRES_PORT
prepare_pgbouncer() {
    local home
    home=$(server_home pgbouncer)
    echo '"postgres" ""' >"$home/users"
    configure_pgbouncer "[databases]" "* = host=127.0.0.1 port=$2" "[pgbouncer]" \
        "listen_addr = 127.0.0.1" "listen_port = $1" "unix_socket_dir =" \
        "auth_type = trust" "auth_file = users"
    chmod 644 "$home/users" "$home/pgbouncer.ini"
}

# configure_pgbouncer LINE...
configure_pgbouncer() {
    printf '%s\n' "$@" >>"$scratch/pgbouncer/pgbouncer.ini"
}

# run_pgbouncer PROGRAM
run_pgbouncer() {
    spawn KILL logged pgbouncer "$scratch/pgbouncer" "${as_server_user[@]}" "$1" pgbouncer.ini
}
