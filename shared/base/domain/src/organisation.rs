//! An organisation's stream: whether hedgerow follows it, and which of its repositories it wants.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Job, JobKind, JobNumber, LeftOutReason, RepoId, Role, SyncError};

/// The state of an `org:` stream. A user's account and a GitLab group count as organisations.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Organisation {
    /// Such as `github:acme/*`.
    pub id: RepoId,
    pub followed: bool,
    pub filter: RepoFilter,
    /// Why the latest listing failed, if it did.
    pub trouble: Option<SyncError>,
    /// The repositories of the latest listing that are not maintained, by their address.
    pub left_out: BTreeMap<RepoId, LeftOutReason>,
    /// A new filter makes a new job, so that a listing which began with the old one is refused.
    job_number: JobNumber,
}

/// Which of an organisation's repositories to maintain.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RepoFilter {
    /// Globs, of which a name must match one. If there are none, every name is included.
    pub include: Vec<String>,
    /// Globs, of which a name must match none.
    pub exclude: Vec<String>,
    /// Topics, of which a repository must have one, if any are given.
    pub topics: Vec<String>,
    /// Topics, of which a repository must have none.
    pub exclude_topics: Vec<String>,
    /// Whether forks are maintained too.
    pub forks: bool,
}

/// A command for an `org:` stream.
#[derive(Clone, Debug)]
pub enum OrganisationCommand {
    Follow(RepoFilter),
    Unfollow,
    /// A listing was read in full, and these repositories of it are not maintained.
    RecordListing(BTreeMap<RepoId, LeftOutReason>),
    RecordSyncError(SyncError),
}

/// An event on an `org:` stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum OrganisationEvent {
    /// A person added the organisation, or changed its filter.
    Followed { filter: RepoFilter },
    /// A person removed the organisation.
    Unfollowed,
    /// A listing had a repository that is not maintained, or the reason for that has changed.
    LeftOut { repo: RepoId, reason: LeftOutReason },
    /// A repository that was left out is now maintained, or is no longer listed.
    NoLongerLeftOut { repo: RepoId },
    /// A listing failed. Listings that fail again for the same reason write no event.
    Troubled { trouble: SyncError },
    /// A listing succeeded after one had failed.
    Recovered,
}

impl RepoId {
    /// Whether this is an organisation's id, and `address` is within that organisation.
    pub fn covers(&self, address: &RepoId) -> bool {
        self.name_within(address).is_some()
    }

    /// What follows this organisation's name in `address`.
    pub fn name_within<'a>(&self, address: &'a RepoId) -> Option<&'a str> {
        address.as_str().strip_prefix(self.as_str().strip_suffix('*')?)
    }
}

impl Organisation {
    pub fn new(id: RepoId) -> Self {
        let (filter, left_out) = Default::default();
        Self { id, followed: false, filter, trouble: None, left_out, job_number: 0 }
    }

    pub(crate) fn job(&self) -> Option<Job> {
        let job = Job { number: self.job_number, kind: JobKind::Sync, role: Role::Auditor };
        self.followed.then_some(job)
    }

    pub(crate) fn decide(&self, command: OrganisationCommand) -> Vec<OrganisationEvent> {
        use OrganisationEvent::*;
        match command {
            OrganisationCommand::Follow(filter) if !self.followed || self.filter != filter => {
                vec![Followed { filter }]
            }
            OrganisationCommand::Unfollow if self.followed => vec![Unfollowed],
            OrganisationCommand::RecordListing(left_out) => {
                let before = self.left_out.keys().filter(|repo| !left_out.contains_key(*repo));
                let mut events: Vec<_> =
                    before.map(|repo| NoLongerLeftOut { repo: repo.clone() }).collect();
                let new = left_out
                    .into_iter()
                    .filter(|(repo, reason)| self.left_out.get(repo) != Some(reason));
                events.extend(new.map(|(repo, reason)| LeftOut { repo, reason }));
                events.extend(self.trouble.is_some().then_some(Recovered));
                events
            }
            OrganisationCommand::RecordSyncError(trouble)
                if self.trouble.as_ref() != Some(&trouble) =>
            {
                vec![Troubled { trouble }]
            }
            _ => vec![],
        }
    }

    pub(crate) fn evolve(&mut self, event: &OrganisationEvent) {
        match event.clone() {
            OrganisationEvent::Followed { filter } => {
                (self.followed, self.filter) = (true, filter);
                self.job_number += 1;
            }
            OrganisationEvent::Unfollowed => {
                *self = Self { job_number: self.job_number, ..Self::new(self.id.clone()) };
            }
            OrganisationEvent::LeftOut { repo, reason } => {
                self.left_out.insert(repo, reason);
            }
            OrganisationEvent::NoLongerLeftOut { repo } => {
                self.left_out.remove(&repo);
            }
            OrganisationEvent::Troubled { trouble } => self.trouble = Some(trouble),
            OrganisationEvent::Recovered => self.trouble = None,
        }
    }
}
