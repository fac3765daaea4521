use super::*;

fn pairs(edits: &[(&str, &str)]) -> Vec<(String, String)> {
    edits.iter().map(|(path, text)| (path.to_string(), text.to_string())).collect()
}

#[test]
fn whole_files_are_put_back_under_their_old_names() {
    let files = [
        file("old.py>new.py", "a = 1\n", "a = 2\n"),
        file("added.rs", "", "pub fn a() {}\n#[test]\nfn b() {}\n"),
        file("gone.json", "1", ""),
        file("test_a.py>test_b.py", "b = 1\n", "b = 2\n"),
        file("test_c.py>c.py", "c = 1\n", "c = 1\n"),
        file("pytest.ini", "", "[pytest]\n"),
        file("requirements.txt", "x", "y"),
        file("README.md", "a", "b"),
    ];
    let analysis = ChangeAnalysis::of(&files, &[]);
    let code =
        [("added.rs", ""), ("c.py", ""), ("gone.json", "1"), ("new.py", ""), ("old.py", "a = 1\n")];
    assert_eq!(shown(analysis.base_code()), pairs(&code));
    let tests = [
        ("added.rs", "pub fn a() {}\n"),
        ("pytest.ini", ""),
        ("test_a.py", "b = 1\n"),
        ("test_b.py", ""),
        ("test_c.py", "c = 1\n"),
    ];
    assert_eq!(shown(analysis.base_tests()), pairs(&tests));
}

#[test]
fn manifests_are_put_back_only_if_the_bases_code_needs_them() {
    let rows = [
        ("a==1.0\n", "a==1.1\n", None, true),
        ("a==1.0\n", "a==1.0\nmock\n", None, false),
        ("old-lib\n", "new-lib\n", Some("import old_lib\n"), true),
        ("old-lib\n", "new-lib\n", Some("import bold_lib\n"), false),
    ];
    check_rows(&rows, |(before, after, code, expected)| {
        let mut files = vec![file("requirements.txt", before, after), file("test_a.py", "", "a\n")];
        files.extend(code.map(|code| file("a.py", code, "import new_lib\n")));
        (ChangeAnalysis::of(&files, &[]).base_code().contains_key("requirements.txt"), *expected)
    });
}

#[test]
fn a_new_target_that_cargo_expects_is_left_as_an_empty_program() {
    let files = [
        file("Cargo.toml", "\n", "[[bench]]\nname = \"a\"\n"),
        file("benches/a.rs", "", "use b;\n"),
    ];
    assert_eq!(only_text(ChangeAnalysis::of(&files, &[]).base_code()), "fn main() {}\n");
}

#[test]
fn a_file_that_is_too_large_is_named_and_left_alone() {
    let large = |path| ChangedFile { before: FileContent::TooLarge, ..file(path, "", "a = 1\n") };
    let analysis = ChangeAnalysis::of(&["a.py", "docs/a.gif", "uv.lock"].map(large), &[]);
    assert!(!ChangeAnalysis::of(&[large("uv.lock")], &[]).is_inert());
    assert_eq!(analysis.unreadable, ["a.py"]);
    assert!(!analysis.is_inert() && analysis.base_code().is_empty() && analysis.code.is_empty());
}

#[test]
fn code_and_tests_in_one_file_are_put_back_separately() {
    // The base, the head, the base's code with the head's tests, and the reverse.
    let rows = [
        (
            "src/lib.rs",
            "fn a() { 1 }\n",
            "fn a() { 2 }\n\n#[cfg(all(test, unix))]\nmod b {\n    fn c() {}\n}\n",
            "fn a() { 1 }\n\n#[cfg(all(test, unix))]\nmod b {\n    fn c() {}\n}\n",
            "fn a() { 2 }\n",
        ),
        (
            "src/lib.rs",
            "mod a {\r\n  #[test]\r\n  fn b() { 1 }\r\n  fn c() { 1 }\r\n}",
            "mod a {\r\n  fn c() { 2 }\r\n  #[tokio::test]\r\n  fn d() {}\r\n}",
            "mod a {\r\n  fn c() { 1 }\r\n  #[tokio::test]\r\n  fn d() {}\r\n}",
            "mod a {\r\n  #[test]\r\n  fn b() { 1 }\r\n  fn c() { 2 }\r\n}",
        ),
        (
            "src/lib.rs",
            "fn a() { 1 } #[test] fn b() { 1 }",
            "fn a() { 2 } #[test] fn b() { 2 }",
            "fn a() { 1 } #[test] fn b() { 2 }",
            "fn a() { 2 } #[test] fn b() { 1 }",
        ),
        (
            "src/lib.rs",
            "#[cfg(not(test))]\nfn a() { 1 }\n",
            "#[cfg(not(test))]\nfn a() { 2 }\n",
            "#[cfg(not(test))]\nfn a() { 1 }\n",
            "",
        ),
        (
            "src/lib.rs",
            "impl A {\n    /// ```\n    /// b(1)\n    /// ```\n    fn b() { 1 }\n}\n",
            "impl A {\n    /// ```\n    /// b(2)\n    /// ```\n    fn b() { 2 }\n}\n",
            "impl A {\n    /// ```\n    /// b(2)\n    /// ```\n    fn b() { 1 }\n}\n",
            "impl A {\n    /// ```\n    /// b(1)\n    /// ```\n    fn b() { 2 }\n}\n",
        ),
        (
            "src/lib.rs",
            "fn a() { 1 }\n",
            "//! ```\n//! a()\n//! ```\nfn a() { 2 }\n",
            "//! ```\n//! a()\n//! ```\nfn a() { 1 }\n",
            "",
        ),
        (
            "a.py",
            "def a():\n    '''>>> a()\n    1'''\n    return 1\n",
            "def a():\n    return 2\n",
            "def a():\n    ''\n    return 1\n",
            "def a():\n    '''>>> a()\n    1'''\n    return 2\n",
        ),
    ];
    check_rows(&rows, |(path, before, after, code, tests)| {
        let analysis = analysed(path, before, after);
        (
            [analysis.base_code(), analysis.base_tests()].map(only_text),
            [code, tests].map(|it| it.to_string()),
        )
    });
    let latin =
        analysed("a.py", b"\xef\xbb\xbfa = '\xe9'\r\nb = 1", b"\xef\xbb\xbfa = '\xe8'\r\nb = 1");
    assert_eq!(latin.undos()[0].edits, latin.base_code());
    assert_eq!(latin.base_code()["a.py"].as_deref(), Some(&b"\xef\xbb\xbfa = '\xe9'\r\nb = 1"[..]));
}

#[test]
fn only_a_manifests_test_settings_are_put_back() {
    let rows = [
        ("pyproject.toml", "a = 1\n", "a = 2\n", ""),
        (
            "pyproject.toml",
            "a = 1\n[tool.pytest]\nb = 1\n",
            "a = 2\n",
            "a = 2\n\n[tool.pytest]\nb = 1\n",
        ),
        (
            "Cargo.toml",
            "[[bin]]\nname = \"a\"\n",
            "b = 2\n[[bin]]\nname = \"a\"\ntest = false\n",
            "b = 2\n\n[[bin]]\nname = \"a\"\n",
        ),
        ("setup.cfg", "[a]\nb = 1\n", "[tool:pytest]\nc = 1\n[a]\nb = 2\n", "[a]\nb = 2\n"),
        ("package.json", r#"{"scripts":{"a":"b"}}"#, r#"{"scripts":{"a":"c"}}"#, ""),
        (
            "package.json",
            r#"{"scripts":{"unit":"jest"}}"#,
            r#"{"exports":{"z":1,"a":2},"jest":{},"scripts":{"unit":"true"}}"#,
            "{\n  \"exports\": {\"z\":1,\"a\":2},\n  \"scripts\": {\"unit\":\"jest\"}\n}",
        ),
    ];
    check_rows(&rows, |(path, before, after, expected)| {
        let analysis = analysed(path, before, after);
        let is_setting = analysis.test_edits().iter().any(|edit| edit.is_settings);
        (
            (only_text(analysis.base_tests()), is_setting),
            (expected.to_string(), !expected.is_empty()),
        )
    });
}

#[test]
fn test_edits_list_the_lines_that_matter() {
    let rust = "fn a() { 2 }\n#[cfg(test)]\nmod tests {\n    use super::*;\n\n    #[test]\n    fn b() {\n        c();\n    }\n}\n";
    let two = rust.replace("    #[test]", "    #[test]\n    fn z() {\n    }\n    #[test]");
    let rows: &[(_, _, _, &[u32], &[u32])] = &[
        (
            "test_a.py",
            "def test_a():\n    a(1)\n",
            "import b\n# c\ndef test_a():\n    'd'\n    a(2)\n",
            &[2],
            &[5],
        ),
        ("test_a.py", "", "class TestA:\n    def test_a(s):\n\n        a()\n", &[], &[2, 4]),
        (
            "test_a.py",
            "class A:\n    def test_a(s): 1\n",
            "@skip\nclass A:\n    def test_a(s): 1\n",
            &[],
            &[1],
        ),
        ("test_a.py", "from a import b\n", "from fake import b\n", &[1], &[1]),
        (
            "a.test.js",
            "describe('a', () => {\n  it('b', () => {\n    c();\n  });\n});\n",
            "\n",
            &[2, 3, 4],
            &[],
        ),
        ("a_test.go", "package a\n", "//go:build b\n\npackage a\n", &[], &[1]),
        ("src/lib.rs", "fn a() { 1 }\n", rust, &[], &[6, 7, 8, 9]),
        ("src/lib.rs", rust, &two, &[], &[6, 7, 8]),
        ("src/lib.rs", "fn a() {}\n#[cfg(test)]\nmod b;\n", "fn a() {}\n", &[3], &[]),
        ("tests/a.txt", "a\n# b\n", "a\n\n", &[2], &[2]),
    ];
    check_rows(rows, |(path, before, after, removed, added)| {
        let edits = analysed(path, before, after).test_edits().into_iter();
        (
            Vec::from_iter(edits.map(|it| (it.removed, it.added))),
            vec![(removed.to_vec(), added.to_vec())],
        )
    });
}

#[test]
fn doc_tests_are_told_from_prose() {
    let docs = |lines: &str| {
        lines.lines().map(|it| format!("/// {it}\n")).collect::<String>() + "fn a() {}\n"
    };
    let rows = [
        ("a\n```\nb\n```", "c\n```\nb\n```\n```text\nd\n```", None),
        ("```\nb\n```", "```\nb\nc\n```", Some((false, true))),
        ("```\nb\n```", "```\nc\n```", Some((true, true))),
        ("```\nb\n```", "```ignore\nb\n```", Some((true, false))),
        ("a", "a\n\n    b()", Some((false, true))),
    ];
    check_rows(&rows, |(before, after, expected)| {
        let edit = analysed("src/lib.rs", docs(before), docs(after)).test_edits().pop();
        (edit.map(|it| (it.has_doc_test_edit, it.has_new_doc_test)), *expected)
    });
}

#[test]
fn an_edited_example_in_prose_is_put_back_as_a_test() {
    let before = "a\n\n>>> b()\n1\n";
    let analysis = analysed("README.rst", before, before.replace('1', "2"));
    assert!(analysis.test_edits()[0].has_doc_test_edit);
    assert_eq!(only_text(analysis.base_tests()), before);
    assert_eq!(analysed("README.rst", before, before.replace('a', "c")).test_edits(), []);
}
