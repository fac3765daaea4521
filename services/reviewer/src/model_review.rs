//! The model review. The model is asked again for as long as its verdict is unclear.

use hedgerow_context::{JobError, RepoContext, Result};
use hedgerow_domain::JobReport;
use hedgerow_formats::{Verdict, quoted, without_verdict};
use hedgerow_runtime::ClaimedJob;
use hedgerow_session::{AgentSession, ResolvedEngine, SavedSession, SessionStart};

use crate::gates::{ChangeUnderReview, GateResults};
use crate::{criteria, prompt};

const ASK_AGAIN: &str = "Your verdict was not clear. Give your whole review again, briefly, and \
                         end with a line that holds only [REVIEW_PASSED] or [REVIEW_FAILED].";

/// Returns whether the change passed, the model's own text, and the whole review.
pub(crate) async fn judge(
    job: &ClaimedJob,
    context: &RepoContext,
    engine: ResolvedEngine,
    subject: &ChangeUnderReview<'_>,
    gates: &GateResults,
) -> Result<(bool, String, String)> {
    job.set_activity("preparing the workspace");
    let slot = context.read_only_slot(subject.head).await?;
    let (message, unseen) = prompt::first_message(context, subject, gates).await?;
    let start = match checkpoint(context, subject).await? {
        Some(saved) => SessionStart::Saved(saved),
        None => SessionStart::New { system: prompt::system(context).await?, message },
    };
    let mut session = engine.open(context, job, &slot, start).await?;
    match verdict(job, &mut session).await {
        Ok((passed, review)) => {
            let criteria = criteria::unless_in(context, subject.task, &review).await?;
            // Quote the model's text in a passing review, so that it cannot be mistaken for the
            // gates' facts below it.
            let words = Some(if passed { quoted(&review) } else { review.clone() });
            let parts =
                [words, criteria.filter(|_| passed), unseen, passed.then(|| gates.facts_text())];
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
async fn verdict(job: &ClaimedJob, session: &mut AgentSession<'_>) -> Result<(bool, String)> {
    loop {
        let reply = session.answer().await?;
        let verdict = if reply.cut_off { Verdict::Unclear } else { Verdict::of(&reply.text) };
        if verdict != Verdict::Unclear {
            return Ok((
                verdict == Verdict::Passed,
                without_verdict(&reply.text).trim().to_owned(),
            ));
        }
        job.report(JobReport::VerdictUnclear).await?;
        session.push_user(ASK_AGAIN);
    }
}
