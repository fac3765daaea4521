//! Installs a unit's tools and dependencies, and keeps lock files in line with their manifests.

use std::path::{Path, PathBuf};

use hedgerow_plan::{
    BuildPlan, BuildUnit, Installer, LockFile, PythonEnv, ROOT, SetupMode, SetupStep, ShellStep,
    ToolSpec,
};
use hedgerow_test_reports::{PYTHON_HOOK_FILES, site_packages};

use crate::project::quote;
use crate::{CheckResult, Project, ProjectError};

/// A marker file in a unit's or tool's folder, written once it is fully installed.
const INSTALLED_MARKER: &str = ".installed";
/// The programs in a tool's virtual environment that would shadow the machine's own.
const SHADOWING_PROGRAMS: &str = "python*|pip|pip[0-9]*|[Aa]ctivate*";

/// A unit that installs ruff for the audit, if the project's own checks do not run it.
pub fn linters_unit(plan: &BuildPlan, linters: &[&str]) -> Option<BuildUnit> {
    let units = plan.units.iter().filter(|unit| unit.fallback_for.is_empty());
    let has_own = units
        .flat_map(|unit| &unit.checks)
        .flat_map(|check| &check.linters)
        .any(|call| call.name == "ruff");
    let ruff = ToolSpec {
        installer: Installer::Pip,
        packages: vec!["ruff".to_owned()],
        unless_on_path: Some("ruff".to_owned()),
    };
    (linters.contains(&"ruff") && !has_own).then(|| BuildUnit {
        name: "the audit's linters".to_owned(),
        dir: ROOT.to_owned(),
        tools: vec![ruff],
        ..BuildUnit::default()
    })
}

impl Project {
    /// A program that the unit needs, and that this machine lacks.
    pub fn missing_program<'a>(&self, unit: &'a BuildUnit) -> Option<&'a str> {
        let python = (unit.python.is_some() && self.python(unit).is_none()).then_some("python3");
        let needed = unit.requires.iter().map(String::as_str);
        python.or(needed.into_iter().find(|program| which::which(program).is_err()))
    }

    /// Runs the part of a unit's setup that depends only on the manifests. Returns the first
    /// optional download that failed.
    pub async fn set_up(&self, unit: &BuildUnit) -> Result<Option<CheckResult>, ProjectError> {
        self.masking_secrets(self.make_environment(unit)).await
    }

    async fn make_environment(
        &self,
        unit: &BuildUnit,
    ) -> Result<Option<CheckResult>, ProjectError> {
        self.write_registry_settings().await?;
        if let Some(python) = &unit.python {
            let step = root_step(self.make_venv(unit, python));
            self.download(unit, &step).await.map_err(shown_as("python3 -m venv"))?;
        }
        for tool in &unit.tools {
            self.install(unit, tool).await?;
            self.ask_for_registry(unit, tool).await?;
        }
        for (name, text) in &unit.files {
            self.write(&self.unit_dir(unit).join(name), text.clone().into_bytes()).await?;
        }
        self.run_setup(unit, unit.setup[..first_of_each_commit(unit)].iter()).await
    }

    pub(crate) async fn write_registry_settings(&self) -> Result<(), ProjectError> {
        if let Some(home) = self.cargo_home() {
            let text = self.egress.registries().cargo_config();
            self.write(&home.join("config.toml"), text.into_bytes()).await?;
        }
        // Bun reads `.npmrc` only from the home folder.
        if let Some(text) = self.egress.registries().npmrc() {
            self.write(&self.folders.cache.join("home/.npmrc"), text.into()).await?;
        }
        Ok(())
    }

    /// Runs the rest of its setup, which may depend on any file.
    pub async fn set_up_commit(&self, unit: &BuildUnit, warm_up: bool) -> Result<(), ProjectError> {
        let rest = unit.setup[first_of_each_commit(unit)..].iter();
        let rest = Vec::from_iter(rest.filter(|setup| warm_up || setup.mode != SetupMode::WarmUp));
        self.masking_secrets(self.run_setup(unit, rest.into_iter())).await.map(drop)
    }

    /// Marks these units as installed, and adds the hook with which Python tests report results.
    /// `created` lists the paths that setup made in the checkout, where tox and nox keep their
    /// environments.
    pub async fn finish_setup(
        &self,
        units: &[&BuildUnit],
        created: &[PathBuf],
    ) -> Result<(), ProjectError> {
        for unit in units.iter().filter(|unit| unit.checks.iter().any(|it| !it.linters.is_empty()))
        {
            self.write(&self.unit_dir(unit).join(INSTALLED_MARKER), Vec::new()).await?;
        }
        let mut folders = Vec::from_iter(created.iter().map(|path| self.dir().join(path)));
        folders.push(self.folders.environments());
        // The machine's own Python reads the user's packages, whatever a command does to PYTHONPATH.
        let is_bare = units.iter().any(|unit| unit.python.is_none());
        let users = self.host.python(None).filter(|_| is_bare).map(|(version, _)| {
            self.folders.cache.join(format!("home/.local/lib/python{version}/site-packages"))
        });
        for folder in site_packages(&folders).into_iter().chain(users) {
            for (name, text) in PYTHON_HOOK_FILES {
                self.write(&folder.join(name), text.as_bytes().to_vec()).await?;
            }
        }
        Ok(())
    }

    /// Meaningful only for a unit that runs a linter.
    pub(crate) fn is_set_up(&self, unit: &BuildUnit) -> bool {
        self.unit_dir(unit).join(INSTALLED_MARKER).exists()
    }

    pub async fn update_lock(&self, lock: &LockFile) -> Result<(), ProjectError> {
        let none = BuildUnit::default();
        let unit = self.plan.units.iter().find(|unit| unit.name == lock.unit).unwrap_or(&none);
        for tool in &unit.tools {
            self.install(unit, tool).await?;
        }
        self.download(unit, &lock.update).await
    }

    async fn run_setup(
        &self,
        unit: &BuildUnit,
        steps: impl Iterator<Item = &SetupStep>,
    ) -> Result<Option<CheckResult>, ProjectError> {
        let mut missed = None;
        for setup in steps {
            let step = &setup.step;
            if setup.mode == SetupMode::WarmUp {
                self.run_step(step, &step.command, self.step_variables(unit, step)).await?;
                continue;
            }
            match (self.install_step(unit, setup).await, setup.mode) {
                (Err(ProjectError::Command(failure)), SetupMode::Prefetch) => {
                    missed.get_or_insert(*failure);
                }
                (outcome, _) => outcome?,
            }
        }
        Ok(missed)
    }

    fn make_venv(&self, unit: &BuildUnit, python: &PythonEnv) -> String {
        let (program, venv) = (self.python_program(unit), quote(self.unit_dir(unit)));
        let shared = if python.system_packages { " --system-site-packages" } else { "" };
        let create = format!("cd \"$HOME\" && {program} -m venv --clear{shared}");
        match python.with_pip {
            // If no index is reachable, keep the pip that came with Python.
            true => format!("{create} {venv} && {{ pip install -q --retries 1 -U pip || true; }}"),
            false => format!("{create} --without-pip {venv}"),
        }
    }

    fn python_program(&self, unit: &BuildUnit) -> String {
        quote(self.python(unit).map_or(Path::new("python3"), |(_, program)| program))
    }

    pub(crate) async fn install(
        &self,
        unit: &BuildUnit,
        tool: &ToolSpec,
    ) -> Result<(), ProjectError> {
        let folder = self.tool_dir(unit, tool);
        let is_on_path = tool.unless_on_path.as_ref().is_some_and(|name| {
            // A version manager's shim is there whether or not its program is.
            which::which(name)
                .is_ok_and(|found| !found.parent().is_some_and(|it| it.ends_with("shims")))
        });
        if is_on_path || folder.join(INSTALLED_MARKER).exists() {
            return Ok(());
        }
        let packages = Vec::from_iter(tool.packages.iter().map(quote)).join(" ");
        let (program, install) = match tool.installer {
            Installer::Pip => (
                "pip",
                format!(
                    "{} -m venv venv && venv/bin/python -m pip install -q -- {packages} && mkdir bin \
                     && for it in venv/bin/*; do case ${{it##*/}} in {SHADOWING_PROGRAMS}) ;; \
                     *) ln -s \"$PWD/$it\" bin/ ;; esac; done",
                    self.python_program(unit)
                ),
            ),
            Installer::Npm => ("npm", format!("npm install -g --prefix \"$PWD\" -- {packages}")),
            Installer::Go => ("go", format!("GOBIN=\"$PWD/bin\" go install {packages}")),
            Installer::Cargo => ("cargo", format!("cargo install --locked --root . -- {packages}")),
        };
        // Install outside the checkout, so that the project's own settings do not apply.
        let folder = quote(folder);
        let line = format!(
            "rm -rf {folder} && mkdir -p {folder} && cd {folder} && {install} && : > {INSTALLED_MARKER}"
        );
        let installed = self.download(unit, &root_step(line)).await;
        installed.map_err(shown_as(&format!("{program} install {packages}")))
    }
}

fn first_of_each_commit(unit: &BuildUnit) -> usize {
    let mut modes = unit.setup.iter().map(|setup| setup.mode);
    modes.position(|mode| mode == SetupMode::EachCommit).unwrap_or(unit.setup.len())
}

fn root_step(command: String) -> ShellStep {
    ShellStep { command, dir: ROOT.to_owned(), ..ShellStep::default() }
}

/// Shows `command` in an error in place of hedgerow's long, generated shell line.
fn shown_as(command: &str) -> impl FnOnce(ProjectError) -> ProjectError {
    move |mut failure| {
        if let ProjectError::Command(result) = &mut failure {
            command.clone_into(&mut result.command);
        }
        failure
    }
}
