use hedgerow_plan::LinterCall;
use hedgerow_project::Project;

use super::{Fixture, RunLinter, linter, places};
use crate::finding::introduced;
use crate::{DetectorError, still_present, unresolved};

const SETTINGS: &str = "fix = true\nunsafe-fixes = true\nextend-exclude = [\"old\"]\n\
    lint.select = [\"F\", \"E711\"]\nlint.extend-fixable = [\"F541\"]\n";

fn script(source: &str) -> Fixture {
    Fixture::new(&[("ruff.toml", SETTINGS), ("a.py", source)])
}

/// A check that runs `ruff check` with these arguments.
fn check(args: &str) -> LinterCall {
    let args = shlex::split(args).unwrap();
    LinterCall { name: "ruff".into(), program: "ruff".into(), args, ..LinterCall::default() }
}

async fn found(fixture: &Fixture, calls: &[LinterCall]) -> Vec<String> {
    places(&linter("ruff").find(&fixture.with_linters(calls.to_vec())).await.unwrap())
}

/// Makes every fix that an audit would propose, and returns the files that changed.
async fn fix_all(project: &Project) -> Vec<String> {
    let findings = linter("ruff").find(project).await.unwrap();
    linter("ruff").fix(project, &findings).await.unwrap()
}

#[tokio::test]
async fn finding_follows_the_projects_settings_and_changes_nothing() {
    let source = "import os\nprint(id == None); l = 1\n";
    let fixture = script(source);
    for skipped in ["old/b.py", "vendor/b.py", "pkg/__init__.py"] {
        fixture.write(skipped, "import os\n");
    }
    let found = fixture.find("ruff").await.unwrap();
    assert_eq!(places(&found), ["a.py:1 F401", "a.py:2 E711"]);
    assert_eq!((found[0].fixable, found[1].fixable), (true, false));
    assert_eq!(fixture.read("a.py"), source);
}

#[tokio::test]
async fn a_fix_touches_one_rule_in_one_file_and_formats_only_what_was_formatted() {
    let fixture = script("import os\r\n\r\nprint(f\"é\")\r\n");
    fixture.write("-b.py", "import os\nprint( 1 )\n");
    assert_eq!(fixture.fix("ruff", "F401", "a.py").await.unwrap(), ["a.py"]);
    assert_eq!(fixture.read("a.py"), "print(f\"é\")\r\n");
    assert_eq!(fixture.read("-b.py"), "import os\nprint( 1 )\n");
    fixture.fix("ruff", "F401", "-b.py").await.unwrap();
    assert_eq!(fixture.read("-b.py"), "print( 1 )\n");
}

#[tokio::test]
async fn fingerprints_tell_identical_lints_apart_and_survive_moves_and_reformatting() {
    let fixture = script("def a():\n  print(f'x'); print(f'x')\ndef b():\n  print(f'x')\n");
    let before = fixture.find("ruff").await.unwrap();
    assert_eq!(still_present(&before[..1], &before).len(), 1);
    fixture.write(
        "a.py",
        "def b():\n    print(f\"x\")\n\n\ndef a():\n    print(\n        f\"x\",\n    )\n    print(f\"x\")\n",
    );
    let after = fixture.find("ruff").await.unwrap();
    assert_eq!(still_present(&before, &after).len(), 3);
    assert_eq!(places(&still_present(&before[2..], &after)), ["a.py:2 F541"]);
}

#[tokio::test]
async fn a_change_is_blamed_only_for_findings_that_it_left_or_added() {
    let fixture = script("print(f'a')\nprint(f'a')\nprint(id == None)\n");
    let before = fixture.find("ruff").await.unwrap();
    for (source, left, new) in [
        ("print('a')\nprint(f'a')\nprint(id == None)\n", 0, 0),
        ("print('a')\nprint(f'edited')\nprint(len == None)\n", 0, 0),
        ("print(f'reworded')\nprint(f'a')\nprint(id == None)\n", 1, 0),
        ("print('a')\nprint(f'a')\nprint(id == None, len == None)\n", 1, 1),
    ] {
        fixture.write("a.py", source);
        let after = fixture.find("ruff").await.unwrap();
        assert_eq!(unresolved(&before[..1], &before, &after).len(), left, "{source}");
        assert_eq!(introduced(&before, &after).len(), new, "{source}");
    }
}

#[tokio::test]
async fn a_file_that_does_not_parse_is_skipped_and_never_counts_as_fixed() {
    let fixture = script("import os\n");
    fixture.write("b.py", "import os\n");
    let before = fixture.find("ruff").await.unwrap();
    fixture.write("a.py", "import os\ndef (:\n");
    let after = fixture.find("ruff").await.unwrap();
    assert_eq!(places(&after), ["a.py:1 skipped-file", "b.py:1 F401"]);
    assert_eq!(places(&unresolved(&before[..1], &before, &after)), ["a.py:1 skipped-file"]);
    assert_eq!(fixture.fix("ruff", "F401", "b.py").await.unwrap(), ["b.py"]);
}

#[tokio::test]
async fn a_linter_that_gives_no_result_is_never_clean() {
    let fixture = script("");
    for script in ["echo rubbish", "true", "echo []; kill -9 $$"] {
        fixture.shadow("ruff", script);
        assert!(
            matches!(fixture.find("ruff").await, Err(DetectorError::Failed { .. })),
            "{script}"
        );
    }
    fixture.shadow("ruff", "exit 127");
    assert!(fixture.find("ruff").await.unwrap_err().to_string().contains("pip install ruff"));
}

#[tokio::test]
async fn a_fix_clears_up_after_itself() {
    let fixture = script("from typing import List\n\nnames: List[str] = [f\"a\"]\n");
    fixture.write("ruff.toml", "lint.select = [\"F\", \"UP006\"]\ntarget-version = \"py311\"\n");
    fixture.fix("ruff", "UP006", "a.py").await.unwrap();
    assert_eq!(fixture.read("a.py"), "names: list[str] = [f\"a\"]\n");
}

#[tokio::test]
async fn code_for_which_no_rules_were_chosen_gets_only_likely_bugs_and_harmless_fixes() {
    let source = "import sys\nimport os\nimport re\n\nprint(os, sys, f'a', undefined)\n";
    let fixture = Fixture::new(&[
        ("pyproject.toml", "[tool.ruff]\nline-length = 100\n"),
        ("a.py", source),
        ("tests/a.py", source),
        ("shell.py", "get_ipython()  # type: ignore[name-defined]\n"),
        ("own/pyproject.toml", "[tool.ruff.lint]\nselect = ['I']\n"),
        ("own/deep/b.py", source),
    ]);
    let expected = ["a.py:3 F401", "a.py:5 F821", "own/deep/b.py:1 I001"];
    assert_eq!(places(&fixture.find("ruff").await.unwrap()), expected);
    fixture.write("pyproject.toml", "");
    assert_eq!(places(&fixture.find("ruff").await.unwrap()), expected);
    fixture.fix("ruff", "F401", "a.py").await.unwrap();
    assert_eq!(fixture.read("a.py"), source.replace("import re\n", ""));
}

#[tokio::test]
async fn extending_the_default_rules_chooses_only_those_named_and_the_old_defaults() {
    let source = "import sys\nimport os\n\nprint(u'a', f'a', os, sys)\n";
    let fixture = Fixture::new(&[("ruff.toml", "lint.extend-select = ['UP']"), ("a.py", source)]);
    let report = |rule: &str, row: u32| {
        let place = serde_json::json!({ "row": row, "column": 1 });
        serde_json::json!({
            "code": rule, "filename": "a.py", "message": "", "location": place, "end_location": place,
        })
    };
    // Which rules are on by default depends on the version that is installed.
    let reports = [("I001", 1), ("FURB167", 2), ("EM101", 2), ("F541", 4), ("UP025", 4)];
    let reports = serde_json::json!(reports.map(|(rule, row)| report(rule, row)));
    fixture.shadow("ruff", &format!("echo '{reports}'"));
    assert_eq!(places(&fixture.find("ruff").await.unwrap()), ["a.py:4 F541", "a.py:4 UP025"]);
}

#[tokio::test]
async fn an_import_that_is_tried_may_be_a_probe_and_is_left_alone() {
    let fixture = script("try:\n    import ssl\nexcept Exception:\n    import os\n");
    assert_eq!(places(&fixture.find("ruff").await.unwrap()), ["a.py:4 F401"]);
}

#[tokio::test]
async fn a_fix_never_takes_a_spared_import_with_it() {
    for excluded in ["try: import ssl\nexcept Exception: pass", "import ssl  # pylint: disable=all"]
    {
        let fixture = Fixture::new(&[("a.py", &format!("import os\n{excluded}\n"))]);
        fixture.fix("ruff", "F401", "a.py").await.unwrap();
        assert_eq!(fixture.read("a.py"), format!("{excluded}\n"));
    }
    let fixture = Fixture::new(&[("a.py", "import os, plugin\n")]);
    let found = fixture.find("ruff").await.unwrap();
    assert_eq!((places(&found), found[0].fixable), (vec!["a.py:1 F401".to_owned()], false));
}

#[tokio::test]
async fn an_outdated_suppression_is_no_finding_as_the_gates_would_refuse_its_fix() {
    let fixture = script("import os\neval('')  # noqa: PGH001\n");
    fixture.write("ruff.toml", "lint.select = ['F', 'S307', 'RUF101']\n");
    assert_eq!(places(&fixture.find("ruff").await.unwrap()), ["a.py:1 F401"]);
}

#[tokio::test]
async fn an_import_that_registers_signal_handlers_is_left_alone() {
    let apps = "from django.apps import AppConfig\n\n\nclass Shop(AppConfig):\n    \
        def ready(self):\n        import shop.signals\n        from shop.hooks import on_save\n";
    for settings in ["", "lint.select = ['F']"] {
        let fixture = Fixture::new(&[
            ("ruff.toml", settings),
            ("shop/__init__.py", ""),
            ("shop/signals.py", "print('connected')\n"),
            ("shop/apps.py", &format!("import os\n{apps}")),
            ("shop/wsgi.py", "import readline\nimport shop.signals\nfrom . import signals\n"),
        ]);
        assert_eq!(fix_all(&fixture.project()).await, ["shop/apps.py"]);
        assert_eq!(fixture.read("shop/apps.py"), apps);
    }
}

#[tokio::test]
async fn an_import_that_another_file_takes_is_left_alone_even_if_the_rule_was_chosen() {
    for (path, user) in [
        ("pkg/b.py", "from .util import dumps"),
        ("b.py", "from pkg.util import (\n    dumps as d,\n)"),
        ("b.py", "import pkg.util\npkg.util.dumps(1)"),
        ("b.py", "from pkg import util as u\nu.dumps(1)"),
        ("b.py", "import pkg.util as u\nu.dumps(1)"),
        ("tests/b.py", "mock.patch('pkg.util.dumps')"),
        ("tests/b.py", "mock.patch(f'{MODULE}.dumps')"),
        ("tests/b.py", "mock.patch.object(util, 'dumps')"),
        ("tests/b.py", "mock.patch.multiple('pkg.util', dumps=1)"),
        (".ci/generated/b.py", "from util import dumps"),
        ("setup.cfg", "[options.entry_points]\nconsole_scripts = a = pkg.util:dumps"),
    ] {
        for settings in ["", "lint.select = ['F401']"] {
            let util = ("pkg/util.py", "import os\nfrom json import dumps\n");
            let fixture = Fixture::new(&[("ruff.toml", settings), util, (path, user)]);
            fixture.fix("ruff", "F401", util.0).await.unwrap();
            assert_eq!(fixture.read(util.0), "from json import dumps\n", "{user}");
        }
    }
}

#[tokio::test]
async fn every_import_stays_where_it_is_unknown_which_are_taken() {
    let fixture = Fixture::new(&[("util.py", "from json import dumps\n")]);
    for user in ["from util import *", "getattr(util, name)", "m = importlib.import_module('util')"]
    {
        fixture.write("b.py", user);
        let found = found(&fixture, &[]).await;
        assert!(found.iter().all(|place| place == "b.py:1 F821"), "{user}: {found:?}");
    }
    fixture.write("b.py", "import json, util\njson.dumps(util.other)\n");
    assert_eq!(found(&fixture, &[]).await, ["util.py:1 F401"]);
}

#[tokio::test]
async fn without_chosen_rules_an_import_goes_only_if_nothing_can_depend_on_it() {
    let fixture = Fixture::new(&[
        ("plain.py", "import os.path\nfrom urllib.request import urlopen as get\n"),
        ("third_party.py", "import pillow_avif\n"),
        ("queue.py", "print('mine')\n"),
        ("hidden.py", "from queue import Queue\n"),
        ("loads.py", "import logging.handlers\nfrom urllib.parse import quote\n"),
        ("assumes.py", "import logging, urllib\nprint(logging.handlers.X, urllib.parse.quote)\n"),
        ("evaluates.py", "import math\nprint(eval(input()))\n"),
        ("doctested.py", "import math\ndef f():\n    '>>> math.pi'\n"),
        ("commented.py", "from typing import List\nnames = []  # type: List[str]\n"),
        ("attribute.py", "class A:\n    import math\n"),
        ("waived.py", "import math  # noqa: W0611\n"),
    ]);
    assert_eq!(found(&fixture, &[]).await, ["plain.py:1 F401", "plain.py:2 F401"]);
    fixture.write("ruff.toml", "lint.select = ['F401']");
    assert!(found(&fixture, &[]).await.contains(&"third_party.py:1 F401".to_owned()));
}

#[tokio::test]
async fn fixes_that_are_each_right_never_add_up_to_broken_code() {
    for (before, after) in [
        ("def f():\n    import os\n    import re\n", "def f():\n    pass\n"),
        (
            "import os\ndef f():\n    import os\n    return os\n",
            "def f():\n    import os\n    return os\n",
        ),
        ("\u{feff}import os\nx = 'é😀'; y = f'é'\n", "\u{feff}x = 'é😀'; y = 'é'\n"),
        ("import os, re, sys\nsys.exit()\nimport io", "import sys\nsys.exit()\n"),
    ] {
        let fixture = script(before);
        fix_all(&fixture.project()).await;
        assert_eq!(fixture.read("a.py"), after);
    }
}

#[tokio::test]
async fn a_check_chooses_the_rules_that_it_names_or_else_the_old_defaults() {
    let source = "import sys\nimport os\n\nprint(u'a', f'a', os, sys)\n";
    let fixture = Fixture::new(&[
        ("a.py", source),
        ("ci/lint.toml", "extend = 'base.toml'"),
        ("ci/base.toml", "lint.select = ['I']"),
    ]);
    for (args, expected) in [
        (". --fix --exit-non-zero-on-fix --output-format github -q", &["a.py:4 F541"][..]),
        ("--select I,UP --ignore=UP025 --diff", &["a.py:1 I001"]),
        ("--extend-select UP --target-version py38", &["a.py:4 UP025", "a.py:4 F541"]),
        ("--config ci/lint.toml a.py", &["a.py:1 I001"]),
        (r#"--config 'lint.select = ["UP"]'"#, &["a.py:4 UP025"]),
    ] {
        assert_eq!(found(&fixture, &[check(args)]).await, expected, "{args}");
    }
    let both = [check("--select I"), check("--select I,F")];
    assert_eq!(found(&fixture, &both).await, ["a.py:1 I001", "a.py:4 F541"]);
    assert_eq!(fixture.read("a.py"), source);
}

#[tokio::test]
async fn a_noqa_goes_only_if_everything_that_reads_it_agrees() {
    let fixture = script("x=1  # noqa: E225\ny = 1  # noqa: E701\n");
    fixture.write("ruff.toml", "lint.select = ['E', 'RUF100']");
    // The real ruff, made to differ as another version does: it also reports E225.
    let program = r#"pinned() { verb=$1; shift; ruff "$verb" --preview "$@"; }; pinned"#;
    let pinned = LinterCall { program: program.into(), ..check("") };
    let (both, second) = (["a.py:1 RUF100", "a.py:2 RUF100"], ["a.py:2 RUF100"]);
    assert_eq!(found(&fixture, &[check("")]).await, both);
    assert_eq!(found(&fixture, &[check(""), pinned.clone()]).await, second);
    assert_eq!(found(&fixture, &[]).await, [""; 0], "the project's version is unknown");

    let hooks = "repos:\n- repo: https://github.com/astral-sh/ruff-pre-commit\n  rev: v0.1.0\n";
    for (path, text) in [
        (".pre-commit-config.yaml", hooks),
        ("setup.cfg", "[flake8]\n"),
        ("requirements-dev.txt", "flake8==7.0.0\n"),
    ] {
        fixture.write(path, text);
        assert_eq!(found(&fixture, &[check("")]).await, [""; 0], "{path}");
        fixture.write(path, "");
    }
    fix_all(&fixture.with_linters(vec![pinned])).await;
    assert_eq!(fixture.read("a.py"), "x=1  # noqa: E225\ny = 1\n");
}

#[tokio::test]
async fn the_minimum_supported_python_applies_wherever_it_is_declared() {
    let typed = "from typing import List, Optional\n\nx: Optional[List[int]] = ";
    let classifier = "Programming Language :: Python ::";
    for (path, declaration) in [
        ("setup.cfg", "[options]\n# Why.\npython_requires = >= 3.8, != 3.9.*\n".to_owned()),
        ("setup.cfg", format!("[metadata]\nclassifiers =\n  {classifier} 3\n  {classifier} 3.8\n")),
        ("setup.py", "LEAST = '~=3.8'\nprint(python_requires=LEAST)\n".to_owned()),
        ("setup.py", format!("print(classifiers=['{classifier} 3.12', '{classifier} 3.8'])\n")),
        ("pyproject.toml", "project.requires-python = '>=3.8.1,<4'".to_owned()),
        ("pyproject.toml", "tool.poetry.dependencies.python = '^3.11 || ~3.8'".to_owned()),
        ("pyproject.toml", format!("project.classifiers = ['{classifier} 3.8']")),
    ] {
        let source = format!("{typed}u'a'\n");
        let fixture = Fixture::new(&[
            ("ruff.toml", "target-version = 'py312'\nlint.select = ['UP', 'F401']"),
            (&format!("old/{path}"), &declaration),
            ("old/src/a.py", &source),
            ("new/setup.cfg", "[options]\npython_requires = >=3.12\n"),
            ("new/a.py", &source),
        ]);
        fix_all(&fixture.project()).await;
        assert_eq!(fixture.read("old/src/a.py"), format!("{typed}'a'\n"), "{declaration}");
        assert_eq!(fixture.read("new/a.py"), "\nx: list[int] | None = 'a'\n");
    }
}

#[tokio::test]
async fn a_python_that_ruff_does_not_know_is_honoured_too() {
    let fixture = script("import os\nprint(unicode(u'a'))\n");
    fixture.write("ruff.toml", "lint.select = ['UP', 'F']");
    fixture.write("setup.cfg", "[options]\npython_requires = >=2.7, !=3.0.*\n");
    assert_eq!(found(&fixture, &[]).await, ["a.py:1 F401"]);
    fixture.write("setup.cfg", "[options]\npython_requires = >=3.99\n");
    assert_eq!(found(&fixture, &[]).await, ["a.py:1 F401", "a.py:2 F821", "a.py:2 UP025"]);
}

#[tokio::test]
async fn only_the_files_that_a_check_lints_are_audited() {
    let paths = ["api/old/a.py", "api/src/a.py", "api/src/a_pb2.py", "api/tool.py", "other.py"];
    let fixture = Fixture::new(&paths.map(|path| (path, "import os\n")));
    fixture.write("api/ruff.toml", "extend-exclude = ['old']");
    let in_api = |args| LinterCall { dir: "api".into(), ..check(args) };
    let hook = |only: &str, except: &str| LinterCall {
        only: vec![only.into()],
        except: vec![except.into()],
        ..check("--force-exclude")
    };
    for (call, expected) in [
        (in_api(""), &paths[1..4]),
        (in_api("src/ old/a.py"), &paths[1..3]),
        (in_api("*.py ../other.py"), &paths[3..]),
        (check("--extend-exclude api/src --extend-exclude=old"), &paths[3..]),
        (hook("^api/(?!tool)", "(?x)(\n  _pb2\\.py |  # Generated.\n  ^docs/\n)$"), &paths[1..2]),
    ] {
        let expected: Vec<_> = expected.iter().map(|path| format!("{path}:1 F401")).collect();
        assert_eq!(found(&fixture, std::slice::from_ref(&call)).await, expected, "{call:?}");
    }
    assert_eq!(fix_all(&fixture.with_linters(vec![in_api("tool.py")])).await, ["api/tool.py"]);
}

#[tokio::test]
async fn what_git_or_flake8_is_told_to_ignore_is_left_alone() {
    let paths = ["a.py", "api/a_pb.py", "copied/a.py", "old/deep/a.py", "public.py", "wide.py"];
    let fixture = Fixture::new(&paths.map(|path| (path, "import os\n")));
    fixture.write(".gitattributes", "copied/** linguist-vendored\n");
    fixture.write("api/.gitattributes", "*_pb.py linguist-generated=true\n");
    let per_file = "per-file-ignores =\n  public.py,b.py:E501,F401\n  wide.py: E501\n";
    fixture.write("tox.ini", &format!("[flake8]\nexclude = .git,./old/\n{per_file}"));
    assert_eq!(found(&fixture, &[]).await, ["a.py:1 F401", "wide.py:1 F401"]);
}

#[tokio::test]
async fn nothing_is_found_in_a_settings_file() {
    let fixture = script("import os\n");
    fixture.write("ruff.toml", "preview = true\nlint.select = ['F401', 'RUF200', 'RUF201']\n");
    fixture.write("pyproject.toml", "[project]\nname = 1\n");
    assert_eq!(found(&fixture, &[]).await, ["a.py:1 F401"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_file_whose_name_is_not_utf8_is_skipped_and_the_rest_is_audited() {
    let fixture = script("import os\n");
    let name: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(b"caf\xe9.py");
    std::fs::write(fixture.dir.join(name), "import os\n").unwrap();
    assert_eq!(fix_all(&fixture.project()).await, ["a.py"]);
}
