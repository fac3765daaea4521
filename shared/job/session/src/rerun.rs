//! Rebuilds a recorded conversation's workspace, and replays its turns there. A rerun has no job,
//! so it cannot call a model or write to the event log, and it never pushes.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use hedgerow_agent::{
    DependencyAction, DependencyCall, Exchange, Recording, RerunHooks, RerunOutcome, Rules, Tools,
};
use hedgerow_context::{
    BuildSlot, CheckPurpose, Checker, CheckoutSpec, ProgressSink, RepoContext, Result, SharedFolder,
};
use hedgerow_domain::{AgentRole, BlobId, BranchHead, CommitId, ConversationStart, RepoId};
use hedgerow_forge::RepoAddress;
use hedgerow_git::{CommitIdentity, Tree};
use hedgerow_project::is_build_product;
use hedgerow_runtime::JobExit;
use tokio::sync::Mutex;

use crate::DependencyTool;
use crate::conversation_start::FEEDBACK_FILE;
use crate::role_tools::{protected_paths, tools_in_checkout, vetter};

/// Repeats what the gardener does to the workspace after each of the agent's answers.
struct GardenerRerunHooks<'a> {
    context: &'a RepoContext,
    checker: Mutex<Checker<'a>>,
    start: CommitId,
    /// The workspace's tree after setup.
    after_setup: Tree,
}

/// Makes the copy for a reviewer's commands, if it ran any.
struct ReviewerRerunHooks<'a> {
    context: &'a RepoContext,
    base: &'a CommitId,
    head: &'a CommitId,
    copy: Mutex<Option<Checker<'a>>>,
}

/// Replays a recorded conversation. `repo` is the task's repository, of which `context` may be a
/// clone. Commands write only to `scratch`. If the conversation led to the commit `outcome`, this
/// also returns the files that differ from that commit.
pub async fn rerun(
    context: &mut RepoContext,
    (repo, scratch): (&RepoId, SharedFolder),
    recorded: &ConversationStart,
    exchanges: &[Exchange],
    outcome: Option<&BranchHead>,
) -> Result<(RerunOutcome, Vec<PathBuf>)> {
    let start = patched(context, &recorded.base, recorded.patch.as_ref()).await?;
    let (address, tip) =
        (RepoAddress::from_canonical(repo.as_str()), patched(context, &recorded.tip, None).await?);
    let allows_editing_ci = context.settings.protected.allows_editing_ci;
    context.settings =
        RepoContext::settings_at(&context.worker_context.operator, &address, &context.mirror, &tip)
            .await?;
    context.settings.protected.allows_editing_ci = allows_editing_ci;
    context.settings.action_review.enabled = recorded.action_review;
    // An export can name any commit as the default branch's, so verify it before giving secrets.
    if !context.mirror.is_ancestor(&tip, &context.refs.tip).await? {
        context.settings.sandbox.setup_secrets.clear();
    }
    // Recorded commands may come from someone else's export, so they share no build cache.
    (context.builds, context.refs.tip) = (scratch, tip);

    let vetter = |root: &Path| {
        vetter(&context.settings, Rules::new(root, protected_paths(context)), None, String::new())
    };
    let recording = Recording { exchanges, is_complete: outcome.is_some() };
    let base = patched(context, &recorded.base, None).await?;
    if recorded.speaker != AgentRole::Gardener {
        let slot = context.read_only_slot(&start).await?;
        let (tools, vetter) = (Tools::reviewing(slot.project.dir()), vetter(slot.project.dir()));
        let tools = tools.with_redactor(context.store.redactor().clone());
        let hooks =
            ReviewerRerunHooks { context, base: &base, head: &start, copy: Mutex::default() };
        return Ok((hedgerow_agent::rerun(recording, tools, vetter, &hooks).await, Vec::new()));
    }
    let (checker, tools) = checkout(context, &base, &start).await?;
    let vetter = vetter(checker.slot.project.dir());
    let (after_setup, checker) = (snapshot(&checker.slot).await?, Mutex::new(checker));
    let hooks = GardenerRerunHooks { context, checker, start: start.clone(), after_setup };
    let tools = tools.with_redactor(context.store.redactor().clone());
    let rerun = hedgerow_agent::rerun(recording, tools, vetter, &hooks).await;
    let files = match outcome.filter(|_| rerun.difference.is_none()) {
        Some(head) => hooks.differing_files(&start, head).await?,
        None => Vec::new(),
    };
    Ok((rerun, files))
}

async fn checkout<'a>(
    context: &'a RepoContext,
    base: &CommitId,
    commit: &CommitId,
) -> Result<(Checker<'a>, Tools)> {
    let (planned, purpose) = (context.plan().await?, CheckPurpose::HandWrittenTask);
    let mut checker = context.checker_for(planned, base, purpose, ProgressSink::NONE).await?;
    let tools = tools_in_checkout(&mut checker, commit).await?;
    Ok((checker, tools))
}

async fn patched(
    context: &RepoContext,
    base: &CommitId,
    patch: Option<&BlobId>,
) -> Result<CommitId> {
    let commit = base.clone();
    if !context.mirror.has_commit(&commit).await? {
        let reason = format!("no branch or tag of {} has the commit {base}", context.repo);
        return Err(JobExit::escalate(reason).into());
    }
    let Some(patch) = patch else { return Ok(commit) };
    match *patch == BlobId::of(b"") {
        true => Ok(commit),
        false => Ok(context.apply_patch(&commit, patch).await?.commit),
    }
}

async fn snapshot(slot: &BuildSlot<'_>) -> Result<Tree> {
    Ok(slot.workspace.snapshot(|path| !is_build_product(path) && !slot.is_from_setup(path)).await?)
}

impl GardenerRerunHooks<'_> {
    /// Makes a `dependency` call's change if there is one, and otherwise tidies the work.
    async fn prepare_again(&self, dependency: Option<DependencyTool>) -> Result<()> {
        let (mirror, checker) = (&self.context.mirror, &mut *self.checker.lock().await);
        let commit = async |tree: &Tree| {
            mirror
                .commit(tree, std::slice::from_ref(&self.start), "Work", &CommitIdentity::default())
                .await
        };
        let mut tree = snapshot(&checker.slot).await?;
        let edited = mirror.changed_paths(&self.after_setup, &tree).await?;
        let mut uncommitted = checker.slot.untracked(&commit(&tree).await?).await?.paths;
        uncommitted.retain(|path| !checker.slot.is_from_setup(path));
        checker.slot.set_aside(uncommitted.clone()).await?;
        if let Some(tool) = dependency {
            let changed = tool.change(&mut checker.slot, &commit(&tree).await?).await?;
            tree = changed.map_or(tree, |it| it.tree);
        } else {
            tree = checker.update_locks(&commit(&tree).await?, &edited).await?.unwrap_or(tree);
            tree = checker.format(&commit(&tree).await?, &edited).await?.unwrap_or(tree);
        }
        checker
            .open(&CheckoutSpec { head: self.start.clone(), content: commit(&tree).await? })
            .await?;
        checker.slot.restore_set_aside(uncommitted).await?;
        checker.slot.start_services().await.map(drop)
    }

    /// Compares only the files that either run changed, because setup's output is in no commit.
    async fn differing_files(
        &self,
        start: &CommitId,
        outcome: &BranchHead,
    ) -> Result<Vec<PathBuf>> {
        let (mirror, now) =
            (&self.context.mirror, snapshot(&self.checker.lock().await.slot).await?);
        let then = patched(self.context, &outcome.base, Some(&outcome.patch)).await?;
        let (start, then) = (mirror.tree_of(start).await?, mirror.tree_of(&then).await?);
        let mut changed = mirror.changed_paths(&start, &then).await?;
        changed.extend(mirror.changed_paths(&self.after_setup, &now).await?);
        let mut differing = mirror.changed_paths(&then, &now).await?;
        differing.retain(|path| changed.contains(path) && path != Path::new(FEEDBACK_FILE));
        Ok(differing)
    }
}

#[async_trait]
impl RerunHooks for GardenerRerunHooks<'_> {
    async fn after_answer(&self) {
        if let Err(error) = self.prepare_again(None).await {
            tracing::warn!("cannot set up and format the workspace. {error}");
        }
    }

    async fn change_dependency(&self, call: DependencyCall) {
        if call.action == DependencyAction::Versions {
            return;
        }
        let tool = DependencyTool::new(&self.checker.lock().await.slot, call).await;
        if let Ok(tool) = tool
            && let Err(error) = self.prepare_again(Some(tool)).await
        {
            tracing::warn!("cannot change the dependency. {error}");
        }
    }
}

#[async_trait]
impl RerunHooks for ReviewerRerunHooks<'_> {
    async fn copy(&self) -> Option<Tools> {
        let made = checkout(self.context, self.base, self.head).await;
        let warn = |error: &_| tracing::warn!("cannot make a copy for the commands. {error}");
        let (checker, tools) = made.inspect_err(warn).ok()?;
        *self.copy.lock().await = Some(checker);
        Some(tools)
    }
}
