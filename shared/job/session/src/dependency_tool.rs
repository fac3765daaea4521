//! Carries out the agent's `dependency` calls. A change is made in a fresh checkout, and setup then
//! installs it, so it has the network only as any change's setup has.

use std::path::{Path, PathBuf};

use hedgerow_agent::{DependencyAction, DependencyCall};
use hedgerow_context::{BuildSlot, Result};
use hedgerow_domain::CommitId;
use hedgerow_formats::{file_name, shorten};
use hedgerow_git::Tree;
use hedgerow_packages::{
    DependencyEdit, DependencyError, DependencySet, PackageEcosystem, PackageRelease,
    RegistryClient, RegistryError, RepoDependencies, VersionMove, apply, dependencies_of_checkout,
};
use hedgerow_project::{Project, ProjectError, name_list};
use jiff::{SignedDuration, Timestamp};

use crate::dependency_choice::{DependencyRequest, choose_manifest};

/// A release that the agent did not name must be this old. Most bad ones are withdrawn by then.
const MIN_AGE: SignedDuration = SignedDuration::from_hours(7 * 24);
const MAX_LISTED: usize = 15;
const MAX_ERROR_CHARS: usize = 4000;

/// A result for the agent: what was done, or why it was not.
type AgentResult<T> = std::result::Result<T, String>;

/// A `dependency` call that names a package and a manifest which exist.
pub struct DependencyTool {
    call: DependencyCall,
    set: DependencySet,
    file: String,
    releases: Vec<PackageRelease>,
}

/// The work after a `dependency` call. Nothing is installed yet.
pub struct ChangedDependencies {
    pub tree: Tree,
    pub files: Vec<PathBuf>,
    pub summary: String,
    /// The versions of the package that setup may install.
    expected: Vec<String>,
}

impl DependencyTool {
    /// Reads the agent's workspace and the registry, and changes nothing.
    pub async fn new(slot: &BuildSlot<'_>, call: DependencyCall) -> AgentResult<Self> {
        let project = &slot.project;
        let (set, file) = choose_manifest(&read(project).await, &call)?;
        // A later refusal would cost another setup.
        if call.action != DependencyAction::Versions {
            refuse_protected(slot, std::slice::from_ref(&file))?;
        }
        let registry = RegistryClient::new(project.egress().clone());
        let releases = match call.action {
            DependencyAction::Remove => Vec::new(),
            action => match registry.releases(&set, &call.name).await {
                // The package manager may still be able to use it.
                Err(RegistryError::NoRegistry(_))
                    if action == DependencyAction::Add && call.version.is_some() =>
                {
                    Vec::new()
                }
                found => found.map_err(|error| format!("The lookup failed: {error}."))?,
            },
        };
        Ok(Self { call, set, file, releases })
    }

    /// The newest releases, within `version` if that is a range.
    pub fn versions(&self) -> String {
        let (Self { call, set, .. }, ecosystem) = (self, self.set.ecosystem());
        let range = call.version.as_deref().unwrap_or_default();
        let is_listed = |it: &&PackageRelease| {
            !ecosystem.is_prerelease(&it.version)
                && ecosystem.allows(range, &it.version) != Some(false)
        };
        let listed = Vec::from_iter(self.releases.iter().rev().filter(is_listed));
        let mut lines =
            vec![format!("{} has {} such releases. The newest:", call.name, listed.len())];
        for release in listed.into_iter().take(MAX_LISTED) {
            let date = release.published.map(|it| it.strftime(" %Y-%m-%d").to_string());
            let remark = match (release.is_yanked, release.supports(set)) {
                (true, _) => " (withdrawn)",
                (_, false) => " (needs a newer language version than the project's oldest)",
                _ => "",
            };
            lines.push(format!("{}{}{remark}", release.version, date.unwrap_or_default()));
        }
        let declared = set.declarations(&call.name);
        lines.extend(
            declared.map(|it| format!("{}:{} asks for `{}`.", it.file, it.line, it.requirement)),
        );
        lines.extend(
            set.versions_of(&call.name).map(|it| format!("{} has {}.", it.file, it.version)),
        );
        lines.join("\n")
    }

    /// Makes the change on top of `work`. It takes over the slot's checkout.
    pub async fn change(
        &self,
        slot: &mut BuildSlot<'_>,
        work: &CommitId,
    ) -> Result<AgentResult<ChangedDependencies>> {
        let project = slot.prepare_tools(work).await?;
        let applied = self.apply(&project).await;
        slot.record_hosts().await?;
        let (set, files, moves) = match applied {
            Ok(applied) => applied,
            Err(DependencyError::Project(
                error @ (ProjectError::Run(_) | ProjectError::Cache { .. }),
            )) => {
                return Err(error.into());
            }
            Err(error) => {
                return Ok(Err(format!(
                    "Nothing was changed: {}",
                    shorten(&error.to_string(), MAX_ERROR_CHARS)
                )));
            }
        };
        // Setup may have made a lock file that the project does not commit.
        let (context, paths) = (slot.context, Vec::from_iter(files.iter().map(PathBuf::from)));
        let tracked = context.tracked_among(work, &paths).await?;
        let is_kept = |it: &String| tracked.contains(Path::new(it)) || file_name(it) == "go.sum";
        let names = Vec::from_iter(files.into_iter().filter(is_kept));
        if let Err(problem) = refuse_protected(slot, &names) {
            return Ok(Err(problem));
        }
        let files = Vec::from_iter(names.iter().map(PathBuf::from));
        let now = slot.workspace.snapshot(|new| files.iter().any(|it| it == new)).await?;
        let tree =
            context.mirror.overlay(&context.mirror.tree_of(work).await?, &now, &files).await?;
        let mut lines = vec![match names.is_empty() {
            true => "The project's files already allow that, and are unchanged.".to_owned(),
            false => format!("Changed {}.", name_list(&names, MAX_LISTED)),
        }];
        let declared = set.declarations(&self.call.name);
        lines.extend(
            declared.map(|it| format!("{}:{} asks for `{}`.", it.file, it.line, it.requirement)),
        );
        let moves = Vec::from_iter(moves.into_iter().map(|VersionMove { name, from, to }| {
            let [from, to] = [from, to].map(|it| it.unwrap_or_else(|| "none".to_owned()));
            format!("{name} {from} to {to}")
        }));
        lines.extend(
            (!moves.is_empty()).then(|| format!("Versions: {}.", name_list(&moves, MAX_LISTED))),
        );
        Ok(Ok(ChangedDependencies {
            tree,
            files,
            summary: lines.join("\n"),
            expected: self.expected(&set),
        }))
    }

    /// What to tell the agent once setup has succeeded. A check may not use the manifest or group.
    pub async fn after_setup(&self, project: &Project, changed: ChangedDependencies) -> String {
        let ChangedDependencies { summary, expected, .. } = changed;
        if expected.is_empty() {
            return format!("{summary}\nSetup ran again.");
        }
        let (project, name) = (project.clone(), self.call.name.clone());
        let search = move || {
            let units = &project.build_plan().units;
            expected
                .into_iter()
                .find(|it| units.iter().any(|unit| project.has_package(unit, &name, it)))
        };
        match tokio::task::spawn_blocking(search).await.unwrap_or_default() {
            Some(version) => format!("{summary}\nInstalled {} {version}.", self.call.name),
            None => format!(
                "{summary}\nSetup ran again, but no such version was seen among what it installed."
            ),
        }
    }

    async fn apply(
        &self,
        project: &Project,
    ) -> std::result::Result<(DependencySet, Vec<String>, Vec<VersionMove>), DependencyError> {
        let mut sets = read(project).await.sets;
        sets.retain(|it| it.manifests.contains(&self.file));
        sets.sort_by_key(|it| it.id() != self.set.id());
        let Some((first, others)) = sets.split_first() else {
            return Err(DependencyError::Invalid(format!("{} would not be committed.", self.file)));
        };
        let not_after = Timestamp::now() - MIN_AGE;
        let request =
            DependencyRequest::new(&self.call, (first, &self.file), &self.releases, not_after);
        let DependencyRequest { edits, version } = request.map_err(DependencyError::Invalid)?;
        let applied = apply(project, first, &edits, Some(not_after)).await?;
        let (mut set, mut files) = (applied.set, applied.files);
        // A range lets the package manager choose another version than the one that was asked for.
        let locked = set.versions_of(&self.call.name).filter(|it| it.is_direct).last().cloned();
        if let Some((to, locked)) = version.zip(locked).filter(|(to, it)| *to != it.version) {
            let edit = DependencyEdit::Move { name: locked.name, from: locked.version, to };
            let moved = apply(project, &set, &[edit], Some(not_after)).await?;
            files.extend(moved.files);
            set = moved.set;
        }
        // Several files can be compiled from one manifest.
        for other in others.iter().filter(|it| it.lock_file.is_some()) {
            files.extend(apply(project, other, &[], Some(not_after)).await?.files);
        }
        files.sort();
        files.dedup();
        let moves = first.moves_to(&set);
        Ok((set, files, moves))
    }

    /// Cargo and Go only download in setup, so there is nothing installed to look for.
    fn expected(&self, set: &DependencySet) -> Vec<String> {
        let (name, ecosystem) = (&self.call.name, set.ecosystem());
        let declared = Vec::from_iter(set.declarations(name));
        let locked = Vec::from_iter(set.versions_of(name).map(|it| it.version.clone()));
        let is_allowed = |it: &String| {
            declared.iter().any(|one| ecosystem.allows(&one.requirement, it) == Some(true))
        };
        let versions = match ecosystem {
            PackageEcosystem::Cargo | PackageEcosystem::Go => Vec::new(),
            _ if locked.is_empty() => {
                self.releases.iter().rev().map(|it| it.version.clone()).collect()
            }
            _ => locked,
        };
        versions.into_iter().filter(is_allowed).take(MAX_LISTED).collect()
    }
}

async fn read(project: &Project) -> RepoDependencies {
    let dir = project.dir().to_owned();
    tokio::task::spawn_blocking(move || dependencies_of_checkout(&dir)).await.unwrap_or_default()
}

fn refuse_protected(slot: &BuildSlot<'_>, files: &[String]) -> AgentResult<()> {
    match files.iter().find(|it| slot.context.settings.is_protected(Path::new(it))) {
        Some(file) => Err(format!("Nothing was changed: {file} is protected.")),
        None => Ok(()),
    }
}
