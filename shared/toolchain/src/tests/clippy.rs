use super::{Fixture, places};
use crate::{DetectorError, Severity};

const MANIFEST: &str = "[package]\nname = \"a\"\nedition = \"2021\"\n[workspace]\n";
const RETURNS: &str = "pub fn one() -> u8 {\n    return 1;\n}\n";

fn library(source: &str) -> Fixture {
    Fixture::new(&[("Cargo.toml", MANIFEST), ("src/lib.rs", source)])
}

#[tokio::test]
async fn a_crate_is_built_outside_its_checkout() {
    let fixture = library("#[test]\nfn fails() { panic!(\"as planned\") }");
    let project = fixture.project();
    project.setup().await.unwrap();
    let report = project.check().await.unwrap();
    assert!(!report.passed() && report.to_string().contains("as planned"));
    assert!(!fixture.dir.join("target").exists());
}

#[tokio::test]
async fn denied_lints_are_findings_once_each_and_only_in_the_projects_own_code() {
    let fixture = library(&format!(
        "#![deny(warnings)]\npub mod made;\n#[path = \"../../out.rs\"]\npub mod out;\n{RETURNS}\
         pub fn same(a: u8) -> bool {{ a == a }}\n#[allow(clippy::needless_return)]\n{}",
        RETURNS.replace("one", "allowed")
    ));
    fixture.write("src/made.rs", &format!("// @generated\n{RETURNS}"));
    fixture.write("../out.rs", RETURNS);
    fixture.write("benches/nightly.rs", "#![feature(test)]\nextern crate test;\n");
    let found = fixture.find("clippy").await.unwrap();
    assert_eq!(
        places(&found),
        ["src/lib.rs:6 clippy::needless_return", "src/lib.rs:8 clippy::eq_op"]
    );
    let kinds: Vec<_> = found.iter().map(|it| (it.severity, it.fixable)).collect();
    assert_eq!(kinds, [(Severity::Warning, true), (Severity::Error, false)]);
    assert_eq!(fixture.find("clippy").await.unwrap(), found, "a cached run says the same");
}

#[tokio::test]
async fn a_crate_that_does_not_build_is_never_clean() {
    let fixture = library("pub fn a() -> u8 { nothing }");
    let error = fixture.find("clippy").await.unwrap_err().to_string();
    assert!(error.contains("does not compile") && error.contains("`nothing`"), "{error}");
    fixture.write("Cargo.toml", "[");
    assert!(matches!(fixture.find("clippy").await, Err(DetectorError::Failed { .. })));
}

#[tokio::test]
async fn overlapping_fixes_all_land_and_the_file_keeps_its_form() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let rest =
        format!("// é\npub mod child;\n{RETURNS}pub async fn f(a: bool, b: bool, c: bool) {{");
    let fixture = library(&windows(&format!(
        "{rest}\n    if a {{\n        if b {{\n            if c {{\n                one();\n            \
         }}\n        }}\n    }}\n}}\n"
    )));
    let child = "pub fn g(a: bool, b: bool) { if a { if b { crate::one(); } } }";
    fixture.write("src/child.rs", child);
    let changed = fixture.fix("clippy", "clippy::collapsible_if", "src/lib.rs").await.unwrap();
    assert_eq!(changed, ["src/lib.rs"]);
    let fixed = format!("{rest}\n    if a && b && c {{\n        one();\n    }}\n}}\n");
    assert_eq!(fixture.read("src/lib.rs"), windows(&fixed));
    assert_eq!(fixture.read("src/child.rs"), child);
}

#[tokio::test]
async fn a_fix_that_breaks_the_build_is_undone() {
    let source = "use std::fmt::Error;\n#[test]\nfn uses_it() { assert_eq!(Error, Error); }\n";
    let fixture = library(source);
    let result = fixture.fix("clippy", "unused_imports", "src/lib.rs").await;
    assert!(matches!(result, Err(DetectorError::BadFix(_))), "{result:?}");
    assert_eq!(fixture.read("src/lib.rs"), source);
}

#[tokio::test]
async fn what_another_platform_needs_is_not_called_unused() {
    let fixture = library("use std::fmt::Error;\n#[cfg(windows)]\npub fn a(_: Error) {}\n");
    assert_eq!(fixture.find("clippy").await.unwrap(), []);
}

#[tokio::test]
async fn an_outdated_suppression_is_no_finding_as_the_gates_would_refuse_its_fix() {
    let fixture = library(&format!(
        "#![allow(clippy::cyclomatic_complexity, clippy::no_such_lint)]\n\
         #[cfg_attr(feature = \"cargo-clippy\", allow(should_implement_trait))]\n{RETURNS}"
    ));
    fixture.write("Cargo.toml", &format!("{MANIFEST}[features]\ncargo-clippy = []\n"));
    let found = fixture.find("clippy").await.unwrap();
    assert_eq!(places(&found), ["src/lib.rs:4 clippy::needless_return"]);
}
