# shellcheck shell=sh
# Options that make Cargo build and run less than everything, for the chosen tests.

: "${scratch:?}" "${cargo:?}"

# target_options ARGUMENTS...: prints the options that select the chosen tests' targets, if any can.
target_options() {
    with_docs=1
    for argument; do
        case $argument in
            --) break ;;
            --all-targets | --tests) with_docs=0 ;;
            --lib | --doc | --bin* | --test | --test=* | --example* | --bench* | --no-run | --manifest-path*) return ;;
        esac
    done
    # A test may run an example, which is built only with the default targets.
    runs_examples=0
    ! grep -rqs --include='*.rs' examples tests ./*/tests ./*/*/tests || runs_examples=1
    "$cargo" metadata --no-deps --format-version 1 --offline 2>/dev/null |
        grep -oE '\{"kind":\["[^}]*"test":(true|false)' |
        awk -F'"' -v chosen="$scratch/chosen" -v with_docs="$with_docs" -v runs_examples="$runs_examples" '
        function crate(name) { gsub(/-/, "_", name); return name }
        BEGIN {
            while ((getline id <chosen) > 0) {
                sub(/ .*/, "", id)
                sub(/.*::/, "", id)
                if (id != "doc" || with_docs) wanted[crate(id)]
            }
        }
        {
            for (i = 5; i < NF && $i != "name"; i++) {}
            name = $(i + 2)
            if ($4 == "example" && runs_examples) give_up = 1
            if (!(crate(name) in wanted)) next
            if ($4 ~ /^(test|bin|example|bench)$/) options["--" $4 "=" name]
            else options["--lib"]
        }
        END {
            # Cargo refuses --doc beside any other target.
            if (!give_up && !("doc" in wanted)) for (option in options) print option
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
