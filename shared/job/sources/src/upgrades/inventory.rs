//! Reads what one commit depends on, and what its files say about upgrading that.

use std::collections::BTreeMap;

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::CommitId;
use hedgerow_packages::{DependencySet, RepoDependencies, UnreadableFile, read_dependencies};
use hedgerow_plan::RepoFiles;

use super::bots::UpgradeBots;
use super::hooks::{HOOKS_FILE, HookConfig};
use super::language::TestedLanguages;
use super::upgrade::{Upgrade, locked_versions};

#[derive(Default)]
pub(super) struct Inventory {
    pub sets: Vec<DependencySet>,
    pub unreadable: Vec<UnreadableFile>,
    pub hooks: HookConfig,
    pub bots: UpgradeBots,
    pub languages: TestedLanguages,
    /// The text of each manifest, for its comments.
    pub manifests: BTreeMap<String, String>,
}

impl Inventory {
    pub(super) async fn at(context: &RepoContext, commit: &CommitId) -> Result<Self> {
        context.with_files(commit, Self::read).await
    }

    pub(super) fn read(files: &dyn RepoFiles) -> Self {
        let RepoDependencies { mut sets, unreadable } = read_dependencies(files);
        let languages = TestedLanguages::read(files);
        sets.iter_mut().for_each(|set| languages.complete(set));
        let paths = sets.iter().flat_map(|set| &set.manifests);
        let manifests = paths.filter_map(|it| Some((it.clone(), files.read(it)?))).collect();
        let hooks = HookConfig::parse(&files.read(HOOKS_FILE).unwrap_or_default());
        let bots = UpgradeBots::read(files, hooks.has_ci());
        Self { sets, unreadable, hooks, bots, languages, manifests }
    }

    pub(super) fn sets_of<'a>(&'a self, upgrade: &Upgrade) -> Vec<&'a DependencySet> {
        self.sets.iter().filter(|set| upgrade.is_in(set)).collect()
    }

    /// Whether only a range decides the package's version, so that the checks may get a later one.
    pub(super) fn is_unlocked(&self, upgrade: &Upgrade) -> bool {
        let sets = self.sets_of(upgrade);
        !sets.is_empty() && sets.iter().all(|set| locked_versions(set, &upgrade.name).is_empty())
    }

    /// Whether any part of the upgrade is still to be made.
    pub(super) fn lacks(&self, upgrade: &Upgrade) -> bool {
        upgrade.hook.as_ref().is_some_and(|hook| self.hooks.lacks(hook))
            || self.sets_of(upgrade).into_iter().any(|set| upgrade.is_due_in(set))
    }
}
