#!/bin/sh
# Generates the fleet's passwords on its first start, and keeps them on every later one.
set -eu
cd /run/hedgerow
# The database and the broker read their passwords as members of this user's group.
umask 027

# Writes a file atomically, even if the power fails.
write() {
    cat >"$1.new"
    sync "$1.new"
    mv "$1.new" "$1"
}

for name in postgres-password rabbitmq-password dashboard-token; do
    if [ ! -s $name ]; then
        secret=$(od -An -N24 -w24 -tx1 /dev/urandom)
        echo "$secret" | tr -d ' ' | write $name
        echo "made $name"
    fi
done

echo "postgres://hedgerow:$(cat postgres-password)@postgres/hedgerow" | write database-url
echo "amqp://hedgerow:$(cat rabbitmq-password)@rabbitmq/%2f" | write amqp-url
write rabbitmq.conf <<END
default_user = hedgerow
default_pass = $(cat rabbitmq-password)
distribution.listener.interface = 127.0.0.1
log.connection.level = error
END
