# shellcheck shell=bash disable=SC2154 # processes.sh sets the shared variables

# prepare_rabbitmq SERVER AMQP_PORT ERLANG_PORT EPMD_PORT: sets $rabbitmq_url.
prepare_rabbitmq() {
    local server=$1 amqp_port=$2 erlang_port=$3 epmd_port=$4 home=$scratch/rabbitmq path=$PATH
    rabbitmq_password=$(random_secret)
    rabbitmq_url=amqp://hedgerow:$rabbitmq_password@127.0.0.1:$amqp_port/%2f
    mkdir -m 700 "$home"
    echo '[].' >"$home/plugins"
    : >"$home/env.conf"
    configure_rabbitmq "default_user = hedgerow" "default_pass = $rabbitmq_password" \
        "listeners.tcp.1 = 127.0.0.1:$amqp_port"
    # Each RabbitMQ needs the Erlang that came with it.
    if [[ $server == "$cache"/* ]]; then
        path=$cache/rabbitmq-server/bin:$PATH
    fi
    rabbitmq_environment=(
        env HOME="$home" PATH="$path"
        ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT="$epmd_port"
        RABBITMQ_NODENAME=hedgerow@localhost RABBITMQ_DIST_PORT="$erlang_port"
        RABBITMQ_CONF_ENV_FILE="$home/env.conf" RABBITMQ_CONFIG_FILE="$home/rabbitmq.conf"
        RABBITMQ_ADVANCED_CONFIG_FILE="$home/advanced.config" RABBITMQ_ENABLED_PLUGINS_FILE="$home/plugins"
        RABBITMQ_MNESIA_BASE="$home/data" RABBITMQ_LOG_BASE="$home/log" RABBITMQ_LOGS=-
        # Erlang's idle schedulers spin by default, which starves the tests on a small machine.
        RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='+sbwt none +sbwtdcpu none +sbwtdio none -kernel inet_dist_use_interface {127,0,0,1}'
    )

    # Otherwise Erlang starts this name server as a daemon that nothing would stop.
    spawn KILL logged epmd "$home" "${rabbitmq_environment[@]}" epmd
    await epmd "$spawned" "${rabbitmq_environment[@]}" epmd -names
}

# configure_rabbitmq LINE...
configure_rabbitmq() {
    printf '%s\n' "$@" >>"$scratch/rabbitmq/rabbitmq.conf"
}

# run_rabbitmq SERVER: returns at once.
run_rabbitmq() {
    spawn KILL logged rabbitmq "$scratch/rabbitmq" "${rabbitmq_environment[@]}" "$1"
    rabbitmq_pid=$spawned
}

# start_rabbitmq SERVER AMQP_PORT MANAGEMENT_PORT ERLANG_PORT EPMD_PORT: the shared server.
# It is the slowest to start, so this returns at once. Call `await_rabbitmq` later.
start_rabbitmq() {
    local server=$1 amqp_port=$2 management_port=$3 erlang_port=$4 epmd_port=$5
    prepare_rabbitmq "$server" "$amqp_port" "$erlang_port" "$epmd_port"
    echo '[rabbitmq_management].' >"$scratch/rabbitmq/plugins"
    configure_rabbitmq "management.tcp.ip = 127.0.0.1" "management.tcp.port = $management_port" \
        "management_agent.disable_metrics_collector = true" "collect_statistics_interval = 600000"
    run_rabbitmq "$server"
    export HEDGEROW_TEST_AMQP_URL=$rabbitmq_url
    export HEDGEROW_TEST_AMQP_MANAGEMENT_URL=http://hedgerow:$rabbitmq_password@127.0.0.1:$management_port
}

await_rabbitmq() {
    await rabbitmq "$rabbitmq_pid" answers "$HEDGEROW_TEST_AMQP_MANAGEMENT_URL/api/health/checks/protocol-listener/amqp"
}
