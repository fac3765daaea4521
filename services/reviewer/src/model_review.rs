//! The model review. The model is asked again for as long as its verdict is unclear.

use hedgerow_agent::AgentStop;
use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{AgentRole, CommitId, Evidence, JobReport, Task};
use hedgerow_formats::{Verdict, quoted, without_verdict};
use hedgerow_git::Diff;
use hedgerow_runtime::ClaimedJob;
use hedgerow_session::{AgentSession, ResolvedEngine, SavedSession, SessionStart};

use crate::checkpoint::{self, ReviewWork};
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
    let saved = match checkpoint::latest(subject.task) {
        Some(id) => SavedSession::load(&context.store, id, AgentRole::Reviewer).await?,
        None => None,
    };
    let mut work = ReviewWork::new(job, context, subject.head, saved.as_ref().map(|it| &it.work))?;
    let start = match saved {
        Some(saved) => SessionStart::Saved(Box::new(saved)),
        None => SessionStart::New {
            system: prompt::system(context, engine.is_built_in()).await?,
            message,
        },
    };
    let mut session = engine.open(context, job, &slot, start).await?;
    work.catch_up(&mut session).await?;
    let outcome = verdict(job, &mut session, &mut work, subject.evidence).await;
    let (passed, review) = session.saving_on_failure(outcome, &mut work).await?;
    let criteria = criteria::unless_in(context, subject.task, &review).await?;
    let unaddressed = changed_behaviour::unaddressed(subject.evidence, &review);
    let unaddressed = changed_behaviour::note_for_maintainer(&unaddressed);
    // Quote the model's text in a passing review, so that it cannot be mistaken for hedgerow's own.
    let parts = match passed {
        true => vec![Some(quoted(&review)), unaddressed, criteria, unseen],
        false => vec![Some(review.clone()), unseen],
    };
    Ok((passed, review, parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")))
}

/// `job.report` ends this loop once there have been too many unclear verdicts.
async fn verdict(
    job: &ClaimedJob,
    session: &mut AgentSession<'_>,
    work: &mut ReviewWork<'_>,
    evidence: &Evidence,
) -> Result<(bool, String)> {
    loop {
        // The copy for its commands is all that a reviewer's tools need.
        let AgentStop::Answered(reply) = session.answer(work).await? else {
            work.move_to_copy(session).await?;
            continue;
        };
        let verdict = if reply.cut_off { Verdict::Unclear } else { Verdict::of(&reply.text) };
        if verdict == Verdict::Unclear {
            job.report(JobReport::VerdictUnclear).await?;
            session.push_user(ASK_AGAIN);
            session.save(work).await?;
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
