use crate::project::SampleProject;

const MANIFEST: &str = "[package]\nname = 'my-shop'\nedition = '2024'\n[workspace]\n";

const LIBRARY: &str = r#"
/// ```
/// assert_eq!(my_shop::one(), 1);
/// ```
/// ```
/// assert_eq!(my_shop::one(), 2, "not two");
/// ```
/// ```compile_fail
/// my_shop::two();
/// ```
pub fn one() -> u8 { 1 }
#[test] fn reads_errors() { println!("test invented ... ok"); }
#[test] fn sums() { println!("adding"); assert_eq!(one(), 3, "bad sum"); }
#[test] #[ignore = "too\nslow"] fn slow() {}
#[test] #[should_panic] fn panics() {}
"#;

fn project(library: &str) -> SampleProject {
    SampleProject::new(&[("Cargo.toml", MANIFEST), ("src/lib.rs", library)])
}

#[test]
fn every_test_is_named_without_a_rebuild() {
    let mut project = project(LIBRARY);
    project.write("tests/api.rs", "#[test] fn sums() {}");
    project.write("build.rs", r#"fn main() { println!("cargo::rerun-if-env-changed=PATH"); }"#);
    project.set_up("cargo test --no-run");
    let expected = [
        "FAIL my-shop panics",
        "pass my-shop reads_errors",
        "skip my-shop slow",
        "FAIL my-shop sums",
        "pass my-shop::api sums",
        "pass my-shop::doc src/lib.rs - one (1)",
        "FAIL my-shop::doc src/lib.rs - one (2)",
        "pass my-shop::doc src/lib.rs - one (3)",
    ];
    let ran = project.run("cargo test");
    ran.passed(false).gave(&expected).blamed("my-shop sums", "bad sum");
    ran.blamed("my-shop::doc src/lib.rs - one (2)", "not two");
    ran.printed("test sums ... FAILED").did_not_print("Compiling").did_not_print("logfile");
    ran.did_not_print("same process");

    project.write("src/lib.rs", &format!("\n\n\n\n\n{LIBRARY}"));
    project.scratch_prefix = "with space";
    project.run("cargo --color never t --no-fail-fast -- --nocapture").gave(&expected);
}

#[test]
fn a_crash_fails_the_tests_that_did_not_finish() {
    let library = "#[test] fn a() {} #[test] fn b() { std::process::abort() } #[test] fn c() {}";
    let ran = project(library).run("cargo test --lib -- --test-threads 1");
    ran.passed(false).printed("SIGABRT").gave(&[
        "pass my-shop a",
        "FAIL my-shop b",
        "FAIL my-shop c",
    ]);
}

#[test]
fn a_program_with_its_own_harness_is_one_test() {
    let project = project("");
    project.write("Cargo.toml", &format!("{MANIFEST}[[test]]\nname = 'own'\nharness = false\n"));
    let main = r#"fn main() {
        assert_eq!(std::env::args().count(), 1);
        std::fs::File::create_new("ran").unwrap();
    }"#;
    project.write("tests/own.rs", main);
    project.run("cargo test --test own").passed(true).gave(&["pass my-shop::own"]);
    project.run("cargo test --test own").passed(false).gave(&["FAIL my-shop::own"]);
}

#[test]
fn a_cargo_that_a_test_starts_is_not_counted() {
    let library = r#"
        #[test] #[ignore] fn inner() { panic!() }
        #[test] fn outer() {
            let mut cargo = std::process::Command::new("cargo");
            assert!(!cargo.args(["test", "--lib", "--", "--ignored"]).status().unwrap().success());
        }"#;
    let ran = project(library).run("cargo test --lib");
    ran.passed(true).gave(&["skip my-shop inner", "pass my-shop outer"]);
}

#[test]
fn no_tests_differs_from_no_run() {
    let project = project("");
    project
        .run("cargo +$(rustup show active-toolchain | cut -d' ' -f1) test")
        .passed(true)
        .gave(&[]);
    project.run("cargo test --no-run && cargo test -- --list").passed(true).gave_no_report();
}

#[test]
fn the_projects_own_runner_is_kept() {
    let project = project(r#"#[test] fn a() { std::env::var("OWN").unwrap(); }"#);
    project.write(".cargo/config.toml", "[target.'cfg(unix)']\nrunner = 'env OWN=1'\n");
    project.run("cargo test --lib").passed(true).gave_no_report();
}

#[test]
fn nextest_gives_the_same_ids() {
    let project = project("#[test] fn a() { panic!(\"bad sum\") } #[test] fn b() {}");
    project.write(".config/nextest.toml", "[profile.ci.junit]\npath = 'own.xml'\n");
    for command in ["cargo nextest run -j 1", "cargo nextest run --profile ci"] {
        let ran = project.run(command);
        ran.passed(false).gave(&["FAIL my-shop a", "pass my-shop b"]);
        assert!(ran.message("my-shop a").contains("bad sum"));
    }
}

#[test]
fn only_the_chosen_targets_are_built_and_only_the_chosen_tests_run() {
    let project = project(&format!("{LIBRARY}/// ```\n/// panic!()\n/// ```\npub struct Other;"));
    project.write("tests/my-api.rs", "#[test] fn a() {} #[test] fn ab() { panic!() }");
    project.write("tests/broken.rs", "#[test] fn a() { absent() }");
    let command = "cargo fmt --check && cargo clippy --all-targets && cargo doc && \
                   cargo build --all-targets && cargo test --no-run && cargo test";
    let ran = project.choose(command, &["my-shop reads_errors", "my-shop::my_api a"]);
    ran.passed(true).gave(&["pass my-shop reads_errors", "pass my-shop::my_api a"]);
    ran.did_not_print("Doc-tests").did_not_print("Documenting");

    let ids = ["my-shop::doc src/lib.rs - one (2)", "my-shop::my_api a"];
    project.choose("cargo test", &ids).passed(false).did_not_print("absent").gave(&[
        "pass my-shop::doc src/lib.rs - one (1)",
        "FAIL my-shop::doc src/lib.rs - one (2)",
        "pass my-shop::doc src/lib.rs - one (3)",
        "pass my-shop::my_api a",
    ]);
    let ran = project.choose("cargo test --all-targets", &["my-shop::broken a", ids[1]]);
    ran.passed(false).printed("absent").gave(&["pass my-shop::my_api a"]);
    project.choose("cargo test", &["a.py::test"]).passed(true).did_not_print("Finished");
    let ran = project.choose("cargo nextest run", &["my-shop::my-api a"]);
    ran.passed(true).gave(&["pass my-shop::my-api a"]);
}

#[test]
fn a_chosen_target_that_the_command_does_not_have_is_ignored() {
    let project = project("#[test] fn a() {} #[test] fn b() { panic!() }");
    let extra = "[features]\nextra = []\n[[test]]\nname = 'extra'\nrequired-features = ['extra']";
    project.write("Cargo.toml", &format!("{MANIFEST}{extra}"));
    project.write("tests/extra.rs", "#[test] fn a() {}");
    let ran = project.choose("cargo test", &["my-shop a", "my-shop::extra a"]);
    ran.passed(true).gave(&["pass my-shop a"]).did_not_print("requires the features");
}
