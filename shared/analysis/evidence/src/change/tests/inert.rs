use super::*;

/// Whether the change is inert, and whether all its hunks are.
fn verdicts(path: &str, before: &str, after: &str) -> [bool; 2] {
    let analysis = analysed(path, before, after);
    [analysis.is_inert(), analysis.code[0].hunks.iter().all(|hunk| hunk.is_inert)]
}

#[test]
fn other_spellings_of_a_program_are_inert() {
    let rows = [
        ("a.py", "a = f(1,2) # b\n", "# c\na = f(\n    1,\n    2,\n)\r\n"),
        (
            "a.py",
            "def a():\n  '''b'''\n  pass\n  return (1, 2);\n",
            "def a():\n\t\"c\"\n\treturn 1, 2\n",
        ),
        ("a.py", "a = u'b\\'' + f'c'\n", "a = (\"b'\" + \"c\")\n"),
        (
            "a.py",
            "if (a and b) or (c):\n    d = 1 + \\\n  2\n",
            "if a and b or c:\n    d = 1 + 2\n",
        ),
        (
            "a.py",
            "import os, sys\nfrom re import sub\nsys.exit(a.os)\n",
            "import sys\nsys.exit(a.os)\n",
        ),
        (
            "a.py",
            "import sys\nimport b\nimport c\nimport os\nos, sys\n",
            "import os\nimport sys\nimport b\nimport c\nos, sys\n",
        ),
        ("a.py", "if TYPE_CHECKING:\n    import b\na = 1\n", "a = 1\n"),
        ("a.py", "\u{feff}a = 1 # b", "a = 1\n"),
        (
            "a.rs",
            "use a::{B, c};\nfn d(mut e: B) { let mut f = 1; }\n",
            "use a::B;\n#[allow(x)]\n/// g\nfn d(e: B) { let f = 1; }\n",
        ),
        (
            "a.rs",
            "fn a() -> B { if c { return B { d: d, }; } else { return (e) } }\n",
            "fn a() -> B { if c { B { d } } else { e } }\n",
        ),
        ("a.rs", "const A: &'static [&'static str] = &[];\n", "const A: &[&str] = &[];\n"),
        ("a.rs", "fn a() { b(); return; }\n", "fn a() { b(); }\n"),
        (
            "a.rs",
            "fn a() { match b { C => vec![1,], } }\n",
            "fn a() { match b { C => vec![1] } }\n",
        ),
        ("a.js", "const a = ['b',];\nf((a))\n", "/** c */\nconst a = [\"b\"]\nf(a);\n"),
        (
            "a.ts",
            "import type { A } from 'a';\nlet b = 1;\n",
            "export interface C {}\ntype D = 1;\nlet b = 1;\n",
        ),
        (
            "a.go",
            "package a\nfunc b() { c(1); d() }\n",
            "// e\npackage a\n\nfunc b() {\n\tc(\n\t\t1,\n\t)\n\td()\n}\n",
        ),
    ];
    check_rows(&rows, |(path, before, after)| (verdicts(path, before, after), [true; 2]));
}

#[test]
fn a_change_of_behaviour_is_never_inert() {
    let rows = [
        ("a.py", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n"),
        ("a.py", "a = 1\nb = 2\n", "a = 1\n  b = 2\n"),
        ("a.py", "a = (1,)\n", "a = (1)\n"),
        ("a.py", "a = b[1,]\n", "a = b[1]\n"),
        ("a.py", "(a,) = b\n", "(a) = b\n"),
        ("a.py", "a = (b + c) * d\n", "a = b + c * d\n"),
        ("a.py", "a = b & (c ^ d)\n", "a = b & c ^ d\n"),
        ("a.py", "a = (b < c) < d\n", "a = b < c < d\n"),
        ("a.py", "a = (not b) == c\n", "a = not b == c\n"),
        ("a.py", "assert a, 'b'\n", "assert (a, 'b')\n"),
        ("a.py", "a = f'{b}'\n", "a = '{b}'\n"),
        ("a.py", "a = r'\\n'\n", "a = '\\n'\n"),
        ("a.py", "a = 'b c'\n", "a = 'b  c'\n"),
        ("a.py", "f'{a()}'\nb\n", "b\n"),
        ("a.py", "import b\na = 1\n", "a = 1\n"),
        ("a.py", "import os\nos.a\n", "os.a\n"),
        ("a.py", "import os\n__all__ = ['os']\n", "__all__ = ['os']\n"),
        ("a.py", "a = 1\n", "import tomllib\na = 1\n"),
        (
            "a.py",
            "from os import open\nfrom io import open\nopen\n",
            "from io import open\nfrom os import open\nopen\n",
        ),
        ("a/__init__.py", "from os import path\na = 1\n", "a = 1\n"),
        ("a.py", "'''Usage: a'''\nb(__doc__)\n", "'''Usage: c'''\nb(__doc__)\n"),
        ("a.py", "# coding: latin-1\na = 1\n", "a = 1\n"),
        ("a.py", "#!/bin/a\na = 1\n", "#!/bin/b\na = 1\n"),
        (
            "a.py",
            "if TYPE_CHECKING:\n    a\nelse:\n    b\n",
            "if TYPE_CHECKING:\n    a\nelse:\n    c\n",
        ),
        ("a.py", "def a(b: int): 1\n", "def a(b: str): 1\n"),
        ("a.py", "def a(:\n  b\n", "def a(:\n  c\n"),
        ("a.rs", "fn a() { if b { return 1; } 2 }\n", "fn a() { if b { 1 } 2 }\n"),
        ("a.rs", "fn a() { loop { return; } }\n", "fn a() { loop { } }\n"),
        ("a.rs", "fn a() { b() }\n", "fn a() { b(); }\n"),
        ("a.rs", "fn a() { (b.c)() }\n", "fn a() { b.c() }\n"),
        ("a.rs", "fn a() { b((1,)) }\n", "fn a() { b((1)) }\n"),
        ("a.rs", "fn a(&mut self) { b(&mut c) }\n", "fn a(&self) { b(&mut c) }\n"),
        ("a.rs", "use b::Result;\nfn a() -> Result {}\n", "fn a() -> Result {}\n"),
        ("a.rs", "use b::c;\nfn a() { c() }\n", "use d::c;\nfn a() { c() }\n"),
        ("a.rs", "use b::C;\n#[cfg(windows)]\nfn a() {}\n", "#[cfg(windows)]\nfn a() {}\n"),
        ("a.rs", "fn a(mut b: C) { #[cfg(d)] b.e(); }\n", "fn a(b: C) { #[cfg(d)] b.e(); }\n"),
        ("a.rs", "const A: fn(&'static B) = c;\n", "const A: fn(&B) = c;\n"),
        ("a.rs", "pub use b::c;\nfn a() {}\n", "fn a() {}\n"),
        ("a.rs", "fn a() {}\n", "#[cfg(unix)]\nfn a() {}\n"),
        ("a.rs", "fn a() { b!(\"c // d\") }\n", "fn a() { b!(\"c // e\") }\n"),
        ("a.rs", "/// b\n#[derive(Parser)]\nstruct A;\n", "/// c\n#[derive(Parser)]\nstruct A;\n"),
        ("a.js", "function a() { return b }\n", "function a() { return\nb }\n"),
        ("a.js", "a = [1,,]\n", "a = [1,]\n"),
        ("a.js", "(a?.b).c\n", "a?.b.c\n"),
        ("a.js", "a;\n(b)\n", "a\n(b)\n"),
        ("a.js", "if (a);\nb()\n", "if (a)\nb()\n"),
        ("a.js", "for (a;;) {}\n", "for (;a;) {}\n"),
        ("a.js", "a = `b ${c}`\n", "a = `b  ${c}`\n"),
        ("a.js", "'use strict'\na\n", "a\n"),
        ("a.jsx", "a = <b><c/> <d/></b>\n", "a = <b><c/><d/></b>\n"),
        ("a.ts", "enum A { B }\n", "enum A { C, B }\n"),
        ("a.go", "//go:build a\n\npackage a\n", "package a\n"),
        ("a.go", "package a\n// int b;\nimport \"C\"\n", "package a\n// long b;\nimport \"C\"\n"),
    ];
    check_rows(&rows, |(path, before, after)| (verdicts(path, before, after), [false; 2]));
    assert!(!analysed("a.py", b"a = '\xe9'\n", b"a = '\xe8'\n").is_inert());
}

#[test]
fn inert_hunks_are_told_from_a_fix_in_the_same_file() {
    let before = "import sys\nimport b\nimport c\nimport os\nd = [\n    os,\n    sys,\n]\ne = 1\nf = 2\ng = 3\n";
    let after =
        "import os\nimport sys\nimport b\nimport c\nd = ([\n    os,\n    sys,\n])\ne = 1\ng = 3\n";
    let analysis = analysed("a.py", before, after);
    let hunks =
        analysis.code[0].hunks.iter().map(|it| (it.before.clone(), it.after.clone(), it.is_inert));
    assert_eq!(
        Vec::from_iter(hunks),
        [(1..1, 1..2, true), (4..6, 5..6, true), (8..9, 8..9, true), (10..11, 10..10, false)]
    );
}

#[test]
fn a_change_is_inert_only_if_its_tests_and_names_are_the_same() {
    let rows = [
        ("README.md", "a", "b", true),
        ("tests/test_a.py", "a = 1 # b\n", "a = 1\n", true),
        ("tests/test_a.py", "a = 1\n", "a = 2\n", false),
        ("tests/data/a.py", "a = 1 # b\n", "a = 1\n", false),
        ("a.py", "'''>>> 1\n1'''\n", "'''>>> 2\n2'''\n", false),
        ("src/lib.rs", "#[test]\nfn a() { b() }\n", "#[test]\nfn a() {}\n", false),
        ("a.py>b.py", "a = 1\n", "a = 1\n", false),
        ("a/__init__.py", "", "# a\n", false),
        ("a.json", "1", "1 ", false),
        (".github/workflows/ci.yml", "a", "b", false),
        ("docs/conf.py", "a = 1\n", "a = 2\n", false),
        ("examples/a.py", "a = 1 # b\n", "a = 1\n", true),
    ];
    check_rows(&rows, |(path, before, after, expected)| {
        (analysed(path, before, after).is_inert(), *expected)
    });
}

#[test]
fn what_is_neither_inert_nor_followed_is_named() {
    let edited = ["a.json", "a.py", "noxfile.py", "pyproject.toml", "README.md", "test_a.py"];
    let mut files = Vec::from(edited.map(|path| file(path, "a = 1\n", "a = 2\n")));
    files.push(file("examples/a.py", "a = 1\n", "a = 1 # b\n"));
    assert_eq!(ChangeAnalysis::of(&files, &[]).unfollowed(), ["a.json", "noxfile.py"]);
}
