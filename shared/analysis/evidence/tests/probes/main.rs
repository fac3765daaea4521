//! Runs code with a probe on every line. `tests/run` provides the toolchains.
//!
//! The first character of each line of a sample says what the probes must report: `+` run, `-` not
//! run, `?` unknown, and a space for nothing to run.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use hedgerow_evidence::{CodeFile, Hunk, LineProbe, Prober};
use hedgerow_syntax::Language;
use hedgerow_test_reports::{ProbeHits, ReportCollector};
use tempfile::TempDir;

/// A project in which one file gets probes.
struct ProbedSample {
    folder: TempDir,
    lines: BTreeMap<u32, LineProbe>,
}

impl ProbedSample {
    fn new(files: &[(&str, &str)]) -> Self {
        let sample = Self { folder: TempDir::new().unwrap(), lines: BTreeMap::new() };
        files.iter().for_each(|(path, text)| sample.write(path, text.as_bytes()));
        sample
    }

    fn path(&self, path: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(path)
    }

    fn write(&self, path: &str, bytes: &[u8]) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), bytes).unwrap();
    }

    /// Writes `after`, with probes for the change from `before`.
    fn probe(&mut self, path: &str, (before, after): (&[u8], &[u8]), hunk: Hunk) {
        let mut prober = Prober::new(&self.path(HITS));
        let (before, after) = (Some(before.to_vec()), Some(after.to_vec()));
        let language = Language::of(path).unwrap();
        let file = CodeFile { path: path.into(), language, before, after, hunks: vec![hunk] };
        self.lines = prober.probe_changes(&file).lines;
        self.write(path, prober.into_edits()[path].as_ref().unwrap());
    }

    /// The command must pass. Returns the hits, and the ids of the tests that ran.
    fn run(&self, command: &str) -> (ProbeHits, Vec<String>) {
        let (scratch, root) = (TempDir::new().unwrap(), self.folder.path().canonicalize().unwrap());
        let collector = ReportCollector::new(scratch.path(), &root, &root).unwrap();
        let collector = collector.tests_only(None).unwrap();
        let inherited = ["HOME", "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"];
        let mut env =
            BTreeMap::from_iter(std::env::vars().filter(|it| inherited.contains(&&*it.0)));
        let given = |name| std::env::var(name).expect("use tests/run");
        let path = format!("{}/bin:{}", given("HEDGEROW_TEST_PYTHON_TOOLS"), given("PATH"));
        env.insert("PATH".into(), path);
        env.insert("NODE_PATH".into(), given("HEDGEROW_TEST_NODE_MODULES"));
        env.insert("GOCACHE".into(), given("HEDGEROW_TEST_GO_CACHE"));
        env.insert("GOPROXY".into(), "off".into());
        env.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
        let line = format!("exec 2>&1; {}", collector.instrument(command, &mut env));
        fs::write(self.path(HITS), "").unwrap();
        let mut shell = Command::new("sh");
        let ran = shell.args(["-c", &line]).current_dir(&root).env_clear().envs(env).output();
        let ran = ran.unwrap();
        assert!(ran.status.success(), "{command}: {}", String::from_utf8_lossy(&ran.stdout));
        let ids = collector.read().into_iter().flat_map(|it| it.tests).map(|it| it.id).collect();
        (ProbeHits::read(&self.path(HITS), &root), ids)
    }

    fn mark(&self, line: u32, hits: &ProbeHits) -> char {
        match self.lines.get(&line) {
            Some(LineProbe::Probe(number)) if hits.has(*number) => '+',
            Some(LineProbe::Probe(_)) => '-',
            Some(LineProbe::Unknown) => '?',
            None => ' ',
        }
    }

    /// Probes every line of `marked`, and checks its marks.
    fn check(&mut self, path: &str, marked: &str, command: &str) {
        self.probe(path, (b"", unmarked(marked).as_bytes()), hunk(1..1, 1..1000));
        let (hits, _) = self.run(command);
        let lines = (1..).zip(marked.lines());
        let wrong = lines.filter(|(number, line)| !line.starts_with(self.mark(*number, &hits)));
        let wrong =
            wrong.map(|(number, line)| format!("{:?} for {line}", self.mark(number, &hits)));
        let wrong = Vec::from_iter(wrong);
        assert!(wrong.is_empty(), "{command} gave:\n{}", wrong.join("\n"));
    }
}

const HITS: &str = "año \"1\" hits";

fn hunk(before: Range<u32>, after: Range<u32>) -> Hunk {
    Hunk { before, after, is_inert: false }
}

fn unmarked(marked: &str) -> String {
    marked.lines().map(|line| format!("{}\n", &line[1..])).collect()
}

#[test]
fn python_runs_as_before() {
    let tests = r#"
import os, shop
from unittest import mock
def test_all():
    with mock.patch("builtins.open"), mock.patch("os.open"), mock.patch("os.write"):
        assert shop.sign(0) == 0
    with mock.patch.dict(os.environ, clear=True):
        assert shop.first([]) is None
    assert shop.__doc__ == "A shop." and [it.name for it in shop.Size] == ["BIG"]
"#;
    ProbedSample::new(&[("test_shop.py", tests)]).check(
        "shop.py",
        include_str!("samples/python.txt"),
        "pytest -W error --doctest-modules",
    );
}

#[test]
fn python_keeps_its_encoding_line_ends_and_tabs() {
    let code = b"def f(a):\r\n\tif a:\r\n\t\treturn 1\r\n\treturn TEXT\r\nassert f(0) == '\\xe9'";
    for start in
        [&b"\xef\xbb\xbfTEXT = '\xc3\xa9'\r\n\r\n"[..], b"# coding: latin-1\nTEXT = '\xe9'\n"]
    {
        let mut sample = ProbedSample::new(&[]);
        sample.probe("a.py", (b"", &[start, code].concat()), hunk(1..1, 1..8));
        let (hits, _) = sample.run("python -W error a.py");
        assert_eq!(String::from_iter((3..8).map(|line| sample.mark(line, &hits))), "++-++");
    }
}

#[test]
fn rust_builds_under_strict_lints_in_each_edition() {
    let tests = "extern crate shop; #[test] fn all() { assert_eq!(shop::all(1), 14); }";
    for edition in [2015, 2024] {
        let manifest = format!("[package]\nname = 'shop'\nedition = '{edition}'\n[workspace]");
        let mut sample = ProbedSample::new(&[("Cargo.toml", &manifest), ("tests/a.rs", tests)]);
        sample.check("src/lib.rs", include_str!("samples/rust.txt"), "cargo test");
    }
}

#[test]
fn javascript_runs_as_before_in_each_module_system() {
    for path in ["a.cjs", "a.mjs"] {
        let marked = include_str!("samples/javascript.txt");
        ProbedSample::new(&[]).check(path, marked, &format!("node {path}"));
    }
}

#[test]
fn typescript_passes_the_strictest_checks() {
    let command = "node $NODE_PATH/typescript/bin/tsc --strict --noUnusedLocals --noImplicitReturns \
        --noFallthroughCasesInSwitch --allowUnreachableCode false --lib es5 --skipLibCheck a.ts \
        && node a.js";
    ProbedSample::new(&[]).check("a.ts", include_str!("samples/typescript.txt"), command);
}

#[test]
fn go_runs_as_before() {
    let tests = "package shop\nimport \"testing\"\n\
                 func TestAll(t *testing.T) { if All(1) != 5 { t.Fail() } }";
    let mut sample = ProbedSample::new(&[("go.mod", GO_MODULE), ("shop_test.go", tests)]);
    sample.check("shop.go", include_str!("samples/go.txt"), "go test");
}

const GO_MODULE: &str = "module shop\ngo 1.19\n";

#[test]
fn removed_code_counts_as_run_if_its_place_is_reached() {
    let python = "def f(a):\n    if a:\n        x = 1\n        y = 2\n    z = 3\n    w = 4\nf(0)\n";
    let script = "function f(a) {\n  if (a) {\n    a++\n    a--\n  }\n  a++\n}\nf(0)\n";
    for (program, path, before, expected) in [
        ("python", "a.py", python, [(3, '-'), (4, '-'), (6, '+')]),
        ("node", "a.js", script, [(3, '-'), (4, '-'), (6, '+')]),
    ] {
        for (line, mark) in expected {
            let kept = (1..).zip(before.split_inclusive('\n')).filter(|it| it.0 != line);
            let after = String::from_iter(kept.map(|it| it.1));
            let mut sample = ProbedSample::new(&[]);
            let sides = (before.as_bytes(), after.as_bytes());
            sample.probe(path, sides, hunk(line..line + 1, line..line));
            let (hits, _) = sample.run(&format!("{program} {path}"));
            assert_eq!(sample.mark(line, &hits), mark, "{path}:{line}");
        }
    }
}

#[test]
fn a_file_that_does_not_parse_is_unknown() {
    let (path, after) = ("a.py".to_owned(), Some(b"def (:\n".to_vec()));
    let hunks = vec![hunk(1..1, 1..2)];
    let file = CodeFile { path, language: Language::Python, before: None, after, hunks };
    let lines = Prober::new(Path::new(HITS)).probe_changes(&file).lines;
    assert_eq!(lines, [(1, LineProbe::Unknown)].into());
}

/// The source has the functions `one` and `two`. Each runner has tests for each of them.
fn check_attribution(files: &[(&str, &str)], runners: &[(&str, &str)]) {
    let (sample, (path, source)) = (ProbedSample::new(files), files[0]);
    let mut prober = Prober::new(&sample.path(HITS));
    let functions = prober.probe_functions(path, source.as_bytes());
    assert_eq!(Vec::from_iter(functions.iter().map(|it| &*it.1)), ["one", "two"]);
    sample.write(path, prober.into_edits()[path].as_ref().unwrap());
    for (command, expected) in runners {
        let (hits, ids) = sample.run(command);
        let found = hits.tests_of(&[functions[1].0], &ids).map(|it| it.join(", "));
        assert_eq!(found.as_deref(), Some(*expected), "{command}: {hits:?}");
    }
}

#[test]
fn python_hits_are_tied_to_their_tests() {
    let tests = "import shop, subprocess, unittest\nclass T(unittest.TestCase):\n \
        def test_a(self): shop.one()\n def test_b(self): shop.two()\n \
        def test_c(self): subprocess.run(['python', '-c', 'import shop; shop.two()'])";
    check_attribution(
        &[("shop.py", "def one(): pass\ndef two(): pass"), ("test_a.py", tests)],
        &[
            ("pytest -n 2", "test_a.py::T::test_b, test_a.py::T::test_c"),
            ("python -m unittest", "test_a.T.test_b, test_a.T.test_c"),
        ],
    );
}

#[test]
fn rust_hits_are_tied_to_their_tests() {
    let library = "pub fn one() {}\n/// ```\n/// shop::two();\n/// ```\npub fn two() {}\n\
                   #[test] fn a() { one() }\n#[test] fn b() { two() }";
    let manifest = "[package]\nname = 'shop'\nedition = '2021'\n[workspace]";
    check_attribution(
        &[("src/lib.rs", library), ("Cargo.toml", manifest)],
        &[
            ("cargo test -- --test-threads 2", "shop b, shop::doc src/lib.rs - two (1)"),
            ("RUST_TEST_THREADS=2 cargo nextest run", "shop b"),
        ],
    );
}

#[test]
fn javascript_hits_are_tied_to_their_tests() {
    let test = |name| {
        format!("(global.it || require('node:test').it)('{name}', () => require('../a').{name}())")
    };
    check_attribution(
        &[
            ("a.js", "exports.one = () => {}\nexports.two = function () {}"),
            ("package.json", "{}"),
            ("test/a.test.js", &test("one")),
            ("test/b.test.js", &test("two")),
        ],
        &["node --test", "node $NODE_PATH/jest/bin/jest.js", "node $NODE_PATH/mocha/bin/mocha.js"]
            .map(|command| (command, "test/b.test.js::two")),
    );
}

#[test]
fn go_hits_are_tied_to_their_tests() {
    let tests = "package shop\nimport \"testing\"\nfunc TestA(*testing.T) { one() }\n\
                 func TestB(t *testing.T) { t.Run(\"c\", func(*testing.T) { two() }) }";
    check_attribution(
        &[
            ("a.go", "package shop\nfunc one() {}\nfunc two() {}\n"),
            ("a_test.go", tests),
            ("go.mod", GO_MODULE),
        ],
        &[("go test ./...", "shop TestB, shop TestB/c")],
    );
}
