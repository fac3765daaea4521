//! One use of a package manager on a checkout: its commands, and the files that it changes.

use std::collections::BTreeMap;

use hedgerow_formats::{EditableFile, decode};
use hedgerow_plan::repo_paths::is_within;
use hedgerow_plan::{BuildUnit, PythonEnv, ShellStep, ToolSpec};
use hedgerow_project::{Project, ProjectError, read_in_checkout};
use jiff::Timestamp;

use crate::{DependencyError, DependencySet, LockedPackage, PackageEcosystem};

/// CI sets these so that a lock file is only read.
const FREEZING_VARIABLES: [&str; 4] = ["UV_FROZEN", "UV_LOCKED", "UV_OFFLINE", "GOFLAGS"];

/// What a package's locked version should become.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LockGoal {
    pub name: String,
    /// Which version moves, where several are locked.
    pub from: Option<String>,
    pub version: VersionGoal,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum VersionGoal {
    Exactly(String),
    AtMost(String),
    Newest,
}

impl LockGoal {
    pub fn target(&self) -> Option<&str> {
        match &self.version {
            VersionGoal::Exactly(version) | VersionGoal::AtMost(version) => Some(version),
            VersionGoal::Newest => None,
        }
    }

    pub fn is_exact(&self) -> bool {
        matches!(self.version, VersionGoal::Exactly(_))
    }

    pub fn is_met(&self, ecosystem: PackageEcosystem, version: &str) -> bool {
        match &self.version {
            VersionGoal::Exactly(to) => ecosystem.is_same(version, to),
            VersionGoal::AtMost(to) => ecosystem.order(version, to).is_le(),
            VersionGoal::Newest => true,
        }
    }
}

/// The content that a set's files had at some time.
pub(crate) struct SavedFiles(BTreeMap<String, Option<Vec<u8>>>);

impl SavedFiles {
    pub fn new(project: &Project, set: &DependencySet) -> Self {
        let with_bytes = |file: String| (file.clone(), read_in_checkout(project.dir(), &file));
        Self(set.files().into_iter().map(with_bytes).collect())
    }

    pub fn bytes(&self, file: &str) -> Option<&[u8]> {
        self.0.get(file)?.as_deref()
    }

    /// Empty if the file was missing.
    pub fn text(&self, file: &str) -> String {
        self.bytes(file).and_then(|it| decode(it).ok()).unwrap_or_default()
    }

    pub async fn restore(&self, project: &Project) -> Result<(), ProjectError> {
        for (file, bytes) in &self.0 {
            match bytes {
                Some(bytes) => project.write_in_checkout(file, bytes.clone()).await?,
                None if read_in_checkout(project.dir(), file).is_none() => {}
                None => drop(project.runner().run(project.program("rm").args(["--", file])).await?),
            }
        }
        Ok(())
    }
}

pub(crate) struct LockRun<'a> {
    pub project: &'a Project,
    /// As it was before the change.
    pub set: &'a DependencySet,
    pub before: &'a SavedFiles,
    pub not_after: Option<Timestamp>,
    pub commands: Vec<String>,
    /// The Python to resolve for, where the lock file does not say.
    pub python_version: Option<String>,
    unit: BuildUnit,
}

impl<'a> LockRun<'a> {
    pub fn new(
        (project, set, before): (&'a Project, &'a DependencySet, &'a SavedFiles),
        tool: Option<ToolSpec>,
        not_after: Option<Timestamp>,
    ) -> Self {
        let planned = unit_of(project, set);
        let mut env = planned.map(|it| it.env.clone()).unwrap_or_default();
        env.retain(|name, _| !FREEZING_VARIABLES.contains(&name.as_str()));
        let python = planned.and_then(|it| it.python.as_ref()?.version.clone());
        // The project's `.python-version` may name one that this machine lacks.
        let python = python.or(project.toolchains().pythons.into_iter().next());
        env.extend(python.map(|version| ("UV_PYTHON".to_owned(), version)));
        // A unit of its own, so that no program in the project's environment hides the tool.
        let (name, tools) = ("the package manager".to_owned(), Vec::from_iter(tool));
        let unit = BuildUnit { name, dir: set.dir.clone(), tools, env, ..BuildUnit::default() };
        Self { project, set, before, not_after, commands: Vec::new(), python_version: None, unit }
    }

    pub fn has_tool(&self, package: &str) -> bool {
        self.unit.tools.iter().flat_map(|it| &it.packages).any(|it| it.starts_with(package))
    }

    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.unit.env.insert(name.to_owned(), value.to_owned());
    }

    /// Installs and runs the tool with this version of Python.
    pub fn set_python(&mut self, version: Option<String>) {
        self.unit.python = Some(PythonEnv { version, ..PythonEnv::default() });
    }

    pub async fn run(&mut self, words: &[&str]) -> Result<(), DependencyError> {
        self.run_with(words, &[]).await
    }

    pub async fn run_with(
        &mut self,
        words: &[&str],
        more: &[String],
    ) -> Result<(), DependencyError> {
        let words = words.iter().copied().chain(more.iter().map(String::as_str));
        let line = shlex::try_join(words).map_err(|it| DependencyError::Invalid(it.to_string()))?;
        self.run_line(line).await
    }

    /// Runs a shell line in the set's folder.
    pub async fn run_line(&mut self, command: String) -> Result<(), DependencyError> {
        self.commands.push(command.clone());
        let step = ShellStep { command, dir: self.set.dir.clone(), ..ShellStep::default() };
        match self.project.run_package_manager(&self.unit, &step).await {
            Err(ProjectError::Command(failure)) if failure.command == step.command => {
                Err(DependencyError::Unresolved(failure))
            }
            outcome => Ok(outcome?),
        }
    }

    pub fn text(&self, file: &str) -> Result<String, DependencyError> {
        let text = read_in_checkout(self.project.dir(), file).and_then(|it| decode(&it).ok());
        text.ok_or_else(|| DependencyError::Invalid(format!("{file} is missing or is not text")))
    }

    /// Writes a file with the encoding and line ends that it had before the change.
    pub async fn write(&self, file: &str, text: &str) -> Result<(), DependencyError> {
        let form = self.before.bytes(file).and_then(|it| EditableFile::decode(it.to_vec()));
        let bytes = match form {
            Some(form) => form.encode(text).map_err(DependencyError::Invalid)?,
            None => text.into(),
        };
        Ok(self.project.write_in_checkout(file, bytes).await?)
    }

    /// The set as its files now have it.
    pub fn current(&self) -> Result<DependencySet, DependencyError> {
        let set = self.set.read_again(self.project.dir());
        set.map_err(|it| DependencyError::Invalid(it.to_string()))
    }

    pub fn locked(&self) -> Result<Vec<LockedPackage>, DependencyError> {
        Ok(self.current()?.locked)
    }

    /// The lock file's path.
    pub fn lock_file(&self) -> &'a str {
        self.set.id()
    }
}

/// The unit whose tools and variables suit the set's package manager.
pub(crate) fn unit_of<'a>(project: &'a Project, set: &DependencySet) -> Option<&'a BuildUnit> {
    let plan = project.build_plan();
    let lock = plan.lock_files.iter().find(|it| it.paths.iter().any(|path| path == set.id()));
    let named = lock.and_then(|lock| plan.units.iter().find(|unit| unit.name == lock.unit));
    let is_python = set.ecosystem() == PackageEcosystem::Python;
    let fits =
        |unit: &&BuildUnit| unit.python.is_some() == is_python && is_within(&set.dir, &unit.dir);
    named.or_else(|| plan.units.iter().find(fits))
}
