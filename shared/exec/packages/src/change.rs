//! Changes a set of dependencies with its package manager, and checks the result.

use std::collections::BTreeSet;

use hedgerow_formats::one_line;
use hedgerow_project::{CheckResult, Project, ProjectError, read_in_checkout};
use jiff::Timestamp;

use crate::ecosystems::with_hashes;
use crate::lock_run::{LockGoal, LockRun, SavedFiles, VersionGoal};
use crate::{
    DeclaredDependency, DependencySet, PackageEcosystem, PackageManager, RegistryClient,
    edit_manifest,
};

/// Holding a package back can bring in another that is too young.
const HOLD_BACK_ROUNDS: usize = 3;

/// One change to a set of dependencies. `file` and `line` choose among a package's declarations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DependencyEdit {
    /// Moves a locked or pinned version to exactly `to`. Ranges stay as they are.
    Move {
        name: String,
        from: String,
        to: String,
    },
    /// Locks the newest version that the manifests allow.
    Newest {
        name: String,
    },
    /// Replaces a range. An empty one allows any version.
    Require {
        name: String,
        file: Option<String>,
        line: Option<u32>,
        requirement: String,
    },
    /// Adds to `file`, or else to the main manifest.
    Add {
        name: String,
        requirement: String,
        file: Option<String>,
        development: bool,
    },
    Remove {
        name: String,
        file: Option<String>,
        line: Option<u32>,
    },
}

/// What [`apply`] did.
#[derive(Clone, Debug)]
pub struct AppliedEdits {
    /// The files that changed.
    pub files: Vec<String>,
    /// Every locked version that changed, whether or not an edit named it.
    pub moves: Vec<VersionMove>,
    pub commands: Vec<String>,
    /// The set afterwards.
    pub set: DependencySet,
}

/// A locked package that came, went or changed its version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VersionMove {
    pub name: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

/// Why dependencies were not changed.
#[derive(Debug, thiserror::Error)]
pub enum DependencyError {
    /// The edit makes no sense for these files.
    #[error("{0}")]
    Invalid(String),
    /// The package manager refused, as it does when requirements conflict.
    #[error("{0}")]
    Unresolved(Box<CheckResult>),
    /// The package manager did something other than what was asked.
    #[error("{0}")]
    Unfaithful(String),
    /// No fault of the edit, such as an outage.
    #[error(transparent)]
    Project(#[from] ProjectError),
}

/// Edits the manifests and updates the lock file, but installs nothing. On an error, the files are
/// as they were. `set` must describe the checkout as it is.
///
/// Packages that come along, and those of [`DependencyEdit::Newest`], are held back to releases
/// from before `not_after`, as far as the other requirements allow.
pub async fn apply(
    project: &Project,
    set: &DependencySet,
    edits: &[DependencyEdit],
    not_after: Option<Timestamp>,
) -> Result<AppliedEdits, DependencyError> {
    edits.iter().try_for_each(|edit| edit.validate(set))?;
    if set.is_vendored {
        let problem = format!("the dependencies of {} are vendored", set.manifests[0]);
        return Err(DependencyError::Invalid(problem));
    }
    let before = SavedFiles::new(project, set);
    let tools = set.ecosystem().rules().tools(project, set, &before.text(set.id()));
    let mut failure = DependencyError::Invalid(format!("no package manager fits {}", set.id()));
    for tool in tools {
        let mut run = LockRun::new((project, set, &before), tool, not_after);
        failure = match attempt(&mut run, edits).await {
            Ok(after) => {
                let mut files = set.files();
                files.retain(|it| {
                    read_in_checkout(project.dir(), it).as_deref() != before.bytes(it)
                });
                let (moves, commands) = (set.moves_to(&after), run.commands);
                return Ok(AppliedEdits { files, moves, commands, set: after });
            }
            Err(failure) => failure,
        };
        before.restore(project).await?;
        if !matches!(failure, DependencyError::Unfaithful(_)) {
            break;
        }
    }
    Err(failure)
}

async fn attempt(
    run: &mut LockRun<'_>,
    edits: &[DependencyEdit],
) -> Result<DependencySet, DependencyError> {
    let (set, rules) = (run.set, run.set.ecosystem().rules());
    let registry = RegistryClient::new(run.project.egress().clone());
    if set.lock_file.is_some() && !edits.is_empty() {
        rules.check_tool(run).await?;
    }
    // Edits that shift lines come last, and from the bottom up.
    let mut ordered = Vec::from_iter(edits);
    ordered.sort_by_key(|edit| match edit {
        DependencyEdit::Remove { line, .. } => (1, std::cmp::Reverse(*line)),
        DependencyEdit::Add { .. } => (2, Default::default()),
        _ => (0, Default::default()),
    });
    for file in &set.manifests {
        let old = run.text(file)?;
        let mut text = old.clone();
        for edit in &ordered {
            text = edit_manifest(set, file, &text, edit)?;
        }
        if text != old && set.manager == PackageManager::Pip {
            text = with_hashes(&registry, set, (file, &old), text).await?;
        }
        if text != old {
            run.write(file, &text).await?;
        }
    }
    let goals = Vec::from_iter(edits.iter().filter_map(|it| it.goal(set.ecosystem())));
    if set.lock_file.is_some() {
        lock(run, &goals).await?;
        hold_back(run, &registry, &goals).await?;
    }
    let after = run.current()?;
    match goals.iter().find(|goal| goal.is_exact() && !has_arrived(&after, goal)) {
        None => Ok(after),
        Some(goal) => Err(DependencyError::Unfaithful(format!(
            "{} did not move {} to {}",
            set.manager.program(),
            goal.name,
            goal.target().unwrap_or_default()
        ))),
    }
}

/// A package that another move made unnecessary has nowhere to arrive.
fn has_arrived(after: &DependencySet, goal: &LockGoal) -> bool {
    let versions = Vec::from_iter(after.versions_of(&goal.name));
    let mut are_met = versions.iter().map(|it| goal.is_met(after.ecosystem(), &it.version));
    // Yarn 1 can lock the new version beside the old one, and go on using the old one.
    if after.manager == PackageManager::Yarn {
        return are_met.all(|is_met| is_met);
    }
    versions.is_empty() || are_met.any(|is_met| is_met)
}

/// Runs the package manager, and refuses a result that has another form or names a mirror.
async fn lock(run: &mut LockRun<'_>, goals: &[LockGoal]) -> Result<(), DependencyError> {
    let (set, rules) = (run.set, run.set.ecosystem().rules());
    rules.lock(run, goals).await?;
    let (files, program) = (set.files(), set.manager.program());
    let known = String::from_iter(files.iter().map(|it| run.before.text(it)));
    let settings = set.indexes.named.values().chain(&set.indexes.default).chain(&set.indexes.extra);
    let known = settings.fold(known, |known, url| known + url);
    for file in files.iter().filter(|it| run.before.bytes(it).is_some()) {
        let text = run.text(file)?;
        let (old, new) = (rules.form(file, &run.before.text(file)), rules.form(file, &text));
        if old != new {
            let problem = format!("{program} would change `{old}` to `{new}` in {file}");
            return Err(DependencyError::Unfaithful(problem));
        }
        // Cargo names a registry only if a manifest does.
        let registries = run.project.egress().registries().urls();
        let mut hosts = registries.map(|it| it.origin().ascii_serialization());
        if set.manager != PackageManager::Cargo
            && let Some(host) = hosts.find(|it| text.contains(it) && !known.contains(it))
        {
            let problem =
                format!("{program} would write this machine's registry, {host}, to {file}");
            return Err(DependencyError::Unfaithful(problem));
        }
        run.write(file, &text).await?;
    }
    Ok(())
}

/// Few package managers take a cut-off date, and uv records it in the lock file. So the dates are
/// looked up afterwards.
async fn hold_back(
    run: &mut LockRun<'_>,
    registry: &RegistryClient,
    asked: &[LockGoal],
) -> Result<(), DependencyError> {
    let (Some(limit), ecosystem) = (run.not_after, run.set.ecosystem()) else { return Ok(()) };
    let mut goals = Vec::from_iter(asked.iter().filter(|it| it.is_exact()).cloned());
    for _ in 0..HOLD_BACK_ROUNDS {
        let (now, known) = (run.current()?, goals.len());
        let mut moved = run.set.moves_to(&now);
        moved.retain(|it| it.to.is_some() && goals.iter().all(|goal| goal.name != it.name));
        let names = Vec::from_iter(moved.iter().map(|it| it.name.clone()));
        let found = registry.releases_of(&now, &names).await;
        for VersionMove { name, from, to } in moved {
            let (Some(Ok(releases)), Some(to)) = (found.get(&name), to) else { continue };
            let at = releases.iter().position(|it| ecosystem.is_same(&it.version, &to));
            let is_young = |at: &usize| releases[*at].published.is_some_and(|it| it > limit);
            let older = releases[..at.filter(is_young).unwrap_or_default()].iter().rfind(|it| {
                Some(&it.version) == from.as_ref()
                    || it.published.is_some_and(|it| it <= limit)
                        && !it.is_yanked
                        && !ecosystem.is_prerelease(&it.version)
            });
            let is_allowed = |version: &str| {
                let mut ranges = now.declarations(&name).map(|it| &it.requirement);
                ecosystem == PackageEcosystem::Go
                    || ranges.all(|it| ecosystem.allows(it, version) != Some(false))
                    || now.versions_of(&name).count() > 1
            };
            if let Some(older) = older.filter(|it| is_allowed(&it.version)) {
                let version = VersionGoal::AtMost(older.version.clone());
                goals.push(LockGoal { name, from: Some(to), version });
            }
        }
        if goals.len() == known {
            break;
        }
        let saved = SavedFiles::new(run.project, run.set);
        let is_held = match lock(run, &goals).await {
            Err(DependencyError::Unresolved(_) | DependencyError::Unfaithful(_)) => false,
            outcome => {
                let after = outcome.and_then(|()| run.current())?;
                goals.iter().filter(|it| it.is_exact()).all(|it| has_arrived(&after, it))
            }
        };
        if !is_held {
            return Ok(saved.restore(run.project).await?);
        }
    }
    Ok(())
}

impl DependencySet {
    /// How the locked versions differ in a later state of this set.
    pub fn moves_to(&self, new: &Self) -> Vec<VersionMove> {
        let (ecosystem, mut moves) = (self.ecosystem(), Vec::new());
        for name in BTreeSet::from_iter(self.locked.iter().chain(&new.locked).map(|it| &it.name)) {
            let [before, after] = [self, new]
                .map(|set| BTreeSet::from_iter(set.versions_of(name).map(|it| &it.version)));
            let mut gone = Vec::from_iter(before.difference(&after).copied());
            let mut added = Vec::from_iter(after.difference(&before).copied());
            // Compatible versions are paired first.
            added.sort_by_key(|to| !gone.iter().any(|from| ecosystem.is_compatible(from, to)));
            for to in added {
                let compatible = gone.iter().position(|from| ecosystem.is_compatible(from, to));
                let from =
                    compatible.or(gone.len().checked_sub(1)).map(|at| gone.remove(at).clone());
                moves.push(VersionMove { name: name.clone(), from, to: Some(to.clone()) });
            }
            let gone = gone.into_iter().map(|from| Some(from.clone()));
            moves.extend(gone.map(|from| VersionMove { name: name.clone(), from, to: None }));
        }
        moves
    }
}

impl DependencyEdit {
    pub fn name(&self) -> &str {
        let (Self::Move { name, .. }
        | Self::Newest { name }
        | Self::Require { name, .. }
        | Self::Add { name, .. }
        | Self::Remove { name, .. }) = self;
        name
    }

    /// Whether the edit's file and line, if it has any, are this declaration's.
    pub(crate) fn covers(&self, declared: &DeclaredDependency) -> bool {
        let (Self::Require { file, line, .. } | Self::Remove { file, line, .. }) = self else {
            return true;
        };
        file.as_ref().is_none_or(|it| *it == declared.file)
            && line.is_none_or(|it| it == declared.line)
    }

    /// Names and versions reach commands and manifests, so they may be nothing else.
    pub(crate) fn validate(&self, set: &DependencySet) -> Result<(), DependencyError> {
        let (ecosystem, name) = (set.ecosystem(), self.name());
        let not_a = |text: &str, what: &str| {
            format!("`{}` is not a {what} for {ecosystem}", one_line(text, 100))
        };
        let is_locked = |version: &str| {
            set.versions_of(name).any(|it| it.source.is_registry() && it.version == version)
        };
        let problem = match self {
            _ if !ecosystem.is_name(name) => not_a(name, "package name"),
            Self::Move { to, .. } if !ecosystem.is_version(to) => not_a(to, "version"),
            Self::Move { from, .. } if !is_locked(from) => {
                format!("{} does not have {name} {} from a registry", set.id(), one_line(from, 100))
            }
            Self::Require { requirement, .. } | Self::Add { requirement, .. }
                if !ecosystem.is_requirement(requirement) =>
            {
                not_a(requirement, "version requirement")
            }
            Self::Require { .. } | Self::Remove { .. }
                if !set.declarations(name).any(|it| self.covers(it)) =>
            {
                format!("{name} is not declared there")
            }
            Self::Add { file: Some(file), .. } if !set.manifests.contains(file) => {
                format!("{} is not a manifest of {}", one_line(file, 100), set.id())
            }
            _ => return Ok(()),
        };
        Err(DependencyError::Invalid(problem))
    }

    fn goal(&self, ecosystem: PackageEcosystem) -> Option<LockGoal> {
        let (from, version) = match self {
            Self::Move { from, to, .. } => (Some(from.clone()), VersionGoal::Exactly(to.clone())),
            Self::Newest { .. } => (None, VersionGoal::Newest),
            _ => return None,
        };
        Some(LockGoal { name: ecosystem.normalize(self.name()), from, version })
    }
}
