#!/bin/sh
# Runs Gitea in its container, with one user.
set -eu
export GITEA_WORK_DIR=/var/lib/hedgerow
cd $GITEA_WORK_DIR

if [ ! -e app.ini ]; then
    cat >app.ini <<END
RUN_USER = hedgerow
[server]
ROOT_URL = http://forge:3000/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
END
    /fixtures/gitea --config "$PWD/app.ini" migrate
    /fixtures/gitea --config "$PWD/app.ini" admin user create --username owner \
        --email owner@example.invalid --password "$FORGE_PASSWORD" --must-change-password=false
fi
exec /fixtures/gitea --config "$PWD/app.ini" web
