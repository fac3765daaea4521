//! A pull request's title and description: the grade, the change as it now stands, why it was made,
//! and which checks passed.

use hedgerow_context::{RepoContext, Result, Subject};
use hedgerow_conventions::{DescriptionPart, fill_template};
use hedgerow_domain::{ChangeAuthor, Task, TaskOrigin, WorkKind, detector_display_name, plural};
use hedgerow_forge::RepoAddress;
use hedgerow_formats::{code_span, escape_for_forge, escape_line, shorten};
use hedgerow_views::evidence::{head_evidence, read_evidence};

use crate::evidence::in_description;
use crate::headings::{demote_headings, quotation, split_at_first_heading};

/// Ends every description that hedgerow writes for a task.
pub const SIGN_OFF: &str = "hedgerow never merges.";

/// More of a task than this is collapsed, so that the description fits on a screen.
const UNFOLDED_TASK_LINES: usize = 10;
const MAX_TASK_CHARS: usize = 20_000;

pub(crate) async fn title(context: &RepoContext, task: &Task) -> Result<String> {
    let latest = task.changes.iter().rev().find_map(|change| change.title.as_deref());
    context.pull_request_title(Subject::of(task, latest.unwrap_or(task.title()))).await
}

pub(crate) async fn describe(context: &RepoContext, task: &Task) -> Result<String> {
    let redactor = context.store.redactor();
    let evidence = read_evidence(&context.store, head_evidence(task)).await?;
    let is_by_source =
        task.is_autofix_only() && evidence.as_ref().is_some_and(|it| it.facts.proof.is_some());
    let reason = match task.issue() {
        // The issue is one click away, and may hold a stranger's words.
        Some(_) => String::new(),
        None if let Some(repair) = task.repair() => format!(
            "This repairs {0}. It has that pull request's commits up to {1}, so merge it in place of {0}.",
            reference(task, repair.number),
            repair.commit.short()
        ),
        // A source's own description gives the reason, and is newer than its task.
        None if is_by_source => String::new(),
        None => why(&redactor.redact(&context.task_text(task).await?)),
    };
    let closed = context.issues_closed_by(task).await?;
    let parts = [
        (DescriptionPart::Change, change(task)),
        (DescriptionPart::Reason, reason),
        (
            DescriptionPart::Issues,
            Vec::from_iter(closed.iter().map(|it| format!("Closes {it}"))).join("\n"),
        ),
        (DescriptionPart::Checks, checks(task)),
    ];
    let middle = fill_template(&context.pull_request_template().await?, &parts);
    let opening = evidence.map(|evidence| in_description(task, &evidence));
    let body = Vec::from_iter(opening.into_iter().chain([middle, footer(task)])).join("\n\n");
    Ok(redactor.redact(&body).into_owned() + "\n")
}

fn reference(task: &Task, pull: u64) -> String {
    RepoAddress::from_canonical(task.identity.repo.as_str()).pull_reference(pull)
}

/// Each summary covers the whole change, so the latest replaces the others. A merge adds nothing.
fn change(task: &Task) -> String {
    let latest = task.changes.iter().rfind(|change| change.author != ChangeAuthor::Git);
    let summary = latest.map(|change| match change.author {
        ChangeAuthor::Model => format!("Written by a model:\n\n{}", quotation(&change.summary)),
        ChangeAuthor::Linter | ChangeAuthor::Git => demote_headings(&change.summary),
    });
    let step = (task.step < task.steps())
        .then(|| format!("This is step {} of {}.", task.step, task.steps()));
    Vec::from_iter(summary.into_iter().chain(step)).join("\n\n")
}

fn why(task_text: &str) -> String {
    let text = task_text.trim();
    // The forge already shows the title above the description.
    let below_title = text.strip_prefix("# ").and_then(|rest| rest.split_once('\n'));
    let text = shorten(below_title.map_or(text, |(_, rest)| rest.trim()), MAX_TASK_CHARS);
    let fits = |text: &str| text.lines().count() <= UNFOLDED_TASK_LINES;
    let folded = |label: &str, text: &str| {
        format!("<details><summary>{label}</summary>\n\n{}\n\n</details>", quotation(text))
    };
    match split_at_first_heading(&text) {
        _ if fits(&text) => quotation(&text),
        (opening, rest) if fits(opening) && !opening.is_empty() => {
            format!("{}\n\n{}", quotation(opening), folded("The rest of the task", rest))
        }
        _ => folded("The task", &text),
    }
}

fn checks(task: &Task) -> String {
    // After an update of the branch, the change is still the one whose verdict stands.
    let own = task.changes.last().filter(|it| Some(&it.head.commit) == task.reviewed_commit());
    let change = match own {
        _ if task.replayed.is_some() => {
            return "The reviewer runs them on the rewritten history: see its comment.".to_owned();
        }
        None => {
            return "Someone else pushed the latest commit, so the description may not cover it. \
                    The reviewer runs the checks on it: see its comment."
                .to_owned();
        }
        Some(change) => change,
    };
    let commit = change.head.commit.short();
    let passed = match &change.checks[..] {
        [] => format!("No check passed on {commit}."),
        [check] => format!("{} passed on {commit}.", code_span(check)),
        checks => {
            let list = String::from_iter(checks.iter().map(|it| format!("\n- {}", code_span(it))));
            format!("{} passed on {commit}:\n{list}", plural(checks.len(), "check"))
        }
    };
    let remarks = change.remarks.iter().map(|remark| escape_for_forge(remark));
    Vec::from_iter([passed].into_iter().chain(remarks)).join("\n\n")
}

fn footer(task: &Task) -> String {
    let trigger = match &task.identity.origin {
        TaskOrigin::Backlog => "a task file in the backlog".to_owned(),
        TaskOrigin::Audit(found) if found.work == WorkKind::BugFix => {
            "an audit's search for bugs".to_owned()
        }
        TaskOrigin::Audit(found) => {
            format!("an audit with {}", detector_display_name(&found.detector))
        }
        TaskOrigin::Adopted { by, .. } => format!("a pull request by {}", escape_line(by)),
        TaskOrigin::Issue(issue) => format!("{} on the issue", escape_line(&issue.started_by)),
        TaskOrigin::Repair(repair) => match &repair.started_by {
            Some(by) => format!("{} on {}", escape_line(by), reference(task, repair.number)),
            None => format!("the failure of {}", reference(task, repair.number)),
        },
        TaskOrigin::Direct { by } => format!("a task that {} added", escape_line(by)),
        TaskOrigin::Scheduled { file, .. } => format!("the schedule in {}", code_span(file)),
    };
    let revisions = match task.loops.retries {
        0 => String::new(),
        used => format!("Revisions after review: {used} of {}. ", task.limits.retries),
    };
    format!(
        "---\nTask: {}\n\nStarted by {trigger}. {revisions}{SIGN_OFF}",
        code_span(task.reference())
    )
}
