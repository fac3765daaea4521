//! Chooses the version that each package of a set would move to. It runs nothing.

use std::collections::BTreeSet;

use hedgerow_packages::{
    DeclaredDependency, DependencyRole, DependencySet, PackageAdvisory, PackageEcosystem,
    PackageRelease,
};

use super::holds::reason_to_hold;
use super::inventory::Inventory;
use super::releases::ReleaseList;
use super::upgrade::{Upgrade, is_compatible, is_forked, is_older, locked_versions};
use crate::Discovery;

/// The registries' packages that the set's manifests ask for.
pub(super) fn direct_names(set: &DependencySet) -> BTreeSet<String> {
    let is_used = |declared: &&DeclaredDependency| match declared.role {
        DependencyRole::Peer => false,
        DependencyRole::Constraint => declared.pin(set.ecosystem()).is_some(),
        // No check shows which version of a build backend built the project.
        DependencyRole::Build => set.ecosystem() != PackageEcosystem::Python,
        _ => true,
    };
    let declared = set.declared.iter().filter(|it| it.source.is_registry()).filter(is_used);
    let is_indirect = |name: &str| {
        let mut locked = set.locked.iter().filter(|it| it.name == name).peekable();
        set.ecosystem() == PackageEcosystem::Go
            && locked.peek().is_some()
            && locked.all(|it| !it.is_direct)
    };
    declared.map(|it| it.name.clone()).filter(|name| !is_indirect(name)).collect()
}

/// One package of one set.
pub(super) struct PackageChoice<'a> {
    pub inventory: &'a Inventory,
    pub name: &'a str,
    pub releases: ReleaseList<'a>,
}

impl PackageChoice<'_> {
    /// At most one compatible upgrade and one breaking one.
    pub(super) fn ordinary(&self, discovery: &mut Discovery) -> Vec<Upgrade> {
        let (set, ecosystem) = (self.releases.set, self.releases.set.ecosystem());
        let Some(from) = self.current() else { return Vec::new() };
        let is_locked = !locked_versions(set, self.name).is_empty();
        let mut later = self.releases.after(&from);
        // Without a lock file, whatever the manifest allows is in use already.
        later.retain(|it| is_locked || !self.excluding(&from, &it.version).is_empty());
        let objection = |release: &PackageRelease| {
            self.hold(&from, &release.version).or_else(|| self.releases.objection(release))
        };
        if let Some(newest) = later.last()
            && let Some(why) = objection(newest)
        {
            discovery.leave(format!("{} {}", self.name, newest.version), why);
        }
        let newest = |compatible: bool| {
            later.iter().rev().find(|it| {
                is_compatible(ecosystem, &from, &it.version) == compatible
                    && objection(it).is_none()
            })
        };
        let found = [newest(true), newest(false).filter(|_| !is_forked(set, self.name))];
        found.into_iter().flatten().map(|it| self.upgrade(&from, &it.version)).collect()
    }

    /// The upgrade that fixes the advisories, which are all about the locked version `from`.
    pub(super) fn security_fix(
        &self,
        from: &str,
        advisories: &[&PackageAdvisory],
    ) -> Result<Upgrade, String> {
        let ecosystem = self.releases.set.ecosystem();
        let mut usable = self.releases.after(from);
        usable.retain(|it| self.releases.defect(it).is_none());
        let fixes = |release: &PackageRelease, advisory: &PackageAdvisory| {
            advisory.fixed.as_ref().is_some_and(|it| !is_older(ecosystem, &release.version, it))
        };
        let count =
            |release: &PackageRelease| advisories.iter().filter(|it| fixes(release, it)).count();
        usable.retain(|it| count(it) > 0);
        let first = usable.first().ok_or("no release that this project can use fixes it")?;
        let held = self.hold(from, &first.version);
        usable.retain(|it| self.hold(from, &it.version).is_none());
        // A fix that breaks nothing comes first, even if a later task has to fix the rest.
        if usable.iter().any(|it| is_compatible(ecosystem, from, &it.version)) {
            usable.retain(|it| is_compatible(ecosystem, from, &it.version));
        }
        let most = usable.iter().map(|it| count(it)).max();
        usable.retain(|it| Some(count(it)) == most);
        let least = usable.first().ok_or_else(|| held.unwrap_or_default())?;
        // Another package's range may allow no more than the fix, and a library should ask for no more.
        let may_go_on = !self.declarations(from).is_empty() && !self.is_lower_bound();
        let newest = usable.iter().rfind(|it| {
            may_go_on
                && is_compatible(ecosystem, &least.version, &it.version)
                && self.releases.objection(it).is_none()
        });
        let to = newest.unwrap_or(least);
        let fixed = advisories.iter().filter(|it| fixes(to, it)).map(|it| it.id.clone());
        let advisories = BTreeSet::from_iter(fixed).into_iter().collect();
        Ok(Upgrade { advisories, ..self.upgrade(from, &to.version) })
    }

    /// Whether the version in use is also the least that the project's users may have.
    pub(super) fn is_lower_bound(&self) -> bool {
        self.releases.set.ecosystem() == PackageEcosystem::Go && self.releases.set.is_library
    }

    /// The newest locked version that a manifest asks for, or else the least that one allows.
    fn current(&self) -> Option<String> {
        let (set, ecosystem) = (self.releases.set, self.releases.set.ecosystem());
        let locked = locked_versions(set, self.name);
        if !locked.is_empty() {
            return locked.into_iter().rfind(|it| !self.declarations(it).is_empty());
        }
        let lower =
            set.declarations(self.name).find_map(|it| ecosystem.bounds(&it.requirement).lower)?;
        // A bound such as `1.2` may be no version at all.
        let is_allowed = |it: &&PackageRelease| {
            let mut declarations = set.declarations(self.name);
            !ecosystem.is_prerelease(&it.version)
                && declarations.all(|d| ecosystem.allows(&d.requirement, &it.version) == Some(true))
        };
        self.releases.all.iter().rfind(is_allowed).map(|it| it.version.clone()).or(Some(lower))
    }

    /// The declarations that `version` is there to satisfy.
    fn declarations(&self, version: &str) -> Vec<&DeclaredDependency> {
        let (set, ecosystem) = (self.releases.set, self.releases.set.ecosystem());
        let allows =
            |it: &&DeclaredDependency| ecosystem.allows(&it.requirement, version) != Some(false);
        set.declarations(self.name).filter(allows).collect()
    }

    fn excluding(&self, from: &str, to: &str) -> Vec<&DeclaredDependency> {
        let (mut all, ecosystem) = (self.declarations(from), self.releases.set.ecosystem());
        all.retain(|it| {
            it.pin(ecosystem).is_some() || ecosystem.allows(&it.requirement, to) != Some(true)
        });
        all
    }

    /// Why the manifests may not be changed to allow `to`, as a clause.
    fn hold(&self, from: &str, to: &str) -> Option<String> {
        let (set, ecosystem) = (self.releases.set, self.releases.set.ecosystem());
        if self.inventory.bots.ignores(ecosystem, self.name) {
            return Some("the repository's upgrade bot is told to ignore it".to_owned());
        }
        let excluding = self.excluding(from, to);
        let held = excluding.iter().find_map(|declared| {
            let manifest = self.inventory.manifests.get(&declared.file).map_or("", String::as_str);
            reason_to_hold(ecosystem, declared, manifest)
        });
        let has_variants = set.declarations(self.name).count() > self.declarations(from).len()
            || excluding
                .iter()
                .any(|it| it.marker.as_ref().is_some_and(|it| it.contains("python")));
        held.or_else(|| {
            (has_variants && !excluding.is_empty())
                .then(|| "the project asks for other versions of it in other cases".to_owned())
        })
    }

    fn upgrade(&self, from: &str, to: &str) -> Upgrade {
        let (set, declarations) = (self.releases.set, self.declarations(from));
        let edited = self.excluding(from, to).first().map(|it| (it.file.clone(), it.line));
        Upgrade {
            name: self.name.to_owned(),
            from: from.to_owned(),
            to: to.to_owned(),
            sets: vec![set.id().to_owned()],
            is_breaking: !is_compatible(set.ecosystem(), from, to),
            is_development: !declarations.is_empty()
                && declarations.iter().all(|it| it.role == DependencyRole::Development),
            place: edited.unwrap_or_else(|| (set.id().to_owned(), 1)),
            ..Upgrade::default()
        }
    }
}
