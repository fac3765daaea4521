#!/bin/sh
# The `hedgerow` command in the image. It sets defaults for the variables that the operator has not
# set, both for the services and for `docker compose exec`.
set -eu

# set_default VARIABLE FILE
set_default() {
    if [ -e "$2" ] && [ -z "$(printenv "$1" "${1%_FILE}")" ]; then
        export "$1=$2"
    fi
}

set_default HEDGEROW_CONFIG /etc/hedgerow/config.toml
set_default HEDGEROW_DATABASE_URL_FILE /run/hedgerow/database-url
set_default HEDGEROW_AMQP_URL_FILE /run/hedgerow/amqp-url
set_default HEDGEROW_DASHBOARD_TOKEN_FILE /run/hedgerow/dashboard-token

exec /usr/local/libexec/hedgerow "$@"
