//! The gardener's part of a checkpoint: its edits, and what else any gardener needs to go on from
//! them after a crash, a wait, a limit or a person's reply.

use std::collections::BTreeSet;
use std::path::PathBuf;

use async_trait::async_trait;
use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{AgentRole, BlobId, CommitId, JobNumber, Task};
use hedgerow_formats::done_path;
use hedgerow_git::{GitError, Tree};
use hedgerow_project::name_list;
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_session::{AgentSession, SavedSession, SavedWork, WorkSaver};
use serde::{Deserialize, Serialize};

use crate::description::ChangeDescription;
use crate::feedback::{self, HistoryTold};
use crate::new_workflows;
use crate::starting_point::StartingPoint;
use crate::working_change::WorkingChange;

const NO_REPLY: &str = "A maintainer asked you to go on, and added nothing. Look again, since the \
                        repository may have changed, and use your own judgement.";
const RESTARTED: &str =
    "The work was stopped, and now goes on. Any limit that you were warned of has been reset.";
const NEWER_BASE: &str = "The workspace now also has the default branch's newer commits.";
const EDITS_LOST: &str = "The work was interrupted, and your latest edits could not be kept. See \
                          what `git status` shows, and make them again.";
const SECRET_LOST: &str = "The work was interrupted. Your edits were kept, except for a value that \
                           looks like a secret, which is now a placeholder. If you copied it from \
                           the task or another file, it is put back when you finish. Otherwise \
                           write a value there again.";
const MAX_FILES_NAMED: usize = 10;

/// An agent's work in one job.
pub(crate) struct AgentWork<'a> {
    pub working: WorkingChange<'a>,
    pub description: ChangeDescription,
    /// Whether the latest checkpoint read the workspace.
    pub has_kept_edits: bool,
    /// The tree that was last stored, and its patch.
    stored: Option<(Tree, BlobId)>,
}

#[derive(Serialize, Deserialize)]
struct WorkDetails {
    tip: CommitId,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    authored: Vec<String>,
    #[serde(default, rename = "left_out", skip_serializing_if = "Vec::is_empty")]
    excluded: Vec<String>,
    /// The excluded files that the agent has been told about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    reported: Vec<String>,
    /// `None` in a checkpoint from release 0.1, as is `job`.
    #[serde(default)]
    told: Option<HistoryTold>,
    #[serde(default)]
    job: Option<JobNumber>,
    #[serde(default)]
    is_merge: bool,
    #[serde(default)]
    description: ChangeDescription,
}

/// Earlier work that still fits the repository.
pub(crate) struct Checkpoint {
    details: WorkDetails,
    start: StartingPoint,
    /// `None` if nothing had been edited.
    edits: Option<Tree>,
    /// What to tell the agent if some of its edits are missing.
    loss: Option<&'static str>,
    is_same_job: bool,
}

impl<'a> AgentWork<'a> {
    pub(crate) fn new(working: WorkingChange<'a>) -> Self {
        Self {
            working,
            description: ChangeDescription::default(),
            has_kept_edits: false,
            stored: None,
        }
    }
}

#[async_trait]
impl WorkSaver for AgentWork<'_> {
    async fn save(
        &mut self,
        written: BTreeSet<PathBuf>,
        may_have_changed: bool,
    ) -> Result<SavedWork> {
        let working = &mut self.working;
        working.authored.extend(written);
        if may_have_changed {
            working.keep_edits().await?;
        }
        self.has_kept_edits = may_have_changed;
        let WorkingChange { context, start, work, excluded, .. } = &*working;
        if *work == start.tree {
            self.stored = None;
        } else if self.stored.as_ref().is_none_or(|(tree, _)| tree != work) {
            self.stored = Some((work.clone(), context.put_patch(&start.parents[0], work).await?));
        }
        let (task, text) = (working.job.task()?, |it: &PathBuf| it.to_string_lossy().into_owned());
        let details = WorkDetails {
            tip: start.tip.clone(),
            authored: working.authored.iter().map(text).collect(),
            excluded: excluded.paths().iter().map(text).collect(),
            reported: excluded.reported.iter().map(text).collect(),
            told: Some(HistoryTold::all_of(&task)),
            job: Some(task.job_number),
            is_merge: start.parents.len() > 1,
            description: self.description.clone(),
        };
        Ok(SavedWork {
            patch: self.stored.as_ref().map(|(_, patch)| patch.clone()),
            details: serde_json::to_value(details).map_err(JobExit::crash)?,
            is_behind: working.oversized.is_some(),
        })
    }
}

impl Checkpoint {
    /// `None` if there is no usable checkpoint. The work is then done again.
    pub(crate) async fn load(
        context: &RepoContext,
        task: &Task,
    ) -> Result<Option<(Self, SavedSession)>> {
        let waited = task.progress.attempt.checkpoint.as_ref();
        let latest = task.work_checkpoint().map(|saved| &saved.id);
        let Some(id) = latest.or(waited).or(task.conversation()) else { return Ok(None) };
        let session = SavedSession::load(&context.store, id, AgentRole::Gardener).await?;
        let Some(session) = session else { return Ok(None) };
        let Ok(details) = WorkDetails::deserialize(&session.work.details) else { return Ok(None) };
        let is_same_job = details.job.map_or(waited.is_some(), |job| job == task.job_number);
        // The patch of a merge has the default branch's changes, and any other patch lacks them.
        if !is_same_job && details.is_merge != task.starts_from_merge() {
            return Ok(None);
        }
        let tip = &context.refs.tip;
        // The forge refused this work's commit for its old workflows, and would refuse it again.
        if new_workflows::are_missing(context, task, tip).await?
            && !new_workflows::are_missing(context, task, &details.tip).await?
        {
            return Ok(None);
        }
        let is_rewritten = !context.mirror.history_contains(tip, &details.tip).await?;
        // A merge's patch would bring back the changes of the commits that were removed.
        if is_rewritten && (details.is_merge || task.starts_from_merge()) {
            return Ok(None);
        }
        // A reply or a retry may come days later, and may depend on what was merged meanwhile.
        let can_move = !is_same_job && task.parent_commit().is_none();
        let newer = (is_rewritten || can_move).then_some(tip);
        for tip in newer.into_iter().chain((!is_rewritten).then_some(&details.tip)) {
            let start = StartingPoint::of(context, task, tip).await?;
            if details.job.is_some() && details.is_merge != (start.parents.len() > 1) {
                continue;
            }
            let (edits, is_exact) = match &session.work.patch {
                None => (None, true),
                Some(patch) => match edits_in(context, task, &start, patch).await? {
                    Some((edits, is_exact)) => (Some(edits), is_exact),
                    None => continue,
                },
            };
            let loss = session.work.is_behind.then_some(EDITS_LOST);
            let loss = loss.or((!is_exact).then_some(SECRET_LOST));
            return Ok(Some((Self { details, start, edits, loss, is_same_job }, session)));
        }
        Ok(None)
    }

    pub(crate) async fn reopen<'a>(
        &self,
        job: &'a ClaimedJob,
        context: &'a RepoContext,
    ) -> Result<AgentWork<'a>> {
        let (start, details) = (self.start.clone(), &self.details);
        let mut working = WorkingChange::open(job, context, start, self.edits.clone()).await?;
        working.authored = details.authored.iter().map(PathBuf::from).collect();
        working.excluded.earlier = details.excluded.iter().map(PathBuf::from).collect();
        working.excluded.reported = details.reported.iter().map(PathBuf::from).collect();
        if !details.excluded.is_empty() {
            // This lists them again, for the next checkpoint.
            working.keep_edits().await?;
        }
        Ok(AgentWork { description: details.description.clone(), ..AgentWork::new(working) })
    }

    /// The paragraph that tells a new conversation about the one that was dropped.
    pub(crate) fn after_dropped(&self, reason: &str) -> String {
        let edits = match self.edits {
            Some(_) => {
                " Its edits are in the workspace, uncommitted: see `git status`. Keep those that \
                 are right, and undo the rest."
            }
            None => "",
        };
        format!("An earlier attempt at this stopped.{edits}\n<cause>\n{reason}\n</cause>")
    }

    /// Tells a conversation that goes on what has happened since. After a plain interruption, that
    /// is nothing.
    pub(crate) async fn catch_up(
        &self,
        context: &RepoContext,
        task: &Task,
        session: &mut AgentSession<'_>,
    ) -> Result<()> {
        let news = match self.details.told {
            Some(told) => feedback::since(context, task, told).await?.join("\n\n"),
            None => String::new(),
        };
        let has_ended_turn = !self.is_same_job && task.work_checkpoint().is_none();
        if !news.is_empty() || has_ended_turn {
            session.push_user(if news.is_empty() { NO_REPLY } else { &news });
        }
        if !self.is_same_job && !has_ended_turn {
            session.remark(match self.start.tip == self.details.tip {
                true => RESTARTED.to_owned(),
                false => format!("{RESTARTED} {NEWER_BASE}"),
            });
        }
        // A placeholder is still there at the next interruption, but each loss of edits is news.
        if let Some(loss) = self.loss.filter(|loss| *loss == EDITS_LOST || !session.was_told(loss))
        {
            session.push_user(loss);
        }
        let gone = format!(
            "The workspace was made again, without the files that would not be committed: {}.",
            name_list(&self.details.excluded, MAX_FILES_NAMED)
        );
        if !self.details.excluded.is_empty() && !session.was_told(&gone) {
            session.remark(gone);
        }
        Ok(())
    }
}

/// The tree with the patch applied, and whether it is exact: the store does not keep a secret that
/// the work added. `None` if the patch does not apply.
async fn edits_in(
    context: &RepoContext,
    task: &Task,
    start: &StartingPoint,
    patch: &BlobId,
) -> Result<Option<(Tree, bool)>> {
    let (mirror, (patch, is_exact)) = (&context.mirror, context.restored_patch(patch).await?);
    let mut edits = match mirror.apply(&start.parents[0], &patch).await {
        Ok(commit) => mirror.tree_of(&commit).await?,
        Err(GitError::Failed { command, .. }) if command == "apply" => return Ok(None),
        Err(error) => return Err(error.into()),
    };
    // In a checkpoint from release 0.1, an audit's task has its own file among the work.
    if task.findings().is_some() && !task.identity.path.is_empty() {
        let file = [task.identity.path.clone().into(), done_path(&task.identity.path).into()];
        edits = mirror.overlay(&edits, &start.tree, &file).await?;
    }
    Ok(Some((edits, is_exact)))
}
