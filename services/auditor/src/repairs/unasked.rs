//! Files a repair for an upgrade bot's pull request that fails where the default branch does not.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{CommitId, EndReason, Phase, RepoId, Task};
use hedgerow_forge::{ForgeItem, ProposedBranch};
use hedgerow_formats::pattern;
use hedgerow_runtime::ClaimedJob;
use hedgerow_settings::{ApprovalMode, DetectorName, ModelRole};
use hedgerow_store::TaskLookup;

use super::filing::{self, CiFailures, RepairRequest, is_upgrade_bot};
use super::is_under_way;
use crate::deferred_error::DeferredError;
use crate::task_index::TaskIndex;

/// Of the bots' most recently updated pull requests.
const MAX_WATCHED: usize = 30;
/// How many commits that were seen before have their CI read again in one poll. They take turns.
const MAX_READ_AGAIN: usize = 2;
const MAX_UNDER_WAY: usize = 2;
/// For one pull request, which a bot may update for months.
const MAX_ATTEMPTS: usize = 3;

/// The bots' commits that this process has seen, with the time at which their CI was last read.
/// `None` for one that will never need a repair.
pub(crate) type SeenPulls = Mutex<HashMap<RepoId, HashMap<CommitId, Option<Instant>>>>;

/// Makes the next poll read the CI of every commit that may yet need a repair.
pub(crate) fn end_turns(seen: &SeenPulls, repo: &RepoId) {
    if let Some(known) = seen.lock().unwrap_or_else(PoisonError::into_inner).get_mut(repo) {
        known.retain(|_, read_at| read_at.is_none());
    }
}

/// It is work that nobody asked for, so it is off wherever an audit's upgrades could not start.
pub(super) fn is_on(context: &RepoContext) -> bool {
    let settings = &context.settings;
    settings.has_engine(ModelRole::Gardener)
        && !settings.pull_request.upgrade_bots.is_empty()
        && settings.audit.approval == ApprovalMode::None
        && crate::detection::is_on(context, DetectorName::Upgrades)
}

pub(super) async fn consider_all(
    job: &ClaimedJob,
    context: &RepoContext,
    (index, seen): (&mut TaskIndex, &SeenPulls),
    pulls: &[ProposedBranch],
    deferred: &mut DeferredError,
) -> Result<()> {
    let by_bots = pulls.iter().filter(|pull| filing::is_named_as_bot(context, pull));
    let (names, subjects): (Vec<_>, Vec<_>) =
        by_bots.map(|pull| (filing::name(pull), subject(&pull.branch))).unzip();
    index.include(TaskLookup::NamedLike(&names)).await?;
    index.include(TaskLookup::RepairsOfBranchesLike(&subjects)).await?;
    let lock = || seen.lock().unwrap_or_else(PoisonError::into_inner);
    let mut known = lock().get(&context.repo).cloned().unwrap_or_default();
    known.retain(|commit, _| pulls.iter().any(|pull| pull.commit == *commit));
    let mut due = Vec::from_iter(pulls.iter().filter(|pull| is_candidate(context, index, pull)));
    due.sort_by_key(|pull| std::cmp::Reverse(pull.updated_at));
    due.truncate(MAX_WATCHED);
    due.retain(|pull| known.get(&pull.commit) != Some(&None));
    due.sort_by_key(|pull| known.get(&pull.commit).copied());
    due.truncate(
        due.iter().filter(|pull| !known.contains_key(&pull.commit)).count() + MAX_READ_AGAIN,
    );
    for pull in due {
        let under_way = index.tasks.iter().filter(|it| it.is_unasked_repair() && is_under_way(it));
        if under_way.count() >= MAX_UNDER_WAY {
            break;
        }
        let outcome = consider(job, context, index, pull).await;
        let is_settled = matches!(outcome, Ok(true));
        known.insert(pull.commit.clone(), (!is_settled).then(Instant::now));
        deferred.defer(&format!("pull request {}", pull.number), outcome.map(drop))?;
    }
    lock().insert(context.repo.clone(), known);
    Ok(())
}

/// What can be told without asking the forge.
fn is_candidate(context: &RepoContext, index: &TaskIndex, pull: &ProposedBranch) -> bool {
    let repairs = index.tasks.iter().filter_map(|task| Some((task, task.repair()?)));
    let earlier = Vec::from_iter(repairs.clone().filter(|(_, it)| it.number == pull.number));
    let may_try_again = earlier.last().is_none_or(|(task, repair)| {
        let is_news = match task.phase {
            Phase::Ended { ending: EndReason::Obsolete, .. } => true,
            Phase::Ended { ending: EndReason::NothingToDo, .. } => {
                task.title() != filing::title(context, pull)
            }
            _ => false,
        };
        is_news && repair.commit != pull.commit && earlier.len() < MAX_ATTEMPTS
    });
    let mut alike =
        repairs.filter(|(_, it)| it.is_upgrade && subject(&it.branch) == subject(&pull.branch));
    let last_verdict = alike.rfind(|(task, _)| {
        is_turned_down(task) || matches!(task.phase, Phase::Merged | Phase::Done)
    });
    filing::is_named_as_bot(context, pull)
        && !pull.is_fork
        && !pull.is_draft
        && pull.base == context.refs.default_branch
        && context.refs.branches.get(&pull.branch) == Some(&pull.commit)
        && !index.unreadable.iter().any(|name| name.starts_with(&filing::name(pull)))
        && may_try_again
        && !last_verdict.is_some_and(|(task, _)| is_turned_down(task))
}

fn is_turned_down(task: &Task) -> bool {
    task.is_closed() || matches!(task.phase, Phase::Ended { ending: EndReason::Cancelled, .. })
}

/// A bot's branch without the version or hash at its end, so the same for each next version.
fn subject(branch: &str) -> String {
    let version =
        pattern!(r"-(?:v?\d+(?:\.[\w.+-]+)?|[0-9a-f]{10}|(?:gte?|lte?|eq|tw|approx-eq)-.*)$");
    version.replace(branch, "").into_owned()
}

/// Whether this commit need not be looked at again.
async fn consider(
    job: &ClaimedJob,
    context: &RepoContext,
    index: &mut TaskIndex,
    pull: &ProposedBranch,
) -> Result<bool> {
    let failures = CiFailures::on(job, context, &pull.commit).await?;
    if failures.own.is_empty() {
        return Ok(false);
    }
    if !is_only_the_bots(context, pull).await? || !is_upgrade_bot(context, pull).await? {
        return Ok(true);
    }
    // The bot resolves a conflict by making its commit again.
    if !context.mirror.conflicts(&pull.commit, &context.refs.tip).await?.is_empty() {
        return Ok(false);
    }
    let Some(discussion) = context.forge.issue_discussion(ForgeItem::Pull(pull.number)).await?
    else {
        return Ok(false);
    };
    let commit = pull.commit.clone();
    let request =
        RepairRequest { pull, commit, start: None, failures, comments: &discussion.comments };
    filing::file(job, context, index, request).await.map(|()| true)
}

/// False if a person is already at work on the branch, or if it changes files that hedgerow may not,
/// as an upgrade of a CI action does.
async fn is_only_the_bots(context: &RepoContext, pull: &ProposedBranch) -> Result<bool> {
    let (mirror, base) = (&context.mirror, context.base_of(&pull.commit).await?);
    let commits = mirror.commits_between(&context.refs.tip, &pull.commit, &[]).await?;
    let mut authors = Vec::new();
    for commit in commits.iter().filter(|commit| commit.parents.len() == 1).take(MAX_WATCHED) {
        authors.extend(mirror.recent_commits(&commit.id, 1).await?.into_iter().map(|it| it.author));
    }
    let changed = mirror
        .changed_paths(&mirror.tree_of(&base).await?, &mirror.tree_of(&pull.commit).await?)
        .await?;
    Ok(authors.iter().all(|author| *author == authors[0] || author.ends_with("[bot]"))
        && !changed.is_empty()
        && !changed.iter().any(|path| context.settings.is_protected(path)))
}

#[cfg(test)]
mod tests {
    use super::subject;

    #[test]
    fn a_branch_has_the_same_subject_for_each_version() {
        for (one, other, is_same) in [
            ("dependabot/pip/attrs-25.1.0", "dependabot/pip/attrs-26.0.0rc1", true),
            ("dependabot/cargo/dev-3f9a8b7c6d", "dependabot/cargo/dev-aa11bb22cc", true),
            ("dependabot/pip/x-gte-1.0-and-lt-3", "dependabot/pip/x-gte-1.0-and-lt-4", true),
            ("renovate/rand-0.x", "renovate/rand-1.x", true),
            ("renovate/sha2-0.x", "renovate/sha3-0.x", false),
            ("dependabot/pip/pytest-9.0", "dependabot/pip/pytest-cov-9.0", false),
        ] {
            assert_eq!(subject(one) == subject(other), is_same, "{one} {other}");
        }
    }
}
