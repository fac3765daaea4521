//! Builds the gardener's prompts.

use hedgerow_context::{Checker, RepoContext, Result};
use hedgerow_domain::{ChangeAuthor, Task};
use hedgerow_formats::{one_line, shorten};
use hedgerow_plan::ROOT;
use hedgerow_project::{CheckReport, Project, name_list};
use hedgerow_session::{peoples_files, task_block};

use crate::feedback::{self, HistoryTold, MAX_FEEDBACK_CHARS};
use crate::starting_point::StartingPoint;
use crate::working_change::path_list;

const ASK_BY_TAG: &str = "end with your questions inside `<question>` and `</question>`, starting \
                          on a new line. Your edits are kept";
const DETAILS: &str = "With a change, also give a `title`, and a `commit` message for this turn's \
                       edits alone.";
const DETAILS_BY_TAG: &str = "After it, each starting on a new line, give `<pr_title>…</pr_title>` \
                              and `<commit_message>…</commit_message>` (for this turn's edits \
                              alone) with a change, and `<reply thread=\"1\">…</reply>` for each \
                              numbered review thread.";
const REPRODUCE_FIRST: &str = "first reproduce it with a test that fails, and then fix it. If you \
                               can see the bug but no test can show it, fix it and say so. If you \
                               cannot reproduce it at all, do not guess: leave no edit, and say \
                               exactly what you tried and what you saw.";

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
    let mut guidance = context.guidance().await? + &context.advice_on_conventions().await?;
    let lessons = context.store.repo(&context.repo).await?.lessons;
    if !lessons.is_empty() {
        guidance += "\nLearnt from earlier tasks here:\n";
        guidance.extend(lessons.iter().map(|lesson| format!("- {}\n", lesson.text)));
    }
    Ok(format!(
        include_str!("../prompts/system.md"),
        checks = checks,
        off_limits = match context.settings.protected.allows_editing_ci {
            true => "don't touch hedgerow.toml or the task files. This task may change CI files.",
            false => "don't touch CI files, hedgerow.toml or the task files.",
        },
        evidence = if is_built_in { " The `evidence` tool measures your work so far." } else { "" },
        ask = if is_built_in { "call `ask`" } else { ASK_BY_TAG },
        details = if is_built_in { DETAILS } else { DETAILS_BY_TAG },
        finish = if is_built_in { "by calling `finish` with" } else { "with" },
        timeout = humantime::format_duration(context.settings.limits.command_timeout),
        guidance = guidance
    ))
}

pub(crate) async fn first_message(
    context: &RepoContext,
    task: &Task,
    start: &StartingPoint,
) -> Result<String> {
    let mut parts = vec![task_block(context, task).await?];
    if let Some(issue) = task.issue().filter(|_| task.head.is_none()) {
        // Many bug reports have no label.
        let opening =
            if issue.is_bug { "This reports a bug, so" } else { "If this reports a bug," };
        parts.push(format!("{opening} {REPRODUCE_FIRST}"));
    }
    if task.steps() > 1 {
        parts.push(steps(task));
    }
    if let Some(reason) = &task.linter_gave_up {
        parts.push(format!("The linter's own fix was tried and undone. {reason}"));
    }
    if let Some(head) = &task.head {
        let described = task.changes.iter().rfind(|change| change.author != ChangeAuthor::Git);
        let summary = described.map(|it| format!("\n<summary>\n{}\n</summary>", it.summary));
        parts.push(format!(
            "The workspace already holds this work, committed, which `git diff {}` shows.{}",
            head.base.short(),
            summary.unwrap_or_default()
        ));
    }
    let theirs = peoples_files(context, task).await?;
    parts.extend(
        theirs.map(|theirs| format!("{theirs} Keep those, unless a maintainer asks otherwise.")),
    );
    parts.extend(feedback::since(context, task, HistoryTold::default()).await?);
    if task.starts_from_merge() || !start.conflicted.is_empty() {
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
