//! The first half of an audit, which runs nothing of the repository's: asks the registries, OSV and
//! the hooks' repositories what is newer.

use std::collections::{BTreeMap, BTreeSet};

use hedgerow_context::{Result, record_hosts};
use hedgerow_domain::plural;
use hedgerow_packages::{DependencySet, OsvClient, PackageAdvisory};

use super::candidates::{PackageChoice, direct_names};
use super::hooks::{HOOKS_FILE, HookPin, HookTag, HookUpgrade, newer_tags, tag_numbers};
use super::releases::{ReleaseList, TOO_YOUNG, cutoff};
use super::upgrade::{Upgrade, is_forked, locked_versions};
use super::upgrader::Upgrader;
use crate::{Discovery, Experimenter};

impl Upgrader {
    /// Each package's upgrades, in one set each. Security fixes come first.
    pub(super) async fn newer_packages(
        &self,
        experimenter: &Experimenter<'_>,
        discovery: &mut Discovery,
    ) -> Vec<Upgrade> {
        let url = experimenter.context.worker_context.environment.osv_url.clone();
        let report = OsvClient::new(url).advisories(&self.registry, &self.inventory.sets).await;
        if let Some(problem) = &report.problem {
            discovery.leave("known vulnerabilities", problem.trim_end_matches('.'));
        }
        let mut found = Vec::new();
        for set in &self.inventory.sets {
            found.extend(self.newer_in(set, &report.found, discovery).await);
        }
        found.sort_by_key(|it| (!it.is_security(), it.is_development));
        found
    }

    async fn newer_in(
        &self,
        set: &DependencySet,
        advisories: &[PackageAdvisory],
        discovery: &mut Discovery,
    ) -> Vec<Upgrade> {
        let mut vulnerable = BTreeMap::<_, Vec<_>>::new();
        for advisory in advisories.iter().filter(|it| it.ecosystem == set.ecosystem()) {
            if locked_versions(set, &advisory.name).contains(&advisory.version) {
                vulnerable.entry((&advisory.name, &advisory.version)).or_default().push(advisory);
            }
        }
        let mut direct = direct_names(set);
        if let Some(bot) = self.inventory.bots.for_set(set).filter(|_| !direct.is_empty()) {
            discovery
                .leave(format!("the dependencies in {}", set.id()), format!("{bot} upgrades them"));
            // A bot leaves the packages that no manifest names as they are.
            vulnerable.retain(|(name, _), _| !direct.contains(*name));
            direct.clear();
        }
        // With no lock file and no upper bound, the newest version is in use already.
        direct.retain(|name| {
            let mut bounds =
                set.declarations(name).map(|it| set.ecosystem().bounds(&it.requirement));
            !locked_versions(set, name).is_empty() || bounds.any(|it| it.upper.is_some())
        });
        let names = direct.iter().chain(vulnerable.keys().map(|it| it.0)).cloned();
        let releases =
            self.registry.releases_of(set, &Vec::from_iter(BTreeSet::from_iter(names))).await;
        let (mut found, mut errors) = (Vec::new(), Vec::new());
        for (name, all) in &releases {
            let Ok(all) = all.as_deref().map_err(|error| errors.push(error.to_string())) else {
                continue;
            };
            let languages = (!is_forked(set, name)).then_some(self.inventory.languages);
            let releases = ReleaseList { set, all, languages, now: self.now };
            let choice = PackageChoice { inventory: &self.inventory, name, releases };
            let mut fixes = Vec::new();
            for ((_, version), advisories) in vulnerable.iter().filter(|((it, _), _)| *it == name) {
                match choice.security_fix(version, advisories) {
                    Ok(fix) => fixes.push(fix),
                    Err(why) => {
                        discovery.leave(format!("{} in {name} {version}", advisories[0].id), why)
                    }
                }
            }
            let mut ordinary =
                if direct.contains(name) { choice.ordinary(discovery) } else { Vec::new() };
            ordinary.retain(|it| fixes.iter().all(|fix| fix.is_breaking != it.is_breaking));
            if choice.is_lower_bound() {
                for upgrade in ordinary.drain(..) {
                    discovery.leave(
                        upgrade.label(),
                        "it would raise a library's lower bound with no need",
                    );
                }
            }
            found.extend(fixes.into_iter().chain(ordinary));
        }
        if let Some(error) = errors.first() {
            let what = format!("{} in {}", plural(errors.len(), "package"), set.id());
            discovery.leave(what, error.trim_end_matches('.'));
        }
        found
    }

    /// Adds its hook to each upgrade of a tool that a hook mirrors, and drops the upgrade if the hook
    /// cannot follow. Returns the other hooks' upgrades: for each hook, the choices in order.
    pub(super) async fn newer_hooks(
        &self,
        experimenter: &Experimenter<'_>,
        packages: &mut Vec<Upgrade>,
        discovery: &mut Discovery,
    ) -> Result<Vec<Vec<Upgrade>>> {
        let (hooks, bot) = (&self.inventory.hooks, self.inventory.bots.for_hooks());
        if let Some(bot) = bot.filter(|_| !hooks.pins.is_empty()) {
            discovery.leave(format!("the pins in {HOOKS_FILE}"), format!("{bot} upgrades them"));
        }
        let slot = match bot.is_none() && !hooks.pins.is_empty() {
            true => Some(experimenter.context.read_only_slot(experimenter.base()).await?),
            false => None,
        };
        let mut found = Vec::new();
        for pin in &hooks.pins {
            let package = pin.package();
            let is_shared = hooks.installs(&package, pin.version());
            let hold = pin.hold.or(is_shared.then_some("another hook pins the same version"));
            let tags = match (&slot, hold) {
                (Some(slot), None) => {
                    slot.require_sandbox()?;
                    newer_tags(&slot.project, &experimenter.memory(), pin).await?
                }
                (_, hold) => Err(hold.unwrap_or_default().to_owned()),
            };
            let mut tags = tags.unwrap_or_else(|why| {
                if bot.is_none() {
                    discovery.leave(pin.name(), why);
                }
                Vec::new()
            });
            let is_locked = |set: &DependencySet| {
                direct_names(set).contains(&package)
                    && locked_versions(set, &package).iter().any(|it| it == pin.version())
            };
            if self.inventory.sets.iter().any(is_locked) {
                packages.retain_mut(|upgrade| {
                    upgrade.name != package
                        || upgrade.from != pin.version()
                        || self.follow(upgrade, pin, &tags, discovery)
                });
                continue;
            }
            if let Some(newest) = tags.last().filter(|it| it.made > cutoff(self.now)) {
                discovery.leave(format!("{} {}", pin.name(), newest.name), TOO_YOUNG);
            }
            tags.retain(|it| it.made <= cutoff(self.now));
            let in_series = tags.iter().rfind(|it| series(&it.name) == series(&pin.tag));
            let mut choices =
                Vec::from_iter(tags.last().into_iter().chain(in_series).map(|tag| Upgrade {
                    name: pin.name().to_owned(),
                    from: pin.tag.clone(),
                    to: tag.name.clone(),
                    hook: Some(hook_upgrade(pin, tag)),
                    is_development: true,
                    place: (HOOKS_FILE.to_owned(), pin.line),
                    ..Upgrade::default()
                }));
            choices.dedup();
            found.push(choices);
        }
        if let Some(slot) = &slot {
            record_hosts(slot.project.egress(), experimenter.progress).await?;
        }
        Ok(found)
    }

    /// Whether the upgrade can go ahead. A security fix does not wait for the hook.
    fn follow(
        &self,
        upgrade: &mut Upgrade,
        pin: &HookPin,
        tags: &[HookTag],
        discovery: &mut Discovery,
    ) -> bool {
        let is_usable = |it: &&HookTag| upgrade.is_security() || it.made <= cutoff(self.now);
        let tag =
            tags.iter().filter(is_usable).find(|it| it.name.trim_start_matches('v') == upgrade.to);
        upgrade.hook = tag.map(|tag| hook_upgrade(pin, tag));
        let goes_ahead = upgrade.hook.is_some() || upgrade.is_security();
        if !goes_ahead {
            discovery.leave(
                upgrade.label(),
                format!("the hook {} has its version, and cannot move with it", pin.name()),
            );
        }
        goes_ahead
    }
}

fn hook_upgrade(pin: &HookPin, tag: &HookTag) -> HookUpgrade {
    HookUpgrade { url: pin.url.clone(), tag: tag.name.clone(), commit: tag.commit.clone() }
}

/// A tag's numbers, up to the first that is not zero.
fn series(tag: &str) -> Vec<u64> {
    let mut numbers = tag_numbers(tag).unwrap_or_default();
    numbers.truncate(numbers.iter().position(|it| *it > 0).map_or(0, |at| at + 1));
    numbers
}
