//! What is particular to repairing someone else's pull request: fetching it, seeing that there is
//! something to repair, and posting the result for a fork, whose code must never be pushed.

use base64::Engine;
use hedgerow_context::{CheckPurpose, ProgressSink, RepoContext, Result, WatchedFiles};
use hedgerow_domain::{Grade, JobReport, RepairOrigin, Task};
use hedgerow_forge::{DesiredComment, ForgeItem};
use hedgerow_formats::{escape_for_forge, fenced};
use hedgerow_project::CheckResult;
use hedgerow_publish::quotation;
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_session::open_checker;
use hedgerow_sources::{new_hook_failure, undone_upgrades};

use crate::candidate::CheckOutcome;
use crate::pre_push::OWN_RULE;
use crate::push::CheckedChange;
use crate::working_change::WorkingChange;

/// With the words around it, this still fits in a comment.
const MAX_PATCH_CHARS: usize = 50_000;
const MAX_SUMMARY_CHARS: usize = 8_000;

/// Why the task ends before any model is called, if it does.
pub(crate) async fn reason_to_end(
    job: &ClaimedJob,
    context: &RepoContext,
) -> Result<Option<String>> {
    let task = job.task()?;
    let Some(repair) = task.repair().filter(|_| task.head.is_none()) else { return Ok(None) };
    // This process may have credentials that the auditor's lacks.
    if repair.is_fork
        && let Some(why) = context.reason_to_refuse_forks()
    {
        return Ok(Some(why.to_owned()));
    }
    let RepairOrigin { number, commit, .. } = repair;
    if !context.mirror.fetch_pull_commit(&context.forge.remote().await?, *number, commit).await? {
        return Ok(Some(format!("Pull request {number} no longer has commit {}.", commit.short())));
    }
    // Where CI does not show the job passing without the upgrade, hedgerow's own checks have to.
    if !task.is_unasked_repair() || repair.passes_on_base || task.spent.tokens > 0 {
        return Ok(None);
    }
    let base = context.base_of(commit).await?;
    let mut checker =
        open_checker(context, &base, CheckPurpose::Audit, ProgressSink::Job(job)).await?;
    let is_the_upgrades = checker.base_failure(&[]).is_none()
        && (!checker.check(commit, &mut WatchedFiles::default()).await?.passed()
            || new_hook_failure(&mut checker, commit).await?.is_some());
    Ok((!is_the_upgrades)
        .then(|| format!("Nothing shows that pull request {number} fails because of its upgrade.")))
}

/// What pre-commit's hooks say at the pull request's new pins. The agent has only the old ones.
pub(crate) async fn hook_report(working: &mut WorkingChange<'_>) -> Result<Option<String>> {
    let task = working.job.task()?;
    if !task.repair().is_some_and(|it| it.is_upgrade) {
        return Ok(None);
    }
    let content = working.content().await?;
    working.release_workspace().await?;
    let failure = new_hook_failure(&mut working.checker, &content).await?;
    working.prepare_workspace().await?;
    Ok(failure.map(|output| {
        format!(
            "pre-commit's hooks fail at their new pins. The workspace has the old versions, and the new \
             ones run again when you finish.\n\n{}",
            fenced(&output)
        )
    }))
}

/// The further rules for a repair that has passed the checks.
pub(crate) async fn confirm(
    working: &mut WorkingChange<'_>,
    change: CheckedChange,
) -> Result<CheckOutcome> {
    let task = working.job.task()?;
    let Some(repair) = task.repair() else { return Ok(Ok(change)) };
    let refuse = |rule, why: String| Ok(Err(CheckResult::failed(rule, OWN_RULE, why).into()));
    if repair.is_upgrade
        && !has_other_orders(&task, repair)
        && working.context.mirror.has_commit(&repair.commit).await?
    {
        let undone = undone_upgrades(working.context, &repair.commit, &change.commit).await?;
        if !undone.is_empty() {
            return refuse(
                "the upgrade",
                format!("The upgrade has to stay, so put this back: {}", undone.join(", ")),
            );
        }
        if let Some(output) = new_hook_failure(&mut working.checker, &change.commit).await? {
            return refuse("pre-commit's new pins", output);
        }
    }
    // No reviewer sees a patch, so the gates judge it here.
    if repair.is_fork {
        let gathered = working.evidence_for(&change).await?;
        if gathered.evidence.grade == Grade::Failed {
            return refuse("the evidence", gathered.feedback.clone());
        }
    }
    Ok(Ok(change))
}

/// A writer may well ask for part of an upgrade to be dropped.
fn has_other_orders(task: &Task, repair: &RepairOrigin) -> bool {
    repair.has_words || !task.clarifications.is_empty() || task.loops.change_requests > 0
}

/// Posts the change on the fork's pull request, and finishes the job. It is safe to repeat.
pub(crate) async fn post_patch(
    job: &ClaimedJob,
    context: &RepoContext,
    repair: &RepairOrigin,
    change: CheckedChange,
) -> Result<()> {
    job.set_activity("posting the patch");
    let (mirror, task, number) = (&context.mirror, job.task()?, repair.number);
    let (from, to) = (mirror.tree_of(&repair.commit).await?, mirror.tree_of(&change.commit).await?);
    let patch = mirror.tree_patch(&from, &to).await?;
    let text = String::from_utf8_lossy(&patch);
    if context.repository_redactor().await?.redact(&text) != text {
        return Err(
            JobExit::escalate("The patch would show a secret, so it was not posted.").into()
        );
    }
    let (block, command) = patch_block(&patch);
    if block.len() > MAX_PATCH_CHARS {
        return Err(JobExit::escalate(
            "The patch is too large for a comment, so it was not posted.",
        )
        .into());
    }
    let grade = change.evidence.as_ref().map(|it| {
        format!("**{}:** {}. ", it.grade, escape_for_forge(it.headline.trim_end_matches('.')))
    });
    let summary = hedgerow_formats::shorten(&change.description.summary, MAX_SUMMARY_CHARS);
    let body = format!(
        "### A patch for {}\n\nWritten by a model:\n\n{}\n\n{}No second model has reviewed it.\n\n{block}\n\n\
         This pull request comes from a fork, so hedgerow pushed nothing. To use the patch, pipe it to `{command}`.",
        repair.commit.short(),
        quotation(&context.store.redactor().redact(&summary)),
        grade.unwrap_or_default(),
    );
    let key = format!("{}-{}-patch", task.name(), task.filed_at.as_millisecond());
    // The task may have been cancelled while the checks ran.
    job.report(JobReport::Resumed).await?;
    context
        .forge
        .comment_on_issue(ForgeItem::Pull(number), &[DesiredComment { key, body, on_lines: None }])
        .await?;
    let reason = format!("The repair was posted as a patch on pull request {number}.");
    Ok(job.finish(JobReport::PatchPosted { reason }).await?)
}

/// A code block with the patch, and the command that applies it. A patch that a comment would
/// alter, such as one with CRLF, is encoded.
fn patch_block(patch: &[u8]) -> (String, &'static str) {
    let text = str::from_utf8(patch).unwrap_or_default();
    let block = fenced(text);
    if !text.is_empty() && block.contains(text) {
        return (block.replacen('\n', "diff\n", 1), "git apply");
    }
    let encoded = base64::engine::general_purpose::STANDARD.encode(patch);
    let lines = Vec::from_iter(encoded.as_bytes().chunks(76).map(String::from_utf8_lossy));
    (fenced(&lines.join("\n")), "base64 -d | git apply")
}
