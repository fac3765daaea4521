//! Each denial is tested at every level that this machine supports, on files and sockets that the
//! test created. A control run shows that the attempt would otherwise succeed.

mod files;
mod limits;
mod network;
mod processes;
mod toolchains;

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::{CommandOutput, CommandSpec, Confinement, Runner, Sandbox, SandboxLevel};

const LEVELS: [SandboxLevel; 3] =
    [SandboxLevel::Full, SandboxLevel::Namespaces, SandboxLevel::Landlock];
/// CI sets this to `full`.
const DEMAND: &str = "HEDGEROW_TEST_SANDBOX";

/// Reports what this machine cannot test, and fails if the full level is required.
fn skip(what: &str) {
    let demand = std::env::var(DEMAND).unwrap_or_default();
    assert!(demand.is_empty(), "{DEMAND}={demand}, but this machine cannot test {what}");
    // The test runner would swallow what `eprintln` prints.
    writeln!(std::io::stderr(), "SKIPPED: this machine cannot test {what}").unwrap();
}

#[test]
fn every_level_is_tested() {
    let demand = std::env::var(DEMAND).unwrap_or_default();
    assert!(["", "full"].contains(&demand.as_str()), "{DEMAND} can only be `full`");
    let best = Sandbox::probe().unwrap();
    let missing: Vec<_> = LEVELS.into_iter().filter(|level| *level > best.level).collect();
    if !missing.is_empty() {
        skip(&format!("the sandbox levels {missing:?}. It has {}", best.describe()));
    }
}

fn one_per_level() -> Vec<Sandbox> {
    let mut all = sandboxes();
    all.dedup_by_key(|sandbox| sandbox.level);
    all
}

/// Every level, plus variants that simulate older kernels and a container.
fn sandboxes() -> Vec<Sandbox> {
    let best = Sandbox::probe().unwrap();
    let mut all = Vec::new();
    for level in LEVELS {
        for abi in [best.abi, 6, 4, 2] {
            let sandbox = Sandbox { abi: abi.min(best.abi), ..best.at_most(level) };
            if !all.contains(&sandbox) {
                all.push(sandbox);
            }
        }
        if level == best.level && best.has_own_proc() {
            all.push(Sandbox { fresh_proc: false, ..best.clone() });
        }
    }
    all
}

/// A data folder with a workspace in it, as hedgerow lays them out.
struct SandboxFixture {
    sandbox: Sandbox,
    root: TempDir,
    runner: Runner,
}

impl SandboxFixture {
    fn new(sandbox: Sandbox) -> Self {
        Self::under("/var/tmp", sandbox)
    }

    fn under(parent: &str, sandbox: Sandbox) -> Self {
        println!("under {parent}: {}", sandbox.describe());
        let root = tempfile::tempdir_in(parent).unwrap();
        let mut job = Self { sandbox, root, runner: Runner::default() };
        for file in ["data/work/own", "data/objects/pack", "data/log", "shared/open", "shared/key"]
        {
            job.write(file, "text");
        }
        job.write("outside", "text");
        job.runner = Runner::default().confined(&job.sandbox, job.confinement()).unwrap();
        job
    }

    fn confinement(&self) -> Confinement {
        Confinement {
            write: vec![self.path("data/work")],
            read: vec![self.path("data/objects"), self.path("shared"), self.path("missing")],
            hidden: vec![self.path("data"), self.path("shared/key")],
            ..Confinement::default()
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }

    fn place(&self, command: CommandSpec) -> CommandSpec {
        command.dir(self.path("data/work")).env("ROOT", self.root.path())
    }

    async fn run(&self, command: CommandSpec) -> CommandOutput {
        self.runner.run(self.place(command)).await.unwrap()
    }

    async fn allows(&self, command: CommandSpec) -> String {
        let output = self.run(command.clone()).await;
        assert!(output.success(), "{:?} failed: {}", command.args, output.text());
        output.text()
    }

    async fn denies(&self, command: CommandSpec) {
        assert!(!self.run(command.clone()).await.success(), "{:?} was allowed", command.args);
        let control = Runner::default().run(self.place(command.clone())).await.unwrap();
        assert!(control.success(), "{:?} fails anyway: {}", command.args, control.text());
    }
}

fn sh(line: impl AsRef<str>) -> CommandSpec {
    CommandSpec::shell(line.as_ref())
}

/// The system's Python where there is one: a version manager's takes far longer to start.
fn python(code: impl AsRef<str>) -> CommandSpec {
    let system = Some("/usr/bin/python3").filter(|path| Path::new(path).exists());
    let code = format!("import os, sys\n{}", code.as_ref());
    CommandSpec::program(system.unwrap_or("python3")).args(["-Sc", &code])
}

#[test]
fn a_lower_level_reports_more_gaps() {
    let full = Sandbox { level: SandboxLevel::Full, abi: 9, ..Sandbox::probe().unwrap() };
    let gaps = LEVELS.map(|it| full.at_most(it).gaps());
    for pair in gaps.windows(2) {
        assert!(pair[0].len() < pair[1].len() && pair[0].iter().all(|gap| pair[1].contains(gap)));
    }
    assert_eq!(
        full.at_most(SandboxLevel::Landlock).at_most(SandboxLevel::Full).level(),
        SandboxLevel::Landlock
    );
}
