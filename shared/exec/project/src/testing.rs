//! Small projects for this crate's tests and the detectors'.
#![allow(clippy::unwrap_used)]

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use hedgerow_plan::{BuildPlan, BuildUnit, Check, ConfiguredCommands, LinterCall};
use hedgerow_proxy::{Egress, EgressPolicy, Registries};
use hedgerow_sandbox::{Confinement, DEFAULT_TIMEOUT, Runner, Sandbox, SandboxLevel};
use tempfile::TempDir;

use crate::{CheckReport, HostTools, Project, ProjectFolders, plan_of_checkout};

/// A project in a temporary folder.
pub struct Fixture {
    root: TempDir,
    pub dir: PathBuf,
}

impl Fixture {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let fixture = Self { dir: root.path().join("año uno"), root };
        std::fs::create_dir(&fixture.dir).unwrap();
        files.iter().for_each(|(path, text)| fixture.write(path, text));
        fixture
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.dir.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.dir.join(path)).unwrap()
    }

    /// Puts a script first on the `PATH` of the project's commands.
    pub fn shadow(&self, program: &str, script: &str) {
        let path = format!("../bin/{program}");
        self.write(&path, &format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(self.dir.join(path), PermissionsExt::from_mode(0o755)).unwrap();
    }

    pub fn folders(&self) -> ProjectFolders {
        let folders = ProjectFolders {
            checkout: self.dir.clone(),
            ..ProjectFolders::within(self.root.path())
        };
        let more = [folders.programs.clone(), folders.cache.join("home")];
        folders.writable().iter().chain(&more).for_each(|it| std::fs::create_dir_all(it).unwrap());
        folders
    }

    /// A project with an empty build plan.
    pub fn project(&self) -> Project {
        self.project_with(Runner::default(), (BuildPlan::default(), HostTools::default()))
    }

    pub fn project_with(&self, runner: Runner, (plan, host): (BuildPlan, HostTools)) -> Project {
        Project::new((runner, egress()), self.folders(), plan.into(), host, DEFAULT_TIMEOUT)
    }

    pub async fn planned(&self, runner: Runner, settings: ConfiguredCommands) -> Project {
        self.project_with(runner, plan_of_checkout(&self.dir, &settings).await)
    }

    pub fn with_linters(&self, linters: Vec<LinterCall>) -> Project {
        let unit = BuildUnit {
            checks: vec![Check { linters, ..Check::default() }],
            ..BuildUnit::default()
        };
        let plan = BuildPlan { units: vec![unit], ..BuildPlan::default() };
        self.project_with(Runner::default(), (plan, HostTools::default()))
    }
}

fn egress() -> Arc<Egress> {
    Egress::new(Registries::from_environment().into(), EgressPolicy::default()).into()
}

pub async fn set_up(project: &Project) {
    for unit in &project.plan.units {
        project.set_up(unit).await.unwrap();
        project.set_up_commit(unit, true).await.unwrap();
    }
    project.finish_setup(&Vec::from_iter(&project.plan.units), &[]).await.unwrap();
}

pub async fn check(project: &Project) -> CheckReport {
    let mut report = CheckReport::default();
    for unit in &project.plan.units {
        for check in &unit.checks {
            report.results.push(project.check(unit, check).await.unwrap());
        }
    }
    report
}

pub fn lines(lines: &[&str]) -> Vec<String> {
    lines.iter().map(ToString::to_string).collect()
}

pub async fn confined(
    fixture: &Fixture,
    level: SandboxLevel,
    settings: ConfiguredCommands,
) -> Project {
    let (write, sandbox) = (fixture.folders().writable(), Sandbox::probe().unwrap().at_most(level));
    let runner = Runner::default().confined(&sandbox, Confinement { write, ..Default::default() });
    fixture.planned(runner.unwrap(), settings).await
}
