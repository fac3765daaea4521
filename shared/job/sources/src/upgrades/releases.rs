//! Which of a package's releases may be proposed.

use hedgerow_packages::{DependencySet, PackageRelease};
use jiff::{SignedDuration, Timestamp};

use super::language::TestedLanguages;
use super::upgrade::is_older;

/// Most broken and malicious releases are withdrawn sooner than this.
const LEAST_AGE: SignedDuration = SignedDuration::from_hours(7 * 24);
pub(super) const TOO_YOUNG: &str = "it is less than a week old";

/// The time after which a release is too young.
pub(super) fn cutoff(now: Timestamp) -> Timestamp {
    now.checked_sub(LEAST_AGE).unwrap_or(now)
}

/// One package's releases, as one set sees them.
#[derive(Clone, Copy)]
pub(super) struct ReleaseList<'a> {
    pub set: &'a DependencySet,
    /// Oldest first.
    pub all: &'a [PackageRelease],
    /// `None` where the resolver locks a version for each version of the language.
    pub languages: Option<TestedLanguages>,
    pub now: Timestamp,
}

impl<'a> ReleaseList<'a> {
    /// The releases after `version`, oldest first, without yanked ones and pre-releases.
    pub(super) fn after(&self, version: &str) -> Vec<&'a PackageRelease> {
        let ecosystem = self.set.ecosystem();
        let is_later = |it: &&PackageRelease| {
            is_older(ecosystem, version, &it.version)
                && !it.is_yanked
                && !ecosystem.is_prerelease(&it.version)
        };
        self.all.iter().filter(is_later).collect()
    }

    /// Why not even a security fix may move to this release, as a clause.
    pub(super) fn defect(&self, release: &PackageRelease) -> Option<String> {
        match release.is_yanked {
            true => Some("it was withdrawn".to_owned()),
            false => self.languages?.objection(self.set, release),
        }
    }

    /// Why an ordinary upgrade may not move to this release, as a clause.
    pub(super) fn objection(&self, release: &PackageRelease) -> Option<String> {
        let is_old = |it: &PackageRelease| it.published.is_some_and(|at| at <= cutoff(self.now));
        self.defect(release).or_else(|| match release.published {
            Some(_) => (!is_old(release)).then(|| TOO_YOUNG.to_owned()),
            None if self.after(&release.version).into_iter().any(is_old) => None,
            None => Some("its registry does not say how old it is".to_owned()),
        })
    }
}
