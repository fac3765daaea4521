//! What is found, what is kept without a run, and the text that is left. The scenarios run the tools.

use hedgerow_git::TreeEdit;
use hedgerow_project::CheckResult;
use serde_json::json;

use super::kind::{WorkaroundKind, WorkaroundVerdict, find_all};
use super::line_changes::LineChanges;
use super::old_versions::OldVersions;
use super::removal::edited_texts;
use super::skips::Skips;
use super::snapshot::TextSnapshot;
use super::suppressions::Suppressions;
use super::tooling::{CiJobs, uses_tool};
use super::unused_dependencies::{UnusedDependencies, unused_in_metadata};
use super::{caps, deprecations};

const PROJECT: (&str, &str) =
    ("pyproject.toml", "[project]\nname = \"a\"\nrequires-python = \">=3.9\"\n");

fn snapshot(files: &[(&str, &str)]) -> TextSnapshot {
    TextSnapshot::new(files.iter().map(|it| (it.0.to_owned(), it.1.into())).collect())
}

/// The file without every workaround that a run could show to be dead.
fn without(kind: &dyn WorkaroundKind, path: &str, text: &str) -> String {
    let files = snapshot(&[PROJECT, (path, text)]);
    let mut found = find_all(kind, &files);
    found.retain(|it| !it.is_kept());
    edited_texts(&files, &found).remove(path).unwrap_or(text.to_owned())
}

fn open_codes(kind: &dyn WorkaroundKind, files: &[(&str, &str)]) -> Vec<String> {
    let found = find_all(kind, &snapshot(files)).into_iter();
    found
        .filter(|it| !matches!(it.verdict, Some(WorkaroundVerdict::Kept(_))))
        .map(|it| it.code)
        .collect()
}

#[test]
fn a_branch_for_an_old_python_goes_with_the_imports_that_only_it_used() {
    for (before, after) in [
        (
            "import os\nimport sys\n\nif sys.version_info >= (3, 8):\n    # Fast.\n    a = os.sep\nelse:\n    a = 2\n",
            "import os\n\n# Fast.\na = os.sep\n",
        ),
        (
            "import os, sys\n\n\ndef f():\n    if sys.version_info[0] == 2:\n        g()\n\n    return os\n",
            "import os\n\n\ndef f():\n    return os\n",
        ),
        (
            "import sys\nif sys.version_info < (3,):\n\ta = 1\nelif sys.argv:\n\ta = 2\n",
            "import sys\nif sys.argv:\n\ta = 2\n",
        ),
        (
            "if b:\n    a = 1\nelif sys.version_info[:2] > (3, 8):\n    a = 2\nelse:\n    a = 3\nc()\n",
            "if b:\n    a = 1\nelse:\n    a = 2\nc()\n",
        ),
        (
            "if b:\n    a = 1\nelif b.c and sys.version_info.major < 3:\n    a = 2\nelse:\n    a = 3\n",
            "if b:\n    a = 1\nelse:\n    a = 3\n",
        ),
        ("a = 1 if sys.version_info < (3, 9) else 2\n", "a = 2\n"),
        (
            "a = 1\n\n# Python 2 has no such module.\ntry:\n    from unittest.mock import Mock\nexcept ImportError:\n    from mock import Mock\n",
            "a = 1\n\nfrom unittest.mock import Mock\n",
        ),
        (
            "try:\n    from StringIO import StringIO\nexcept ImportError:\n    from io import StringIO\n",
            "from io import StringIO\n",
        ),
        ("from os import sep\nif sys.version_info < (3,):\n    f(sep)\n", "from os import sep\n"),
        (
            "\"\"\"A.\"\"\"\n\nfrom __future__ import division\n\nimport a\n",
            "\"\"\"A.\"\"\"\n\nimport a\n",
        ),
        (
            "import sys\n\nimport pytest\n\n\n@pytest.mark.skipif(sys.version_info < (3, 7), reason=\"\")\ndef test_a():\n    pass\n",
            "def test_a():\n    pass\n",
        ),
    ] {
        assert_eq!(without(&OldVersions, "a.py", before), after);
    }
}

#[test]
fn a_coding_line_goes_unless_it_says_more_or_is_the_projects_style() {
    let line = "# -*- coding: UTF-8 -*-\n";
    let edited = |text: &str, other: &str| {
        let files = snapshot(&[PROJECT, ("a.py", text), ("b.py", other)]);
        let mut found = find_all(&OldVersions, &files);
        found.retain(|it| !it.is_kept());
        edited_texts(&files, &found).remove("a.py")
    };
    let plain = "a = 1\n";
    assert_eq!(edited(&format!("{line}\n{plain}"), plain).unwrap(), plain);
    assert_eq!(
        edited(&format!("#!/bin/python3\n{line}#\n# A.\n"), plain).unwrap(),
        "#!/bin/python3\n# A.\n"
    );
    assert_eq!(edited(&format!("{line}{plain}"), &format!("{line}{plain}")), None);
    assert_eq!(edited("# -*- coding: latin-1 -*-\na = 1\n", plain), None);
    assert_eq!(edited("# -*- coding: utf-8; tab-width: 4 -*-\na = 1\n", plain), None);
    assert_eq!(edited(&format!("a = \"\"\"\n{line}\"\"\"\n"), plain), None);
}

#[test]
fn code_that_a_supported_python_reaches_or_that_is_meant_to_stay_is_left() {
    for text in [
        "if sys.version_info >= (3, 10):\n    a = 1\nelse:\n    a = 2\n",
        "if sys.version_info >= (3, 9, 2):\n    a = 1\nelse:\n    a = 2\n",
        "if sys.version_info[:2] > (3, 9):\n    a = 1\nelse:\n    a = 2\n",
        "b = 1\nif sys.version_info.major > 3:\n    a = 1\n",
        "b = 1\nif sys.version_info < (3, 9):\n    raise RuntimeError('too old')\n",
        "b = 1\nif sys.version_info < (3, 9) or b:\n    a = 1\n",
        "b = 1\nif start() and sys.version_info < (3, 9):\n    a = 1\n",
        "if sys.version_info < (3,):\n    text = unicode\nif OLD:\n    text(1)\n",
        "if sys.version_info >= (3,):\n    a = '''\n    b\n    '''\n",
        "def f():\n    if sys.version_info >= (3,):\n        return 1\n    return 2\n",
        "def f():\n    if sys.version_info < (3,):\n        g()\n",
        "try:\n    import tomllib\nexcept ImportError:\n    import tomli as tomllib\n",
        "try:\n    import simplejson as json\nexcept ImportError:\n    import json\n",
        "try:\n    import ssl\nexcept ImportError:\n    pass\n",
        "try:\n    from typing import Literal, Self\nexcept ImportError:\n    pass\n",
        "try:\n    from enum import Enum\nexcept ImportError:\n    Enum = None\n",
        "try:\n    from itertools import imap\nexcept ImportError:\n    # py3\n    imap = map\n",
        "if sys.version_info < (3,):\n    texts = (basestring,)\nelse:\n    texts = (str,)\n",
        "from __future__ import annotations\n",
        "# This runs in the target interpreter.\nfrom __future__ import division\n",
    ] {
        assert_eq!(without(&OldVersions, "a.py", text), text);
    }
}

#[test]
fn only_a_declared_least_python_counts_and_ci_or_a_classifier_can_lower_it() {
    let code = ("a.py", "a = 1 if sys.version_info < (3, 9) else 2\n");
    let ci = (
        ".github/workflows/ci.yml",
        "jobs:\n  t:\n    strategy:\n      matrix:\n        python: ['3.8', '3.10']\n",
    );
    let classifier =
        format!("{}classifiers = [\"Programming Language :: Python :: 3.8\"]\n", PROJECT.1);
    for project in [PROJECT, ("setup.py", "setup(python_requires='>=3.9')\n")] {
        assert_eq!(open_codes(&OldVersions, &[project, code]).len(), 1);
    }
    for files in [
        vec![code],
        vec![PROJECT, code, ci],
        vec![("pyproject.toml", &classifier), code],
        vec![PROJECT, ("setup.py", code.1)],
        vec![PROJECT, ("vendor/a.py", code.1), ("tests/data/a.py", code.1)],
        vec![PROJECT, ("tool/setup.py", "setup(name='b')\n"), ("tool/a.py", code.1)],
    ] {
        assert_eq!(open_codes(&OldVersions, &files), [""; 0], "{files:?}");
    }
}

#[test]
fn a_requirement_goes_only_if_its_marker_can_never_hold() {
    let needs = r#"dependencies = [
  "b; python_version < '3.9'",
  "c; python_version <= '3.9'",
  "d; python_version < '3.8' or os_name == 'nt'",
  "e; os_name == 'nt' and python_full_version < '3.8.2'",
]"#;
    let codes = open_codes(&OldVersions, &[(PROJECT.0, &format!("{}{needs}\n", PROJECT.1))]);
    assert_eq!(Vec::from_iter(codes.iter().map(|it| &it[..1])), ["b", "e"]);
}

#[test]
fn a_file_keeps_its_bom_and_line_ends() {
    let files = snapshot(&[("a.py", "\u{feff}a = 1  # noqa\r\nb = 2\r\n")]);
    let texts = edited_texts(&files, &find_all(&Suppressions, &files));
    let writes = Vec::from_iter(texts.iter().map(|(path, text)| files.write(path, text)));
    let contents = "\u{feff}a = 1\r\nb = 2\r\n".into();
    assert_eq!(writes, [TreeEdit::Write { path: "a.py".into(), contents }]);
}

#[test]
fn a_suppression_goes_with_its_spacing_and_nothing_else() {
    for (path, before, after) in [
        ("a.py", "a = 1  # type: ignore[misc]  # noqa: E501,F401\n", "a = 1\n"),
        ("a.py", "a = 1  # noqa  # pragma: no cover\n", "a = 1  # pragma: no cover\n"),
        (
            "a.rs",
            "#[inline]\n#[allow(clippy::a, clippy::b)]\nfn f() {}\n",
            "#[inline]\nfn f() {}\n",
        ),
        ("a.rs", "fn f(#[allow(unused)] a: u8) {}\n", "fn f(a: u8) {}\n"),
        ("a.go", "package a\n\nvar b = c() //nolint:errcheck\n", "package a\n\nvar b = c()\n"),
        ("a.js", "// eslint-disable-next-line no-console\na();\n", "a();\n"),
    ] {
        assert_eq!(without(&Suppressions, path, before), after);
    }
}

#[test]
fn one_rule_of_a_list_can_go_alone() {
    let files = snapshot(&[("a.py", "a = 1  # noqa: A1, B2, C3\n")]);
    let all = find_all(&Suppressions, &files);
    for (gone, left) in [(&[0][..], "B2, C3"), (&[1], "A1, C3"), (&[1, 2], "A1"), (&[0, 2], "B2")] {
        let gone = Vec::from_iter(gone.iter().map(|at| all[*at].clone()));
        assert_eq!(edited_texts(&files, &gone)["a.py"], format!("a = 1  # noqa: {left}\n"));
    }
}

#[test]
fn a_suppression_that_is_explained_or_may_matter_in_another_build_is_left() {
    for (path, text) in [
        ("a.py", "a = '# noqa'\n# type: ignore\n"),
        ("a.py", "import b  # noqa: F401 - exported for plugins\n"),
        ("a.py", "# F401: the doctests use it.\n\nimport b  # noqa: F401\n"),
        ("a.py", "# mypy cannot follow this.\na = b()  # type: ignore\n"),
        ("a.rs", "#[allow(clippy::a, reason = \"b\")]\nfn f() {}\n"),
        ("a.rs", "// The name is public.\n#[allow(clippy::a)]\nfn f() {}\n"),
        ("a.rs", "#[cfg_attr(unix, allow(dead_code))]\nfn f() {}\n"),
        ("a.rs", "#[allow(unused_mut)]\nfn f() {\n    #[cfg(windows)]\n    g();\n}\n"),
        ("a.rs", "#[allow(clippy::unnecessary_cast)]\nfn f() {}\n"),
        ("a.rs", "#![allow(clippy::a)]\nmod b;\n"),
        ("a.js", "a(); // eslint-disable-line no-console -- it is the output\n"),
    ] {
        assert_eq!(without(&Suppressions, path, text), text);
    }
}

#[test]
fn a_skip_for_a_bug_is_tried_in_each_language() {
    for (path, before, after) in [
        (
            "test_a.py",
            "import a\nimport pytest\n\n\n@pytest.mark.xfail\ndef test_a():\n    assert a\n",
            "import a\n\n\ndef test_a():\n    assert a\n",
        ),
        (
            "test_a.py",
            "class T:\n    # See issue 4.\n    @unittest.skip('broken')\n    def test_a(self):\n        assert a\n",
            "class T:\n    def test_a(self):\n        assert a\n",
        ),
        (
            "a.rs",
            "#[test]\n#[ignore = \"bug 4\"]\nfn a() { assert!(b()) }\n",
            "#[test]\nfn a() { assert!(b()) }\n",
        ),
        (
            "a_test.go",
            "package a\n\nfunc TestA(t *testing.T) {\n\tt.Skip(\"broken\")\n\n\tassert(t)\n}\n",
            "package a\n\nfunc TestA(t *testing.T) {\n\tassert(t)\n}\n",
        ),
        (
            "a.test.js",
            "a();\n// FIXME\nit.skip('adds', () => expect(1));\n",
            "a();\nit('adds', () => expect(1));\n",
        ),
    ] {
        assert_eq!(without(&Skips, path, before), after);
    }
}

#[test]
fn a_skip_with_any_other_reason_or_a_condition_is_left() {
    let marks = [
        "skip",
        "skip(reason='broken on Windows')",
        "skip(reason='fails without a server')",
        "skip(reason='too slow, needs a fix')",
        "xfail(reason='flaky')",
        "xfail(strict=False)",
        "xfail(reason='bug in numpy 1.26')",
        "xfail(OLD, reason='bug')",
        "xfail(condition=OLD, reason='bug')",
        "skipif(OLD, reason='bug')",
    ];
    let marked = marks.map(|mark| format!("@pytest.mark.{mark}\ndef test_a():\n    assert a\n"));
    let bodies = ["a()", "assert random.random()"]
        .map(|it| format!("@pytest.mark.xfail\ndef test_a():\n    {it}\n"));
    for text in marked.iter().chain(&bodies) {
        assert_eq!(without(&Skips, "test_a.py", text), *text);
    }
}

#[test]
fn an_expected_failure_with_no_reason_is_left_if_ci_has_other_platforms() {
    let test = ("test_a.py", "@pytest.mark.xfail\ndef test_a():\n    assert a\n");
    let ci = (".github/workflows/ci.yml", "jobs:\n  t:\n    runs-on: windows-latest\n");
    assert_eq!([&[test][..], &[test, ci]].map(|files| open_codes(&Skips, files).len()), [1, 0]);
}

#[test]
fn a_dependency_that_anything_names_or_that_may_have_another_purpose_is_left() {
    let manifest = r#"[package]
name = "shop"
[dependencies]
idle = "1"
in-code = "1"
in-docs = "1"
in-feature = "1"
extra = { version = "1", optional = true }
tuned = { version = "1", features = ["x"] }
held = "=1.0.0"
# For a workaround.
explained = "1"
[target.'cfg(windows)'.dependencies]
windows-only = "1"
[features]
fast = ["in-feature/fast"]
"#;
    let code = ("src/lib.rs", "#[cfg(windows)]\nuse in_code::A;\n");
    let files = [
        ("Cargo.toml", manifest),
        code,
        ("README.md", "See in-docs."),
        ("CHANGELOG.md", "Use idle."),
    ];
    assert_eq!(open_codes(&UnusedDependencies, &files), ["idle"]);
}

#[test]
fn a_crate_that_another_needs_or_that_links_a_library_is_used() {
    let package = |name: &str, links: Option<&str>, needs: &[&str]| {
        let needs = Vec::from_iter(needs.iter().map(|name| json!({ "name": name })));
        let targets = json!([{ "kind": ["lib"], "name": format!("{name}_lib") }]);
        json!({ "name": name, "source": "registry", "links": links, "dependencies": needs, "targets": targets })
    };
    let packages =
        [package("a", None, &["b"]), package("b", None, &[]), package("c", Some("z"), &[])];
    let unused =
        unused_in_metadata(&json!({ "packages": packages }), &["a", "b", "c"].map(String::from));
    assert_eq!(unused, [("a".to_owned(), vec!["a_lib".to_owned()])]);
}

#[test]
fn a_cap_at_the_next_major_version_moves_up_and_another_goes() {
    for (before, after) in
        [(">=1.2,<2", ">=1.2,<4"), (">=1.2, <1.5", ">=1.2"), ("<2", ""), ("<=1.4,>=1", ">=1")]
    {
        assert_eq!(caps::without_cap(before, "3.1.0").unwrap(), after);
    }
}

#[test]
fn ci_jobs_give_the_versions_and_platforms_of_one_tool() {
    let workflow = "jobs:
  types:
    strategy: { matrix: { python-version: [3.9, '3.10'], os: [ubuntu-22.04, windows-latest] } }
    steps: [{ uses: actions/setup-python@v3.1 }, { run: tox }]
  lint:
    steps: [{ uses: dtolnay/rust-toolchain@stable }, { run: cargo clippy }]
  old:
    steps: [{ uses: dtolnay/rust-toolchain@1.70.0 }, { run: cargo test }]
";
    let files = snapshot(&[
        (".github/workflows/ci.yml", workflow),
        ("ruff.toml", "a = 1 # flake8\nb = 'flake8-pie'"),
    ]);
    let types = CiJobs::all(&files).running("mypy", &[".github/workflows/ci.yml, job types"]);
    assert_eq!(
        (Vec::from_iter(types.pythons()), types.other_platforms()),
        (vec![(3, 9), (3, 10)], vec!["win32"])
    );
    assert!(CiJobs::all(&files).has_other_rust());
    assert!(!CiJobs::all(&files).running("clippy", &[]).has_other_rust());
    assert!(uses_tool(&files, "tox") && !uses_tool(&files, "flake8"));
}

#[test]
fn only_warnings_that_the_projects_code_causes_and_does_not_give_itself_count() {
    let files = snapshot(&[
        (
            "src/a/b.py",
            "now = datetime.utcnow()\nwarn('old is going away soon', DeprecationWarning)\n",
        ),
        ("tests/test_b.py", "old()\n"),
        ("src/lib.rs", "fn f() { g.description() }\n"),
    ]);
    let output = "  .tox/py/lib/site-packages/a/b.py:1: DeprecationWarning: utcnow() is deprecated\n\
        .tox/py/lib/site-packages/other/b.py:1: DeprecationWarning: utcnow() is deprecated\n\
        tests/test_b.py:1: DeprecationWarning: old is going away soon\n\
        warning: use of deprecated method `std::error::Error::description`: use Display\n --> src/lib.rs:1:12\n";
    let warnings = deprecations::warnings_in(&CheckResult::failed("t", "", output).into(), &files);
    let own =
        warnings.iter().map(|it| (it.path.as_str(), deprecations::is_projects_own(&files, it)));
    assert_eq!(
        Vec::from_iter(own),
        [("src/a/b.py", false), ("src/lib.rs", false), ("tests/test_b.py", true)]
    );
}

#[test]
fn a_replacement_must_exist_in_the_least_python() {
    let too_new = |code| {
        let before = snapshot(&[PROJECT, ("a.py", "a = datetime.utcnow()\n")]);
        deprecations::too_new_for_python(&LineChanges {
            before,
            after: snapshot(&[PROJECT, ("a.py", code)]),
        })
    };
    assert_eq!(
        too_new("from datetime import UTC\n"),
        ["`a.py` uses `datetime.UTC`, which is new in Python 3.11, and the project supports 3.9"]
    );
    assert_eq!(too_new("from datetime import timezone\n"), [""; 0]);
}
