//! The agent writes the change, and mends it while the checks fail.

use hedgerow_context::{JobError, RepoContext, Result, findings_of};
use hedgerow_detectors::still_present;
use hedgerow_domain::{ChangeAuthor, JobReport, Task, WaitCause};
use hedgerow_project::{CheckReport, CheckResult};
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_session::{AgentSession, FEEDBACK_FILE, SessionStart, required_engine};
use hedgerow_settings::ModelRole;

use crate::by_linter::obsolete;
use crate::candidate::CheckOutcome;
use crate::checkpoint::Checkpoint;
use crate::delivery::CheckedChange;
use crate::draft::WorkingChange;
use crate::objections::OWN_RULE;
use crate::start::StartingPoint;
use crate::{plan, prompt};

pub(crate) async fn fix(job: &ClaimedJob, context: &RepoContext) -> Result<CheckedChange> {
    let task = job.task()?;
    let why = match &task.linter_gave_up {
        Some(reason) => format!("{reason} So this task needs a model."),
        None => "This task needs a model.".to_owned(),
    };
    let engine = required_engine(context, ModelRole::Gardener, &why)?;

    let saved = Checkpoint::load(context, &task).await?;
    let mut draft = match &saved {
        Some(saved) => saved.reopen(job, context, &task).await?,
        None => begin(job, context, &task).await?,
    };
    let task = job.task()?;
    let feedback = prompt::feedback(context, &task).await?;
    if !feedback.is_empty() {
        write_feedback(&draft, &feedback)?;
    }
    let opening = match saved {
        Some(saved) => SessionStart::Saved(saved.dialogue),
        None => SessionStart::New {
            system: prompt::system(context, &draft.checker).await?,
            message: prompt::opening(context, &task, &draft.start, &feedback).await?,
        },
    };
    // A service that fails to start is reported by the checks.
    draft.checker.slot.start_services().await?;
    let mut dialogue = engine.open(context, job, draft.slot(), opening).await?;
    let outcome = code_and_debug(job, &mut draft, &mut dialogue).await;
    match outcome.map_err(|JobError(stop)| JobError(job.as_wait_if_disk_full(stop))) {
        Err(JobError(stop)) if stop.wait_cause().is_some() => {
            draft.authored.extend(dialogue.written());
            let saved = Checkpoint::save(context, &mut draft, dialogue.save()).await?;
            Err(stop.with_checkpoint(saved).into())
        }
        outcome => outcome,
    }
}

/// Settles whatever can be settled before a model is paid for anything.
async fn begin<'a>(
    job: &'a ClaimedJob,
    context: &'a RepoContext,
    task: &Task,
) -> Result<WorkingChange<'a>> {
    let to_prove = task.findings().filter(|_| task.head.is_none());
    // A task that waits for setup takes no slot just to try that again.
    if to_prove.is_none() && !task.admitted && !task.waits_for(WaitCause::Setup) {
        job.report(JobReport::Resumed).await?;
    }
    let draft =
        StartingPoint::of(context, task, &context.refs.tip).await?.open(job, context).await?;
    if let Some(findings) = to_prove {
        draft.require_passing_base().await?;
        let (detector, wanted) = findings_of(context, findings).await?;
        if still_present(&wanted, &detector.find(&draft.slot().project).await?).is_empty() {
            return Err(obsolete(job, context, detector.name()).await);
        }
    }
    job.report(JobReport::Resumed).await?;
    plan::ensure(job, context, draft.slot().workspace.dir()).await?;
    Ok(draft)
}

/// The log ends this loop: it counts the turns and the failed checks.
async fn code_and_debug(
    job: &ClaimedJob,
    draft: &mut WorkingChange<'_>,
    dialogue: &mut AgentSession<'_>,
) -> Result<CheckedChange> {
    loop {
        let summary = dialogue.answer().await?.text;
        draft.authored.extend(dialogue.written());
        draft.keep_edits().await?;
        let checks = match check(job, draft, &summary).await? {
            Ok(proven) => return Ok(proven),
            Err(checks) => checks,
        };
        let text = [checks.to_string(), draft.left_out.report()].join("\n\n");
        let output = job.store().put_blob(text.trim_end()).await?;
        job.report(JobReport::ChecksFailed { summary: checks.summary(), output }).await?;
        dialogue.push_user(prompt::failed_checks(&job.task()?, &checks, &draft.left_out.report()));
        draft.prepare_workspace().await?;
        draft.checker.slot.start_services().await?;
    }
}

async fn check(
    job: &ClaimedJob,
    draft: &mut WorkingChange<'_>,
    summary: &str,
) -> Result<CheckOutcome> {
    let is_nothing =
        |draft: &WorkingChange<'_>| draft.is_unchanged() && draft.start.parents.len() == 1;
    let checked = match is_nothing(draft) {
        true => None,
        false => Some(draft.check(ChangeAuthor::Model, summary).await?),
    };
    match checked {
        Some(Err(checks)) => return Ok(Err(checks)),
        _ if draft.left_out.has_unreported(&draft.authored) => {
            let why = "A file that you wrote would not be committed. Move it, stop ignoring it, or \
                       delete it. If it is meant to stay out, finish again.";
            return Ok(Err(CheckReport::from(CheckResult::failed(
                "files left out",
                OWN_RULE,
                why,
            ))));
        }
        // Even a change that passed may have held nothing but the tests' own output.
        Some(Ok(proven)) if !is_nothing(draft) => return Ok(Ok(proven)),
        _ => {}
    }
    let summary =
        [vec![prompt::short_summary(summary)], draft.left_out.sentences()].concat().join(" ");
    Err(job.report(JobReport::Unchanged { summary }).await.err().unwrap_or(JobExit::Over).into())
}

/// A file of that name is the repository's own, or a link that leads who knows where: it stays.
fn write_feedback(draft: &WorkingChange<'_>, feedback: &str) -> Result<()> {
    use std::io::{ErrorKind, Write};
    let path = draft.slot().workspace.dir().join(FEEDBACK_FILE);
    match std::fs::File::create_new(&path).and_then(|mut file| file.write_all(feedback.as_bytes()))
    {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => {
            Err(JobExit::crash(format!("cannot write {}: {error}", path.display())).into())
        }
        _ => Ok(()),
    }
}
