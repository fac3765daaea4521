//! Finds the breaking upgrades that may only work together. Cargo builds two versions of a crate side
//! by side, so it accepts `digest` 0.11 beside a `hmac` whose types come from `digest` 0.10.

use std::collections::{BTreeMap, BTreeSet};

use hedgerow_packages::{PackageEcosystem, PackageRelease};

use super::upgrade::Upgrade;
use super::upgrader::Upgrader;

const CARGO: PackageEcosystem = PackageEcosystem::Cargo;

/// A crate's name, and the upper ends of its old and its new series.
type SeriesChange = (String, Option<String>, Option<String>);

impl Upgrader {
    /// The new version of each of `others` that changes the series of a crate as `upgrade` does, or
    /// as another of them does.
    pub(super) async fn related(
        &self,
        upgrade: &Upgrade,
        others: &[Upgrade],
    ) -> BTreeMap<String, String> {
        let (mut related, sets) = (BTreeMap::new(), self.inventory.sets_of(upgrade));
        let Some(set) = sets.first().filter(|it| it.ecosystem() == CARGO) else { return related };
        let (mut shared, mut rest) = (BTreeSet::new(), Vec::new());
        for other in others.iter().filter(|it| it.is_in(set)) {
            let releases = self.registry.releases(set, &other.name).await.unwrap_or_default();
            let changes = series_changes(other, &releases);
            if other == upgrade {
                shared = changes;
            } else if other.name != upgrade.name {
                rest.push((other, changes));
            }
        }
        while let Some(at) = rest.iter().position(|(_, changes)| !changes.is_disjoint(&shared)) {
            let (other, changes) = rest.swap_remove(at);
            related.insert(other.name.clone(), other.to.clone());
            shared.extend(changes);
        }
        related
    }
}

/// For the crate itself, and for those that it is built with.
fn series_changes(upgrade: &Upgrade, releases: &[PackageRelease]) -> BTreeSet<SeriesChange> {
    let series = |version: &String| {
        let needs = releases.iter().filter(|it| it.version == *version).flat_map(|it| &it.needs);
        let all = needs.cloned().chain([(upgrade.name.clone(), version.clone())]);
        BTreeMap::from_iter(all.map(|(name, range)| (name, CARGO.bounds(&range).upper)))
    };
    let mut new = series(&upgrade.to);
    let changes = series(&upgrade.from).into_iter().filter_map(|(name, old)| {
        let new = new.remove(&name).filter(|it| *it != old)?;
        Some((name, old, new))
    });
    changes.collect()
}
