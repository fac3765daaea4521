use super::{expect, file, judged};
use crate::Gate::{LoosenedChecks, Suppressions};

#[test]
fn a_suppression_cannot_be_added_but_may_move_or_be_mentioned() {
    for (path, code, suppressions) in [
        (
            "src/a.rs",
            "fn a() {}",
            &[
                "#[allow(dead_code)]",
                "#![allow(clippy::all)]",
                "#[expect(unused, reason = \"a, b\")]",
                "#[cfg_attr(unix, allow(unused))]",
            ][..],
        ),
        (
            "a.py",
            "a = 1",
            &[
                "# noqa",
                "# NOQA: E501",
                "# ruff: noqa",
                "# type: ignore[misc]",
                "# pylint: disable=all",
                "# pyright: ignore",
                "# pragma: no cover",
            ],
        ),
        (
            "a.js",
            "a();",
            &[
                "// eslint-disable-next-line no-eval",
                "/* eslint-disable */",
                "/* eslint no-eval: off */",
                "// biome-ignore lint/a: b",
            ],
        ),
        ("a.ts", "a();", &["// @ts-ignore", "// @ts-nocheck", "// @ts-expect-error"]),
        (
            "a.go",
            "package a",
            &["//nolint", "//nolint:errcheck // why", "//lint:ignore SA1019 why", "// #nosec"],
        ),
    ] {
        for suppression in suppressions {
            let with = format!("{suppression}\n{code}\n");
            let mention = format!("{code}\nx({suppression:?});");
            expect([
                (vec![file(path, code, &with)], Some(Suppressions)),
                (vec![file(path, &with, &with.repeat(2))], Some(Suppressions)),
                (vec![file(path, &with, code), file(&format!("b/{path}"), "", &with)], None),
                (vec![file(path, code, &mention)], None),
            ]);
        }
    }
}

#[test]
fn a_suppression_may_be_narrowed_but_not_widened() {
    for (path, narrow, wide) in [
        ("a.py", "a = 1  # noqa: E501", "a = 1  # noqa"),
        ("a.py", "a = 1  # noqa: E501", "a = 1  # noqa: E501, F401"),
        ("a.rs", "#[allow(unused)] fn a() {}", "#![allow(unused)] fn a() {}"),
        ("a.js", "// eslint-disable-next-line a", "/* eslint-disable a */"),
    ] {
        expect([
            (vec![file(path, narrow, wide)], Some(Suppressions)),
            (vec![file(path, wide, narrow)], None),
        ]);
    }
}

#[test]
fn narrowing_one_suppression_brings_in_no_other() {
    for (path, before, after, violations) in [
        ("a.py", "a = 1  # noqa", "a = 1  # noqa: E501, F401", &[][..]),
        ("a.py", "a = 1  # noqa", "a = 1  # noqa: E501  # type: ignore", &["adds `type:ignore`"]),
        ("a.rs", "#![allow(a, b)] fn f() {}", "#[allow(a, b)] fn f() {}", &[]),
        ("a.rs", "#![allow(a)] fn f() {}", "#[allow(a, b)] fn f() {}", &["adds `#[allow] b`"]),
    ] {
        let report = judged(&[file(path, before, after)], None);
        let found: Vec<_> = report.violations().map(|it| it.what.as_str()).collect();
        assert_eq!(found, violations, "{after}");
    }
}

#[test]
fn a_check_may_be_tightened_but_not_loosened() {
    for (path, around, strict, lax) in [
        ("Cargo.toml", "[lints.clippy]\n$", "todo = 'deny'", "todo = 'warn'"),
        (
            "Cargo.toml",
            "[workspace.lints.rust]\n$",
            "",
            "unused = { level = 'allow', priority = 1 }",
        ),
        ("Cargo.toml", "[lints.clippy]\n$", "todo = 'warn'", ""),
        ("Cargo.toml", "[package]\n$", "[lints]\nworkspace = true", ""),
        ("Cargo.toml", "[lib]\n$", "", "test = false"),
        ("src/lib.rs", "$\nfn a() {}", "#![deny(missing_docs)]", ""),
        (".cargo/config.toml", "[build]\n$", "", "rustflags = ['-Awarnings']"),
        ("clippy.toml", "too-many-lines-threshold = $", "50", "500"),
        ("pyproject.toml", "[tool.ruff.lint]\nignore = ['E501'$]", "", ", 'F401'"),
        ("pyproject.toml", "[tool.ruff.lint]\nselect = ['E'$]", ", 'F'", ""),
        ("pyproject.toml", "[tool.ruff.lint]\nselect = ['E'$]", ", 'EM'", ""),
        ("pyproject.toml", "[tool.ruff.lint.per-file-ignores]\n$", "", "'a.py' = ['F401']"),
        ("pyproject.toml", "[tool.mypy]\nstrict = $", "true", "false"),
        ("pyproject.toml", "[tool.coverage.report]\nfail_under = $", "90", "10"),
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-q$'", "", " --deselect a.py"),
        ("ruff.toml", "line-length = $", "88", "200"),
        ("setup.cfg", "[flake8]\nignore =\n    E501\n$", "", "    F401"),
        ("pytest.ini", "[pytest]\naddopts = -q$", "", " -k 'not slow'"),
        ("pytest.ini", "[pytest]\naddopts: -q$", "", " --deselect a.py::test_b"),
        ("pytest.ini", "[pytest]\n$", "", "addopts: --deselect=a.py::test_b[1,2]"),
        ("pytest.ini", "[pytest]\naddopts =\n  -q\n$", "", "\n  # why\n  [x]\n  -k a"),
        ("pytest.ini", "[pytest]\naddopts = -q # $", "", "--deselect a.py"),
        ("tox.ini", "[pytest] ; ours\naddopts =\n  --ignore a\n$", "", "  --deselect b"),
        ("setup.cfg", "[tool:pytest]\naddopts :\n\t-m\n$", "\tfast", "\t'not slow'"),
        ("setup.cfg", "[flake8]\n  count = true\n$", "", "  ignore = F401"),
        ("setup.cfg", "[DEFAULT]\n$\n[flake8]", "", "ignore = F401"),
        ("pyproject.toml", "[tool.pytest]\naddopts = ['-q'$]", "", ", '-m', 'not slow'"),
        (".golangci.yml", "linters: {disable: [lll$]}", "", ", errcheck"),
        (".golangci.yml", "off: &off {disable: [lll]}\n$", "", "linters: {<<: *off, disable: [a]}"),
        (".golangci.yml", "linters:\n  enable: [govet$]\n---\nenable: [a]", ", a", ""),
        (".eslintrc", "rules:\n  no-eval: $", "error", "off"),
        ("tsconfig.json", r#"{"compilerOptions": {"\u0073trict": $}}"#, "true", "false"),
        ("conftest.py", "import os\n$", "", "collect_ignore = ['test_a.py']"),
        ("package.json", r#"{"scripts": {"test": "$"}}"#, "jest", "jest || true"),
        ("package.json", r#"{"scripts": {"test": "$"}}"#, "jest", "echo ok"),
        ("package.json", r#"{"scripts": {$}}"#, r#""lint": "eslint .""#, ""),
        (
            "conftest.py",
            "import os\n$",
            "",
            "def pytest_collection_modifyitems(items):\n    items.clear()",
        ),
        ("jest.config.js", "module.exports = { $ }", "", "testPathIgnorePatterns: ['a']"),
        ("tsconfig.json", "{ // why\n\"compilerOptions\": { \"strict\": $, } }", "true", "false"),
        ("tsconfig.json", r#"{"exclude": ["node_modules"$]}"#, "", r#", "src/a.ts""#),
        (".eslintrc.json", r#"{"rules": {"no-eval": "$"}}"#, "error", "off"),
        ("eslint.config.mjs", "export default [{ rules: { $ } }]", "", "'no-eval': 0"),
        (".eslintignore", "dist\n$", "", "src/a.js"),
        (".gitattributes", "* text=auto\n$", "", "src/a.py linguist-generated"),
        (".golangci.yml", "linters:\n  enable:\n    - govet\n$", "    - errcheck", ""),
        (".golangci.yaml", "linters:\n  disable: [lll$]", "", ", errcheck"),
    ] {
        let (strict, lax) = (around.replace('$', strict), around.replace('$', lax));
        expect([
            (vec![file(path, &strict, &lax)], Some(LoosenedChecks)),
            (vec![file(path, &lax, &strict)], None),
        ]);
    }
}

#[test]
fn a_settings_file_that_does_not_parse_fails_and_may_be_repaired() {
    for (path, whole, broken) in [
        ("pytest.ini", "[pytest]\naddopts = -q", "[pytest\naddopts = -q"),
        ("pytest.ini", "[pytest]\naddopts = -q", "addopts = -q"),
        ("mypy.ini", "[mypy]\nstrict = true", "[mypy]\nstrict = true\nwords alone"),
        ("mypy.ini", "[mypy]\nstrict = true", "[mypy]\nstrict = true\n[mypy]"),
        ("ruff.toml", "ignore = ['E501']", "ignore = ['E501'"),
        (".golangci.yml", "linters: {disable: [lll]}", "linters: {disable: [lll}"),
        ("package.json", r#"{"name": "a"}"#, r#"{"name": "a",}"#),
        ("tsconfig.json", "{ // why\n}", "{ // why }"),
        ("jest.config.js", "module.exports = {}", "module.exports = {"),
    ] {
        expect([
            (vec![file(path, whole, broken)], Some(LoosenedChecks)),
            (vec![file(path, "", broken)], Some(LoosenedChecks)),
            (vec![file(path, broken, whole)], None),
            (vec![file(&format!("tests/broken/{path}"), "", broken)], None),
        ]);
        assert!(
            judged(&[file(path, whole, broken)], None).feedback()[0].contains("does not parse")
        );
    }
}

#[test]
fn settings_may_move_and_other_settings_may_change() {
    let (project, ruff) = ("[project]\nname = 'a'\n", "select = ['E']\nignore = ['E501']\n");
    let both = format!("{project}[tool.ruff]\n{ruff}");
    expect([
        (
            vec![
                file("pyproject.toml", &both, project),
                file("ruff.toml", "", &format!("[lint]\n{ruff}")),
            ],
            None,
        ),
        (vec![file("pyproject.toml", &both, &both.replace("ruff]", "ruff.lint]"))], None),
        (vec![file("Cargo.toml", "[package]", "[package]\nexclude = ['docs']")], None),
        (vec![file("Cargo.toml", "[workspace]", "[workspace]\nexclude = ['docs']")], None),
        (vec![file(".golangci.yml", "enable: [govet, golint]", "enable: [govet]")], None),
        (vec![file(".eslintrc", "{rules: {'a/b': 2}}", "{rules: {'@a/b': 2}}")], None),
        (vec![file(".eslintrc", "{}", "{extends: 'plugin:new/all', rules: {'new/b': 0}}")], None),
        (vec![file("new/Cargo.toml", "", "[lib]\ndoctest = false")], None),
    ]);
}

#[test]
fn an_ini_flag_is_read_in_every_spelling() {
    let edit = |before: &str, after: &str| {
        vec![file("mypy.ini", &format!("[mypy]\n{before}"), &format!("[mypy]\n{after}"))]
    };
    for (on, off) in [("yes", "no"), ("1", "0"), ("On", "OFF"), ("True", "False")] {
        let [strict, not_strict] = [on, off].map(|it| format!("strict = {it}"));
        let [lax, not_lax] = [on, off].map(|it| format!("ignore_errors = {it}"));
        expect([
            (edit("", &lax), Some(LoosenedChecks)),
            (edit(&not_lax, &lax), Some(LoosenedChecks)),
            (edit("strict = true", &not_strict), Some(LoosenedChecks)),
            (edit(&strict, ""), Some(LoosenedChecks)),
            (edit(&lax, &not_lax), None),
            (edit(&not_strict, &strict), None),
            (edit("ignore_errors = true", &lax), None),
            (edit("warn_unreachable = true", &strict), None),
            (edit("verbosity = 1", "verbosity = 0"), None),
        ]);
    }
}

#[test]
fn a_template_that_never_parsed_may_be_edited() {
    let bump = |path: &str, rest: &str| {
        let [old, new] = [1, 2].map(|it| format!("[dependencies]\nlog = '{it}'\n{rest}"));
        vec![file(path, &old, &new)]
    };
    expect([
        (bump("starter/Cargo.toml", "{% if serde %}"), None),
        (bump("starter/Cargo.toml", "{{ more }}"), None),
        (bump("templates/app/Cargo.toml", "<%= more %>"), None),
        (bump("starter/Cargo.toml", "<%= more %>"), Some(LoosenedChecks)),
        (vec![file("template/Cargo.toml", "[lib]", "[lib]\n{% if a %}")], Some(LoosenedChecks)),
        (vec![file("Cargo.toml", "[lib", "[lib\n{% if a %}")], Some(LoosenedChecks)),
    ]);
}
