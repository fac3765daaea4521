#!/bin/sh
# `hedgerow` in the image. It fills in what the operator has not given, for the services and for
# `docker compose exec` alike.
set -eu

# fall_back VARIABLE FILE
fall_back() {
    if [ -e "$2" ] && [ -z "$(printenv "$1" "${1%_FILE}")" ]; then
        export "$1=$2"
    fi
}

fall_back HEDGEROW_CONFIG /etc/hedgerow/config.toml
fall_back HEDGEROW_DATABASE_URL_FILE /run/hedgerow/database-url
fall_back HEDGEROW_AMQP_URL_FILE /run/hedgerow/amqp-url
fall_back HEDGEROW_DASHBOARD_TOKEN_FILE /run/hedgerow/dashboard-token

exec /usr/local/libexec/hedgerow "$@"
