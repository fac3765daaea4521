# shellcheck shell=sh
# Makes Cargo build and run less than everything, for the chosen tests.

: "${scratch:?}" "${cargo:?}"

# run_chosen_targets ARGUMENTS...: ends the shell, unless the command must keep its own targets.
run_chosen_targets() {
    with_docs=1 outcome=0
    [ -z "${is_nextest:-}" ] || with_docs=0
    for argument; do
        case $argument in
            --) break ;;
            --all-targets | --tests) with_docs=0 ;;
            # Whatever reads these messages needs the programs.
            --no-run) case " $* " in *' --message-format'*) return ;; *) exit 0 ;; esac ;;
            --lib | --doc | --bin* | --test | --test=* | --example* | --bench* | --manifest-path* | --archive-file*) return ;;
        esac
    done
    options=$(target_options) && errors=$(mktemp "$scratch/errors.XXXXXXXX") || return
    # Cargo refuses --doc beside any other target.
    programs=$(printf '%s\n' "$options" | grep -vx -e --doc)
    if [ -n "$programs" ] && ! try_targets "$programs" "$@"; then
        ! was_refused || return
        outcome=101
        # One program that does not compile stops Cargo from running any.
        if [ "$(echo "$programs" | wc -l)" -gt 1 ] && grep -q 'could not compile .* (.*test.*)' "$errors" &&
            ! grep -q 'could not compile .* (lib)' "$errors"; then
            for program in $programs; do try_targets "$program" "$@"; done
        fi
    fi
    [ "$programs" = "$options" ] || try_targets --doc "$@" || was_refused || outcome=101
    exit "$outcome"
}

# try_targets TARGETS ARGUMENTS...
try_targets() {
    (run_tests "$@") 2>"$errors"
    tried=$?
    was_refused || cat "$errors" >&2
    return "$tried"
}

# Cargo refuses a target that is outside the command's packages, or that needs other features.
was_refused() {
    grep -qE 'error.*: .*(no (library|test|bin|example|bench) target|target .* requires the features)' "$errors"
}

# Prints the options that select the chosen tests' targets, one on each line. Fails if none can.
target_options() {
    # A test may run an example, which is built only with the default targets.
    runs_examples=0
    ! grep -rqsE --include='*.rs' '"examples"|/examples[/"]' tests ./*/tests ./*/*/tests || runs_examples=1
    "$cargo" metadata --no-deps --format-version 1 --offline 2>/dev/null |
        grep -oE '\{"kind":\["[^}]*"test":(true|false)' |
        awk -F'"' -v chosen="$scratch/chosen" -v with_docs="$with_docs" -v runs_examples="$runs_examples" '
        function crate(name) { gsub(/-/, "_", name); return name }
        BEGIN {
            while ((getline id <chosen) > 0) {
                if (id ~ /^[^ ]*::doc( .* - |$)/ && with_docs) options["--doc"]
                sub(/ .*/, "", id)
                # nextest writes `PACKAGE::bin/NAME`.
                sub(/.*::([a-z]+\/)?/, "", id)
                wanted[crate(id)]
            }
        }
        {
            for (i = 5; i < NF && $i != "name"; i++) {}
            name = $(i + 2)
            if ($4 == "example") has_example = 1
            if (!(crate(name) in wanted)) next
            if ($4 == "test") has_test = 1
            if ($4 ~ /^(test|bin|example|bench)$/) options["--" $4 "=" name]
            else options["--lib"]
        }
        END {
            if (!NR || runs_examples && has_example && has_test) exit 1
            for (option in options) print option
        }'
}

# nextest_filter ARGUMENTS...: prints a filter expression, unless the command has its own.
nextest_filter() {
    case " $* " in *' -E'* | *' --filter'*) return ;; esac
    awk '
        $1 ~ /::doc$/ { next }
        NF != 2 || $2 !~ /^[A-Za-z0-9_:]+$/ { give_up = 1 }
        { filter = filter " | test(=" $2 ")" }
        END { if (!give_up && length(filter) < 100000) print "none()" filter }' "$scratch/chosen"
}
