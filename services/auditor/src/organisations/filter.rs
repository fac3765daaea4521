//! Decides which repositories of a listing are wanted.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use hedgerow_domain::{LeftOutReason, RepoFilter};
use hedgerow_forge::ListedRepo;

/// A [`RepoFilter`] whose globs are compiled.
pub(super) struct RepoMatcher {
    filter: RepoFilter,
    include: GlobSet,
    exclude: GlobSet,
}

impl RepoMatcher {
    pub fn new(filter: &RepoFilter) -> Result<Self, globset::Error> {
        let (include, exclude) = (compile(&filter.include)?, compile(&filter.exclude)?);
        Ok(Self { filter: filter.clone(), include, exclude })
    }

    /// Why the repository is not wanted, if it is not. `name` is its path below the organisation.
    pub fn objection(&self, name: &str, repo: &ListedRepo) -> Option<LeftOutReason> {
        let RepoFilter { topics, exclude_topics, forks, .. } = &self.filter;
        let has = |topic: &String| repo.topics.iter().any(|it| it.eq_ignore_ascii_case(topic));
        let objections = [
            (!self.include.is_empty() && !self.include.is_match(name), LeftOutReason::Name),
            (self.exclude.is_match(name), LeftOutReason::Name),
            (!topics.is_empty() && !topics.iter().any(has), LeftOutReason::Topic),
            (exclude_topics.iter().any(has), LeftOutReason::Topic),
            (repo.is_archived, LeftOutReason::Archived),
            (repo.is_fork && !forks, LeftOutReason::Fork),
            (!repo.is_writable, LeftOutReason::ReadOnly),
            (repo.is_empty, LeftOutReason::Empty),
        ];
        objections.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
    }
}

fn compile(globs: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for glob in globs {
        set.add(GlobBuilder::new(glob).case_insensitive(true).build()?);
    }
    set.build()
}
