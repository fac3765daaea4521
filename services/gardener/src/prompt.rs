//! Builds the gardener's prompts.

use hedgerow_context::{Checker, RepoContext, Result};
use hedgerow_domain::{ChangeRequestSource, CommentSource, Phase, Task};
use hedgerow_formats::{one_line, shorten};
use hedgerow_plan::ROOT;
use hedgerow_project::{CheckReport, Project, name_list};
use hedgerow_session::FEEDBACK_FILE;

use crate::starting_point::StartingPoint;
use crate::working_change::path_list;

/// Longer feedback is cut in the prompt. The feedback file has all of it.
const MAX_FEEDBACK_CHARS: usize = 40_000;
const STAND_BY: &str = "A person can waive the gates that refused this. If the task really needs \
                        what they refuse, change nothing and say why. A person is then asked.";

pub(crate) async fn system(
    context: &RepoContext,
    checker: &Checker<'_>,
    is_built_in: bool,
) -> Result<String> {
    let (checks, failing) = (checker.checks(), checker.base_report().failing_tests());
    let excused = match failing.as_slice() {
        [] => String::new(),
        tests => {
            format!(
                "These tests fail without your change too, so a check that fails only in them is excused: {}.\n",
                name_list(tests, 20)
            )
        }
    };
    let lines = (1..).zip(&checks).map(|(number, (_, check))| {
        let dir = &check.step.dir;
        let place = if dir == ROOT { String::new() } else { format!(" in {dir}/") };
        format!("\n{number}. `{}`{place}", one_line(check.name(), 300))
    });
    let checks = match checks.as_slice() {
        [] => "This project has no checks, so test your change as best you can. ".to_owned(),
        _ => format!(
            "When you finish, lock files are updated, the project's formatter is run, and these \
             checks run on a clean checkout of your change. Nothing that you install by hand, and \
             no file that git ignores, is there. They must pass. The shell command `{run}` \
             runs them, each in its own environment, and `{run} 1` runs the first.{}\n{excused}",
            lines.collect::<String>(),
            run = Project::RUN_CHECKS,
        ),
    };
    let mut guidance = context.guidance().await?;
    let lessons = context.store.repo(&context.repo).await?.lessons;
    if !lessons.is_empty() {
        guidance += "\nLearnt from earlier tasks here:\n";
        guidance.extend(lessons.iter().map(|lesson| format!("- {}\n", lesson.text)));
    }
    Ok(format!(
        include_str!("../prompts/system.md"),
        checks = checks,
        evidence = if is_built_in { " The `evidence` tool measures your work so far." } else { "" },
        finish = if is_built_in { "by calling `finish` with" } else { "with" },
        timeout = humantime::format_duration(context.settings.limits.command_timeout),
        guidance = guidance
    ))
}

pub(crate) async fn first_message(
    context: &RepoContext,
    task: &Task,
    start: &StartingPoint,
    feedback: &str,
) -> Result<String> {
    let mut parts = vec![format!("<task>\n{}\n</task>", context.task_text(task).await?.trim())];
    if task.steps() > 1 {
        parts.push(steps(task));
    }
    if let Some(reason) = &task.linter_gave_up {
        parts.push(format!("The linter's own fix was tried and undone. {reason}"));
    }
    if !task.changes.is_empty() {
        let summaries = task.changes.iter().map(|change| change.summary.replace('\n', "\n  "));
        let done: String = summaries.map(|summary| format!("\n- {summary}")).collect();
        let base = task.head.as_ref().map_or("HEAD", |head| head.base.short());
        parts.push(format!(
            "The workspace already holds this work, committed, which `git diff {base}` shows:{done}"
        ));
    }
    if task.phase == Phase::Revising {
        // The latest round matters most, so it is the start that is cut.
        let skipped = feedback.chars().count().saturating_sub(MAX_FEEDBACK_CHARS);
        let shown: String = feedback.chars().skip(skipped).collect();
        parts.push(format!(
            "This is {}. Put right all that the last round below raises, and undo nothing that an \
             earlier one asked for. The whole text is also in {FEEDBACK_FILE}, which is never committed.\n<feedback>\n{shown}</feedback>",
            task.revision()
        ));
    }
    if task.allowable().is_some() {
        parts.push(STAND_BY.to_owned());
    }
    if task.starts_from_merge() {
        let what = match start.conflicted.as_slice() {
            [] => {
                "No file conflicts. Make the checks pass, keeping the intent of both sides.".into()
            }
            files => format!(
                "Resolve the conflicts, keeping the intent of both sides, in: {}",
                path_list(files)
            ),
        };
        parts.push(format!("{} has been merged in. {what}", context.refs.default_branch));
    }
    Ok(parts.join("\n\n"))
}

fn steps(task: &Task) -> String {
    let lines = (1..).zip(&task.plan).map(|(number, step)| {
        let mark = match number.cmp(&task.step) {
            std::cmp::Ordering::Less => "done and approved",
            std::cmp::Ordering::Equal => "now",
            std::cmp::Ordering::Greater => "later",
        };
        format!("\n{number}. ({mark}) {step}")
    });
    format!("Do step {} of {}, and no other:{}", task.step, task.steps(), lines.collect::<String>())
}

/// The feedback from every round that asked for changes, oldest first. Empty unless this is a
/// revision.
pub(crate) async fn feedback(context: &RepoContext, task: &Task) -> Result<String> {
    let mut all = String::new();
    for note in task.notes.iter().filter(|_| task.phase == Phase::Revising) {
        let (heading, text) = match note {
            CommentSource::Review { review, round, .. } if !review.passed => {
                (format!("Review {round}"), &review.text)
            }
            CommentSource::Rework { rework } => match &rework.source {
                ChangeRequestSource::Person { name } => {
                    (format!("Requested by {name}, a maintainer"), &rework.text)
                }
                ChangeRequestSource::Ci => ("CI failed".to_owned(), &rework.text),
                ChangeRequestSource::Rewrite => ("Rewritten history".to_owned(), &rework.text),
                ChangeRequestSource::FailingMerge => ("Failing merge".to_owned(), &rework.text),
                ChangeRequestSource::Conflict => ("Conflict".to_owned(), &rework.text),
            },
            _ => continue,
        };
        all += &format!("## {heading}\n\n{}\n\n", context.store.text(text).await?.trim());
    }
    Ok(all)
}

pub(crate) fn failed_checks(
    task: &Task,
    checks: &CheckReport,
    excluded: &str,
    is_built_in: bool,
) -> String {
    let finish = if is_built_in { "call `finish` with" } else { "end with" };
    let (attempt, limit) = (task.progress.attempt.failed_checks, task.limits.debug_attempts);
    let advice = format!(
        "The checks failed. Find the cause and fix it, then {finish} a summary of the \
         whole change. This is attempt {attempt} of {limit}."
    );
    let parts = [advice, excluded.to_owned(), shorten(&checks.to_string(), MAX_FEEDBACK_CHARS)];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n")
}

pub(crate) fn short_summary(summary: &str) -> String {
    let line = one_line(summary, 400);
    if line.is_empty() { "(nothing)".to_owned() } else { line }
}
