# shellcheck shell=bash disable=SC2154 # processes.sh sets the shared variables

# start_postgres BIN_FOLDER PORT
start_postgres() {
    local bin=$1 port=$2 home
    home=$(server_home postgres)
    (logged postgres "$home" "${as_server_user[@]}" "$bin/initdb" --pgdata data --username postgres \
        --auth trust --encoding UTF8 --no-locale --no-sync) || failed_to_start postgres
    # QUIT is the shutdown that waits for no client and writes no checkpoint.
    spawn QUIT logged postgres "$home" "${as_server_user[@]}" "$bin/postgres" -D data -p "$port" \
        -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=300 \
        -c fsync=off -c full_page_writes=off
    await postgres "$spawned" "$bin/pg_isready" --host 127.0.0.1 --port "$port" --username postgres
    export HEDGEROW_TEST_POSTGRES_URL=postgres://postgres@127.0.0.1:$port/postgres
}
