//! The model reads the change, and is asked again while its verdict is unclear.

use hedgerow_context::{JobError, RepoContext, Result};
use hedgerow_domain::JobReport;
use hedgerow_formats::{Verdict, quoted, without_verdict};
use hedgerow_runtime::ClaimedJob;
use hedgerow_session::{AgentSession, ResolvedEngine, SavedSession, SessionStart};

use crate::gates::{ChangeUnderReview, GateResults};
use crate::{criteria, prompt};

const ASK_AGAIN: &str = "Your verdict was not clear. Give your whole review again, briefly, and \
                         end with a line that holds only [REVIEW_PASSED] or [REVIEW_FAILED].";

/// Whether the change passed, the model's own words, and the whole review.
pub(crate) async fn judge(
    job: &ClaimedJob,
    context: &RepoContext,
    engine: ResolvedEngine,
    subject: &ChangeUnderReview<'_>,
    gates: &GateResults,
) -> Result<(bool, String, String)> {
    job.set_activity("preparing the workspace");
    let slot = context.read_only_slot(subject.head).await?;
    let (message, unseen) = prompt::opening(context, subject, gates).await?;
    let opening = match checkpoint(context, subject).await? {
        Some(saved) => SessionStart::Saved(saved),
        None => SessionStart::New { system: prompt::system(context).await?, message },
    };
    let mut dialogue = engine.open(context, job, &slot, opening).await?;
    match verdict(job, &mut dialogue).await {
        Ok((passed, review)) => {
            let criteria = criteria::unless_in(context, subject.task, &review).await?;
            // The proof follows a passing review, and nothing that the model wrote may pass for it.
            let words = Some(if passed { quoted(&review) } else { review.clone() });
            let parts = [words, criteria.filter(|_| passed), unseen, passed.then(|| gates.proof())];
            Ok((passed, review, parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")))
        }
        Err(JobError(stop)) if stop.wait_cause().is_some() => {
            Err(stop.with_checkpoint(context.store.put_json(&dialogue.save()).await?).into())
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

/// The log ends this loop: it counts the unclear verdicts.
async fn verdict(job: &ClaimedJob, dialogue: &mut AgentSession<'_>) -> Result<(bool, String)> {
    loop {
        let reply = dialogue.answer().await?;
        let verdict = if reply.cut_off { Verdict::Unclear } else { Verdict::of(&reply.text) };
        if verdict != Verdict::Unclear {
            return Ok((
                verdict == Verdict::Passed,
                without_verdict(&reply.text).trim().to_owned(),
            ));
        }
        job.report(JobReport::VerdictUnclear).await?;
        dialogue.push_user(ASK_AGAIN);
    }
}
