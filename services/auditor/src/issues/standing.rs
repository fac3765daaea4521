//! The standing issue: what needs a person, what is queued, and what was spent.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{PersonNeed, Phase, Status, Task, plural};
use hedgerow_forge::RepoAddress;
use hedgerow_formats::{code_span, escape_line, shorten};
use hedgerow_publish::quotation;
use hedgerow_store::TaskLookup;
use hedgerow_store::queries::FinishedTotals;

const TITLE: &str = "hedgerow: what needs attention";
const MAX_LISTED: usize = 25;
const MAX_REASON_CHARS: usize = 2_000;

pub(crate) async fn update_standing_issue(context: &RepoContext) -> Result<()> {
    if !context.settings.issues.standing {
        return Ok(());
    }
    let (store, repo) = (&context.store, &context.repo);
    let tasks = store.find_tasks(repo, TaskLookup::Unfinished).await?.into_iter().flatten();
    let tasks = Vec::from_iter(tasks.filter(|task| !task.is_over()));
    let (finished, stopped) = (store.finished_totals(repo).await?, store.repo(repo).await?.stopped);
    let body = body(&tasks, finished, stopped.as_deref(), &context.settings.issues.label);
    Ok(context.forge.put_standing_issue(TITLE, &store.redactor().redact(&body)).await?)
}

/// It has no time in it, so that it changes only when a task does.
fn body(tasks: &[Task], finished: FinishedTotals, stopped: Option<&str>, label: &str) -> String {
    let (mut needy, mut active, mut queued) = (Vec::new(), Vec::new(), Vec::new());
    for task in tasks {
        match (task.need(), &task.phase) {
            (Some(need), _) => needy.push(with_need(task, need)),
            (None, Phase::Queued { .. } | Phase::Proposed) => queued.push(task),
            (None, _) => active.push(with_status(task)),
        }
    }
    queued.sort_by_key(|task| task.priority());
    let spent = tasks.iter().fold(finished.spent, |sum, task| sum.plus(task.spent));
    let merged = tasks.iter().filter(|task| task.phase == Phase::Merged);
    let mut parts = vec![format!(
        "hedgerow keeps this issue up to date, and overwrites edits to it. To give it work, label \
         another issue {} or comment `/hedgerow fix` there.",
        code_span(label)
    )];
    parts.extend(stopped.map(|why| format!("**Work is stopped.** {}", escape_line(why))));
    parts.extend([
        section("Needs a person", &needy),
        section("In progress", &active),
        section("Queued", &Vec::from_iter(queued.into_iter().map(entry))),
        format!(
            "## Spent\n\n{spent} on {}, of which {} merged.",
            plural(finished.tasks + tasks.len() as u64, "task"),
            finished.merged + merged.count() as u64
        ),
    ]);
    parts.join("\n\n")
}

fn section(heading: &str, entries: &[String]) -> String {
    let mut lines = Vec::from_iter(entries.iter().take(MAX_LISTED).cloned());
    match entries.len() {
        0 => lines.push("Nothing.".to_owned()),
        1..=MAX_LISTED => {}
        count => lines.push(format!("- and {} more", count - MAX_LISTED)),
    }
    format!("## {heading}\n\n{}", lines.join("\n"))
}

fn entry(task: &Task) -> String {
    let repo = RepoAddress::from_canonical(task.identity.repo.as_str());
    let pull = task.pull.as_ref().map(|it| it.number).or(task.repair().map(|it| it.number));
    let link = pull.map(|number| repo.pull_reference(number));
    let link = link.or(task.issue().map(|issue| format!("#{}", issue.number)));
    let link = link.map(|link| format!("{link}, ")).unwrap_or_default();
    format!("- {} ({link}{})", escape_line(task.title()), code_span(task.name()))
}

/// A wait's reason is left out, because it can describe the operator's machine.
fn with_status(task: &Task) -> String {
    match task.status() {
        Status::Waiting => {
            let why = code_span(&format!("hedgerow why {}", task.name()));
            format!("{} is waiting: see {why}.", entry(task))
        }
        _ => entry(task),
    }
}

fn with_need(task: &Task, need: PersonNeed) -> String {
    let what = match need {
        PersonNeed::Ready => return format!("{} is ready to merge.", entry(task)),
        PersonNeed::Question => "waits for an answer",
        PersonNeed::Escalation => "has stopped",
        PersonNeed::Invalid => "cannot be read",
    };
    // A pull request or an issue has the reason already.
    let reason = task.reason().filter(|_| task.pull.is_none() && task.origin_number().is_none());
    let reason = quotation(&shorten(&reason.unwrap_or_default(), MAX_REASON_CHARS));
    let indented: String = reason.lines().map(|line| format!("\n  {line}")).collect();
    format!("{} {what}.{indented}", entry(task))
}
