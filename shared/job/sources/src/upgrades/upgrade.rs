//! One dependency's move to a newer version: how it is stored, and what it edits.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use hedgerow_detectors::Finding;
use hedgerow_packages::{
    DeclaredDependency, DependencyEdit, DependencyRole, DependencySet, PackageEcosystem,
};
use hedgerow_settings::DetectorName;
use serde::{Deserialize, Serialize};

use super::hooks::HookUpgrade;
use crate::fingerprint;

pub(super) const COMPATIBLE: &str = "compatible-upgrade";
pub(super) const BREAKING: &str = "breaking-upgrade";
pub(super) const SECURITY: &str = "security-upgrade";

/// A package, a pre-commit hook, or a package together with the hook that mirrors it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Upgrade {
    pub name: String,
    /// Where nothing is locked, the least version that the manifest allows.
    pub from: String,
    pub to: String,
    /// The ids of the dependency sets in which it moves. Empty for a hook alone.
    pub sets: Vec<String>,
    pub hook: Option<HookUpgrade>,
    /// Whether it gets a task of its own, because of its version or because it failed the checks.
    pub is_breaking: bool,
    pub is_development: bool,
    /// The ids of the known vulnerabilities that it fixes.
    pub advisories: Vec<String>,
    /// The file and line that name it.
    pub place: (String, u32),
    /// The packages that its repair may have to upgrade too, with their new versions.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub related: BTreeMap<String, String>,
}

impl Upgrade {
    pub(super) fn all_of(findings: &[Finding]) -> Vec<Self> {
        findings.iter().filter_map(Finding::data_as).collect()
    }

    pub(super) fn finding(&self) -> Finding {
        let (rule, version) = match (self.is_security(), self.is_breaking) {
            (true, _) => (SECURITY, self.advisories.join(" ")),
            (_, true) => (BREAKING, self.to.clone()),
            _ => (COMPATIBLE, self.to.clone()),
        };
        let id = fingerprint(&[rule, &self.name, &self.sets.join(" "), &version]);
        let message = format!("{} {} can be upgraded to {}", self.name, self.from, self.to);
        let place = (self.place.0.as_str(), self.place.1);
        Finding::new(DetectorName::Upgrades.as_str(), rule, place, message, id).with_data(self)
    }

    pub(super) fn is_security(&self) -> bool {
        !self.advisories.is_empty()
    }

    /// The name and the new version, as plain text.
    pub(super) fn label(&self) -> String {
        format!("{} {}", self.name, self.to)
    }

    /// Whether both are about one dependency, whatever their versions.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        let is_same_hook =
            self.hook.as_ref().zip(other.hook.as_ref()).is_some_and(|(a, b)| a.url == b.url);
        is_same_hook
            || self.name == other.name && self.sets.iter().any(|it| other.sets.contains(it))
    }

    /// Whether the repair of this upgrade may make `other` too.
    pub(super) fn may_bring(&self, other: &Self) -> bool {
        other.is_breaking && self.sets == other.sets && self.related.contains_key(&other.name)
    }

    pub(super) fn is_in(&self, set: &DependencySet) -> bool {
        self.sets.iter().any(|id| id == set.id())
    }

    /// Whether the set still has the dependency, at an older version than this one's.
    pub(super) fn is_due_in(&self, set: &DependencySet) -> bool {
        let ecosystem = set.ecosystem();
        let locked = locked_versions(set, &self.name);
        if locked.is_empty() {
            return !self.excluding(set).is_empty();
        }
        let (old, new): (Vec<_>, Vec<_>) =
            locked.into_iter().partition(|it| is_older(ecosystem, it, &self.to));
        // Another package may keep the old version in the lock file, or have brought in a new one.
        match is_compatible(ecosystem, &self.from, &self.to) {
            true => {
                old.iter().any(|it| is_compatible(ecosystem, it, &self.to))
                    && !new.iter().any(|it| is_compatible(ecosystem, &self.to, it))
            }
            false => new.is_empty() || !self.excluding(set).is_empty(),
        }
    }

    /// The edits that make the move in a set where it is due.
    pub(super) fn edits(&self, set: &DependencySet) -> Vec<DependencyEdit> {
        let (ecosystem, name) = (set.ecosystem(), self.name.clone());
        if is_forked(set, &name) {
            return vec![DependencyEdit::Newest { name }];
        }
        let mut edits = Vec::new();
        let is_raised = |it: &&DeclaredDependency| {
            it.pin(ecosystem).is_none() && !ecosystem.is_compatible(&self.from, &self.to)
        };
        for declared in self.excluding(set).into_iter().filter(is_raised) {
            let keep_lower = set.is_library && declared.role != DependencyRole::Development;
            let raised = ecosystem.requirement_for(&declared.requirement, &self.to, keep_lower);
            edits.extend(raised.map(|requirement| DependencyEdit::Require {
                name: name.clone(),
                file: Some(declared.file.clone()),
                line: Some(declared.line),
                requirement,
            }));
        }
        let to = self.to.clone();
        edits.extend(self.old_version_in(set).map(|from| DependencyEdit::Move { name, from, to }));
        edits
    }

    /// The locked version that it replaces. Another upgrade may have moved that since.
    pub(super) fn old_version_in(&self, set: &DependencySet) -> Option<String> {
        let (ecosystem, mut older) = (set.ecosystem(), locked_versions(set, &self.name));
        older.retain(|it| is_older(ecosystem, it, &self.to));
        let same_series = older.iter().rfind(|it| is_compatible(ecosystem, &self.from, it));
        same_series.or(older.last()).cloned()
    }

    /// The declarations of the old version that do not allow the new one.
    fn excluding<'a>(&'a self, set: &'a DependencySet) -> Vec<&'a DeclaredDependency> {
        let ecosystem = set.ecosystem();
        let excludes = |declared: &&DeclaredDependency| {
            let lower = ecosystem.bounds(&declared.requirement).lower;
            ecosystem.allows(&declared.requirement, &self.to) == Some(false)
                && lower.is_none_or(|lower| is_older(ecosystem, &lower, &self.to))
        };
        set.declarations(&self.name).filter(excludes).collect()
    }
}

/// The versions of a registry's package that the set locks or pins, oldest first.
pub(super) fn locked_versions(set: &DependencySet, name: &str) -> Vec<String> {
    let locked = set.locked.iter().filter(|it| it.name == name && it.source.is_registry());
    let mut versions = Vec::from_iter(locked.map(|it| it.version.clone()));
    versions.sort_by(|a, b| set.ecosystem().compare(a, b).unwrap_or(Ordering::Equal));
    versions.dedup();
    versions
}

/// Whether a Python lock file has a version of the package for each of several environments. Only
/// the resolver can say how far each may move.
pub(super) fn is_forked(set: &DependencySet, name: &str) -> bool {
    set.ecosystem() == PackageEcosystem::Python && locked_versions(set, name).len() > 1
}

pub(super) fn is_older(ecosystem: PackageEcosystem, version: &str, than: &str) -> bool {
    ecosystem.compare(version, than) == Some(Ordering::Less)
}

/// A version that starts with a year, as `certifi`'s do, does not announce a break with the next.
pub(super) fn is_compatible(ecosystem: PackageEcosystem, from: &str, to: &str) -> bool {
    let is_dated = |version: &str| hedgerow_formats::pattern!(r"^20\d\d(\.|$)").is_match(version);
    ecosystem.is_compatible(from, to) || is_dated(from) && is_dated(to)
}
