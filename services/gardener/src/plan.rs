//! Splits a large task into steps. A small task, or one that lists its steps, needs no model call.

use hedgerow_agent::AgentStop;
use hedgerow_context::{BuildSlot, RepoContext, Result};
use hedgerow_domain::{AgentRole, JobReport, Trust};
use hedgerow_formats::{TaskFile, extract_json, one_line};
use hedgerow_runtime::ClaimedJob;
use hedgerow_session::{ResolvedEngine, SavedSession, SessionStart};
use hedgerow_settings::{EngineName, ModelRole};

/// A task is large if it exceeds any of these.
const SMALL_CHARS: usize = 2000;
const SMALL_CRITERIA: usize = 6;
const SMALL_FILES: usize = 4;

const ASK_AGAIN: &str = r#"Reply with {"steps": ["…"]} alone"#;
const MAX_STEPS: usize = 8;
const MAX_STEP_CHARS: usize = 1000;

pub(crate) async fn ensure(
    job: &ClaimedJob,
    context: &RepoContext,
    slot: &BuildSlot<'_>,
) -> Result<()> {
    let task = job.task()?;
    // An audit sizes its tasks to be one step each, and a stranger's report must not become steps.
    if !task.plan.is_empty() || task.head.is_some() || task.trust() != Trust::Maintainer {
        return Ok(());
    }
    let text = context.task_text(&task).await?;
    let criteria =
        TaskFile::parse(&task.identity.path, text.as_bytes()).map_or(0, |file| file.criteria.len());
    if text.len() <= SMALL_CHARS && criteria <= SMALL_CRITERIA && task.files().len() <= SMALL_FILES
    {
        return Ok(());
    }
    // An external agent plans for itself, unless `models.planner` is set.
    let is_wanted = context.settings.engine(ModelRole::Gardener).0 == EngineName::Agent
        || context.settings.models.planner.is_some();
    let Some(model) = is_wanted.then(|| context.model(ModelRole::Planner)).transpose()?.flatten()
    else {
        return Ok(());
    };
    let saved = match task.work_checkpoint().filter(|saved| saved.dropped.is_none()) {
        Some(saved) => SavedSession::load(&context.store, &saved.id, AgentRole::Planner).await?,
        None => None,
    };
    let start = match saved {
        Some(saved) => SessionStart::Saved(saved.into()),
        None => SessionStart::New {
            system: format!(include_str!("../prompts/planner.md"), most = MAX_STEPS),
            message: format!("<task>\n{}\n</task>", text.trim()),
        },
    };
    let engine = ResolvedEngine::built_in(ModelRole::Planner, model);
    let mut planner = engine.open(context, job, slot, start).await?;
    let steps = loop {
        let AgentStop::Answered(answer) = planner.answer(&mut ()).await? else { break None };
        match steps_in(&answer.text) {
            None if !planner.was_told(ASK_AGAIN) => {
                planner.push_user(format!("{ASK_AGAIN}, with 1 to {MAX_STEPS} steps."));
            }
            steps => break steps,
        }
    };
    // The plan is optional: without one, the task is done in one step.
    let steps = steps.unwrap_or_else(|| vec![task.title().to_owned()]);
    Ok(job.report(JobReport::Planned { steps }).await?)
}

fn steps_in(reply: &str) -> Option<Vec<String>> {
    let mut json = extract_json(reply)?;
    let steps: Vec<String> = serde_json::from_value(json.get_mut("steps")?.take()).ok()?;
    let steps =
        steps.iter().map(|step| one_line(step, MAX_STEP_CHARS)).filter(|step| !step.is_empty());
    Some(steps.collect::<Vec<_>>()).filter(|steps| (1..=MAX_STEPS).contains(&steps.len()))
}
