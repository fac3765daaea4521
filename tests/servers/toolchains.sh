# shellcheck shell=bash
# The languages and test runners that the tests' small projects use.

: "${cache:?source programs.sh first}"

# Exports the HEDGEROW_TEST_ variables below, and puts links in FOLDER, which must be on PATH.
# provide_toolchains FOLDER
provide_toolchains() {
    require make make
    require cc gcc
    require cmake cmake
    require node nodejs
    require npm npm
    require javac default-jdk-headless
    require mvn maven
    require rspec ruby-rspec
    require rake rake
    require bundle ruby-bundler
    provide_go "$1"
    provide_nextest "$1"
    HEDGEROW_TEST_PYTHON_TOOLS=$(provide_python_tools)
    HEDGEROW_TEST_NODE_MODULES=$(provide_node_modules)
    HEDGEROW_TEST_MAVEN_REPOSITORY=$(provide_maven_repository)
    export HEDGEROW_TEST_PYTHON_TOOLS HEDGEROW_TEST_NODE_MODULES HEDGEROW_TEST_MAVEN_REPOSITORY
}

# Also fills a build cache: compiling the standard library would take each test half a minute.
provide_go() {
    local go
    if ! go=$(first_program go); then
        if install_from_conda go go-nocgo; then
            ln -sf "$cache/go/bin/go" "$cache/go/bin/gofmt" "$1"
            go=$1/go
        else
            require go golang-go
            go=go
        fi
    fi
    export HEDGEROW_TEST_GO_CACHE=$cache/go-build
    GOCACHE=$HEDGEROW_TEST_GO_CACHE "$go" vet testing testing/internal/testdeps
}

provide_nextest() {
    first_program cargo-nextest >/dev/null && return
    install_from_conda cargo-nextest ||
        fail "cargo-nextest is missing. Put it on PATH, or install micromamba, and run this again."
    ln -sf "$cache/cargo-nextest/bin/cargo-nextest" "$1"
}

# Prints a virtual environment. It stays off PATH, where its Python would shadow the user's.
provide_python_tools() {
    local prefix=$cache/python-tools
    if [[ ! -e $prefix/.complete ]] || ! compgen -G "$prefix/lib/*/site-packages/pytest_cov" >/dev/null; then
        say "installing pytest, tox, uv and Django into $prefix"
        {
            { python3 -m venv --clear "$prefix" || { install_from_apt python3-venv && python3 -m venv --clear "$prefix"; }; } &&
                "$prefix/bin/pip" install --quiet pytest pytest-cov pytest-xdist tox coverage django uv &&
                touch "$prefix/.complete"
        } >&2 || fail "pytest, tox, uv and Django could not be installed into $prefix."
    fi
    echo "$prefix"
}

# Prints a folder of packages, for NODE_PATH, that has Jest, Mocha and TypeScript.
provide_node_modules() {
    local prefix=$cache/node-tools
    if [[ ! -e $prefix/.complete || ! -d $prefix/node_modules/typescript ]]; then
        say "installing Jest, Mocha and TypeScript into $prefix"
        rm -rf "$prefix"
        mkdir -p "$prefix"
        {
            if command -v apt-get >/dev/null; then
                unpack_node_packages "$prefix" jest mocha node-typescript
            else
                npm install --prefix "$prefix" jest@29 mocha@10 nyc@15 typescript@4
            fi && touch "$prefix/.complete"
        } >&2 || fail "Jest, Mocha and TypeScript could not be installed into $prefix."
    fi
    echo "$prefix/node_modules"
}

# Debian's Jest can be installed only beside Debian's own Node, so it is unpacked instead.
# unpack_node_packages FOLDER PACKAGE...
unpack_node_packages() (
    cd "$1" || exit
    ((EUID != 0)) || apt-get update -qq
    apt-cache depends --recurse --important "${@:2}" | grep -E '^(node-|jest$|mocha$)' | sort -u |
        xargs apt-get download -qq -o APT::Sandbox::User="$(id -un)" || exit
    for package in *.deb; do
        dpkg-deb --extract "$package" . && rm "$package" || exit
    done
    # Debian's patches read a setting that only its own Node has.
    grep -rlZ --include='*.js' node_relative_path usr/share/nodejs |
        xargs -0 -r sed -i "s/process\.config\.variables\.node_relative_path/'share\/nodejs'/g"
    # Node looks for a package's dependencies only in folders of this name.
    mv usr/share/nodejs usr/share/node_modules &&
        ln -s node_modules usr/share/nodejs &&
        ln -s usr/share/node_modules node_modules
)

# Prints a Maven repository that is enough to compile and to run JUnit 4 offline.
provide_maven_repository() {
    local repository=/usr/share/maven-repo pair
    for pair in junit/junit:junit4 \
        org/apache/maven/plugins/maven-compiler-plugin:libmaven-compiler-plugin-java \
        org/apache/maven/plugins/maven-resources-plugin:libmaven-resources-plugin-java \
        org/apache/maven/plugins/maven-surefire-plugin:libsurefire-java; do
        [[ -d $repository/${pair%:*} ]] || install_from_apt "${pair#*:}" ||
            fail "$repository/${pair%:*} is missing. Install it (Debian: ${pair#*:})."
    done
    echo "$repository"
}
