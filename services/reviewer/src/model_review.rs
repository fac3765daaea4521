//! The model review. The model is asked again for as long as its verdict is unclear.

use hedgerow_context::{JobError, RepoContext, Result};
use hedgerow_domain::{CommitId, Evidence, JobReport, Task};
use hedgerow_formats::{Verdict, quoted, without_verdict};
use hedgerow_git::Diff;
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_session::{AgentSession, ResolvedEngine, SavedSession, SessionStart};

use crate::{changed_behaviour, criteria, prompt};

const ASK_AGAIN: &str = "Your verdict was not clear. Give your whole review again, briefly, and \
                         end with a line that holds only [REVIEW_PASSED] or [REVIEW_FAILED].";

/// A task's head commit, with its diff and its evidence.
pub(crate) struct ChangeUnderReview<'a> {
    pub task: &'a Task,
    pub head: &'a CommitId,
    pub diff: &'a Diff,
    pub evidence: &'a Evidence,
}

/// Returns whether the change passed, the model's own text, and the whole review.
pub(crate) async fn judge(
    job: &ClaimedJob,
    context: &RepoContext,
    engine: ResolvedEngine,
    subject: &ChangeUnderReview<'_>,
) -> Result<(bool, String, String)> {
    job.set_activity("preparing the workspace");
    let slot = context.read_only_slot(subject.head).await?;
    let (message, unseen) = prompt::first_message(context, subject).await?;
    let start = match checkpoint(context, subject).await? {
        Some(saved) => SessionStart::Saved(Box::new(saved)),
        None => SessionStart::New {
            system: prompt::system(context, engine.is_built_in()).await?,
            message,
        },
    };
    let mut session = engine.open(context, job, &slot, start).await?;
    match verdict(job, &mut session, subject.evidence).await {
        Ok((passed, review)) => {
            let criteria = criteria::unless_in(context, subject.task, &review).await?;
            let unaddressed = changed_behaviour::unaddressed(subject.evidence, &review);
            let unaddressed = changed_behaviour::note_for_maintainer(&unaddressed);
            // Quote the model's text in a passing review, so that it cannot be mistaken for
            // hedgerow's own.
            let parts = match passed {
                true => vec![Some(quoted(&review)), unaddressed, criteria, unseen],
                false => vec![Some(review.clone()), unseen],
            };
            Ok((passed, review, parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")))
        }
        Err(JobError(exit)) if exit.wait_cause().is_some() => {
            Err(exit.with_checkpoint(context.store.put_json(&session.save()).await?).into())
        }
        Err(error) => Err(error),
    }
}

/// The conversation that an outage interrupted.
async fn checkpoint(
    context: &RepoContext,
    subject: &ChangeUnderReview<'_>,
) -> Result<Option<SavedSession>> {
    let Some(id) = &subject.task.progress.attempt.checkpoint else { return Ok(None) };
    Ok(serde_json::from_slice(&context.store.blob(id).await?).ok())
}

/// `job.report` ends this loop once there have been too many unclear verdicts.
async fn verdict(
    job: &ClaimedJob,
    session: &mut AgentSession<'_>,
    evidence: &Evidence,
) -> Result<(bool, String)> {
    loop {
        let reply = session.answer().await?;
        let reply = reply.ok_or_else(|| JobExit::crash("the reviewer has no `evidence` tool"))?;
        let verdict = if reply.cut_off { Verdict::Unclear } else { Verdict::of(&reply.text) };
        if verdict == Verdict::Unclear {
            job.report(JobReport::VerdictUnclear).await?;
            session.push_user(ASK_AGAIN);
            continue;
        }
        let (passed, review) = (verdict == Verdict::Passed, without_verdict(&reply.text));
        let may_remind = passed && !session.was_told(changed_behaviour::ASKING_AGAIN);
        match changed_behaviour::reminder(&changed_behaviour::unaddressed(evidence, &review)) {
            Some(reminder) if may_remind => session.push_user(reminder),
            _ => return Ok((passed, review.trim().to_owned())),
        }
    }
}
