# shellcheck shell=bash disable=SC2154 # processes.sh sets the shared variables

# start_rabbitmq SERVER AMQP_PORT MANAGEMENT_PORT ERLANG_PORT EPMD_PORT
# It is the slowest to start, so this returns at once. Call `await_rabbitmq` later.
start_rabbitmq() {
    local server=$1 amqp_port=$2 management_port=$3 erlang_port=$4 epmd_port=$5
    local home=$scratch/rabbitmq password
    password=$(random_secret)
    mkdir -m 700 "$home"
    echo '[rabbitmq_management].' >"$home/plugins"
    : >"$home/env.conf"
    cat >"$home/rabbitmq.conf" <<END
listeners.tcp.1 = 127.0.0.1:$amqp_port
management.tcp.ip = 127.0.0.1
management.tcp.port = $management_port
default_user = hedgerow
default_pass = $password
END
    local environment=(
        env HOME="$home" PATH="$PATH:$cache/rabbitmq-server/bin"
        ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT="$epmd_port"
        RABBITMQ_NODENAME=hedgerow@localhost RABBITMQ_DIST_PORT="$erlang_port"
        RABBITMQ_CONF_ENV_FILE="$home/env.conf" RABBITMQ_CONFIG_FILE="$home/rabbitmq.conf"
        RABBITMQ_ADVANCED_CONFIG_FILE="$home/advanced.config" RABBITMQ_ENABLED_PLUGINS_FILE="$home/plugins"
        RABBITMQ_MNESIA_BASE="$home/data" RABBITMQ_LOG_BASE="$home/log" RABBITMQ_LOGS=-
        # Erlang's idle schedulers spin by default, which starves the tests on a small machine.
        RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='+sbwt none +sbwtdcpu none +sbwtdio none -kernel inet_dist_use_interface {127,0,0,1}'
    )

    # Left to itself, Erlang starts this name server as a daemon that nothing would stop.
    spawn KILL logged epmd "$home" "${environment[@]}" epmd
    await epmd "$spawned" "${environment[@]}" epmd -names
    spawn KILL logged rabbitmq "$home" "${environment[@]}" "$server"
    rabbitmq_pid=$spawned

    export HEDGEROW_TEST_AMQP_URL=amqp://hedgerow:$password@127.0.0.1:$amqp_port/%2f
    export HEDGEROW_TEST_AMQP_MANAGEMENT_URL=http://hedgerow:$password@127.0.0.1:$management_port
}

await_rabbitmq() {
    await rabbitmq "$rabbitmq_pid" answers "$HEDGEROW_TEST_AMQP_MANAGEMENT_URL/api/health/checks/protocol-listener/amqp"
}
