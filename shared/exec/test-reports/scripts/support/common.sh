# shellcheck shell=sh
# What the wrappers share. Each sets `scratch` first.

: "${scratch:?}"

# Prints PATH without the wrappers. A runner gets this PATH, so that whatever its tests start
# reports nothing.
plain_path() (
    set -f
    IFS=:
    kept=
    for folder in $PATH; do
        case $folder in
            */hedgerow-test-runners) ;;
            *) kept=$kept:$folder ;;
        esac
    done
    printf %s "${kept#:}"
)

# real_program NAME
real_program() (
    PATH=$(plain_path)
    command -v "$1" || {
        echo "$1: not found" >&2
        exit 127
    }
)

# Whether only the tests' results matter.
is_tests_only() {
    [ -e "$scratch/tests-only" ]
}

# Whether only some tests need to run. The file has an id on each line.
is_choosing() {
    [ -e "$scratch/chosen" ]
}

# new_report FORMAT: prints the path of a new, empty file.
new_report() {
    mktemp "$scratch/reports/$1.XXXXXXXX"
}
