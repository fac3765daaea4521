//! Plans for small repositories that exist only in memory.

mod commands;
mod github;
mod gitlab;
mod limits;
mod manifests;
mod pre_commit;
mod runners;
mod settings;

use crate::{
    BuildPlan, BuildUnit, Check, CheckKind, ConfiguredCommands, InstalledToolchains, RepoFiles,
    SetupMode, detect_plan,
};

const PACKAGE: (&str, &str) =
    ("pyproject.toml", "[build-system]\nrequires = ['flit_core']\n[project]\nname = 'shop'\n");
const PYTHON_TEST: (&str, &str) = ("tests/test_a.py", "def test_a(): pass\n");
const CRATE: (&str, &str) = ("Cargo.toml", "[package]\nname = 'shop'\n");
const WORKFLOW: &str = ".github/workflows/ci.yml";

struct MemoryFiles<'a>(Vec<String>, &'a [(&'a str, &'a str)]);

impl RepoFiles for MemoryFiles<'_> {
    fn paths(&self) -> &[String] {
        &self.0
    }

    fn read(&self, path: &str) -> Option<String> {
        self.1.iter().find(|it| it.0 == path).map(|it| it.1.to_owned())
    }
}

fn plan_with(files: &[(&str, &str)], settings: &ConfiguredCommands) -> BuildPlan {
    let mut paths: Vec<_> = files.iter().map(|it| it.0.to_owned()).collect();
    paths.sort();
    let machine = InstalledToolchains {
        pythons: vec!["3.11".to_owned(), "3.13".to_owned()],
        rust_toolchains: ["stable".to_owned()].into(),
    };
    detect_plan(&MemoryFiles(paths, files), settings, &machine)
}

fn plan(files: &[(&str, &str)]) -> BuildPlan {
    plan_with(files, &ConfiguredCommands::default())
}

/// The plan where CI has one job with one script.
fn plan_of_script(script: &str, files: &[(&str, &str)]) -> BuildPlan {
    let workflow = format!("on: push\njobs:\n  test:\n    steps:\n      - run: {script:?}\n");
    plan(&[files, &[(WORKFLOW, workflow.as_str())]].concat())
}

fn commands(unit: &BuildUnit) -> Vec<&str> {
    unit.checks.iter().map(|it| it.step.command.as_str()).collect()
}

/// The checks that run whatever the others do.
fn always(plan: &BuildPlan) -> Vec<&str> {
    plan.units.iter().filter(|it| it.fallback_for.is_empty()).flat_map(commands).collect()
}

fn setup(unit: &BuildUnit, mode: SetupMode) -> Vec<&str> {
    unit.setup.iter().filter(|it| it.mode == mode).map(|it| it.step.command.as_str()).collect()
}

fn tools(unit: &BuildUnit) -> Vec<String> {
    unit.tools.iter().map(|it| it.packages.join(" ")).collect()
}

fn kinds(check: &Check) -> Vec<CheckKind> {
    check.kinds().collect()
}

/// Why the command that contains `part` is left out.
#[track_caller]
fn reason<'a>(plan: &'a BuildPlan, part: &str) -> &'a str {
    let found =
        plan.left_out.iter().find(|it| it.command.contains(part) || it.source.contains(part));
    &found.unwrap_or_else(|| panic!("`{part}` is not among {:#?}", plan.left_out)).reason
}
