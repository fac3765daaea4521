use hedgerow_plan::LinterCall;

use super::{Fixture, RunLinter, linter, places};
use crate::{DetectorError, Severity};

const MANIFEST: &str = "[package]\nname = \"a\"\nedition = \"2021\"\n[workspace]\n";
const RETURNS: &str = "pub fn one() -> u8 {\n    return 1;\n}\n";

fn library(source: &str) -> Fixture {
    Fixture::new(&[("Cargo.toml", MANIFEST), ("src/lib.rs", source)])
}

/// A check that runs `cargo clippy` with these arguments.
fn check(args: &str) -> LinterCall {
    let (program, args) = ("cargo clippy".into(), shlex::split(args).unwrap());
    LinterCall { name: "clippy".into(), program, args, ..LinterCall::default() }
}

async fn found(fixture: &Fixture, calls: &[LinterCall]) -> Vec<String> {
    places(&linter("clippy").find(&fixture.with_linters(calls.to_vec())).await.unwrap())
}

/// Makes every fix that an audit would propose, and returns the files that changed.
async fn fix_all(fixture: &Fixture, calls: &[LinterCall]) -> Vec<String> {
    let project = fixture.with_linters(calls.to_vec());
    let findings = linter("clippy").find(&project).await.unwrap();
    linter("clippy").fix(&project, &findings).await.unwrap()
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

#[tokio::test]
async fn each_check_is_run_with_its_own_features_and_levels() {
    let fixture = library(&format!(
        "{RETURNS}#[cfg(feature = \"extra\")]\npub fn wide(a: u8) -> u32 {{ a as u32 }}\n"
    ));
    fixture.write("Cargo.toml", &format!("{MANIFEST}[features]\nextra = []\n"));
    let plain = check("--fix --allow-dirty --message-format short -- -D warnings");
    let extra = check("--features extra -- -Aclippy::needless_return -D clippy::cast_lossless");
    let expected = ["src/lib.rs:2 clippy::needless_return", "src/lib.rs:5 clippy::cast_lossless"];
    let calls = [plain, extra];
    assert_eq!(found(&fixture, &calls[..1]).await, expected[..1]);
    assert_eq!(found(&fixture, &calls[1..]).await, expected[1..]);
    assert_eq!(found(&fixture, &calls).await, expected);
    fix_all(&fixture, &calls[1..]).await;
    let fixed = fixture.read("src/lib.rs");
    assert!(fixed.starts_with(RETURNS) && fixed.contains("u32::from(a)"), "{fixed}");
}

#[tokio::test]
async fn no_fix_reaches_code_that_the_compiler_did_not_see() {
    let source = r#"pub fn nested(a: bool, b: bool) {
    if a {
        if b {
            one();
        }
        #[cfg(feature = "extra")]
        {
            one();
        }
    }
}
pub fn last() -> u8 {
    #[cfg(not(feature = "extra"))]
    return 1;
    #[cfg(feature = "extra")]
    return 2;
}
pub fn between() -> u8 {
    let count = one();
    #[cfg(feature = "extra")]
    println!("{count}");
    count
}
pub fn apart(text: &str) -> bool {
    #[cfg(feature = "extra")]
    one();
    text.len() == 0
}
pub fn one() -> u8 {
    1
}
"#;
    for calls in [vec![], vec![check(""), check("--all-features")]] {
        let fixture = library(source);
        fixture.write("Cargo.toml", &format!("{MANIFEST}[features]\nextra = []\n"));
        fix_all(&fixture, &calls).await;
        let fixed = fixture.read("src/lib.rs");
        assert_eq!(fixed, source.replace("text.len() == 0", "text.is_empty()"));
    }
}

#[tokio::test]
async fn what_the_tests_need_is_not_called_unused_by_a_check_that_leaves_them_out() {
    let fixture = library("use std::fmt::Error;\n#[cfg(test)]\nconst _: Error = Error;\n");
    assert_eq!(found(&fixture, &[check("")]).await, [""; 0]);
}

#[tokio::test]
async fn a_workspace_in_a_subfolder_is_linted_from_the_folder_of_its_check() {
    let workspace = "[workspace]\nmembers = ['member']\npackage.edition = '2021'\n";
    let body = "pub async fn one() -> u8 {\n    return 1;\n}\n";
    let fixture = Fixture::new(&[
        ("rust/Cargo.toml", workspace),
        ("rust/member/Cargo.toml", "[package]\nname = 'member'\nedition.workspace = true\n"),
        ("rust/member/src/lib.rs", &format!("pub mod copied;\npub mod hooked;\n{body}")),
        ("rust/member/src/copied.rs", RETURNS),
        ("rust/member/src/hooked.rs", RETURNS),
        (".gitattributes", "copied.rs linguist-vendored\n"),
    ]);
    assert_eq!(crate::linters_in(&fixture.dir), ["clippy"]);
    assert_eq!(found(&fixture, &[]).await, [""; 0]);
    let call =
        |dir: &str| LinterCall { dir: dir.into(), except: vec!["hooked".into()], ..check("") };
    let expected = ["rust/member/src/lib.rs:4 clippy::needless_return"];
    assert_eq!(found(&fixture, &[call("rust")]).await, expected);
    assert_eq!(fix_all(&fixture, &[call("rust/member")]).await, ["rust/member/src/lib.rs"]);
}

#[tokio::test]
async fn the_minimum_supported_rust_applies_wherever_it_is_declared() {
    // `div_ceil` came with Rust 1.73.
    let source = "pub fn parts(a: u32) -> u32 {\n    (a + 7) / 8\n}\n";
    for (manifest, settings, findings) in [
        ("", "", 1),
        ("rust-version = '1.60'", "", 0),
        ("", "msrv = '1.60'", 0),
        ("rust-version = '1.60'", "msrv = '1.80.0'", 0),
        ("rust-version = '1.80'", "msrv = '1.80.0'", 1),
    ] {
        let fixture = library(source);
        fixture.write("Cargo.toml", &MANIFEST.replace("[work", &format!("{manifest}\n[work")));
        fixture.write("clippy.toml", settings);
        assert_eq!(found(&fixture, &[]).await.len(), findings, "{manifest} {settings}");
    }
}

#[tokio::test]
async fn a_fix_that_changes_behaviour_is_made_only_where_a_check_asks_for_it() {
    let fixture =
        library("#[macro_export]\nmacro_rules! a {\n    () => {\n        crate::b()\n    };\n}\n");
    assert_eq!(found(&fixture, &[]).await, ["src/lib.rs:4 clippy::crate_in_macro_def"]);
    assert_eq!(fix_all(&fixture, &[]).await, [""; 0]);
    assert_eq!(fix_all(&fixture, &[check("")]).await, ["src/lib.rs"]);
}

#[tokio::test]
async fn nothing_is_found_in_a_settings_file() {
    let fixture = library(RETURNS);
    let lints = "[lints.clippy]\npedantic = 'warn'\nmust_use_candidate = 'allow'\n";
    fixture.write("Cargo.toml", &format!("{MANIFEST}{lints}"));
    let found = found(&fixture, &[]).await;
    assert!(!found.is_empty() && found.iter().all(|it| it.starts_with("src/")), "{found:?}");
}
