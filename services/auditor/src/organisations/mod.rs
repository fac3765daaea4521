//! Follows an organisation: lists its repositories, and adds, moves and removes them in the log.
//! `repo add` does the first listing, and the organisation's job does the rest.

mod changes;
mod filter;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use hedgerow_context::{Result, WorkerContext};
use hedgerow_domain::{
    Command, LeftOutReason, MembershipCommand, OrganisationCommand, Repo, RepoCommand, RepoFilter,
    RepoId, Stream, WaitCause,
};
use hedgerow_forge::{ChangeSignal, Forge, ForgeError, ListedRepo, RepoAddress, hosted_address_of};
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_store::Store;
use jiff::Timestamp;

pub use self::changes::ListingChanges;
use self::changes::{ListingComparison, new_id};
use self::filter::RepoMatcher;
use crate::gate::PollReplies;

/// How long a repository must look deleted or read-only to be removed, in units of `fleet.poll`.
const POLLS_BEFORE_REMOVAL: u32 = 60;
/// A request is decided again whenever one of its streams changes, so a large one might never end.
const REPOS_PER_REQUEST: usize = 50;

pub(crate) async fn sync(job: &ClaimedJob, context: &WorkerContext) -> Result<()> {
    job.set_activity("listing repositories");
    job.store().start_polling(job.repo(), None).await?;
    let filter = job.store().organisation(job.repo()).await?.filter;
    let changes = list_organisation(context, job.store(), job.repo(), &filter).await?;
    for commands in changes.requests(job.repo()) {
        job.execute(commands).await?;
    }
    Ok(())
}

/// Lists the organisation's repositories, and compares them with the log. It writes no event.
pub async fn list_organisation(
    context: &WorkerContext,
    store: &Store,
    organisation: &RepoId,
    filter: &RepoFilter,
) -> Result<ListingChanges> {
    let matcher =
        RepoMatcher::new(filter).map_err(|error| JobExit::wait(WaitCause::Settings, error))?;
    let grace =
        context.operator.settings(&[], None)?.fleet.poll.saturating_mul(POLLS_BEFORE_REMOVAL);
    let owner = RepoAddress::from_canonical(organisation.as_str());
    let forge = context.open_forge(&owner, store)?;
    let replies = Arc::new(PollReplies::new(store, organisation));
    // The other forges charge for a conditional request too, if they charge at all.
    if matches!(forge.change_signal(), ChangeSignal::Fingerprint { .. }) {
        forge.start_poll(replies.clone());
    }
    let listed = forge.list_repos(owner.key().trim_end_matches("/*")).await?;
    let known = repos_on_forge_of(store, organisation).await?;
    if listed.is_empty() && known.iter().any(|repo| repo.is_member_of(organisation)) {
        let reason = format!(
            "The credentials reach no repository of {organisation}, so those that were added stay \
             as they are. Check the credentials, or remove the organisation."
        );
        return Err(JobExit::wait(WaitCause::Settings, reason).into());
    }
    // A repository that is renamed between two pages is listed twice.
    let listed: HashMap<_, _> = listed.into_iter().map(|repo| (repo.id, repo)).collect();
    let listed = listed.into_values().map(|repo| (address_of(organisation, &repo), repo));
    let followed = store.organisations().await?.into_iter().map(|it| it.id);
    let followed = followed.chain([organisation.clone()]).collect();
    let tended = store.repos().await?.into_iter().filter(|repo| repo.tended);
    let hosted = |repo: Repo| {
        hosted_address_of(repo.id.as_str(), forge_of(organisation), &context.environment)
    };
    let by_plain_git = tended.filter_map(hosted).collect();
    let now = store.now().await?;
    let mut comparison = ListingComparison {
        organisation: organisation.clone(),
        followed,
        matcher,
        listed: listed.filter(|(address, _)| organisation.covers(address)).collect(),
        known,
        by_plain_git,
        found: HashMap::new(),
        now,
        removal_due: now.checked_add(grace).unwrap_or(Timestamp::MAX),
    };
    for repo in comparison.to_look_up() {
        if let Some(found) = look_up(&*forge, repo.address()).await? {
            let address = address_of(organisation, &found);
            comparison.found.insert(repo.id, (found.id, address));
        }
    }
    replies.delete_unread().await?;
    Ok(comparison.changes())
}

/// The id under which to add the repository at `address`, and the command to send with it. The log
/// may know it by a former name, if it was renamed after the last listing.
pub async fn identify_repo(
    context: &WorkerContext,
    store: &Store,
    address: &RepoId,
) -> Result<(RepoId, Option<Command>)> {
    let id = store.repo_at(address).await?;
    let hosted = RepoAddress::from_canonical(address.as_str());
    let there = store.repo(&id).await?;
    if matches!(hosted, RepoAddress::Git(_)) || (there.tended && there.address() == address) {
        return Ok((id, None));
    }
    let known = repos_on_forge_of(store, address).await?;
    if known.iter().all(|repo| repo.membership.forge_id.is_none()) {
        return Ok((id, None));
    }
    let forge = context.open_forge(&hosted, store)?;
    let Some(found) = look_up(&*forge, address).await? else { return Ok((id, None)) };
    let (forge_id, address) = (found.id, address_of(address, &found));
    let with_id = |id| known.iter().filter(move |repo| repo.membership.forge_id == id);
    let same = with_id(Some(forge_id)).next().or(with_id(None).find(|repo| repo.id == id));
    let id = same.map_or_else(|| new_id(&known, &address, forge_id), |repo| repo.id.clone());
    let locate = RepoCommand::Membership(MembershipCommand::Locate { forge_id, address });
    Ok((id.clone(), Some(Command::Repo(id, locate))))
}

impl ListingChanges {
    /// The commands that make these changes, in groups of which each is one request.
    pub fn requests(&self, organisation: &RepoId) -> Vec<Vec<Command>> {
        let by_repo: Vec<_> = self.commands.chunk_by(|a, b| a.stream() == b.stream()).collect();
        let record = OrganisationCommand::RecordListing(self.left_out.clone());
        let record = vec![Command::Organisation(organisation.clone(), record)];
        by_repo.chunks(REPOS_PER_REQUEST).map(<[_]>::concat).chain([record]).collect()
    }
}

async fn look_up(forge: &dyn Forge, address: &RepoId) -> Result<Option<ListedRepo>> {
    match forge.find_repo(RepoAddress::from_canonical(address.as_str()).key()).await {
        Err(ForgeError::Denied(_) | ForgeError::Rejected(_)) => Ok(None),
        found => Ok(found?),
    }
}

async fn repos_on_forge_of(store: &Store, address: &RepoId) -> Result<Vec<Repo>> {
    let mut repos = store.repos().await?;
    repos.retain(|repo| forge_of(&repo.id) == forge_of(address));
    // A state that release 0.1 stored does not say whether the repository was ever removed.
    for repo in repos.iter_mut().filter(|it| !it.tended && it.membership.removed_for.is_none()) {
        let history = store.history(&Stream::Repo(repo.id.clone())).await?;
        let was_removed = history.iter().any(|record| record.event_type == "removed");
        repo.membership.removed_for = was_removed.then_some(LeftOutReason::RemovedByHand);
    }
    Ok(repos)
}

fn address_of(on_same_forge: &RepoId, repo: &ListedRepo) -> RepoId {
    RepoId::new(format!("{}:{}", forge_of(on_same_forge), repo.slug))
}

fn forge_of(address: &RepoId) -> &str {
    address.as_str().split_once(':').unwrap_or_default().0
}
