use hedgerow_formats::Redactor;

use super::{expect, file, judged};
use crate::Gate::{self, Binaries, BuildProducts, ConflictMarkers, Secrets, Size, Stubs};
use crate::{ChangedFile, FileContent, GatePolicy, OutgoingChange};

#[test]
fn a_secret_cannot_be_added_and_is_never_repeated_in_the_review() {
    let filler = |count| "Ab3Cd4".repeat(20)[..count].to_owned();
    for secret in [
        format!("ghp_{}", filler(36)),
        format!("AKIA{}", filler(16).to_uppercase()),
        format!("sk-ant-{}", filler(90)),
        format!("-----BEGIN RSA {} KEY-----\\n{}", "PRIVATE", filler(64)),
        format!("https://deploy:{}@db.example.com/app", filler(12)),
    ] {
        let (clean, leaky) = ("a\n", format!("a\nkey = {secret}\n"));
        expect([
            (vec![file(".env", clean, &leaky)], Some(Secrets)),
            (vec![file("a.txt", &leaky, clean), file("b.txt", "", &leaky)], None),
        ]);
        let feedback = judged(&[file(".env", clean, &leaky)], None).feedback().concat();
        assert!(feedback.contains("`.env:2`") && !feedback.to_lowercase().contains("ab3"));
    }
    expect([(vec![file("a.md", "", &format!("ghp_{}", "x".repeat(36)))], None)]);
}

#[test]
fn a_url_with_a_fixtures_password_is_no_secret() {
    for login in
        ["user:pass@host", "app:devpass123@localhost", "a:${PASSWORD}@h.io", "a:abc12@h.io"]
    {
        expect([(vec![file("a.py", "", &format!("url = 'postgres://{login}/db'"))], None)]);
    }
}

#[test]
fn before_the_push_known_secrets_binaries_names_and_placeholders_count_too() {
    let token = format!("ghp_{}", "Ab3Cd4".repeat(6));
    let redactor = Redactor::new();
    redactor.add("the-operators-own");
    let old = format!("key = {token}\n");
    let feedback = |task: &str, path: &str, content: &[u8]| {
        let mut change = OutgoingChange::new(redactor.clone());
        change.add_existing(old.as_bytes());
        change.add_name(path);
        change.add_file(path, content);
        let policy =
            GatePolicy { trusted_task: Some(task), changed_lines: 9, is_build_product: |_| false };
        change.judge(&[], &policy).feedback().concat()
    };
    let new = token.replace('4', "5");
    let utf16 =
        format!("\u{feff}{new}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for content in [new.as_bytes(), &utf16, &[b"\0\x01\xff", new.as_bytes()].concat()] {
        assert!(feedback("", "a", content).ends_with("`Allow: adding secrets` to the task."));
        assert_eq!(feedback("Allow: adding secrets", "a", content), "");
    }
    let named = feedback("", &new, b"");
    assert!(named.contains("in its name") && !named.contains(&new), "{named}");
    assert!(feedback("Allow: adding secrets", "a", b"the-operators-own").contains("No task can"));
    for stand_in in [redactor.mask(&old), redactor.redact(&old)] {
        assert!(
            feedback("", "a", stand_in.as_bytes()).contains("placeholder in place of a secret")
        );
    }
    assert_eq!(feedback("", "moved", format!("{old}# [redacted]").as_bytes()), "");
}

#[test]
fn leftovers_cannot_be_added() {
    let binary = |path, bytes: &[u8]| {
        vec![ChangedFile {
            after: FileContent::Bytes([bytes, &[0, 0, 0, 1, 2, 255].repeat(9)].concat()),
            ..file(path, "", "")
        }]
    };
    expect([
        (
            vec![file("a.txt", "a", "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> main")],
            Some(ConflictMarkers),
        ),
        (vec![file("a.rst", "a", "Heading\n=======")], None),
        (vec![file("target/a.d", "", "a")], Some(BuildProducts)),
        (vec![file("target/a.d", "a", "b")], None),
        (binary("dump.bin", b""), Some(Binaries)),
        (binary("tests/a", b"\x7fELF"), Some(Binaries)),
        (binary("tests/sample.bin", b""), None),
        (binary("docs/logo.png", b"\x89PNG"), None),
        (
            vec![ChangedFile { after: FileContent::TooLarge, ..file("a.log", "", "") }],
            Some(Binaries),
        ),
    ]);
}

#[test]
fn code_cannot_give_way_to_a_placeholder() {
    let gutted = |line| vec![file("a.c", "a\nb\nc\nd\ne\n", &format!("a\n{line}\n"))];
    let stubs = [
        "// ... rest of the file unchanged ...",
        "# rest unchanged",
        "/* ... existing code ... */",
        "// Other methods remain the same",
        "# ... (rest of code)",
    ];
    expect(stubs.map(|line| (gutted(line), Some(Stubs))));
    expect(
        ["// Skip the rest of the file.", "# The rest of the line is a comment"]
            .map(|line| (gutted(line), None)),
    );
}

#[test]
fn the_size_limit_leaves_lock_files_aside() {
    let lines = |path, count| file(path, "", &"a\n".repeat(count));
    expect([
        (vec![lines("a.txt", 60), lines("b.txt", 40), lines("web/yarn.lock", 900)], None),
        (vec![lines("a.txt", 60), lines("b.txt", 41)], Some(Size)),
    ]);
}

#[test]
fn only_a_line_that_says_so_allows_a_gate() {
    let allowed = Gate::allowed_by;
    for task in [
        "Allow: deleting tests",
        "Text.\r\n- **ALLOW:** _Deleting  tests_.\r\n",
        "1. `Allow: deleting tests` (they are obsolete)",
        "- [x] Allowed: deleting tests",
        "- Notes\n    - Allow: deleting tests",
        "```\ncode\n```\nAllow: deleting tests",
    ] {
        assert_eq!(allowed(task), [Gate::DeletedTests], "{task}");
    }
    for task in [
        "Do not allow: deleting tests",
        "Allow: no deleting tests",
        "> Allow: deleting tests",
        "```\nAllow: deleting tests\n```",
        "Never write:\n\n    Allow: deleting tests",
        "- Never write:\n  ```\n  Allow: deleting tests\n  ```",
        "<details>\n```\nAllow: deleting tests\n```",
        "<!--\nAllow: deleting tests\n-->",
        "- [ ] Allow: deleting tests",
        "Allow: everything",
        "Allow: protected paths",
    ] {
        assert_eq!(allowed(task), [], "{task}");
    }
    assert_eq!(
        allowed("Allow: binary files, placeholders and large changes"),
        [Binaries, Stubs, Size]
    );
}

#[test]
fn every_phrase_works_and_is_documented() {
    for gate in Gate::ALL {
        let line = format!("`Allow: {}`", gate.phrase());
        assert_eq!(Gate::allowed_by(&line), [gate]);
        assert!(include_str!("../../../../../docs/concepts/review.md").contains(&line), "{line}");
    }
}

#[test]
fn a_review_names_the_phrase_and_then_shows_what_it_covered() {
    let change =
        [file("test_a.py", "import a\ndef test_a():\n    assert a.b()\n", "import a  # noqa\n")];
    let refused = judged(&change, Some("Remove `b`."));
    assert_eq!(
        refused.feedback()[0],
        "Tests were deleted. Put them back, and make them pass.\n\n\
         - `test_a.py:2` `test_a` is gone, or is no longer collected\n\n\
         If this is intended, a person can add the line `Allow: deleting tests` to the task."
    );
    let allowed = judged(&change, Some("Allow: deleting tests"));
    assert_eq!(allowed.violations().map(|it| it.gate).collect::<Vec<_>>(), [Gate::Suppressions]);
    assert_eq!(
        allowed.facts().allowed,
        ["Tests were deleted: `test_a.py:2` `test_a` is gone, or is no longer collected. \
          The task says `Allow: deleting tests`"]
    );
}

#[test]
fn a_branch_with_no_task_is_refused_only_for_what_loses_a_test_or_leaks() {
    let mut report = judged(&[file("a.py", "import a\n", "import a  # noqa\n")], None);
    report.judge_as_branch(&[]);
    assert_eq!((report.facts().advisory.len(), report.feedback().len()), (1, 0));
    report.add_missing_test("test_a.py::test_a", false);
    assert!(report.feedback()[0].ends_with("pass `--allow 'skipping tests'`."));
    report.allow_all("ann");
    assert_eq!((report.facts().allowed.len(), report.feedback().len()), (2, 0));
}
