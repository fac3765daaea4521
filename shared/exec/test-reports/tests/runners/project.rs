//! A tiny project, and what running a command in it gives.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hedgerow_test_reports::{ReportCollector, TestOutcome, TestRun};
use tempfile::TempDir;

pub fn provided(name: &str) -> String {
    let name = format!("HEDGEROW_TEST_{name}");
    std::env::var(&name).unwrap_or_else(|_| panic!("{name} is not set: use tests/run"))
}

pub struct SampleProject {
    folder: TempDir,
    pub env: BTreeMap<String, String>,
    pub scratch_prefix: &'static str,
}

impl SampleProject {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let inherited =
            ["PATH", "HOME", "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "JAVA_HOME"];
        let env = std::env::vars().filter(|(name, _)| inherited.contains(&name.as_str())).collect();
        let project = Self { folder: TempDir::new().unwrap(), env, scratch_prefix: "scratch" };
        for (path, text) in files {
            project.write(path, text);
        }
        project
    }

    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.insert(name.to_owned(), value.into());
        self
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Runs a command without a collector, and expects it to pass.
    pub fn set_up(&self, command: &str) {
        let (succeeded, output) = shell(command, self.folder.path(), &self.env);
        assert!(succeeded, "{command}: {output}");
    }

    /// The command finds the collector's folder in `SCRATCH`.
    pub fn run(&self, command: &str) -> SampleRun {
        self.run_with(command, |collector| collector)
    }

    /// Runs a command for the results of these tests alone.
    pub fn choose(&self, command: &str, ids: &[&str]) -> SampleRun {
        let ids = Vec::from_iter(ids.iter().map(ToString::to_string));
        self.run_with(command, |collector| collector.tests_only(Some(&ids)).unwrap())
    }

    fn run_with(
        &self,
        command: &str,
        narrow: impl Fn(ReportCollector) -> ReportCollector,
    ) -> SampleRun {
        let scratch = TempDir::with_prefix(self.scratch_prefix).unwrap();
        let root = self.folder.path();
        let collector = narrow(ReportCollector::new(scratch.path(), root, root).unwrap());
        let mut env = self.env.clone();
        env.insert("SCRATCH".into(), scratch.path().display().to_string());
        let command = collector.instrument(command, &mut env);
        let (succeeded, output) = shell(&command, root, &env);
        SampleRun { succeeded, output, run: collector.read() }
    }
}

fn shell(command: &str, dir: &Path, env: &BTreeMap<String, String>) -> (bool, String) {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("exec 2>&1; {command}")]).current_dir(dir).env_clear().envs(env);
    let output = shell.output().unwrap();
    (output.status.success(), String::from_utf8_lossy(&output.stdout).into_owned())
}

pub struct SampleRun {
    pub succeeded: bool,
    pub output: String,
    pub run: Option<TestRun>,
}

impl SampleRun {
    /// Each is `pass ID`, `FAIL ID` or `skip ID`, in the order of the ids.
    #[track_caller]
    pub fn gave(&self, expected: &[&str]) -> &Self {
        let run = self.run.as_ref().unwrap_or_else(|| panic!("no report:\n{}", self.output));
        let word = |outcome| match outcome {
            TestOutcome::Passed => "pass",
            TestOutcome::Failed => "FAIL",
            TestOutcome::Skipped => "skip",
        };
        let tests: Vec<_> =
            run.tests.iter().map(|it| format!("{} {}", word(it.outcome), it.id)).collect();
        assert_eq!(tests, expected, "{}", self.output);
        self
    }

    #[track_caller]
    pub fn gave_no_report(&self) -> &Self {
        assert_eq!(self.run, None, "{}", self.output);
        self
    }

    #[track_caller]
    pub fn passed(&self, expected: bool) -> &Self {
        assert_eq!(self.succeeded, expected, "{}", self.output);
        self
    }

    #[track_caller]
    pub fn printed(&self, text: &str) -> &Self {
        assert!(self.output.contains(text), "no {text:?} in:\n{}", self.output);
        self
    }

    #[track_caller]
    pub fn did_not_print(&self, text: &str) -> &Self {
        assert!(!self.output.contains(text), "{text:?} in:\n{}", self.output);
        self
    }

    #[track_caller]
    pub fn message(&self, id: &str) -> &str {
        let test = self.run.iter().flat_map(|it| &it.tests).find(|it| it.id == id);
        test.and_then(|it| it.message.as_deref()).unwrap_or_else(|| panic!("no message for {id}"))
    }

    /// The first line of the test's message has this text.
    #[track_caller]
    pub fn blamed(&self, id: &str, text: &str) -> &Self {
        let message = self.message(id);
        assert!(message.lines().next().unwrap().contains(text), "{id}: {message}");
        self
    }
}
