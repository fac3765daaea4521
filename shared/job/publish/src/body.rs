//! A pull request's description: the grade, the task, what changed, and which checks passed.

use hedgerow_domain::{ChangeAuthor, Evidence, Task, TaskOrigin, detector_display_name, plural};
use hedgerow_formats::{code_span, escape_for_forge, escape_line, shorten};

use crate::evidence::in_description;
use crate::headings::{demote_headings, quotation};

/// Ends every description that hedgerow writes for a task.
pub const SIGN_OFF: &str = "hedgerow never merges.";

/// A longer task is collapsed, so that the change and its checks stay in view.
const UNFOLDED_TASK_LINES: usize = 30;
const MAX_TASK_CHARS: usize = 20_000;
const MAX_SUMMARY_CHARS: usize = 1500;

/// `evidence` is the head's, once it has been reviewed.
pub(crate) fn describe(task: &Task, task_text: &str, evidence: Option<&Evidence>) -> String {
    let trigger = match &task.identity.origin {
        TaskOrigin::Backlog => "a task file in the backlog".to_owned(),
        TaskOrigin::Audit(found) => {
            format!("an audit with {}", detector_display_name(&found.detector))
        }
        TaskOrigin::Adopted { by, .. } => format!("a pull request by {}", escape_line(by)),
    };
    let sections = [
        format!("## Why\n\n{}", why(task_text)),
        format!("## What changed\n\n{}", changes(task)),
        format!("## Checks\n\n{}", checks(task)),
        format!(
            "---\nTask: {}\n\nStarted by {trigger}. Revisions after review: {} of {}. \
             {SIGN_OFF}",
            code_span(task.reference()),
            task.loops.retries,
            task.limits.retries,
        ),
    ];
    let opening = evidence.map(|evidence| in_description(task, evidence));
    Vec::from_iter(opening.into_iter().chain(sections)).join("\n\n") + "\n"
}

fn why(task_text: &str) -> String {
    let text = task_text.trim();
    // The forge already shows the title above the description.
    let below_title = text.strip_prefix("# ").and_then(|rest| rest.split_once('\n'));
    let text = below_title.map_or(text, |(_, rest)| rest.trim());
    let quoted = quotation(&shorten(text, MAX_TASK_CHARS));
    match quoted.lines().count() {
        0..=UNFOLDED_TASK_LINES => quoted,
        _ => format!("<details><summary>The task</summary>\n\n{quoted}\n\n</details>"),
    }
}

fn changes(task: &Task) -> String {
    let mut parts: Vec<_> = task
        .changes
        .iter()
        .map(|change| {
            let summary = shorten(change.summary.trim(), MAX_SUMMARY_CHARS);
            let (by, summary) = match change.author {
                ChangeAuthor::Linter => ("the linter's own fix", demote_headings(&summary)),
                ChangeAuthor::Model => ("written by a model", quotation(&summary)),
                ChangeAuthor::Git => ("a merge", demote_headings(&summary)),
            };
            format!("{} ({by}):\n\n{summary}", change.head.commit.short())
        })
        .collect();
    if let (Some(commit), None) =
        (task.commit().filter(|_| task.replayed.is_none()), task.head_change())
    {
        parts.push(format!("{} was pushed by someone else.", commit.short()));
    }
    if task.steps() > 1 {
        parts.push(format!("This is step {} of {}.", task.step, task.steps()));
    }
    parts.join("\n\n")
}

fn checks(task: &Task) -> String {
    match task.head_change() {
        None if task.replayed.is_some() => {
            "The reviewer runs them on the rewritten history: see its comment.".to_owned()
        }
        None => "The reviewer runs them on a commit that someone else pushed: see its comment."
            .to_owned(),
        Some(change) => {
            let list: String =
                change.checks.iter().map(|check| format!("\n- {}", code_span(check))).collect();
            let passed = match change.checks.len() {
                0 => format!("No check passed on {}.", change.head.commit.short()),
                count => {
                    format!(
                        "{} passed on {}:\n{list}",
                        plural(count, "check"),
                        change.head.commit.short()
                    )
                }
            };
            let remarks = change.remarks.iter().map(|remark| escape_for_forge(remark));
            [passed].into_iter().chain(remarks).collect::<Vec<_>>().join("\n\n")
        }
    }
}
