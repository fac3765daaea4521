use super::{Fixture, places};
use crate::finding::introduced;
use crate::{DetectorError, still_present, unresolved};

const SETTINGS: &str = "fix = true\nunsafe-fixes = true\nextend-exclude = [\"old\"]\n\
    lint.select = [\"F\", \"E711\"]\nlint.extend-fixable = [\"F541\"]\n";

fn script(source: &str) -> Fixture {
    Fixture::new(&[("ruff.toml", SETTINGS), ("a.py", source)])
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
async fn fingerprints_tell_twins_apart_and_survive_moves_and_reformatting() {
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
async fn a_change_answers_only_for_what_it_left_or_brought() {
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
async fn a_file_that_does_not_parse_is_skipped_and_never_counts_as_mended() {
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
async fn a_linter_that_gives_no_answer_is_never_clean() {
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
async fn code_for_which_no_rules_were_chosen_gets_only_undisputed_findings() {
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
    let fixture = script("try:\n    import readline\nexcept Exception:\n    import os\n");
    assert_eq!(places(&fixture.find("ruff").await.unwrap()), ["a.py:4 F401"]);
}

#[tokio::test]
async fn no_fix_is_made_that_would_take_a_spared_line_with_it() {
    for spared in ["try: import ssl\nexcept Exception: pass", "import ssl  # pylint: disable=all"] {
        let source = format!("import os\n{spared}\n");
        let fixture = Fixture::new(&[("a.py", &source)]);
        let found = fixture.find("ruff").await.unwrap();
        assert_eq!((places(&found), found[0].fixable), (vec!["a.py:1 F401".to_owned()], false));
        fixture.fix("ruff", "F401", "a.py").await.unwrap();
        assert_eq!(fixture.read("a.py"), source);
    }
}

#[tokio::test]
async fn an_outdated_suppression_is_no_finding_as_the_gates_would_refuse_its_fix() {
    let fixture = script("import os\neval('')  # noqa: PGH001\n");
    fixture.write("ruff.toml", "lint.select = ['F', 'S307', 'RUF101']\n");
    assert_eq!(places(&fixture.find("ruff").await.unwrap()), ["a.py:1 F401"]);
}
