use super::*;

#[test]
#[rustfmt::skip]
fn exported_names_and_signatures_are_compared() {
    assert_rows(&[], "s/a.go", &[
        ("package s\nfunc F(a, b int) {}\nfunc g() {}\n", "package s\nfunc F(x int, y int, z ...int) {}\n", ""),
        ("package s\nfunc F() (n int) { var X int }\n", "package s\nfunc F() int {}\n", ""),
        ("package s\ntype A struct { X int }\n", "package s\ntype b struct { X int }\ntype A struct { *b }\n", ""),
        ("package s\nfunc F(a []string) {}\n", "package s\ntype C = string\nfunc F(a []C) {}\n", ""),
        ("package main\nfunc F() {}\n", "package main\n", ""),
        ("package s\nconst (\nA, B = 1, 2\n)\ntype T struct { X int }\n", "package s\nconst A = 1\n", "s.B is removed; s.T is removed"),
        ("package s\ntype T struct { X int }\nfunc (t *T) M() {}\n", "package s\ntype T struct {}\n", "s.T.M is removed; s.T.X is removed"),
        ("package s\nfunc F(a int) {}\n", "package s\nfunc F(a string) error {}\n", "s.F is now `func(string) (error)`, not `func(int)`"),
    ]);
    for path in ["internal/a.go", "a_test.go"] {
        assert_rows(&[], path, &[("package s\nfunc F() {}\n", "package s\n", "")]);
    }
}

#[test]
fn a_name_may_move_within_its_package() {
    let base = [("a.go", "package s\nfunc F() {}\n")];
    assert_eq!(report(&base, &[("a.go", DELETED), ("b.go", base[0].1)]), "");
}
