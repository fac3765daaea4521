//! Does the tasks of a source of work, such as `typos`, that need no model. One that fails on the
//! way ends with its reason: nobody asked for it, so it waits for neither a model nor a person.

use hedgerow_context::{ProgressSink, RepoContext, Result};
use hedgerow_detectors::Finding;
use hedgerow_domain::{
    AuditFindings, ChangeAuthor, ChangeRequestSource, CommentSource, CommitId, JobReport, Phase,
    Task,
};
use hedgerow_formats::one_line;
use hedgerow_runtime::ClaimedJob;
use hedgerow_settings::ModelRole;
use hedgerow_sources::{Experimenter, SourceFix, WorkSource, record_failed_task, source_named};

use crate::by_linter::{LinterOutcome, autofixable_findings};
use crate::description::ChangeDescription;
use crate::starting_point::StartingPoint;
use crate::working_change::WorkingChange;

const MAX_REASON_CHARS: usize = 1000;

/// The source that proposed the task, with the task's findings.
pub(crate) fn source_of(task: &Task) -> Option<(&'static dyn WorkSource, &AuditFindings)> {
    let found = task.findings()?;
    Some((source_named(&found.detector)?, found))
}

pub(crate) async fn fix(job: &ClaimedJob, context: &RepoContext) -> Result<LinterOutcome> {
    let task = job.task()?;
    let Some((source, found)) = source_of(&task) else { return Ok(LinterOutcome::NeedsModel) };
    let has_model = context.settings.has_engine(ModelRole::Gardener);
    if autofixable_findings(&task).is_none() {
        return match failure_since_push(&task).filter(|_| !has_model) {
            Some(reason) => give_up(job, context, found, &reason).await,
            None => Ok(LinterOutcome::NeedsModel),
        };
    }
    job.report(JobReport::Resumed).await?;
    job.set_activity("making the change");
    let findings: Vec<Finding> = context.store.json(&found.details).await?;
    // The experimenter is dropped first, so that the checks get its build slot.
    let fixed =
        source.fix(&mut Experimenter::new(context, ProgressSink::Job(job)), &findings).await?;
    let (commit, description) = match fixed {
        SourceFix::Made { commit, description, title } => {
            let mut description = ChangeDescription::new(context, &description);
            description.title = title.map(|title| one_line(&title, 200));
            (commit, description)
        }
        SourceFix::Obsolete(reason) => return end(job, reason).await,
        SourceFix::NeedsModel(reason) if has_model => {
            job.report(JobReport::LinterGaveUp { reason }).await?;
            return Ok(LinterOutcome::NeedsModel);
        }
        SourceFix::GaveUp(reason) | SourceFix::NeedsModel(reason) => {
            return give_up(job, context, found, &reason).await;
        }
    };
    let start = StartingPoint::from_default_branch(context, &task, &context.refs.tip).await?;
    let mut working = open_with(job, context, start, Some(&commit)).await?;
    if working.work == working.start.tree {
        return end(job, context.why_obsolete(&found.detector)).await;
    }
    let change = match working.check(ChangeAuthor::Linter, &description).await? {
        Ok(change) => change,
        Err(checks) => {
            let reason = match working.checker.base_failure(&[]) {
                Some(_) => {
                    "The checks already fail on the default branch, so they cannot verify it"
                }
                None => "The change does not pass the checks",
            };
            return give_up(job, context, found, &format!("{reason}: {}", checks.summary())).await;
        }
    };
    let evidence = &working.evidence_for(&change).await?.evidence;
    if !evidence.is_enough_without_model() {
        let gap = evidence.headline();
        let reason =
            format!("The evidence does not show that it is safe. {}.", gap.trim_end_matches('.'));
        return give_up(job, context, found, &reason).await;
    }
    Ok(LinterOutcome::Fixed(working.with_evidence(change).await?.into()))
}

/// The workspace in which a model starts a source's task. `None` if the task is no longer wanted,
/// which finishes the job.
pub(crate) async fn open_for_model<'a>(
    job: &'a ClaimedJob,
    context: &'a RepoContext,
    start: StartingPoint,
    (source, found): (&dyn WorkSource, &AuditFindings),
) -> Result<Option<WorkingChange<'a>>> {
    let findings: Vec<Finding> = context.store.json(&found.details).await?;
    let mut experimenter = Experimenter::new(context, ProgressSink::Job(job));
    if !source.is_worth_starting(&mut experimenter, &findings).await? {
        end(job, context.why_obsolete(&found.detector)).await?;
        return Ok(None);
    }
    let commit = source.start_for_model(&mut experimenter, &findings).await?;
    drop(experimenter);
    let working = open_with(job, context, start, commit.as_ref()).await?;
    working.require_passing_base().await?;
    Ok(Some(working))
}

/// Starts the work with what `commit` changes on the default branch.
async fn open_with<'a>(
    job: &'a ClaimedJob,
    context: &'a RepoContext,
    start: StartingPoint,
    commit: Option<&CommitId>,
) -> Result<WorkingChange<'a>> {
    let Some(commit) = commit else { return WorkingChange::open(job, context, start, None).await };
    let mirror = &context.mirror;
    let (before, after) = (mirror.tree_of(&start.tip).await?, mirror.tree_of(commit).await?);
    let paths = mirror.changed_paths(&before, &after).await?;
    let work = mirror.overlay(&start.tree, &after, &paths).await?;
    let mut working = WorkingChange::open(job, context, start, Some(work)).await?;
    working.authored.extend(paths);
    Ok(working)
}

/// Why a pushed change that no model wrote came back, unless a person asked for that.
fn failure_since_push(task: &Task) -> Option<String> {
    let is_own = task.phase == Phase::Revising && task.is_autofix_only();
    match task.feedback().filter(|_| is_own && task.guidance().is_none())? {
        CommentSource::Review { review, .. } if !review.passed => {
            Some(format!("It did not pass review: {}", review.summary))
        }
        CommentSource::Rework { rework } if rework.source == ChangeRequestSource::Ci => {
            Some("It fails in CI, and there is no model to repair it.".to_owned())
        }
        _ => None,
    }
}

async fn give_up(
    job: &ClaimedJob,
    context: &RepoContext,
    found: &AuditFindings,
    reason: &str,
) -> Result<LinterOutcome> {
    job.require_disk_space(reason)?;
    let reason = one_line(&context.repository_redactor().await?.mask(reason), MAX_REASON_CHARS);
    record_failed_task(context, &found.fingerprints, &reason).await?;
    end(job, reason).await
}

async fn end(job: &ClaimedJob, reason: String) -> Result<LinterOutcome> {
    job.finish(JobReport::Obsolete { reason }).await?;
    Ok(LinterOutcome::Obsolete)
}
