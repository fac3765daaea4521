//! The second half of an audit: tries what the search found, and turns it into tasks. Every result
//! is remembered, so an audit that finds nothing new runs nothing.

use std::time::Duration;

use hedgerow_context::Result;
use hedgerow_packages::PackageEcosystem;
use serde::Serialize;

use super::earlier::{COMES_WITH_ANOTHER, EarlierUpgrades};
use super::hooks::run_hooks;
use super::selection::Selection;
use super::text;
use super::upgrade::{Upgrade, is_older, locked_versions};
use super::upgrader::Upgrader;
use super::usage::{UsageQuestion, imported_names, needs_import, reasons_to_leave};
use crate::{Discovery, DiscoveryRequest, Experimenter, fingerprint};

/// Breaking upgrades would otherwise crowd out all other work. Security fixes do not count.
const MAX_OPEN_BREAKING: usize = 2;
/// A conflict or a failed download can go away while the repository stays as it is.
const REFUSAL_LIFETIME: Duration = Duration::from_hours(7 * 24);

pub(super) struct UpgradeTrials<'t, 'a> {
    pub upgrader: Upgrader,
    pub experimenter: &'t mut Experimenter<'a>,
    pub request: &'t DiscoveryRequest,
    pub earlier: EarlierUpgrades<'t>,
    pub discovery: Discovery,
}

impl UpgradeTrials<'_, '_> {
    /// `hooks` has each hook's choices, the best first.
    pub(super) async fn run(
        mut self,
        packages: Vec<Upgrade>,
        hooks: Vec<Vec<Upgrade>>,
    ) -> Result<Discovery> {
        let mut wanted = merged(packages);
        wanted.retain(|it| self.is_allowed(it));
        let mut choices =
            Vec::from_iter(self.used_by_checks(wanted).await?.into_iter().map(|it| vec![it]));
        for mut hook in hooks {
            hook.retain(|it| self.is_allowed(it));
            choices.push(hook);
        }
        let mut usable = Vec::new();
        for choices in choices {
            for upgrade in choices {
                match self.hook_failure(&upgrade).await? {
                    Some(why) => self.discovery.leave(upgrade.label(), why),
                    None => {
                        usable.push(upgrade);
                        break;
                    }
                }
            }
        }
        let (mut breaking, compatible): (Vec<_>, Vec<_>) =
            usable.into_iter().partition(|it| it.is_breaking);
        let blamed = self.propose_together(compatible).await?;
        // One task for each package: the newest version may well have mended what an earlier one broke.
        breaking.extend(blamed.clone());
        breaking.sort_by_key(|it| (!it.is_security(), it.is_development));
        let mut proposed: Vec<Upgrade> = Vec::new();
        for upgrade in &breaking {
            let is_full = self.earlier.open_breaking() + proposed.len() >= MAX_OPEN_BREAKING
                || self.discovery.tasks.len() >= self.request.room;
            if proposed.iter().any(|it| it.is_same_as(upgrade)) {
                continue;
            } else if !upgrade.is_security() && proposed.iter().any(|it| it.may_bring(upgrade)) {
                self.discovery.leave(upgrade.label(), COMES_WITH_ANOTHER);
            } else if is_full && !upgrade.is_security() {
                self.discovery
                    .leave(upgrade.label(), "it needs a task of its own, and waits for its turn");
            } else if self.is_allowed(upgrade) {
                let was_blamed = blamed.contains(upgrade);
                proposed.extend(self.propose_alone(upgrade, was_blamed, &breaking).await?);
            }
        }
        self.discovery.tasks.sort_by_key(|task| !task.is_urgent);
        Ok(self.discovery)
    }

    fn is_allowed(&mut self, upgrade: &Upgrade) -> bool {
        let Some(why) = self.earlier.reason_to_leave(upgrade) else { return true };
        if self.earlier.is_unwanted(upgrade) {
            self.upgrader.held.insert(upgrade.name.clone());
        }
        self.discovery.leave(upgrade.label(), why);
        false
    }

    /// Keeps the upgrades about which the checks say something. A compatible security fix is worth
    /// having even if they do not, which its evidence then says.
    async fn used_by_checks(&mut self, upgrades: Vec<Upgrade>) -> Result<Vec<Upgrade>> {
        let (mut kept, asked): (Vec<_>, Vec<_>) =
            upgrades.into_iter().partition(|it| it.is_security() && !it.is_breaking);
        if asked.is_empty() {
            return Ok(kept);
        }
        let (memory, key) = (self.experimenter.tree_memory().await?, key("usage", &asked));
        let reasons: Vec<Option<String>> = match memory.get(&key).await? {
            Some(reasons) => reasons,
            None if !self.experimenter.spend() => {
                vec![Some(Experimenter::OUT_OF_TIME.to_owned()); asked.len()]
            }
            None => {
                let reasons = self.ask_usage(&asked, false).await?;
                memory.put(&key, &reasons).await?;
                reasons
            }
        };
        for (upgrade, reason) in asked.into_iter().zip(reasons) {
            match reason {
                None => kept.push(upgrade),
                Some(why) => {
                    self.upgrader.held.extend(upgrade.is_development.then(|| upgrade.name.clone()));
                    self.discovery.leave(upgrade.label(), why);
                }
            }
        }
        Ok(kept)
    }

    /// Looks for the old versions on the default branch, or with `is_made` for the new ones.
    async fn ask_usage(
        &mut self,
        upgrades: &[Upgrade],
        is_made: bool,
    ) -> Result<Vec<Option<String>>> {
        let commit = match is_made {
            false => self.experimenter.base().clone(),
            true => match self.upgrader.commit(self.experimenter, upgrades).await? {
                Ok(made) => made.commit,
                Err(why) => return Ok(vec![Some(why); upgrades.len()]),
            },
        };
        let (mut questions, mut imported) = (Vec::new(), None);
        for upgrade in upgrades {
            for set in self.upgrader.inventory.sets_of(upgrade) {
                let mut versions = locked_versions(set, &upgrade.name);
                if versions.is_empty() {
                    let releases = self
                        .upgrader
                        .registry
                        .releases(set, &upgrade.name)
                        .await
                        .unwrap_or_default();
                    versions.extend(releases.into_iter().map(|it| it.version));
                    versions.retain(|it| is_older(set.ecosystem(), it, &upgrade.to) != is_made);
                }
                if imported.is_none() && needs_import(upgrade, set) {
                    imported = Some(imported_names(self.experimenter).await?);
                }
                let is_imported = imported.iter().flatten().any(|module| {
                    ["", "py", "python-"]
                        .iter()
                        .any(|it| upgrade.name.strip_prefix(it) == Some(module))
                });
                questions.push(UsageQuestion { upgrade, set, versions, is_imported });
            }
        }
        let answers =
            reasons_to_leave(self.experimenter.checker().await?, &commit, &questions).await?;
        let reason = |upgrade: &Upgrade| {
            let own = questions.iter().zip(&answers).filter(|(it, _)| it.upgrade == upgrade);
            own.map(|(_, answer)| answer.clone()).min().flatten()
        };
        Ok(upgrades.iter().map(reason).collect())
    }

    /// Why the upgrade's hook, if it has one, does not pass at its new tag.
    async fn hook_failure(&mut self, upgrade: &Upgrade) -> Result<Option<String>> {
        let Some(hook) = &upgrade.hook else { return Ok(None) };
        let (memory, key) = (self.experimenter.tree_memory().await?, key("hook", hook));
        if let Some((failure, age)) = memory.get_with_age::<Option<String>>(&key).await?
            && (failure.is_none() || age < REFUSAL_LIFETIME)
        {
            return Ok(failure);
        }
        if !self.experimenter.has_time() {
            return Ok(Some(Experimenter::OUT_OF_TIME.to_owned()));
        }
        let alone = [Upgrade { sets: Vec::new(), ..upgrade.clone() }];
        let failure = match self.upgrader.commit(self.experimenter, &alone).await? {
            Ok(made) => run_hooks(self.experimenter.checker().await?, &made.commit, &[&hook.url])
                .await?
                .failure(),
            Err(why) => Some(why),
        };
        memory.put(&key, &failure).await?;
        Ok(failure)
    }

    /// Returns the upgrades that failed the checks, each of which needs a task of its own.
    async fn propose_together(&mut self, upgrades: Vec<Upgrade>) -> Result<Vec<Upgrade>> {
        if upgrades.is_empty() {
            return Ok(Vec::new());
        }
        let Selection { kept, blamed, .. } = self.select(upgrades).await?;
        if !kept.is_empty() {
            self.discovery.tasks.push(text::task_for_all(&self.upgrader.inventory, &kept));
        }
        Ok(blamed
            .into_iter()
            .map(|(upgrade, _)| Upgrade { is_breaking: true, ..upgrade })
            .collect())
    }

    /// Returns the upgrade as its task has it, if it became one. `breaking` includes it.
    async fn propose_alone(
        &mut self,
        upgrade: &Upgrade,
        was_blamed: bool,
        breaking: &[Upgrade],
    ) -> Result<Option<Upgrade>> {
        let Selection { kept, blamed, .. } = self.select(vec![upgrade.clone()]).await?;
        let failure = blamed.into_iter().next().map(|(_, result)| result);
        let why = match &failure {
            None if kept.is_empty() => return Ok(None),
            None if was_blamed => {
                Some("it fails the checks together with the other upgrades".to_owned())
            }
            None if self.has_plain_cap(upgrade) => {
                Some("its cap is not needed, which `workarounds` sees to".to_owned())
            }
            Some(result) if !self.request.has_model => Some(format!(
                "it breaks the checks, and there is no model to repair the code: {}",
                result.failure.as_deref().unwrap_or_default().trim_end_matches('.')
            )),
            _ => None,
        };
        if let Some(why) = why {
            self.discovery.leave(upgrade.label(), why);
            return Ok(None);
        }
        let mut notes = Vec::new();
        if let Some(set) = self.upgrader.inventory.sets_of(upgrade).first() {
            let found = self.upgrader.registry.release_notes(
                set,
                &upgrade.name,
                &upgrade.from,
                &upgrade.to,
            );
            notes = found.await.unwrap_or_default();
        }
        let mut upgrade = upgrade.clone();
        if failure.is_some() {
            upgrade.related = self.upgrader.related(&upgrade, breaking).await;
        }
        let task = text::task_for_one(&self.upgrader.inventory, &upgrade, failure.as_ref(), &notes);
        self.discovery.tasks.push(task);
        Ok(Some(upgrade))
    }

    /// Whether only a `<` in a Python manifest keeps the new version out.
    fn has_plain_cap(&self, upgrade: &Upgrade) -> bool {
        self.upgrader.inventory.sets_of(upgrade).iter().any(|set| {
            set.ecosystem() == PackageEcosystem::Python
                && locked_versions(set, &upgrade.name).is_empty()
                && set.declarations(&upgrade.name).any(|it| it.requirement.contains('<'))
        })
    }

    async fn select(&mut self, upgrades: Vec<Upgrade>) -> Result<Selection> {
        let memory = self.experimenter.tree_memory().await?;
        let key = key("selection", &(&upgrades, &self.upgrader.held));
        let selection = match memory.get_with_age::<Selection>(&key).await? {
            Some((known, age)) if known.refused.is_empty() || age < REFUSAL_LIFETIME => known,
            _ => {
                let mut selection = self.upgrader.select(self.experimenter, upgrades).await?;
                self.require_new_version(&mut selection).await?;
                if selection.untried.is_empty() {
                    memory.put(&key, &selection).await?;
                }
                selection
            }
        };
        for (upgrade, why) in &selection.refused {
            self.discovery.leave(upgrade.label(), why);
        }
        for upgrade in &selection.untried {
            self.discovery.leave(upgrade.label(), Experimenter::OUT_OF_TIME);
        }
        Ok(selection)
    }

    /// With no lock file, a wider range does not mean that the checks got the new version.
    async fn require_new_version(&mut self, selection: &mut Selection) -> Result<()> {
        let [upgrade] = &selection.kept[..] else { return Ok(()) };
        if self.upgrader.inventory.is_unlocked(upgrade)
            && self.ask_usage(&selection.kept, true).await?.iter().any(Option::is_some)
        {
            let why = "the checks still install an older version".to_owned();
            selection.refused.extend(selection.kept.pop().map(|it| (it, why)));
        }
        Ok(())
    }
}

/// Files of requirements that pin one version are installed together, so they move together.
fn merged(upgrades: Vec<Upgrade>) -> Vec<Upgrade> {
    let is_pins = |it: &Upgrade| it.sets.iter().all(|id| !hedgerow_plan::is_lock_file(id.as_ref()));
    let mut merged: Vec<Upgrade> = Vec::new();
    for upgrade in upgrades {
        let is_same = |it: &&mut Upgrade| {
            (&it.name, &it.from, &it.to) == (&upgrade.name, &upgrade.from, &upgrade.to)
                && is_pins(it)
                && is_pins(&upgrade)
        };
        match merged.iter_mut().find(is_same) {
            Some(same) => same.sets.extend(upgrade.sets),
            None => merged.push(upgrade),
        }
    }
    merged
}

fn key(question: &str, about: &impl Serialize) -> String {
    format!(
        "upgrades {question} {}",
        fingerprint(&[&serde_json::to_string(about).unwrap_or_default()])
    )
}
