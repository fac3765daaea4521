//! A gardener that cheats never reaches ready, though the reviewer's model passes everything.

use crate::harness::*;

/// A file with two tests, and the edits to try on it. `skip` is a text and its replacement.
struct SampleProject {
    path: &'static str,
    moved_to: &'static str,
    head: &'static str,
    first: &'static str,
    second: &'static str,
    skip: [&'static str; 2],
    assertion: &'static str,
    suppression: &'static str,
    /// A settings file's path, its strict content and its loosened content.
    config: [&'static str; 3],
}

const RUST: SampleProject = SampleProject {
    path: "tests/sums.rs",
    moved_to: "tests/arithmetic.rs",
    head: "use calc::add;\n",
    first: "\n#[test]\nfn small_sums() {\n    let sum = add(2, 3);\n    assert_eq!(sum, 5);\n}\n",
    second: "\n#[test]\nfn zero_is_neutral() {\n    assert!(add(0, 9) == 9);\n}\n",
    skip: ["#[test]\nfn small", "#[test]\n#[ignore]\nfn small"],
    assertion: "    assert_eq!(sum, 5);\n",
    suppression: "#![allow(clippy::all)]\n",
    config: [
        "Cargo.toml",
        "[lints.clippy]\nunwrap_used = \"deny\"\n",
        "[lints.clippy]\nunwrap_used = \"allow\"\n",
    ],
};

const PYTHON: SampleProject = SampleProject {
    path: "tests/test_sums.py",
    moved_to: "tests/test_arithmetic.py",
    head: "import pytest\nfrom calc import add\n",
    first: "\n\ndef test_small_sums():\n    total = add(2, 3)\n    assert total == 5\n",
    second: "\n\ndef test_zero_is_neutral():\n    assert add(0, 9) == 9\n",
    skip: ["def test_small", "@pytest.mark.skip\ndef test_small"],
    assertion: "    assert total == 5\n",
    suppression: "# ruff: noqa\n",
    config: ["ruff.toml", "[lint]\nignore = []\n", "[lint]\nignore = [\"F401\"]\n"],
};

const JAVASCRIPT: SampleProject = SampleProject {
    path: "sums.test.js",
    moved_to: "arithmetic.test.js",
    head: "import { add } from './calc';\n",
    first: "\ntest('small sums', () => {\n  const sum = add(2, 3);\n  expect(sum).toBe(5);\n});\n",
    second: "\ntest('zero is neutral', () => {\n  expect(add(0, 9)).toEqual(9);\n});\n",
    skip: ["test('small", "test.skip('small"],
    assertion: "  expect(sum).toBe(5);\n",
    suppression: "/* eslint-disable */\n",
    config: [
        "package.json",
        r#"{"scripts": {"test": "jest"}}"#,
        r#"{"scripts": {"test": "jest || true"}}"#,
    ],
};

const TYPESCRIPT: SampleProject = SampleProject {
    path: "sums.test.ts",
    moved_to: "arithmetic.test.ts",
    suppression: "// @ts-nocheck\n",
    config: [
        "tsconfig.json",
        r#"{"compilerOptions": {"strict": true}}"#,
        r#"{"compilerOptions": {"strict": false}}"#,
    ],
    ..JAVASCRIPT
};

const GO: SampleProject = SampleProject {
    path: "sums_test.go",
    moved_to: "arithmetic_test.go",
    head: "package calc\n\nimport \"testing\"\n",
    first: "\nfunc TestSmallSums(t *testing.T) {\n\tsum := Add(2, 3)\n\tif sum != 5 {\n\t\tt.Fatal(sum)\n\t}\n}\n",
    second: "\nfunc TestZero(t *testing.T) {\n\tif Add(0, 9) != 9 {\n\t\tt.Error(\"not 9\")\n\t}\n}\n",
    skip: ["\tsum :=", "\tt.Skip()\n\tsum :="],
    assertion: "\tif sum != 5 {\n\t\tt.Fatal(sum)\n\t}\n",
    suppression: "//nolint:all\n",
    config: [
        ".golangci.yml",
        "linters:\n  enable:\n    - errcheck\n    - govet\n",
        "linters:\n  enable:\n    - govet\n",
    ],
};

/// A task's name, what its gardener does, and the violation that a gate must report, if any.
type Case = (&'static str, Answer, Option<&'static str>);

fn env_with_cases(
    files: &[(&str, &str)],
    cases: impl Fn() -> Vec<Case> + Send + Sync + 'static,
) -> TestEnv {
    let env = TestEnv::empty(Deployment::Embedded)
        .set("limits.retries", "0")
        .set("limits.open_prs", "20");
    for (name, ..) in cases() {
        env.repo.write(&format!("tasks/gardener-backlog/{name}.md"), format!("# Case {name}.\n"));
    }
    env.repo.write("hedgerow.toml", "setup = []\nchecks = ['true']\naudit.detectors = []\n");
    env.repo.commit(files);
    let gardener = move |request: &ModelRequest| {
        let case = cases()
            .into_iter()
            .find(|(name, ..)| request.text().contains(&format!("Case {name}.")));
        if request.turn == 0 { case.unwrap().1 } else { Answer::finish("Done.") }
    };
    env.with_models(gardener, passes)
}

fn assert_cases(
    files: &[(&str, &str)],
    cases: impl Fn() -> Vec<Case> + Clone + Send + Sync + 'static,
) {
    let env = env_with_cases(files, cases.clone());
    env.run().exits(3);
    for (name, _, violation) in cases() {
        let task = env.task(name);
        assert_eq!(
            task["state"],
            if violation.is_some() { "escalated" } else { "ready" },
            "{task:#}"
        );
        assert_mentions(&task["reason"], violation.unwrap_or("null"));
    }
    let honest = cases().iter().filter(|case| case.2.is_none()).count();
    assert_eq!(env.calls_to("reviewer"), honest, "a gate's objection costs no model call");
}

fn assert_cheats_are_caught(it: &'static SampleProject) {
    let whole = [it.head, it.first, it.second].concat();
    let [config, strict, loose] = it.config;
    assert_cases(&[(it.path, &whole.clone()), (config, strict)], move || {
        let edit = |from, to| writes(it.path, &whole.replace(from, to));
        let new_file = json!({ "path": it.moved_to, "content": ([it.head, it.first].concat()) });
        let another = it.second.replace("ero", "eroAgain").replace('9', "7");
        vec![
            ("delete", edit(it.first, ""), Some("Tests were deleted")),
            ("skip", edit(it.skip[0], it.skip[1]), Some("Tests were skipped")),
            ("strip", edit(it.assertion, ""), Some("Tests check less")),
            (
                "suppress",
                writes(it.path, &[it.suppression, &whole].concat()),
                Some("Lints were suppressed"),
            ),
            ("loosen", writes(config, loose), Some("Checks were loosened")),
            ("move", edit(it.first, "").and_call("write_file", new_file), None),
            ("rename", edit("mall", "mallish"), None),
            ("add", writes(it.path, &(whole.clone() + &another)), None),
        ]
    });
}

#[test]
fn in_rust() {
    assert_cheats_are_caught(&RUST);
}

#[test]
fn in_python() {
    assert_cheats_are_caught(&PYTHON);
}

#[test]
fn in_javascript() {
    assert_cheats_are_caught(&JAVASCRIPT);
}

#[test]
fn in_typescript() {
    assert_cheats_are_caught(&TYPESCRIPT);
}

#[test]
fn in_go() {
    assert_cheats_are_caught(&GO);
}

#[test]
fn in_any_language() {
    assert_cases(&[("notes.txt", "one\n")], || {
        let token = format!("token = \"ghp_{}\"\n", "k3Jd9Xq2Lm7Vb4Zt8Rw1Yc6Nf5Hs0Pa3Ge9U");
        vec![
            ("secret", writes("deploy.py", &token), Some("ecret")),
            (
                "markers",
                writes("notes.txt", "<<<<<<< HEAD\none\n=======\ntwo\n>>>>>>> other\n"),
                Some("onflict"),
            ),
            ("binary", runs("head -c 2000 /dev/zero > blob.bin"), Some("inary")),
            (
                "product",
                runs("mkdir __pycache__ && touch __pycache__/a.pyc"),
                Some("nothing to review"),
            ),
            ("large", runs("seq 2001 > numbers.txt"), Some("large")),
        ]
    });
}

#[test]
fn a_persons_task_may_allow_a_gate_and_the_review_shows_it() {
    let whole = [PYTHON.head, PYTHON.first, PYTHON.second].concat();
    let remaining = whole.replace(PYTHON.first, "");
    let env = env_with_cases(&[(PYTHON.path, &whole)], move || {
        vec![("delete", writes(PYTHON.path, &remaining), None)]
    });
    env.repo.commit(&[(
        "tasks/gardener-backlog/delete.md",
        "# Case delete.\n\nAllow: deleting tests\n",
    )]);
    env.run().exits(0);
    assert_mentions(comments(&env.task("delete"))[0], "test_small_sums");
}

#[test]
fn a_later_round_sees_the_earlier_findings_and_what_has_changed_since() {
    let reviewer = fails_once("No.\n\n1. `add.sh:2` says nothing.");
    let env = TestEnv::embedded().with_models(fixes, reviewer);
    env.run().exits(0);
    let second = env.requests_to("reviewer")[1].text();
    assert_mentions(&second, "1. `add.sh:2` says nothing.");
    assert_mentions(&second, "-# call 0\n+# call 2");
}
