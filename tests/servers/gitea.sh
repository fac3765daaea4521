# shellcheck shell=bash disable=SC2154 # processes.sh sets the shared variables

# start_gitea PROGRAM PORT
start_gitea() {
    local program=$1 port=$2 home token
    home=$(server_home gitea)
    if ! "${as_server_user[@]}" test -x "$program"; then
        install -m 755 "$program" "$home/gitea"
        program=$home/gitea
    fi
    "${as_server_user[@]}" tee "$home/app.ini" >/dev/null <<END
RUN_MODE = prod
RUN_USER = $("${as_server_user[@]}" id -un)
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $port
ROOT_URL = http://127.0.0.1:$port/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2\$1\$50
[git.config]
core.fsync = none
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = true
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
END
    # Each push starts three short-lived Gitea processes, in which garbage collection only costs time.
    local command=("${as_server_user[@]}" GOGC=off GOMEMLIMIT=500MiB HOME="$home" XDG_CONFIG_HOME="$home/.config"
        "$program" --work-path "$home" --config "$home/app.ini")

    (logged gitea "$home" "${command[@]}" migrate) || failed_to_start gitea
    (logged gitea "$home" "${command[@]}" admin user create --admin --username site-admin \
        --email site-admin@example.invalid --random-password --must-change-password=false) || failed_to_start gitea
    token=$(cd "$home" && "${command[@]}" admin user generate-access-token --username site-admin \
        --scopes all --raw 2>>"$scratch/gitea.log" | tail -n 1) || failed_to_start gitea

    spawn KILL logged gitea "$home" "${command[@]}" web
    await gitea "$spawned" answers "http://127.0.0.1:$port/api/v1/version"
    export HEDGEROW_TEST_GITEA_URL=http://127.0.0.1:$port HEDGEROW_TEST_GITEA_TOKEN=$token
}
