//! Has the agent write the change, and fix it for as long as the checks fail. It may instead ask a
//! question, or answer one.

use hedgerow_agent::AgentStop;
use hedgerow_context::{RepoContext, Result, findings_of};
use hedgerow_detectors::still_present;
use hedgerow_domain::{ChangeAuthor, JobReport, Task, WaitCause};
use hedgerow_formats::shorten;
use hedgerow_project::CheckResult;
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_session::{AgentSession, FEEDBACK_FILE, SessionStart, required_engine};
use hedgerow_settings::ModelRole;

use crate::by_linter::finish_as_obsolete;
use crate::candidate::CheckOutcome;
use crate::checkpoint::{AgentWork, Checkpoint};
use crate::description::ChangeDescription;
use crate::feedback::{self, HistoryTold, REPLIES_MISSING, thread_list};
use crate::pre_push::OWN_RULE;
use crate::push::CheckedChange;
use crate::starting_point::StartingPoint;
use crate::working_change::WorkingChange;
use crate::{needs, plan, prompt};

/// A question or an answer of this length still fits in a comment.
const MAX_ANSWER_CHARS: usize = 30_000;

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

    let (saved, earlier) = Checkpoint::load(context, &task).await?.unzip();
    let is_built_in = engine.is_built_in();
    let work = match &saved {
        Some(saved) => Some(saved.reopen(job, context).await?),
        None => begin(job, context, &task).await?.map(AgentWork::new),
    };
    let Some(mut work) = work else { return Ok(None) };
    let (task, working) = (job.task()?, &mut work.working);
    let rounds = feedback::rounds(context, &task, HistoryTold::default()).await?;
    if !rounds.is_empty() {
        write_feedback(working, &rounds)?;
    }
    let dropped = task.work_checkpoint().and_then(|saved| saved.dropped.as_deref());
    let start = match earlier.filter(|_| dropped.is_none()) {
        // The built-in agent may have saved it, with a prompt that names the `finish` tool.
        Some(earlier) if !is_built_in => {
            let system = prompt::system(context, &working.checker, is_built_in).await?;
            SessionStart::Saved(earlier.for_external_agent(system).into())
        }
        Some(earlier) => SessionStart::Saved(earlier.into()),
        None => {
            let system = prompt::system(context, &working.checker, is_built_in).await?;
            let mut message = prompt::first_message(context, &task, &working.start).await?;
            if let Some((saved, reason)) = saved.as_ref().zip(dropped) {
                message = format!("{message}\n\n{}", saved.after_dropped(reason));
            }
            if let Some(report) = Box::pin(crate::repair::hook_report(working)).await? {
                message = format!("{message}\n\n{report}");
            }
            SessionStart::New { system, message }
        }
    };
    // A service that fails to start is reported by the checks.
    working.checker.slot.start_services().await?;
    let mut session = engine.open(context, job, working.slot(), start).await?;
    if let Some(saved) = saved.filter(|_| dropped.is_none()) {
        saved.catch_up(context, &task, &mut session).await?;
    }
    let outcome = code_and_debug(job, &mut work, &mut session, is_built_in).await;
    session.saving_on_failure(outcome, &mut work).await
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
    let source = to_confirm.and(crate::by_source::source_of(task));
    let working = match source {
        Some(source) => {
            Box::pin(crate::by_source::open_for_model(job, context, start, source)).await?
        }
        None => Some(WorkingChange::open(job, context, start, None).await?),
    };
    let Some(working) = working else { return Ok(None) };
    if let Some(findings) = to_confirm.filter(|_| source.is_none()) {
        working.require_passing_base().await?;
        let (detector, wanted) = findings_of(context, findings).await?;
        if still_present(&wanted, &detector.find(&working.slot().project).await?).is_empty() {
            finish_as_obsolete(job, context, detector.name()).await?;
            return Ok(None);
        }
    }
    job.report(JobReport::Resumed).await?;
    Box::pin(plan::ensure(job, context, working.slot())).await?;
    Ok(Some(working))
}

/// `job.report` ends this loop at the limit on turns or on failed checks. `None` if the agent
/// asked a question or changed nothing, which finishes the job.
async fn code_and_debug(
    job: &ClaimedJob,
    work: &mut AgentWork<'_>,
    session: &mut AgentSession<'_>,
    is_built_in: bool,
) -> Result<Option<CheckedChange>> {
    loop {
        let stop = session.answer(work).await?;
        let AgentWork { working, description, has_kept_edits, .. } = work;
        working.authored.extend(session.written());
        let answer = match stop {
            AgentStop::Answered(answer) => answer,
            AgentStop::Needs(need) => {
                session.give_result(needs::meet(need, working).await?);
                continue;
            }
        };
        let (task, said) = (job.task()?, shorten(answer.text.trim(), MAX_ANSWER_CHARS));
        if answer.is_question {
            let checkpoint = Some(session.last_checkpoint(work).await?);
            job.finish(JobReport::Asked { question: said, checkpoint }).await?;
            return Ok(None);
        }
        description.update(working.context, &task, &answer);
        // An external agent's answer ends with a checkpoint, after its program has exited.
        if is_built_in || !*has_kept_edits {
            working.keep_edits().await?;
        }
        // With no change, the summary itself answers a single thread.
        let unanswered = description.unanswered(&task);
        let is_answered = unanswered.len() <= usize::from(working.is_nothing());
        if !is_answered && !session.was_told(REPLIES_MISSING) {
            session.push_user(format!("{REPLIES_MISSING} {}.", thread_list(&unanswered)));
            continue;
        }
        let checks = match check(working, description).await? {
            Some(Ok(change)) => return working.with_evidence(change).await.map(Some),
            Some(Err(checks)) => checks,
            None => {
                let said = if said.is_empty() { "(nothing)".to_owned() } else { said };
                let summary = [vec![said], working.excluded.sentences()].concat().join(" ");
                // The next turn responds to something else.
                let replies = std::mem::take(description).replies;
                let checkpoint = Some(session.last_checkpoint(work).await?);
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
        session.save(work).await?;
        work.working.prepare_workspace().await?;
        work.working.checker.slot.start_services().await?;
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
