//! Splits a large task into steps. A small one, or one that lists its own, costs no call.

use std::path::Path;

use hedgerow_agent::{Agent, Tools};
use hedgerow_domain::Report;
use hedgerow_formats::{TaskFile, json_in, one_line};
use hedgerow_runtime::Assignment;
use hedgerow_settings::{Engine, Role};
use hedgerow_site::{Result, Site};

/// A task is large once it passes any of these.
const SMALL_CHARS: usize = 2000;
const SMALL_CRITERIA: usize = 6;
const SMALL_FILES: usize = 4;

const MOST_STEPS: usize = 8;
const MAX_STEP_CHARS: usize = 1000;

pub(crate) async fn ensure(job: &Assignment, site: &Site, root: &Path) -> Result<()> {
    let task = job.task()?;
    // An audit sizes its tasks to be one step each.
    if !task.plan.is_empty() || task.head.is_some() || task.findings().is_some() {
        return Ok(());
    }
    let text = site.task_text(&task).await?;
    let criteria =
        TaskFile::parse(&task.identity.path, text.as_bytes()).map_or(0, |file| file.criteria.len());
    if text.len() <= SMALL_CHARS && criteria <= SMALL_CRITERIA && task.files().len() <= SMALL_FILES
    {
        return Ok(());
    }
    // An engine program plans for itself, unless a planner is named for it.
    let is_wanted = site.settings.engine(Role::Gardener).0 == Engine::Agent
        || site.settings.models.planner.is_some();
    let Some(model) = is_wanted.then(|| site.model(Role::Planner)).transpose()?.flatten() else {
        return Ok(());
    };
    let system = format!(include_str!("../prompts/planner.md"), most = MOST_STEPS);
    let mut planner = Agent::new(model, system, Tools::read_only(root));
    planner.say(format!("<task>\n{}\n</task>", text.trim()));

    let mut steps = steps_in(&site.converse(job, Role::Planner, &mut planner).await?.text);
    if steps.is_none() {
        planner
            .say(format!(r#"Reply with {{"steps": ["…"]}} alone, with 1 to {MOST_STEPS} steps."#));
        steps = steps_in(&site.converse(job, Role::Planner, &mut planner).await?.text);
    }
    // A plan is a help, not a need: without one the task is done whole.
    let steps = steps.unwrap_or_else(|| vec![task.title().to_owned()]);
    Ok(job.report(Report::Planned { steps }).await?)
}

fn steps_in(reply: &str) -> Option<Vec<String>> {
    let mut json = json_in(reply)?;
    let steps: Vec<String> = serde_json::from_value(json.get_mut("steps")?.take()).ok()?;
    let steps =
        steps.iter().map(|step| one_line(step, MAX_STEP_CHARS)).filter(|step| !step.is_empty());
    Some(steps.collect::<Vec<_>>()).filter(|steps| (1..=MOST_STEPS).contains(&steps.len()))
}
