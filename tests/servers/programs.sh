# shellcheck shell=bash
# Finds the programs that the tests need, and installs those that are missing.
# Each `provide_*` prints a path.

if ((EUID == 0)); then
    # Some servers run as another user, who cannot read root's home.
    cache=/var/cache/hedgerow-tests
else
    cache=${XDG_CACHE_HOME:-$HOME/.cache}/hedgerow-tests
fi

say() {
    printf '%s: %s\n' "$0" "$*" >&2
}

fail() {
    say "$@"
    exit 1
}

# require PROGRAM DEBIAN_PACKAGE
require() {
    command -v "$1" >/dev/null || install_from_apt "$2" ||
        fail "$1 is missing. Install it with your package manager (Debian: $2)."
}

# Prints the first argument that is a program, by path or on PATH.
first_program() {
    local candidate
    for candidate in "$@"; do
        if [[ -x $(command -v "$candidate") ]]; then
            command -v "$candidate"
            return
        fi
    done
    return 1
}

# install_from_conda PACKAGE [SPECIFICATION]: into $cache/PACKAGE.
install_from_conda() {
    local prefix=$cache/$1 conda
    [[ -e $prefix/.complete ]] && return
    conda=$(first_program micromamba mamba conda) || return
    say "installing $1 from conda-forge into $prefix"
    rm -rf "$prefix"
    (
        umask 022
        mkdir -p "$cache" &&
            "$conda" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "${2:-$1}" >&2 &&
            touch "$prefix/.complete"
    )
}

# install_from_apt PACKAGE: for root only. Its system service is not left running.
install_from_apt() {
    ((EUID == 0)) && command -v apt-get >/dev/null || return
    say "installing $1 with apt-get"
    (
        if [[ ! -e /usr/sbin/policy-rc.d ]]; then
            trap 'rm -f /usr/sbin/policy-rc.d' EXIT
            printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
            chmod +x /usr/sbin/policy-rc.d
        fi
        apt-get update -qq &&
            DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$1"
    ) >&2
}

# provide FINDER CONDA_PACKAGE PATH_IN_PACKAGE DEBIAN_PACKAGE [SOURCE]
# SOURCE is `conda` or `system`. Without it, either will do.
provide() {
    local source=${5:-}
    [[ $source =~ ^(conda|system|)$ ]] || fail "$2 can come from conda or system, but not from $source."
    [[ $source != conda ]] && "$1" && return
    if [[ $source != system ]] && install_from_conda "$2"; then
        echo "$cache/$2/$3"
    elif [[ $source == conda ]] || ! { install_from_apt "$4" && "$1"; }; then
        fail "$2 is missing. Install it with your package manager (Debian: $4), or install micromamba, and run this again."
    fi
}

find_postgres() {
    local server
    server=$(first_program postgres /usr/lib/postgresql/*/bin/postgres) || return
    dirname "$(readlink -f "$server")"
}

provide_postgres() {
    provide find_postgres postgresql bin postgresql "${HEDGEROW_TEST_POSTGRES_FROM:-}"
}

# Debian's copy on PATH is a wrapper that insists on the system's user and folders.
find_rabbitmq() {
    first_program /usr/lib/rabbitmq/bin/rabbitmq-server rabbitmq-server
}

provide_rabbitmq() {
    local source=${HEDGEROW_TEST_RABBITMQ_FROM:-}
    # Prefer conda's copy if it is installed, even after a run with Debian's older one.
    if [[ -z $source && -e $cache/rabbitmq-server/.complete ]]; then
        source=conda
    fi
    provide find_rabbitmq rabbitmq-server lib/rabbitmq/sbin/rabbitmq-server rabbitmq-server "$source"
}

find_pgbouncer() {
    first_program pgbouncer /usr/sbin/pgbouncer
}

provide_pgbouncer() {
    provide find_pgbouncer pgbouncer bin/pgbouncer pgbouncer "${HEDGEROW_TEST_PGBOUNCER_FROM:-}"
}

find_shellcheck() {
    first_program shellcheck
}

provide_shellcheck() {
    provide find_shellcheck shellcheck bin/shellcheck shellcheck
}

# provide_from_conda PROGRAM [PACKAGE [SPECIFICATION]]: for a program that Debian does not package.
provide_from_conda() {
    first_program "$1" && return
    install_from_conda "${2:-$1}" "${3:-}" ||
        fail "$1 is missing. Put it on PATH, or install micromamba, and run this again."
    echo "$cache/${2:-$1}/bin/$1"
}

provide_actionlint() { provide_from_conda actionlint; }
provide_cargo_deny() { provide_from_conda cargo-deny; }
provide_cargo_fuzz() {
    first_program cargo-fuzz "$cache/cargo-fuzz/bin/cargo-fuzz" && return
    say "installing cargo-fuzz from crates.io into $cache/cargo-fuzz"
    cargo install --locked --root "$cache/cargo-fuzz" cargo-fuzz >&2 ||
        fail "cargo-fuzz is missing. Install it (cargo install cargo-fuzz), and run this again."
    echo "$cache/cargo-fuzz/bin/cargo-fuzz"
}

provide_gitea() { (provide_from_conda gitea) || fail "Gitea's releases are at https://dl.gitea.com/gitea/."; }

provide_glab() { provide_from_conda glab; }

# Prints a folder for PYTHONPATH.
provide_python_gitlab() {
    local wanted folder
    wanted=$(grep '^python-gitlab==' tests/contracts/requirements.txt)
    folder=$cache/${wanted/==/-}
    if [[ ! -e $folder/.complete ]]; then
        say "installing $wanted from PyPI into $folder"
        python3 -m pip install --quiet --upgrade --target "$folder" "$wanted" >&2 ||
            fail "python-gitlab cannot be installed. Install pip (Debian: python3-pip), and run this again."
        touch "$folder/.complete"
    fi
    echo "$folder"
}

# Prints a folder that contains only ruff: its environment's Python must not shadow the user's.
provide_ruff() {
    local tools=$cache/bin ruff
    if [[ -x $tools/ruff ]]; then
        echo "$tools"
        return
    fi
    mkdir -p "$tools"
    if ruff=$(first_program ruff); then
        ln -sf "$ruff" "$tools/ruff"
    elif install_from_conda ruff; then
        cp "$cache/ruff/bin/ruff" "$tools/ruff"
    elif python3 -m pip install --quiet --upgrade --target "$cache/pip" ruff >&2; then
        cp "$cache/pip/bin/ruff" "$tools/ruff"
    else
        fail "ruff is missing. Install it (pipx install ruff), and run this again."
    fi
    echo "$tools"
}

find_git_lfs() {
    first_program git-lfs
}

# provide_git_lfs FOLDER: links it into a folder that the tests have on PATH, where git looks for it.
provide_git_lfs() {
    local program
    [[ -x $1/git-lfs ]] && return
    program=$(provide find_git_lfs git-lfs bin/git-lfs git-lfs)
    ln -sf "$program" "$1/git-lfs"
}
