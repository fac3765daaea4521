//! Small helpers for words and names.

use hedgerow_formats::{in_list, pattern};

use crate::CheckKind;

/// The placeholder for a CI secret in a command or a variable.
pub(crate) const SECRET: &str = "__SECRET__";
/// The placeholder for a value that exists only while CI runs.
pub(crate) const UNKNOWN: &str = "__UNKNOWN__";

/// Quotes text from a repository as one shell word.
pub(crate) fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./=:,+@%".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    shlex::try_quote(&word.replace('\0', "")).unwrap_or_default().into_owned()
}

/// ` OPTION VALUE` for each value. The option may be empty.
pub(crate) fn option_args(option: &str, values: &[impl AsRef<str>]) -> String {
    let space = if option.is_empty() { "" } else { " " };
    values.iter().map(|value| format!(" {option}{space}{}", quote(value.as_ref()))).collect()
}

pub(crate) fn push_new<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

/// Whether a name such as `run-unit_tests.sh` or `spotlessCheck` has one of the listed words.
pub(crate) fn mentions(name: &str, list: &str) -> bool {
    let words = pattern!("[A-Z]?[a-z]+|[A-Z]+").find_iter(name);
    words.into_iter().any(|word| in_list(list, &word.as_str().to_lowercase()))
}

/// Guesses what a target, script or step verifies from its name.
pub(crate) fn kind_of_name(name: &str) -> Option<CheckKind> {
    let kinds = [
        ("mypy pyright typing types typecheck typechecking tsc type", CheckKind::Types),
        ("fmt format formatting prettier spotless rustfmt", CheckKind::Format),
        (
            "lint lints linting linter linters style clippy flake ruff pep rubocop vet eslint \
             spelling spellcheck checkstyle detekt ktlint",
            CheckKind::Lint,
        ),
        ("doc docs documentation javadoc rdoc dokka", CheckKind::Docs),
        (
            "test tests testing spec specs pytest unittest unittests runtests testsuite",
            CheckKind::Test,
        ),
        ("check checks verify validate", CheckKind::Other),
        ("build compile generate codegen assemble", CheckKind::Build),
    ];
    kinds.into_iter().find(|(words, _)| mentions(name, words)).map(|(_, kind)| kind)
}

pub(crate) fn names_publishing(name: &str) -> bool {
    mentions(name, "publish publishing deploy deployment release upload push bump")
}

/// Whether a name suggests benchmarking, serving or updating, none of which verifies anything.
pub(crate) fn names_non_check(name: &str) -> bool {
    mentions(
        name,
        "bench benchmark benchmarks codspeed fuzz fuzzing stryker mutants mutation serve watch \
         live autobuild update upgrade",
    )
}
