//! Compares a listing with the log, and says what to add, move and remove. It does no I/O.

use std::collections::{BTreeMap, HashMap, HashSet};

use hedgerow_domain::{
    Command, LeftOutReason, MembershipCommand, PendingRemoval, Repo, RepoCommand, RepoId,
};
use hedgerow_forge::ListedRepo;
use jiff::Timestamp;

use super::filter::RepoMatcher;

/// What a listing means for the log.
#[derive(Debug, Default)]
pub struct ListingChanges {
    /// The addresses of the listed repositories that are maintained after these changes.
    pub maintained: Vec<RepoId>,
    pub left_out: BTreeMap<RepoId, LeftOutReason>,
    /// The repositories that these changes remove, by their address.
    pub removed: BTreeMap<RepoId, LeftOutReason>,
    /// Only commands that change something, so that an unchanged listing reads no stream again.
    pub(super) commands: Vec<Command>,
}

/// One organisation's listing, beside what the log knows.
pub(super) struct ListingComparison {
    pub organisation: RepoId,
    /// This organisation, and the others that are followed.
    pub followed: Vec<RepoId>,
    pub matcher: RepoMatcher,
    /// By address.
    pub listed: BTreeMap<RepoId, ListedRepo>,
    /// The log's repositories on the same forge.
    pub known: Vec<Repo>,
    /// The addresses of the repositories that are maintained by a plain git URL.
    pub by_plain_git: HashSet<RepoId>,
    /// For a repository of the log that was looked up: the forge's id, and its present address.
    pub found: HashMap<RepoId, (u64, RepoId)>,
    pub now: Timestamp,
    /// When a removal that is scheduled now is due.
    pub removal_due: Timestamp,
}

/// The id for a repository that is new to the log: its address, unless another one has that id.
pub(super) fn new_id(known: &[Repo], address: &RepoId, forge_id: u64) -> RepoId {
    match known.iter().any(|repo| repo.id == *address) {
        true => RepoId::new(format!("{address}@{forge_id}")),
        false => address.clone(),
    }
}

impl ListingComparison {
    /// The log's repositories that the listing does not explain, and that are worth a request each:
    /// a member that may have moved, or one added by name that may be a newcomer's former name.
    pub fn to_look_up(&self) -> Vec<Repo> {
        let (by_id, unlisted) = self.pair();
        let has_newcomer = self.listed.iter().any(|(address, listed)| {
            !by_id.contains_key(&listed.id) && self.objection(address, listed).is_none()
        });
        let is_worthwhile = |repo: &&Repo| match repo.membership.forge_id {
            None => has_newcomer && (repo.tended || repo.was_removed_by_hand()),
            Some(_) => {
                repo.is_member_of(&self.organisation)
                    && repo.membership.pending_removal.is_none_or(|it| it.due <= self.now)
            }
        };
        unlisted.into_iter().filter(is_worthwhile).cloned().collect()
    }

    pub fn changes(&self) -> ListingChanges {
        let (mut by_id, unlisted) = self.pair();
        let mut changes = ListingChanges::default();
        for (address, listed) in &self.listed {
            let mut same = by_id.remove(&listed.id).unwrap_or_default();
            // The log has several if a person added one again under its new name.
            same.sort_by_key(|repo| {
                let is_in_use = repo.tended || repo.was_removed_by_hand();
                (repo.membership.forge_id.is_some(), is_in_use, repo.address() == address)
            });
            let new = || Repo::new(new_id(&self.known, address, listed.id));
            let repo = same.pop().cloned().unwrap_or_else(new);
            for duplicate in same {
                changes.remove(duplicate, LeftOutReason::Duplicate);
            }
            self.settle_listed(&mut changes, &repo, address, listed);
        }
        unlisted.into_iter().for_each(|repo| self.settle_unlisted(&mut changes, repo));
        changes
    }

    /// The log's repositories by the id under which they are listed, and those that are not listed.
    fn pair(&self) -> (HashMap<u64, Vec<&Repo>>, Vec<&Repo>) {
        let mut by_id: HashMap<_, _> = self.listed.values().map(|it| (it.id, Vec::new())).collect();
        let mut unlisted = Vec::new();
        for repo in &self.known {
            let id = (repo.membership.forge_id)
                .or_else(|| self.listed.get(repo.address()).map(|listed| listed.id))
                .or_else(|| self.found.get(&repo.id).map(|(id, _)| *id));
            id.and_then(|id| by_id.get_mut(&id)).unwrap_or(&mut unlisted).push(repo);
        }
        by_id.retain(|_, same| !same.is_empty());
        (by_id, unlisted)
    }

    fn objection(&self, address: &RepoId, listed: &ListedRepo) -> Option<LeftOutReason> {
        if self.by_plain_git.contains(address) {
            return Some(LeftOutReason::Duplicate);
        }
        self.matcher.objection(self.organisation.name_within(address).unwrap_or_default(), listed)
    }

    fn settle_listed(
        &self,
        changes: &mut ListingChanges,
        repo: &Repo,
        address: &RepoId,
        listed: &ListedRepo,
    ) {
        let objection = match repo.was_removed_by_hand() {
            true => Some(LeftOutReason::RemovedByHand),
            false => self.objection(address, listed),
        };
        if objection.is_none() || self.known.iter().any(|known| known.id == repo.id) {
            let address = address.clone();
            changes.send(repo, MembershipCommand::Locate { forge_id: listed.id, address });
        }
        // A group and its subgroup both list a repository. The one that added it decides.
        let is_ours = |by: &RepoId| *by == self.organisation || !by.covers(address);
        let decides = !repo.tended || repo.membership.added_by.as_ref().is_some_and(is_ours);
        let left_out = match objection {
            _ if !decides => None,
            None => {
                changes.send(repo, MembershipCommand::Include { by: self.organisation.clone() });
                changes.send(repo, MembershipCommand::CancelRemoval);
                None
            }
            Some(reason) if repo.tended && !self.remove_when_sure(changes, repo, reason) => None,
            Some(reason) => Some(reason),
        };
        match left_out {
            Some(reason) => changes.left_out.extend([(address.clone(), reason)]),
            None => changes.maintained.push(address.clone()),
        }
    }

    fn settle_unlisted(&self, changes: &mut ListingChanges, repo: &Repo) {
        if self.listed.contains_key(repo.address()) {
            return changes.remove(repo, LeftOutReason::Replaced);
        }
        if !repo.is_member_of(&self.organisation) {
            return;
        }
        let found = self.found.get(&repo.id);
        let reason = match found.filter(|(id, _)| repo.membership.forge_id == Some(*id)).cloned() {
            Some((forge_id, address)) => {
                let is_followed = self.followed.iter().any(|it| it.covers(&address));
                changes.send(repo, MembershipCommand::Locate { forge_id, address });
                // Its owner's next listing may have it, so work on it need not stop.
                if is_followed { LeftOutReason::Missing } else { LeftOutReason::Transferred }
            }
            None => LeftOutReason::Missing,
        };
        self.remove_when_sure(changes, repo, reason);
    }

    /// Credentials that fail for a while make a repository look deleted, read-only or empty, so
    /// those reasons must last. Returns whether the repository is removed now.
    fn remove_when_sure(
        &self,
        changes: &mut ListingChanges,
        repo: &Repo,
        reason: LeftOutReason,
    ) -> bool {
        use LeftOutReason::{Empty, Missing, ReadOnly};
        let has_lasted = repo.membership.pending_removal.is_some_and(|it| it.due <= self.now);
        let is_sure = has_lasted || !matches!(reason, Missing | ReadOnly | Empty);
        let pending = PendingRemoval { reason, due: self.removal_due };
        match is_sure {
            true => changes.remove(repo, reason),
            false => changes.send(repo, MembershipCommand::ScheduleRemoval(pending)),
        }
        is_sure
    }
}

impl ListingChanges {
    fn send(&mut self, repo: &Repo, command: MembershipCommand) {
        if repo.decide_membership(command.clone()).is_some() {
            self.commands.push(Command::Repo(repo.id.clone(), RepoCommand::Membership(command)));
        }
    }

    fn remove(&mut self, repo: &Repo, reason: LeftOutReason) {
        self.removed.extend(repo.tended.then(|| (repo.address().clone(), reason)));
        self.send(repo, MembershipCommand::Drop(reason));
    }
}
