//! Makes upgrades with the project's own package managers, and holds whatever comes along with them
//! to the same rules.

use std::collections::BTreeSet;
use std::path::PathBuf;

use hedgerow_context::{RepoContext, Result, record_hosts};
use hedgerow_domain::CommitId;
use hedgerow_formats::one_line;
use hedgerow_packages::{
    DependencyEdit, DependencyError, DependencySet, PackageManager, RegistryClient, apply,
    dependencies_of_checkout,
};
use hedgerow_project::{Project, ProjectError, read_in_checkout};
use hedgerow_runtime::JobExit;
use jiff::Timestamp;

use super::hooks::{HOOKS_FILE, HookConfig};
use super::inventory::Inventory;
use super::releases::{ReleaseList, TOO_YOUNG, cutoff};
use super::upgrade::{Upgrade, is_compatible, is_older, locked_versions};
use crate::Experimenter;

/// Holding one package back can bring in another.
const MAX_HOLD_BACKS: usize = 3;

/// The inner error says why the upgrades cannot be made, as a clause.
pub(super) type Attempt<T> = Result<std::result::Result<T, String>>;

/// A version that a lock file has, and did not have before.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Arrival {
    pub name: String,
    /// `None` for a new package, or a second version of one.
    pub from: Option<String>,
    pub to: String,
}

/// A temporary commit on the default branch that has some upgrades.
#[derive(Clone)]
pub(super) struct UpgradeCommit {
    pub commit: CommitId,
    /// What changed besides the packages that were asked for.
    pub came_along: BTreeSet<Arrival>,
}

pub(super) struct Upgrader {
    pub inventory: Inventory,
    pub registry: RegistryClient,
    pub now: Timestamp,
    /// The packages that may not move, even as another's dependency.
    pub held: BTreeSet<String>,
    last: Option<(Vec<Upgrade>, UpgradeCommit)>,
}

/// An arrival that breaks a rule, with the version that it could go back to.
struct Objection {
    arrival: Arrival,
    why: String,
    instead: Option<String>,
}

impl Upgrader {
    pub(super) async fn new(
        experimenter: &mut Experimenter<'_>,
        inventory: Inventory,
    ) -> Result<Self> {
        let context = experimenter.context;
        let egress = context.egress(&experimenter.plan().await?.plan).await?;
        let (registry, now) = (RegistryClient::new(egress), context.store.now().await?);
        Ok(Self { inventory, registry, now, held: BTreeSet::new(), last: None })
    }

    /// Makes the upgrades on the default branch. Those that it already has are skipped.
    pub(super) async fn commit(
        &mut self,
        experimenter: &mut Experimenter<'_>,
        upgrades: &[Upgrade],
    ) -> Attempt<UpgradeCommit> {
        if let Some((_, made)) = self.last.as_ref().filter(|(last, _)| last == upgrades) {
            return Ok(Ok(made.clone()));
        }
        let (context, base, progress) =
            (experimenter.context, experimenter.base(), experimenter.progress);
        let slot = &mut experimenter.checker().await?.slot;
        let project = slot.prepare_tools(base).await?;
        let (mut paths, mut came_along) = (Vec::new(), BTreeSet::new());
        for known in &self.inventory.sets {
            if !upgrades.iter().any(|it| it.is_in(known)) {
                continue;
            }
            progress.set_activity(format!("upgrading {}", known.id()));
            // Two sets can share a manifest.
            let is_stale = known.manifests.iter().any(|it| paths.contains(&PathBuf::from(it)));
            let before = if is_stale { reread(&project, known).await? } else { known.clone() };
            let changed = self.change_set(&project, before.clone(), upgrades).await;
            record_hosts(project.egress(), progress).await?;
            let after = match changed? {
                Ok(after) => after,
                Err(why) => return masked(context, &why).await.map(Err),
            };
            came_along.extend(arrivals(&before, &after));
            paths.extend(before.files().into_iter().map(PathBuf::from));
        }
        came_along.retain(|it| {
            upgrades.iter().all(|upgrade| (&upgrade.name, &upgrade.to) != (&it.name, &it.to))
        });
        for hook in upgrades.iter().filter_map(|it| it.hook.as_ref()) {
            let bytes = read_in_checkout(project.dir(), HOOKS_FILE);
            let Some(text) = bytes.and_then(|bytes| String::from_utf8(bytes).ok()) else {
                return Ok(Err(format!("{HOOKS_FILE} is a link, or is not UTF-8")));
            };
            project
                .write_in_checkout(HOOKS_FILE, HookConfig::parse(&text).with(hook).into())
                .await?;
            paths.push(HOOKS_FILE.into());
        }
        paths.sort();
        paths.dedup();
        let (mirror, now) = (&context.mirror, slot.workspace.snapshot(|_| false).await?);
        let tree = mirror.overlay(&mirror.tree_of(base).await?, &now, &paths).await?;
        let made = UpgradeCommit { commit: experimenter.commit_tree(&tree).await?, came_along };
        self.last = Some((upgrades.to_vec(), made.clone()));
        Ok(Ok(made))
    }

    /// Why the set's package manager fails even with nothing to change, as a clause.
    pub(super) async fn defect_of(
        &self,
        experimenter: &mut Experimenter<'_>,
        set: &DependencySet,
    ) -> Result<Option<String>> {
        let (context, base) = (experimenter.context, experimenter.base());
        let progress = experimenter.progress;
        let project = experimenter.checker().await?.slot.prepare_tools(base).await?;
        let relocked = edit(&project, set, &[], None).await;
        record_hosts(project.egress(), progress).await?;
        match relocked? {
            Ok(_) => Ok(None),
            Err(why) => masked(context, &why).await.map(Some),
        }
    }

    /// Security fixes come last, since they alone may bring releases of the past week.
    async fn change_set(
        &self,
        project: &Project,
        mut set: DependencySet,
        upgrades: &[Upgrade],
    ) -> Attempt<DependencySet> {
        for is_security in [false, true] {
            let is_due = |it: &&Upgrade| {
                it.is_security() == is_security && it.is_in(&set) && it.is_due_in(&set)
            };
            let due = Vec::from_iter(upgrades.iter().filter(is_due));
            if due.is_empty() {
                continue;
            }
            let (before, not_after) = (set.clone(), (!is_security).then(|| cutoff(self.now)));
            let edits = Vec::from_iter(due.iter().flat_map(|it| it.edits(&before)));
            set = match edit(project, &before, &edits, not_after).await? {
                Ok(after) => after,
                refused => return Ok(refused),
            };
            let mut objections = self.objections(&before, &set, upgrades).await;
            for _ in 0..MAX_HOLD_BACKS {
                let back = Vec::from_iter(objections.iter().filter_map(|it| {
                    let Arrival { name, to: from, .. } = it.arrival.clone();
                    Some(DependencyEdit::Move { name, from, to: it.instead.clone()? })
                }));
                if back.is_empty() {
                    break;
                }
                let Ok(after) = edit(project, &set, &back, not_after).await? else { break };
                objections = self.objections(&before, &after, upgrades).await;
                set = after;
            }
            // What could not be held back is part of the fix.
            objections.retain(|it| !is_security || it.why != TOO_YOUNG);
            if let Some(Objection { arrival, why, .. }) = objections.first() {
                return Ok(Err(format!("it brings {} {}, and {why}", arrival.name, arrival.to)));
            }
            if let Some(missing) = due.iter().find(|it| it.is_due_in(&set)) {
                return Ok(Err(format!(
                    "another package keeps {} from {}",
                    missing.name, missing.to
                )));
            }
        }
        Ok(Ok(set))
    }

    async fn objections(
        &self,
        before: &DependencySet,
        after: &DependencySet,
        upgrades: &[Upgrade],
    ) -> Vec<Objection> {
        let (ecosystem, arrivals) = (after.ecosystem(), arrivals(before, after));
        let names = Vec::from_iter(arrivals.iter().map(|it| it.name.clone()));
        let releases = self.registry.releases_of(after, &names).await;
        // These resolve for every supported Python, and give a newer one its own version.
        let is_universal = matches!(
            after.manager,
            PackageManager::Uv | PackageManager::Poetry | PackageManager::Pdm
        );
        let languages = (!is_universal).then_some(self.inventory.languages);
        let may_break = upgrades.iter().any(|it| it.is_breaking);
        let mut found = Vec::new();
        for arrival in arrivals {
            let all =
                releases.get(&arrival.name).and_then(|it| it.as_deref().ok()).unwrap_or_default();
            let list = ReleaseList { set: after, all, languages, now: self.now };
            let is_version = |version: &str| {
                ecosystem.compare(version, &arrival.to).is_some_and(|it| it.is_eq())
            };
            let asked = upgrades.iter().find(|it| it.name == arrival.name && is_version(&it.to));
            let from = arrival.from.as_deref();
            let is_direct = after.locked.iter().any(|it| it.name == arrival.name && it.is_direct);
            let is_held = from.is_some() && self.held.contains(&arrival.name);
            let breaks = is_direct
                && !may_break
                && from.is_some_and(|it| !is_compatible(ecosystem, it, &arrival.to));
            let must_stay = is_held || breaks;
            let why = match all.iter().find(|it| is_version(&it.version)) {
                // A Go module's commit has a version, but is no release.
                None if hedgerow_formats::pattern!(r"\d{14}-[0-9a-f]{12}")
                    .is_match(&arrival.to) =>
                {
                    None
                }
                None => Some("its registry does not list that".to_owned()),
                Some(release) if asked.is_some_and(Upgrade::is_security) => list.defect(release),
                Some(release) if asked.is_some() => list.objection(release),
                Some(_) if from.is_some_and(|from| is_older(ecosystem, &arrival.to, from)) => {
                    Some("that is older than what is locked".to_owned())
                }
                Some(_)
                    if ecosystem.is_prerelease(&arrival.to)
                        && !from.is_some_and(|it| ecosystem.is_prerelease(it)) =>
                {
                    Some("that is a pre-release".to_owned())
                }
                Some(_) if is_held => Some("that package has to stay as it is".to_owned()),
                Some(_) if breaks => Some("that is a breaking upgrade".to_owned()),
                Some(release) => list.objection(release),
            };
            let Some(why) = why else { continue };
            let earlier = all.iter().rev().find(|it| {
                is_older(ecosystem, &it.version, &arrival.to)
                    && is_compatible(ecosystem, &it.version, &arrival.to)
                    && !ecosystem.is_prerelease(&it.version)
                    && from.is_none_or(|from| is_older(ecosystem, from, &it.version))
                    && list.objection(it).is_none()
            });
            let earlier = earlier.filter(|_| !must_stay).map(|it| it.version.clone());
            let instead = earlier.or(arrival.from.clone()).filter(|_| asked.is_none());
            found.push(Objection { arrival, why, instead });
        }
        found
    }
}

async fn edit(
    project: &Project,
    set: &DependencySet,
    edits: &[DependencyEdit],
    not_after: Option<Timestamp>,
) -> Attempt<DependencySet> {
    Ok(match apply(project, set, edits, not_after).await {
        Ok(applied) => {
            let mut after = applied.set;
            after.least_language.clone_from(&set.least_language);
            Ok(after)
        }
        Err(
            DependencyError::Unresolved(failure)
            | DependencyError::Project(ProjectError::Command(failure)),
        ) => Err(failure.summary()),
        Err(DependencyError::Project(error)) => return Err(error.into()),
        Err(error) => Err(error.to_string()),
    })
}

async fn reread(project: &Project, known: &DependencySet) -> Result<DependencySet> {
    let dir = project.dir().to_owned();
    let read = tokio::task::spawn_blocking(move || dependencies_of_checkout(&dir)).await;
    let found = read.map_err(JobExit::crash)?.sets.into_iter().find(|it| it.id() == known.id());
    let mut set = found.unwrap_or_else(|| known.clone());
    set.least_language.clone_from(&known.least_language);
    Ok(set)
}

async fn masked(context: &RepoContext, why: &str) -> Result<String> {
    let masked = context.repository_redactor().await?.mask(why).into_owned();
    Ok(one_line(&masked, 400).trim_end_matches('.').to_owned())
}

fn arrivals(before: &DependencySet, after: &DependencySet) -> Vec<Arrival> {
    let (ecosystem, mut found) = (after.ecosystem(), Vec::new());
    let known = BTreeSet::from_iter(before.locked.iter().map(|it| (&it.name, &it.version)));
    let is_new = |it: &&hedgerow_packages::LockedPackage| !known.contains(&(&it.name, &it.version));
    for name in BTreeSet::from_iter(after.locked.iter().filter(is_new).map(|it| &it.name)) {
        let (old, new) = (locked_versions(before, name), locked_versions(after, name));
        let gone = Vec::from_iter(old.iter().filter(|it| !new.contains(it)));
        for to in new.iter().filter(|it| !old.contains(it)) {
            let from = gone.iter().rfind(|it| is_older(ecosystem, it, to)).or(gone.first());
            found.push(Arrival {
                name: name.clone(),
                from: from.map(|it| (*it).clone()),
                to: to.clone(),
            });
        }
    }
    found
}
