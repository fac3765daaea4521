//! Has the agent write the change, and fix it for as long as the checks fail.

use hedgerow_agent::AgentAnswer;
use hedgerow_context::{JobError, RepoContext, Result, findings_of};
use hedgerow_detectors::still_present;
use hedgerow_domain::{ChangeAuthor, JobReport, Task, WaitCause};
use hedgerow_project::CheckResult;
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_session::{AgentSession, FEEDBACK_FILE, SessionStart, required_engine};
use hedgerow_settings::ModelRole;

use crate::by_linter::finish_as_obsolete;
use crate::candidate::CheckOutcome;
use crate::checkpoint::Checkpoint;
use crate::pre_push::OWN_RULE;
use crate::push::CheckedChange;
use crate::starting_point::StartingPoint;
use crate::working_change::WorkingChange;
use crate::{plan, prompt};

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
    let feedback = prompt::feedback(context, &task).await?;
    if !feedback.is_empty() {
        write_feedback(&working, &feedback)?;
    }
    let start = match saved {
        // The built-in agent may have saved it, with a prompt that names the `finish` tool.
        Some(saved) if !is_built_in => {
            let system = prompt::system(context, &working.checker, is_built_in).await?;
            SessionStart::Saved(saved.session.for_external_agent(system))
        }
        Some(saved) => SessionStart::Saved(saved.session),
        None => SessionStart::New {
            system: prompt::system(context, &working.checker, is_built_in).await?,
            message: prompt::first_message(context, &task, &working.start, &feedback).await?,
        },
    };
    // A service that fails to start is reported by the checks.
    working.checker.slot.start_services().await?;
    let mut session = engine.open(context, job, working.slot(), start).await?;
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
/// changed nothing, which finishes the job.
async fn code_and_debug(
    job: &ClaimedJob,
    working: &mut WorkingChange<'_>,
    session: &mut AgentSession<'_>,
    is_built_in: bool,
) -> Result<Option<CheckedChange>> {
    loop {
        let answer = session.answer().await?;
        working.authored.extend(session.written());
        let Some(AgentAnswer { text: summary, .. }) = answer else {
            session.give_evidence(&Box::pin(working.evidence_so_far()).await?);
            continue;
        };
        working.keep_edits().await?;
        let checks = match check(working, &summary).await? {
            Some(Ok(change)) => return working.with_evidence(change).await.map(Some),
            Some(Err(checks)) => checks,
            None => {
                let parts = [vec![prompt::short_summary(&summary)], working.excluded.sentences()];
                job.finish(JobReport::Unchanged { summary: parts.concat().join(" ") }).await?;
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
async fn check(working: &mut WorkingChange<'_>, summary: &str) -> Result<Option<CheckOutcome>> {
    let outcome = match working.is_nothing() {
        true => None,
        false => Some(working.check(ChangeAuthor::Model, summary).await?),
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
