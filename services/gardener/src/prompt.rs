//! Builds the gardener's prompts.

use hedgerow_context::{Checker, RepoContext, Result};
use hedgerow_domain::{ChangeAuthor, Task};
use hedgerow_formats::{fenced, one_line, shorten};
use hedgerow_git::GitError;
use hedgerow_plan::{ROOT, SetupMode, is_lock_file};
use hedgerow_project::{CheckReport, Project, name_list};
use hedgerow_session::{file_for_prompt, peoples_files, task_block};

use crate::feedback::{self, HistoryTold, MAX_FEEDBACK_CHARS};
use crate::repo_map;
use crate::starting_point::StartingPoint;
use crate::working_change::path_list;

const MAX_DIFF_BYTES: usize = 24_000;
const MAX_CHECK_LIST_BYTES: usize = 400;
const SAVE_TURNS: &str = "\n- Turns are costly, so make many calls in each; they run in order. Read all \
                          that you may need at once. One more turn can then add a test, \
                          `run_tests` with `should_fail`, edit the code, `run_tests` and `finish`, \
                          which is refused if a call before it fails.";
const NEED_NOT_CHECK: &str = " Any failure comes back to you, so you need not run the checks or \
                              `evidence` before `finish`.";
const MAY_BE_IDLE: &str = "This task recurs, so there is often nothing to do: then change nothing, \
                           and say what you checked. If there is something to do that you cannot \
                           do, ask.";
const ASK_BY_TAG: &str = "end with your questions inside `<question>` and `</question>`, starting \
                          on a new line. Your edits are kept";
const DETAILS: &str = "With a change, also give a `title` and a `commit` message.";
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
    let mut guidance = context.guidance().await?;
    let files = context.guidance_files();
    // The built-in agent is shown these as it reaches them.
    if !is_built_in && !files.folders().await?.is_empty() {
        let folders = files.folders().await?.iter().map(|folder| folder.to_string_lossy());
        guidance += &format!(
            "\nBefore you work in a folder that has its own AGENTS.md or CLAUDE.md, read that: {}.\n",
            name_list(folders, 20)
        );
    }
    guidance += &context.advice_for_contributors().await?;
    guidance += &context.advice_on_conventions().await?;
    let lessons = context.store.repo(&context.repo).await?.lessons;
    if !lessons.is_empty() {
        guidance += "\nLearnt from earlier tasks here:\n";
        guidance.extend(lessons.iter().map(|lesson| format!("- {}\n", lesson.text)));
    }
    Ok(format!(
        include_str!("../prompts/system.md"),
        checks = build_plan(checker, is_built_in),
        save_turns = if is_built_in { SAVE_TURNS } else { "" },
        off_limits = match context.settings.protected.allows_editing_ci {
            true => "don't touch hedgerow.toml or the task files. This task may change CI files.",
            false => "don't touch CI files, hedgerow.toml or the task files.",
        },
        evidence = if is_built_in { NEED_NOT_CHECK } else { "" },
        ask = if is_built_in { "call `ask`" } else { ASK_BY_TAG },
        details = if is_built_in { DETAILS } else { DETAILS_BY_TAG },
        finish = if is_built_in { "by calling `finish` with" } else { "with" },
        timeout = humantime::format_duration(context.settings.limits.command_timeout),
        guidance = guidance
    ))
}

/// What setup ran, the checks, and how to run one test.
fn build_plan(checker: &Checker<'_>, is_built_in: bool) -> String {
    let (checks, on_base) = (checker.checks(), checker.base_report());
    let Some((unit, _)) = checks.iter().find(|(_, check)| check.may_test()).or(checks.first())
    else {
        return "This project has no checks, so test your change as best you can. ".to_owned();
    };
    let setup = unit.setup.iter().filter(|it| it.mode != SetupMode::WarmUp);
    let setup = Vec::from_iter(setup.map(|it| one_line(&it.step.command, 70)));
    let mut text = match setup.is_empty() {
        true => String::new(),
        false => format!("Setup ran {}. ", name_list(&setup, 3)),
    };
    text += &format!(
        "When you finish, lock files are updated, the code is formatted, and these checks must pass \
         on a clean checkout, without ignored files or what you installed by hand. The command \
         `{run}` runs them, and `{run} 1` the first.\n",
        run = Project::RUN_CHECKS,
    );
    let start = text.len();
    for (at, (unit, check)) in checks.iter().enumerate() {
        if text.len() - start > MAX_CHECK_LIST_BYTES {
            text += &format!("And {} more.\n", checks.len() - at);
            break;
        }
        let dir = &check.step.dir;
        let place = if dir == ROOT { String::new() } else { format!(" in {dir}/") };
        let note = match checker.is_broken_here(unit, check) {
            true => " (excused: it runs no test here, even without your change)",
            false => "",
        };
        text += &format!("{}. `{}`{place}{note}\n", at + 1, one_line(check.name(), 160));
    }
    let tests = on_base.results.iter().flat_map(|result| result.each_test());
    let mut ids = Vec::from_iter(tests.map(|test| &test.id).filter(|id| id.len() <= 100));
    if ids.iter().any(|id| !id.contains('[')) {
        ids.retain(|id| !id.contains('['));
    }
    // The first and last ids are often those of documentation's examples.
    if let Some(id) = ids.get(ids.len() / 2) {
        let user = if is_built_in { ", for `run_tests`," } else { "" };
        text += &format!("A test's id{user} looks like {}.\n", name_list([id], 1));
    }
    match on_base.failing_tests().as_slice() {
        [] => text,
        tests => format!(
            "{text}These tests fail without your change too, so a check that fails only in them is \
             excused: {}.\n",
            name_list(tests, 5)
        ),
    }
}

/// The branch's change as the workspace has it. After a merge, that is against the new base.
async fn work_so_far(context: &RepoContext, start: &StartingPoint) -> Result<String> {
    let base = context.base_of(&start.scratch).await?;
    let files = match context.masked_diff(&base, &start.scratch).await {
        Err(GitError::TooLarge { .. }) => Vec::new(),
        diff => diff?.files,
    };
    let (mut shown, mut unseen) = (String::new(), Vec::new());
    for file in files.iter().filter(|file| !context.settings.is_protected(&file.path)) {
        let text = file_for_prompt(file);
        match !is_lock_file(&file.path) && shown.len() + text.len() <= MAX_DIFF_BYTES {
            true => shown.extend(text.split_inclusive('\n').filter(|it| !it.starts_with("index "))),
            false => unseen.push(file.path.to_string_lossy()),
        }
    }
    let mut text = format!(
        "The workspace already holds this work, committed, which `git diff {}` shows.",
        base.short()
    );
    if !shown.is_empty() {
        text += &format!("\n{}", fenced(&shown));
    }
    if !unseen.is_empty() {
        text += &format!("\nAlso changed: {}.", name_list(unseen, 30));
    }
    Ok(text)
}

pub(crate) async fn first_message(
    context: &RepoContext,
    task: &Task,
    start: &StartingPoint,
) -> Result<String> {
    let mut parts = vec![task_block(context, task).await?];
    let map = repo_map::of(context, &start.scratch, &context.task_text(task).await?).await?;
    parts.extend((!map.is_empty()).then_some(map));
    parts.extend(task.scheduled_run().map(|_| MAY_BE_IDLE.to_owned()));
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
    if task.head.is_some() {
        let described = task.changes.iter().rfind(|change| change.author != ChangeAuthor::Git);
        let summary = described.map(|it| format!("\n<summary>\n{}\n</summary>", it.summary));
        parts.push(work_so_far(context, start).await? + &summary.unwrap_or_default());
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
    let parts = [advice, excluded.to_owned(), shorten(&checks.failures_text(), MAX_FEEDBACK_CHARS)];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n")
}
