//! The organisations that are followed, for `repo list`, `doctor` and the dashboard.

use std::collections::BTreeMap;

use anyhow::Result;
use hedgerow_domain::{LeftOutReason, RepoFilter, RepoId, Stream};
use hedgerow_store::Store;
use serde::Serialize;

use crate::next_steps::quoted;

/// An organisation, as of its latest listing.
#[derive(Serialize)]
pub struct OrganisationView {
    pub organisation: RepoId,
    pub filter: RepoFilter,
    /// How many of its repositories are maintained.
    pub maintained: usize,
    pub left_out: Vec<LeftOutRepo>,
    /// Why it is not being listed, if that is so.
    pub trouble: Option<String>,
}

/// A repository of an organisation that is not maintained.
#[derive(Serialize)]
pub struct LeftOutRepo {
    pub address: RepoId,
    pub reason: LeftOutReason,
}

impl LeftOutRepo {
    pub fn list(reasons: &BTreeMap<RepoId, LeftOutReason>) -> Vec<Self> {
        reasons.iter().map(|(address, &reason)| Self { address: address.clone(), reason }).collect()
    }
}

impl OrganisationView {
    /// Such as "12 maintained, 2 left out (archived: 1, empty: 1)".
    pub fn summary(&self) -> String {
        let mut counts = BTreeMap::<_, usize>::new();
        self.left_out.iter().for_each(|repo| *counts.entry(repo.reason).or_default() += 1);
        let counts = Vec::from_iter(counts.iter().map(|(why, count)| format!("{why}: {count}")));
        let mut text = format!("{} maintained", self.maintained);
        if !counts.is_empty() {
            text += &format!(", {} left out ({})", self.left_out.len(), counts.join(", "));
        }
        match filter_options(&self.filter) {
            options if options.is_empty() => text,
            options => format!("{text}, with {options}"),
        }
    }
}

pub async fn followed(store: &Store) -> Result<Vec<OrganisationView>> {
    let organisations = store.organisations().await?;
    if organisations.is_empty() {
        return Ok(Vec::new());
    }
    let (repos, imported) = (store.repos().await?, store.held_imports().await?);
    let views = organisations.into_iter().map(|it| {
        let unreleased = imported.contains(&Stream::Organisation(it.id.clone())).then(|| {
            format!(
                "Imported, and waiting for `hedgerow release --repo {}`.",
                quoted(it.id.as_str())
            )
        });
        let maintained = repos.iter().filter(|repo| repo.tended && it.id.covers(repo.address()));
        OrganisationView {
            maintained: maintained.count(),
            left_out: LeftOutRepo::list(&it.left_out),
            trouble: unreleased.or(it.trouble.map(|trouble| trouble.reason)),
            organisation: it.id,
            filter: it.filter,
        }
    });
    Ok(views.collect())
}

/// The options of `repo add` that give this filter.
pub fn filter_options(filter: &RepoFilter) -> String {
    let lists = [
        ("--include", &filter.include),
        ("--exclude", &filter.exclude),
        ("--topic", &filter.topics),
        ("--exclude-topic", &filter.exclude_topics),
    ];
    let options = lists.into_iter().flat_map(|(option, values)| {
        values.iter().map(move |value| format!("{option} {}", quoted(value)))
    });
    Vec::from_iter(options.chain(filter.forks.then(|| "--forks".to_owned()))).join(" ")
}

/// Such as "1 repository" or "2 repositories".
pub fn repositories(count: usize) -> String {
    format!("{count} {}", if count == 1 { "repository" } else { "repositories" })
}
