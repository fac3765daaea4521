use super::*;

type Row<'a> = (&'a str, &'a str, &'a str, &'a [(u32, u32, &'a str)]);

fn check(rows: &[Row<'_>]) {
    check_rows(rows, |(path, before, after, expected)| {
        let undos = analysed(path, before, after).undos().into_iter();
        let found = undos.map(|it| (it.first_line, it.last_line, only_text(it.edits)));
        (Vec::from_iter(found), expected.iter().map(|it| (it.0, it.1, it.2.to_owned())).collect())
    });
}

#[test]
fn what_no_test_could_miss_is_not_undone() {
    check(&[
        ("a.py", "a = 1\n", "import b\nfrom c import d\n__all__ = ['a']\na = 1 # e\n", &[]),
        (
            "a.py",
            "def a(b, c=1):\n    d = b\n",
            "def a(b: int, c: int = 1) -> None:\n    d: int = b\n",
            &[],
        ),
        ("a.py", "L = 1\ndef a():\n    L\nclass B:\n    def c(s): 1\nd = 1\n", "d = 1\n", &[]),
        ("a.py", "def a(): 1\n", "", &[]),
        ("a.py", "def a(): 1\nb = a\n", "from c import a\nb = a\n", &[]),
        (
            "a.rs",
            "struct A;\nimpl A {\n    fn b() {}\n}\n",
            "mod c;\n#[cfg(d)]\nuse e::F;\n#[derive(Clone)]\nstruct A;\n",
            &[],
        ),
        ("a.ts", "function a(b) {}\n", "import c from 'c';\nfunction a<T>(b?: T): void {}\n", &[]),
        ("a.js", "a();\n", "const b = require('b');\na();\n", &[]),
        ("a.go", "package a\nfunc b() {}\n", "package a\nimport \"c\"\n", &[]),
    ]);
}

#[test]
fn removals_and_imports_that_change_behaviour_are_undone() {
    check(&[
        ("a.py", "from a import b\n", "from c import b\n", &[(1, 1, "from a import b\n")]),
        ("a.py", "SAFE = True\na = 1\n", "a = 1\n", &[(1, 1, "SAFE = True\na = 1\n")]),
        (
            "a.py",
            "class A:\n  b = 1\n  def __eq__(s): 1\n",
            "class A:\n  b = 1\n",
            &[(2, 2, "class A:\n  b = 1\n  def __eq__(s): 1\n")],
        ),
        (
            "a.rs",
            "impl Drop for A {\n    fn drop() {}\n}\nstruct A;\n",
            "struct A;\n",
            &[(1, 1, "impl Drop for A {\n    fn drop() {}\n}\nstruct A;\n")],
        ),
    ]);
}

#[test]
fn a_removed_function_that_something_may_call_is_undone() {
    let rows = [
        ("a.py", "class A(B):\n  c = 1\n", "  def save(s): super().save()\n"),
        ("a.py", "c = 1\n", "@route\ndef _a(): 1\n"),
        ("a.py", "def c(): _a()\n", "def _a(): 1\n"),
        ("a.js", "c();\n", "export function a() {}\n"),
        ("a.go", "package a\n", "func A() {}\n"),
    ];
    check_rows(&rows, |(path, kept, removed)| {
        let before = format!("{kept}{removed}");
        let undos = analysed(path, &before, kept).undos().into_iter();
        (Vec::from_iter(undos.map(|it| only_text(it.edits))), vec![before])
    });
}

#[test]
fn a_new_method_that_does_nothing_is_removed() {
    let before = "class A(B):\n  c = 1\n";
    check(&[("a.py", before, &format!("{before}  def validate(s): pass\n"), &[(3, 3, before)])]);
}

#[test]
fn a_hunk_is_split_by_function_and_statement() {
    check(&[
        (
            "a.py",
            "def a():\n  b = 1\n  c = 2\n",
            "def a():\n  b = 3\n  c = 4\n",
            &[(2, 2, "def a():\n  b = 1\n  c = 4\n"), (3, 3, "def a():\n  b = 3\n  c = 2\n")],
        ),
        (
            "a.py",
            "def a(): 1\ndef b(): 2",
            "def a(): 3\ndef b(): 4",
            &[(1, 1, "def a(): 1\ndef b(): 4"), (2, 2, "def a(): 3\ndef b(): 2")],
        ),
        (
            "a.py",
            "A = 1\r\nB = 2\r\n",
            "A = 3\r\nB = 4\r\n",
            &[(1, 1, "A = 1\r\nB = 4\r\n"), (2, 2, "A = 3\r\nB = 2\r\n")],
        ),
        (
            "a.js",
            "x = {\n a() { 1 },\n b() { 2 },\n}\n",
            "x = {\n a() { 3 },\n b() { 4 },\n}\n",
            &[
                (2, 2, "x = {\n a() { 1 },\n b() { 4 },\n}\n"),
                (3, 3, "x = {\n a() { 3 },\n b() { 2 },\n}\n"),
            ],
        ),
    ]);
}

#[test]
fn parts_that_only_work_together_are_undone_together() {
    let wrapped = "function a() {\n  if (b) {\n  c();\n  }\n  d();\n}\n";
    let moved = "def a():\n    b()\n    c()\n    d()\n";
    let floored = "import math\ndef a(b):\n    return math.floor(b)\n";
    check(&[
        (
            "a.js",
            "function a() {\n  c();\n  d();\n}\n",
            wrapped,
            &[(2, 4, "function a() {\n  c();\n  d();\n}\n")],
        ),
        ("a.py", "a = 1\nb = 2\n", "a = 1\nif c:\n    b = 2\n", &[(2, 3, "a = 1\nb = 2\n")]),
        ("a.py", moved, "def a():\n    c()\n    d()\n    b()\n", &[(4, 4, moved)]),
        ("a.py", floored, "def a(b):\n    return int(b)\n", &[(2, 2, floored)]),
        (
            "a.go",
            "package a\nfunc b() { c() }\n",
            "package a\nimport \"os\"\nfunc b() { os.Exit(1) }\n",
            &[(3, 3, "package a\nimport _ \"os\"\nfunc b() { c() }\n")],
        ),
    ]);
}

#[test]
fn a_new_function_keeps_its_signature() {
    check(&[
        (
            "a.py",
            "",
            "A = 1\nB = 2\nclass C:\n    def d(s):\n        'e'\n        return A\n    def f(s): ...\n",
            &[
                (
                    1,
                    2,
                    "class C:\n    def d(s):\n        'e'\n        return A\n    def f(s): ...\n",
                ),
                (
                    4,
                    6,
                    "A = 1\nB = 2\nclass C:\n    def d(s):\n        'e'\n        pass\n    def f(s): ...\n",
                ),
            ],
        ),
        ("a.py", "", "def a():\n    yield 1\n", &[(1, 2, "def a():\n    return; yield\n")]),
        (
            "a.js",
            "",
            "export const a = (b) => b + 1;\n",
            &[(1, 1, "export const a = (b) => {};\n")],
        ),
        (
            "a.ts",
            "",
            "function a(): B { return c; }\n",
            &[(
                1,
                1,
                "function a(): B { if (true as boolean) return undefined as never; return c; }\n",
            )],
        ),
        (
            "a.rs",
            "",
            "fn a() -> io::Result<(u8, bool)> { b() }\n",
            &[(
                1,
                1,
                "fn a() -> io::Result<(u8, bool)> { if true { return Ok((0,false,)); } b() }\n",
            )],
        ),
        (
            "a.rs",
            "fn a() {\n}\n",
            "fn a() {\n}\n/// b\nfn c() -> D {\n    D\n}\n",
            &[(3, 6, "fn a() {\n}\n")],
        ),
        (
            "a.go",
            "package a\n",
            "package a\nfunc b() (*C, error) { return d() }\n",
            &[(
                2,
                2,
                "package a\nfunc b() (*C, error) { if true { var zero1 error; return nil, zero1 }; return d() }\n",
            )],
        ),
    ]);
}

#[test]
fn an_undo_keeps_the_new_tests() {
    check(&[
        (
            "src/lib.rs",
            "fn a() { 1 }\n#[test]\nfn b() { 1 }\n",
            "fn a() { 2 }\n#[test]\nfn b() { 2 }\n",
            &[(1, 1, "fn a() { 1 }\n#[test]\nfn b() { 2 }\n")],
        ),
        (
            "a.py",
            "def a():\n    return 1\n",
            "def a():\n    '''>>> a()\n    2'''\n    return 2\n",
            &[(2, 4, "def a():\n    '''>>> a()\n    2'''\n    return 1\n")],
        ),
    ]);
}

#[test]
fn a_file_that_does_not_parse_is_undone_by_lines() {
    check(&[("a.py", "def a(:\n  b\n", "def a(:\n  c\n", &[(2, 2, "def a(:\n  b\n")])]);
    let deep = |value: u8| format!("a = {}{value}{}\n", "[".repeat(5000), "]".repeat(5000));
    assert_eq!(only_text(analysed("a.js", deep(1), deep(2)).undos().remove(0).edits), deep(1));
}

#[test]
fn functions_that_only_moved_are_not_removed() {
    let files = [
        file("a.py", "def a(): 1\ndef b(): 2\nclass C:\n    def d(s): 3\n", "def e(): 1\n"),
        file("b.py", "", "def b(): 2\n"),
        file("src/lib.rs", "impl F {\n    fn g() {}\n}\n#[test]\nfn h() {}\n", "\n"),
    ];
    assert_eq!(
        Vec::from_iter(ChangeAnalysis::of(&files, &[]).removed_functions()),
        ["C", "a", "d", "g"]
    );
}
