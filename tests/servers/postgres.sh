# shellcheck shell=bash disable=SC2154 # processes.sh sets the shared variables

# prepare_postgres BIN_FOLDER PORT: sets $postgres_url.
prepare_postgres() {
    local bin=$1 port=$2 home
    home=$(server_home postgres)
    (logged postgres "$home" "${as_server_user[@]}" "$bin/initdb" --pgdata data --username postgres \
        --auth trust --encoding UTF8 --no-locale --no-sync) || failed_to_start postgres
    configure_postgres "port = $port" "listen_addresses = '127.0.0.1'" \
        "unix_socket_directories = ''" "max_connections = 300"
    postgres_url=postgres://postgres@127.0.0.1:$port/postgres
}

# configure_postgres LINE...
configure_postgres() {
    printf '%s\n' "$@" >>"$scratch/postgres/data/postgresql.conf"
}

# run_postgres BIN_FOLDER
run_postgres() {
    # QUIT is the shutdown that waits for no client and writes no checkpoint.
    spawn QUIT logged postgres "$scratch/postgres" "${as_server_user[@]}" "$1/postgres" -D data
    await postgres "$spawned" "$1/pg_isready" --dbname "$postgres_url"
}

# start_postgres BIN_FOLDER PORT: the shared server. No test restarts it, so it need not sync.
start_postgres() {
    prepare_postgres "$1" "$2"
    configure_postgres "fsync = off" "full_page_writes = off" "autovacuum = off" \
        "wal_level = minimal" "max_wal_senders = 0"
    run_postgres "$1"
    export HEDGEROW_TEST_POSTGRES_URL=$postgres_url
}
