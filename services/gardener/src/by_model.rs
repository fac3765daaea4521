//! Has the agent write the change, and fix it for as long as the checks fail. It may instead ask a
//! question, or answer one.

use hedgerow_context::{JobError, RepoContext, Result, findings_of};
use hedgerow_detectors::still_present;
use hedgerow_domain::{ChangeAuthor, JobReport, Task, WaitCause};
use hedgerow_formats::shorten;
use hedgerow_project::CheckResult;
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_session::{AgentSession, FEEDBACK_FILE, SessionStart, required_engine};
use hedgerow_settings::ModelRole;

use crate::by_linter::finish_as_obsolete;
use crate::candidate::CheckOutcome;
use crate::checkpoint::Checkpoint;
use crate::description::ChangeDescription;
use crate::feedback::{self, HistoryTold, REPLIES_MISSING, thread_list};
use crate::pre_push::OWN_RULE;
use crate::push::CheckedChange;
use crate::starting_point::StartingPoint;
use crate::working_change::WorkingChange;
use crate::{plan, prompt};

/// A question or an answer of this length still fits in a comment.
const MAX_ANSWER_CHARS: usize = 30_000;
const NO_REPLY: &str = "A maintainer asked you to go on, and added nothing. Look again, since the \
                        repository may have changed, and use your own judgement.";

/// `None` if the job finished without a change.
pub(crate) async fn fix(job: &ClaimedJob, context: &RepoContext) -> Result<Option<CheckedChange>> {
    let task = job.task()?;
    let why = match &task.linter_gave_up {
        Some(reason) if task.head.is_none() => format!(
            "{reason} So this task needs a model (or `hedgerow retry {}`, once that has changed).",
            task.name()
        ),
        Some(reason) => format!("{reason} So this task needs a model."),
        None => "This task needs a model.".to_owned(),
    };
    let engine = required_engine(context, ModelRole::Gardener, &why)?;

    let saved = Checkpoint::load(context, &task).await?;
    let is_built_in = engine.is_built_in();
    let working = match &saved {
        Some(saved) => Some(saved.reopen(job, context, &task).await?),
        None => begin(job, context, &task).await?,
    };
    let Some(mut working) = working else { return Ok(None) };
    let task = job.task()?;
    let rounds = feedback::rounds(context, &task, HistoryTold::default()).await?;
    if !rounds.is_empty() {
        write_feedback(&working, &rounds)?;
    }
    // After an outage, the conversation goes on by itself. After the end of a turn, it needs a
    // message.
    let told = saved.as_ref().and_then(|saved| saved.told);
    let news = match told.filter(|_| task.progress.attempt.checkpoint.is_none()) {
        Some(told) => Some(feedback::since(context, &task, told).await?.join("\n\n")),
        None => None,
    };
    let start = match saved {
        // The built-in agent may have saved it, with a prompt that names the `finish` tool.
        Some(saved) if !is_built_in => {
            let system = prompt::system(context, &working.checker, is_built_in).await?;
            SessionStart::Saved(saved.session.for_external_agent(system).into())
        }
        Some(saved) => SessionStart::Saved(saved.session.into()),
        None => SessionStart::New {
            system: prompt::system(context, &working.checker, is_built_in).await?,
            message: prompt::first_message(context, &task, &working.start).await?,
        },
    };
    // A service that fails to start is reported by the checks.
    working.checker.slot.start_services().await?;
    let mut session = engine.open(context, job, working.slot(), start).await?;
    if let Some(news) = news {
        session.push_user(if news.is_empty() { NO_REPLY } else { &news });
    }
    let outcome = code_and_debug(job, &mut working, &mut session, is_built_in).await;
    match outcome.map_err(|JobError(exit)| JobError(job.as_wait_if_disk_full(exit))) {
        Err(JobError(exit)) if exit.wait_cause().is_some() => {
            working.authored.extend(session.written());
            let saved = Checkpoint::save(context, &mut working, session.save()).await?;
            Err(exit.with_checkpoint(saved).into())
        }
        outcome => outcome,
    }
}

/// Does everything that can end or delay the job before the first model call. `None` if that
/// finished the job.
async fn begin<'a>(
    job: &'a ClaimedJob,
    context: &'a RepoContext,
    task: &Task,
) -> Result<Option<WorkingChange<'a>>> {
    let to_confirm = task.findings().filter(|_| task.head.is_none());
    // A task that waits for setup does not take a pull request slot just to retry the setup.
    if to_confirm.is_none() && !task.admitted && !task.waits_for(WaitCause::Setup) {
        job.report(JobReport::Resumed).await?;
    }
    let start = StartingPoint::of(context, task, &context.refs.tip).await?;
    let working = WorkingChange::open(job, context, start, None).await?;
    if let Some(findings) = to_confirm {
        working.require_passing_base().await?;
        let (detector, wanted) = findings_of(context, findings).await?;
        if still_present(&wanted, &detector.find(&working.slot().project).await?).is_empty() {
            finish_as_obsolete(job, context, detector.name()).await?;
            return Ok(None);
        }
    }
    job.report(JobReport::Resumed).await?;
    plan::ensure(job, context, working.slot().workspace.dir()).await?;
    Ok(Some(working))
}

/// `job.report` ends this loop at the limit on turns or on failed checks. `None` if the agent
/// asked a question or changed nothing, which finishes the job.
async fn code_and_debug(
    job: &ClaimedJob,
    working: &mut WorkingChange<'_>,
    session: &mut AgentSession<'_>,
    is_built_in: bool,
) -> Result<Option<CheckedChange>> {
    let (context, mut description) = (working.context, ChangeDescription::default());
    loop {
        let answer = session.answer().await?;
        working.authored.extend(session.written());
        let Some(answer) = answer else {
            session.give_evidence(&Box::pin(working.evidence_so_far()).await?);
            continue;
        };
        let (task, said) = (job.task()?, shorten(answer.text.trim(), MAX_ANSWER_CHARS));
        if answer.is_question {
            let checkpoint = Some(Checkpoint::save(context, working, session.save()).await?);
            job.finish(JobReport::Asked { question: said, checkpoint }).await?;
            return Ok(None);
        }
        description.update(context, &task, &answer);
        working.keep_edits().await?;
        // With no change, the summary itself answers a single thread.
        let unanswered = description.unanswered(&task);
        let is_answered = unanswered.len() <= usize::from(working.is_nothing());
        if !is_answered && !session.was_told(REPLIES_MISSING) {
            session.push_user(format!("{REPLIES_MISSING} {}.", thread_list(&unanswered)));
            continue;
        }
        let checks = match check(working, &description).await? {
            Some(Ok(change)) => return working.with_evidence(change).await.map(Some),
            Some(Err(checks)) => checks,
            None => {
                let said = if said.is_empty() { "(nothing)".to_owned() } else { said };
                let summary = [vec![said], working.excluded.sentences()].concat().join(" ");
                let checkpoint = Some(Checkpoint::save(context, working, session.save()).await?);
                let replies = description.replies;
                job.finish(JobReport::Unchanged { summary, replies, checkpoint }).await?;
                return Ok(None);
            }
        };
        let text = [checks.to_string(), working.excluded.report()].join("\n\n");
        let output = job.store().put_blob(text.trim_end()).await?;
        job.report(JobReport::ChecksFailed { summary: checks.summary(), output }).await?;
        session.push_user(prompt::failed_checks(
            &job.task()?,
            &checks,
            &working.excluded.report(),
            is_built_in,
        ));
        working.prepare_workspace().await?;
        working.checker.slot.start_services().await?;
    }
}

/// `None` if there is no change to push.
async fn check(
    working: &mut WorkingChange<'_>,
    description: &ChangeDescription,
) -> Result<Option<CheckOutcome>> {
    let outcome = match working.is_nothing() {
        true => None,
        false => Some(working.check(ChangeAuthor::Model, description).await?),
    };
    Ok(match outcome {
        Some(Err(checks)) => Some(Err(checks)),
        _ if working.excluded.has_unreported(&working.authored) => {
            let why = "A file that you wrote would not be committed. Move it, stop ignoring it, or \
                       delete it. If it is meant to stay out, finish again.";
            Some(Err(CheckResult::failed("files left out", OWN_RULE, why).into()))
        }
        // A change that passed may have contained only the tests' own output.
        passed => passed.filter(|_| !working.is_nothing()),
    })
}

/// An existing file is left alone: it is the repository's own, or a link that could point anywhere.
fn write_feedback(working: &WorkingChange<'_>, feedback: &str) -> Result<()> {
    use std::io::{ErrorKind, Write};
    let path = working.slot().workspace.dir().join(FEEDBACK_FILE);
    match std::fs::File::create_new(&path).and_then(|mut file| file.write_all(feedback.as_bytes()))
    {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => {
            Err(JobExit::crash(format!("cannot write {}: {error}", path.display())).into())
        }
        _ => Ok(()),
    }
}
