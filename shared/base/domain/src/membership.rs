//! What a repository's stream records about its place on the forge, and who added or removed it.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Repo, RepoEvent, RepoId};

/// Where a repository is now, and why it is maintained or not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RepoMembership {
    /// The forge's own id, which a rename or a transfer does not change.
    pub forge_id: Option<u64>,
    /// Its address, if that is not its id in the log.
    pub moved_to: Option<RepoId>,
    /// The organisation that added it, and may remove it. `None` if a person added it by name.
    pub added_by: Option<RepoId>,
    /// Whether `repo add` named it. A `run` adds a repository too, but asks for no more than itself.
    pub is_kept: bool,
    pub removed_for: Option<LeftOutReason>,
    pub pending_removal: Option<PendingRemoval>,
}

/// Why a repository is not maintained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeftOutReason {
    /// A person removed it. No listing adds it again.
    RemovedByHand,
    /// The organisation's filter rules out its name.
    Name,
    /// The organisation's filter rules out its topics.
    Topic,
    /// It is archived.
    Archived,
    /// It is a fork.
    Fork,
    /// The credentials cannot push to it, or it takes no pull requests.
    ReadOnly,
    /// It has no commits.
    Empty,
    /// It was deleted, or the credentials no longer reach it.
    Missing,
    /// It belongs to another owner now.
    Transferred,
    /// Another repository has its address now.
    Replaced,
    /// The log has the same repository under another address.
    Duplicate,
    /// A person removed the organisation that added it.
    OrganisationRemoved,
}

/// A removal that waits, because its cause may be a passing fault of the forge or the credentials.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingRemoval {
    /// What the listing showed.
    pub reason: LeftOutReason,
    /// The first listing after this time removes the repository, if it still shows that.
    pub due: Timestamp,
}

/// A command that an organisation's listing, or a person, sends to a `repo:` stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MembershipCommand {
    Locate {
        forge_id: u64,
        address: RepoId,
    },
    /// The organisation adds the repository, unless a person added or removed it.
    Include {
        by: RepoId,
    },
    /// Removes a repository that an organisation added. One that a person added is removed only if
    /// work on it would go to the wrong repository, or be done twice.
    Drop(LeftOutReason),
    ScheduleRemoval(PendingRemoval),
    CancelRemoval,
    /// `repo add` named it, so no organisation removes it, and every `run --watch` maintains it.
    Keep,
}

impl fmt::Display for LeftOutReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::RemovedByHand => "removed by hand",
            Self::Name => "filtered out by name",
            Self::Topic => "filtered out by topic",
            Self::Archived => "archived",
            Self::Fork => "a fork",
            Self::ReadOnly => "not writable",
            Self::Empty => "empty",
            Self::Missing => "no longer listed",
            Self::Transferred => "transferred to another owner",
            Self::Replaced => "replaced by another repository",
            Self::Duplicate => "maintained under another address",
            Self::OrganisationRemoved => "removed with its organisation",
        })
    }
}

impl Repo {
    /// Where the repository is now. Its `id` stays the address at which it was first added, so
    /// that its tasks, pull requests and lessons stay its own.
    pub fn address(&self) -> &RepoId {
        self.membership.moved_to.as_ref().unwrap_or(&self.id)
    }

    pub fn was_removed_by_hand(&self) -> bool {
        self.membership.removed_for == Some(LeftOutReason::RemovedByHand)
    }

    /// Whether it is maintained because `organisation` added it.
    pub fn is_member_of(&self, organisation: &RepoId) -> bool {
        self.tended && self.membership.added_by.as_ref() == Some(organisation)
    }

    /// The event that `command` causes, if any.
    pub fn decide_membership(&self, command: MembershipCommand) -> Option<RepoEvent> {
        use LeftOutReason::{Duplicate, Replaced};
        let RepoMembership { forge_id: known_id, added_by, pending_removal, .. } = &self.membership;
        let is_member = self.tended && added_by.is_some();
        Some(match command {
            MembershipCommand::Locate { forge_id, address }
                if *known_id != Some(forge_id) || *self.address() != address =>
            {
                RepoEvent::Located { forge_id, address }
            }
            MembershipCommand::Include { by }
                if (!self.tended && !self.was_removed_by_hand())
                    || (is_member && !self.is_member_of(&by)) =>
            {
                RepoEvent::Added { by: Some(by), kept: false }
            }
            MembershipCommand::Drop(reason)
                if is_member || (self.tended && matches!(reason, Replaced | Duplicate)) =>
            {
                RepoEvent::Removed { reason: Some(reason) }
            }
            MembershipCommand::ScheduleRemoval(removal)
                if is_member && pending_removal.is_none() =>
            {
                RepoEvent::RemovalScheduled { removal }
            }
            MembershipCommand::CancelRemoval if pending_removal.is_some() => {
                RepoEvent::RemovalCancelled
            }
            MembershipCommand::Keep if !self.membership.is_kept => {
                RepoEvent::Added { by: None, kept: true }
            }
            _ => return None,
        })
    }
}

impl RepoMembership {
    pub(crate) fn record_addition(&mut self, by: Option<RepoId>, is_kept: bool) {
        self.is_kept = is_kept;
        (self.added_by, self.removed_for, self.pending_removal) = (by, None, None);
    }

    pub(crate) fn record_removal(&mut self, reason: Option<LeftOutReason>) {
        self.removed_for = reason.or(Some(LeftOutReason::RemovedByHand));
        (self.added_by, self.pending_removal, self.is_kept) = (None, None, false);
    }
}
