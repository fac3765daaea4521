//! Smells that are found, but get weight 0.

use super::*;

/// What a branchy function of 70 statements weighs, with `heading` above it and `first` in it.
fn weight(path: &str, heading: &str, first: &str) -> u32 {
    weight_under(&LinterLimits::default(), path, heading, first)
}

fn weight_under(limits: &LinterLimits, path: &str, heading: &str, first: &str) -> u32 {
    let branch = if path == "a.py" { "if a: b({})" } else { "if (a) { b({}); }" };
    let body = (0..35).map(|at| branch.replace("{}", &at.to_string()));
    let body: Vec<_> = [first.to_owned()].into_iter().chain(body).collect();
    let source = format!("{heading}\n{}", function(path, "f", &body));
    let found = smells(&[(path, &analyze(path, source.as_bytes()))], limits).concat();
    assert_eq!(
        found.iter().map(|it| it.rule).collect::<Vec<_>>(),
        [SmellRule::LongFunction],
        "{source}"
    );
    found[0].weight
}

#[test]
fn a_linter_that_is_suppressed_is_respected_for_that_rule_alone() {
    for (path, heading, first, is_suppressed) in [
        ("a.rs", "#[allow(clippy::too_many_lines)]\n/// Does it.", "", true),
        ("a.rs", "#![allow(clippy::too_many_lines)]\nfn other() {}", "", true),
        ("a.rs", "#[allow(clippy::too_many_lines)]\nfn other() {}", "", false),
        ("a.rs", "#[allow(unused)]", "", false),
        ("a.py", "", "a = 1  # noqa: C901", true),
        ("a.py", "import a\n# ruff: noqa\nimport b", "", true),
        ("a.py", "import a  # noqa", "", false),
        ("a.py", "", "a = 1  # noqa: E501", false),
        ("a.go", "//nolint:gocyclo // a table", "", true),
        ("a.go", "//nolint:errcheck", "", false),
        ("a.ts", "// eslint-disable-next-line complexity", "", true),
        ("a.ts", "a();\n/* eslint-disable */\nb();", "", true),
        ("a.ts", "", "// eslint-disable-next-line no-console", false),
    ] {
        assert_eq!(weight(path, heading, first) == 0, is_suppressed, "{heading}{first}");
    }
}

#[test]
fn code_that_is_said_to_be_fast_borrowed_deprecated_or_deliberate_is_left_alone() {
    for (path, heading, first, is_suppressed) in [
        ("a.rs", "#[inline(always)]", "", true),
        ("a.go", "", "// On the stack, to avoid allocations.", true),
        ("a.go", "// Based on the path package.\npackage a\nvar b = 1", "", true),
        ("a.py", "", "'''Adapted from the standard library.'''", true),
        ("a.js", "/** @deprecated */", "", true),
        ("a.js", "/** @deprecated */\nfunction other() {}", "", false),
        ("a.js", "// This is long on purpose.", "", true),
        ("a.js", "// Sorts based on the name.", "// Intentionally empty.", false),
        ("a.py", "", "say('copied from a to b')", false),
    ] {
        assert_eq!(weight(path, heading, first) == 0, is_suppressed, "{heading}{first}");
    }
}

#[test]
fn code_that_jumps_to_a_label_is_left_alone() {
    for (path, jump) in [
        ("a.rs", "'walk: loop { break 'walk; }"),
        ("a.go", "walk: for { continue walk }"),
        ("a.js", "walk: for (;;) { continue walk; }"),
    ] {
        assert_eq!((weight(path, "", "") > 0, weight(path, "", jump)), (true, 0), "{path}");
    }
}

#[test]
fn a_function_too_large_to_review_is_left_alone() {
    assert_eq!(weight("a.js", "", &"\n".repeat(200)), 0);
}

#[test]
fn a_comment_on_either_copy_suppresses_a_duplicate_and_one_above_an_unwrap_suppresses_it() {
    let (f, g) = (function("a.py", "f", &calls(12)), function("a.py", "g", &calls(12)));
    let note = "pass\n# Keep these in sync.\n";
    let weights = [f.clone() + &g, format!("{note}{f}{g}"), format!("{f}{note}{g}")]
        .map(|source| all(&[("a.py", &source)])[0].weight);
    assert_eq!(weights, [16, 0, 0]);
    let weights = ["This is duplicated in g. That is because of the heap.", "This is duplicated."]
        .map(|note| all(&[("a.py", &format!("pass\n# {note}\n{f}{g}"))])[0].weight);
    assert_eq!(weights, [0, 16]);

    let source =
        "fn a() {\n// OK because it is digits.\nb.parse().unwrap();\nc.parse().unwrap(); }";
    assert_eq!(all(&[("a.rs", source)]).iter().map(|it| it.weight).collect::<Vec<_>>(), [0, 12]);
}

#[test]
fn a_projects_own_limits_apply_to_its_language() {
    for (path, file, settings, is_allowed) in [
        ("a.rs", "clippy.toml", "too-many-lines-threshold = 100", true),
        ("a.rs", "clippy.toml", "too-many-lines-threshold = 20", false),
        ("a.rs", "Cargo.toml", "too_many_lines = { level = \"allow\" }", true),
        ("a.rs", "Cargo.toml", "# too_many_lines = \"allow\"", false),
        ("a.py", "pyproject.toml", "max-statements = 80", true),
        ("a.py", "ruff.toml", "ignore = [\n  \"E501\",\n  \"PLR0915\",\n]", true),
        ("a.py", "ruff.toml", "ignore = []\nselect = [\"PLR0915\"]", false),
        ("a.py", ".pylintrc", "[DESIGN]\nmax-statements=80  # Parsers.", true),
        ("a.py", "pyproject.toml", "[tool.ruff.lint.pylint]\nmax-statements = 80", true),
        ("a.go", ".golangci.yml", "linters-settings:\n  funlen: {statements: -1}", true),
        ("a.go", ".golangci.yml", "other:\n  statements: 80", false),
        ("a.py", "other/ruff.toml", "max-statements = 80", false),
        ("a.go", "pyproject.toml", "max-statements = 80", false),
        ("a.go", ".golangci.yml", "funlen:\n  lines: 10\n  statements: 80", true),
        ("a.ts", "eslint.config.mjs", "'max-statements': ['error', { max: 80 }]", true),
        ("a.ts", ".eslintrc.json", "\"max-statements\": [2, 30]", false),
        ("a.js", ".eslintrc.json", "\"max-statements\": \"off\"", true),
        ("a.js", ".eslintrc.json", "\"max-statements-per-line\": \"off\"", false),
    ] {
        let limits = LinterLimits::new(&[(file, settings.into())]);
        assert_eq!(weight_under(&limits, path, "", "") == 0, is_allowed, "{settings}");
    }
}

#[test]
fn a_todo_that_waits_or_speculates_has_no_weight() {
    let source = "# TODO: close it\n# TODO: drop once 3.9 goes\n# TODO: is this right?\n\
        # TODO: maybe cache\n# TODO\n# TODO: by 2020-01-01";
    let weights: Vec<_> = all(&[("a.py", source)]).iter().map(|it| it.weight).collect();
    assert_eq!(weights, [3, 0, 0, 0, 0, 10]);
}
