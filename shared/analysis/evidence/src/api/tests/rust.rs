use super::*;

const MANIFEST: Files<'static> = &[("Cargo.toml", "[package]\nname = 's'")];

#[test]
#[rustfmt::skip]
fn a_signature_is_named_only_if_a_call_breaks() {
    assert_rows(MANIFEST, "src/lib.rs", &[
        ("pub fn f<'a>(a: &'a str, b: A<'a>) -> &'a str {}", "pub const fn f(\n mut x: &str, // x\n _: A<'_>,\n) -> &str {}", ""),
        ("pub fn f<T: A + B>(a: T) -> () {}", "pub fn f<U>(a: U) where U: B {}", ""),
        ("pub fn f(a: &String, b: &Vec<u8>) {}", "pub fn f(a: &str, b: &[u8]) {}", ""),
        ("pub fn f() -> std::io::Result<std::path::PathBuf> {}", "use std::{io, path::PathBuf}; pub fn f() -> io::Result<PathBuf> {}", ""),
        ("pub fn f() -> Result<u8, E> {}", "type R<T> = Result<T, E>; pub fn f() -> R<u8> {}", ""),
        ("pub struct A<T>(T); impl<T> A<T> { pub fn f(self) -> A<T> {} }", "pub struct A<T>(T); impl<U> A<U> { pub fn f(mut self) -> Self {} }", ""),
        ("pub const A: &'static str = \"a\"; pub unsafe fn f() {}", "pub const A: &str = \"b\"; pub fn f() {}", ""),
        ("pub fn f(a: u8) {}", "pub fn f(a: u16) {}", "s::f now takes `u16`, not `u8`"),
        ("pub fn f(a: u8) {}", "pub fn f(a: u8, b: bool) {}", "s::f now takes `(u8, bool)`, not `(u8)`"),
        ("pub fn f() {}", "pub fn f() -> Option<u8> {}", "s::f now returns `Option<u8>`, not `()`"),
        ("use std::io::Error; pub fn f(e: Error) {}", "use std::fmt::Error; pub fn f(e: Error) {}", "s::f now takes `fmt::Error`, not `io::Error`"),
        ("pub fn f<T>(a: T) {}", "pub fn f<T: Send>(a: T) {}", "s::f has a new bound `T: Send`"),
        ("pub const fn f() {}", "pub async unsafe fn f() {}", "s::f is no longer `const`; s::f is now `async`; s::f is now `unsafe`"),
        ("pub const A: u8 = 1;", "pub const A: u16 = 1;", "s::A now has the type `u16`, not `u8`"),
        ("pub struct A; impl A { pub fn f(&self) {} }", "pub struct A; impl A { pub fn f(&mut self) {} }", "s::A::f now takes `&mut self`, not `&self`"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_type_is_named_only_if_a_use_breaks() {
    assert_rows(MANIFEST, "src/lib.rs", &[
        ("pub struct A { pub a: u8, b: u8 }", "pub struct A { pub a: u8, c: u8, pub d: u8 }", ""),
        ("#[non_exhaustive] pub enum E { A }", "#[non_exhaustive] pub enum E { A, B }", ""),
        ("pub struct A; impl Default for A {}", "#[cfg_attr(unix, derive(Default))] pub struct A;", ""),
        ("pub struct A; impl std::fmt::Display for A {} impl std::error::Error for A {}", "#[derive(thiserror::Error)] pub struct A;", ""),
        ("pub struct A; impl Into<u8> for A {}", "pub struct A; impl From<A> for u8 {}", ""),
        ("pub struct A; struct B; impl From<B> for A {} impl A { fn f() {} }", "pub struct A;", ""),
        ("pub struct A; impl A { pub fn f() -> A {} }", "pub struct B; pub type A = B; impl B { pub fn f() -> B {} }", ""),
        ("#[derive(PartialEq)] pub struct A<S>(S);", "pub struct A<S>(S); impl<S, T> PartialEq<A<T>> for A<S> {}", ""),
        ("pub trait T { fn a(); }", "pub trait T { fn a() {} fn b() {} const C: u8 = 1; }", ""),
        ("mod p { pub trait S {} } pub trait T: p::S {}", "mod p { pub trait S {} } pub trait T: p::S { fn a(); }", ""),
        ("pub struct A { pub a: u8 }", "pub struct A { pub a: u8, b: u8 }", "s::A has a new field `b`"),
        ("pub struct A(pub u8, pub u8);", "pub struct A(pub i8, u8);", "s::A::0 now has the type `i8`, not `u8`; s::A::1 is no longer public"),
        ("pub enum E { A, B { x: u8 } }", "pub enum E { B { x: u8, y: u8 }, C }", "s::E has a new variant `C`; s::E::A is removed; s::E::B has a new field `y`"),
        ("pub enum E { A }", "#[non_exhaustive] pub enum E { A }", "s::E is now `non_exhaustive`"),
        ("pub trait T { fn a() {} }", "pub trait T: Send { fn a(); }", "s::T has a new bound `Self: Send`; s::T has a new required method `a`"),
        ("#[derive(Clone, Debug)] pub struct A;", "#[derive(Debug)] pub struct A;", "s::A no longer has `impl Clone for A`"),
        ("pub struct A; impl From<A> for u8 {}", "pub struct A;", "s::A no longer has `impl From<A> for u8`"),
        ("pub struct A; impl FromStr for A { type Err = u8; }", "pub struct A; impl FromStr for A { type Err = i8; }", "s::A::Err now has the type `i8`, not `u8`"),
        ("#[derive(Clone)] pub struct A; impl A { pub fn f() {} }", "", "s::A is removed"),
    ]);
}

#[test]
#[rustfmt::skip]
fn only_what_the_root_reaches_is_public() {
    assert_rows(MANIFEST, "src/lib.rs", &[
        ("fn a() {} pub(crate) fn b() {} #[doc(hidden)] pub fn c() {} mod d { pub fn e() {} } #[cfg(test)] pub fn f() {} macro_rules! m { () => {} }", "", ""),
        ("pub fn f() {}", "mod f { pub fn f() {} } pub use f::*;", ""),
        ("pub fn f() {}", "mod a { pub use super::*; pub fn g() {} } pub use a::{g as f, *};", ""),
        ("pub fn f() {}", "pub use other::f;", ""),
        ("pub fn f() {}", "cfg_if! { if #[cfg(unix)] { pub fn f() {} } }", ""),
        ("pub fn f() {}", "pub(crate) fn f() {}", "s::f is no longer public"),
        ("pub fn f() {}", "make!(f);", "s::f is removed, unless a new macro call or glob import provides it"),
        ("pub use anyhow::anyhow; pub use a::{self, b};", "pub use a::b;", "s::a is removed; s::anyhow is removed"),
        ("mod a { #[macro_export] macro_rules! m { () => {} } }", "", "s::m is removed"),
        ("#[proc_macro_derive(A)] pub fn a(x: T) -> T {}", "", "s::A is removed"),
        ("pub mod a { pub fn f() {} } pub use a::f;", "pub mod a {}", "s::a::f is removed"),
    ]);
    assert_rows(MANIFEST, "src/main.rs", &[("pub fn f() {}", "", "")]);
}

#[test]
#[rustfmt::skip]
fn modules_are_followed_through_files() {
    let base = [
        ("Cargo.toml", "[workspace]"),
        ("a/Cargo.toml", "[package]\nname = 'my-shop'\n[lib]\npath = 'root.rs'"),
        ("a/root.rs", "mod cart; #[path = \"x/tax.rs\"] pub mod vat; pub use cart::*;"),
        ("a/cart.rs", "mod sums; pub struct Cart;"),
        ("a/cart/sums/mod.rs", "use super::Cart; impl Cart { pub fn total(&self) {} } pub fn inner() {}"),
        ("a/x/tax.rs", "pub fn rate() {}"),
        ("a/examples/b.rs", "pub fn f() {}"),
    ];
    for (edits, expected) in [
        (&[("a/cart/sums/mod.rs", "")][..], "my_shop::Cart::total is removed"),
        (&[("a/x/tax.rs", "")], "my_shop::vat::rate is removed"),
        (&[("a/root.rs", "mod cart; pub use cart::Cart;")], "my_shop::vat is removed"),
        (&[("a/Cargo.toml", "[package]\nname = 'b'\n[lib]\npath = 'root.rs'")], "my_shop is removed"),
        (&[("a/cart/sums/mod.rs", DELETED), ("a/cart.rs", "pub struct Cart; impl Cart { pub fn total(&self) {} }")], ""),
        (&[("a/examples/b.rs", "")], ""),
    ] {
        assert_eq!(report(&base, edits), expected, "{edits:?}");
    }
}

#[test]
fn a_module_that_includes_itself_is_an_error() {
    let found = "unknown: the crate `s` has too many names to follow";
    let rows = [("pub fn f() {}", "#[path = \"lib.rs\"] pub mod a;", found)];
    assert_rows(MANIFEST, "src/lib.rs", &rows);
}
