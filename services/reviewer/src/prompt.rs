//! Builds the reviewer's prompts.

use std::collections::HashSet;

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{Change, ChangeRequestSource, CommentSource, CommitId, Task, plural};
use hedgerow_formats::{code_span, fenced, shorten};
use hedgerow_git::{Diff, FileDiff, GitError};
use hedgerow_project::{CheckReport, CheckResult};
use hedgerow_session::{clarifications, file_for_prompt, peoples_files, task_block};
use hedgerow_views::evidence_markdown;

use crate::changed_behaviour;
use crate::model_review::ChangeUnderReview;

/// About 30,000 tokens. Files that don't fit are named, and can be read with the tools.
const MAX_DIFF_BYTES: usize = 120_000;
const MAX_REVISION_BYTES: usize = 40_000;
const MAX_ROUND_CHARS: usize = 8000;
const MAX_REQUEST_CHARS: usize = 40_000;
const MAX_GUIDANCE_CHARS: usize = 32_000;
const CHECK_LINES: usize = 8;
const MAX_FILES_NAMED: usize = 100;
const COMMANDS: &str = " To settle a doubt, try it with `run_command`. Commands run in a throwaway \
                        copy with the project's environment, and nothing that they change is kept.";

pub(crate) async fn system(context: &RepoContext, is_built_in: bool) -> Result<String> {
    Ok(format!(
        include_str!("../prompts/system.md"),
        commands = if is_built_in { COMMANDS } else { "" },
        guidance = context.guidance().await?
    ))
}

/// Returns the first message, and a note for the maintainer on any files that did not fit in it.
pub(crate) async fn first_message(
    context: &RepoContext,
    subject: &ChangeUnderReview<'_>,
) -> Result<(String, Option<String>)> {
    let task = subject.task;
    let mut parts = vec![task_block(context, task).await?];
    parts.extend(clarifications(&task.clarifications));
    parts.extend(scope(task));
    let paths = Vec::from_iter(subject.diff.files.iter().map(|file| file.path.clone()));
    let nested = context.guidance_files().for_paths(&paths).await?.concat();
    parts.extend((!nested.is_empty()).then(|| shorten(nested.trim(), MAX_GUIDANCE_CHARS)));
    let last_pass = task.notes.iter().rfind(|note| {
        matches!(note, CommentSource::Review { review, .. } if review.passed && review.model.is_some())
    });
    for note in &task.notes {
        let (source, text) = match note {
            CommentSource::Review { review, round, .. } if !review.passed => {
                (format!("review {round}"), &review.text)
            }
            // An earlier step's approval may contain notes that the maintainer should still see.
            CommentSource::Review { review, step, .. } if *step < task.step => {
                (format!("the approval of step {step}"), &review.text)
            }
            CommentSource::Review { review, round, .. } if Some(note) == last_pass => {
                (format!("review {round}, which passed"), &review.text)
            }
            CommentSource::Rework { rework } => match &rework.source {
                ChangeRequestSource::Person { name } => {
                    let text = context.store.text(&rework.text).await?;
                    let text = shorten(text.trim(), MAX_REQUEST_CHARS);
                    parts.push(format!("<maintainer name=\"{name}\">\n{text}\n</maintainer>"));
                    continue;
                }
                ChangeRequestSource::Ci => ("CI".to_owned(), &rework.text),
                ChangeRequestSource::Conflict => ("a conflict".to_owned(), &rework.text),
                ChangeRequestSource::FailingMerge => ("a failing merge".to_owned(), &rework.text),
                ChangeRequestSource::Rewrite => ("rewritten history".to_owned(), &rework.text),
            },
            CommentSource::Replies { text, replies, .. } => {
                let said = text.iter().chain(replies.iter().map(|reply| &reply.text));
                let said = shorten(&Vec::from_iter(said.cloned()).join("\n\n"), MAX_ROUND_CHARS);
                parts.push(format!("The author replied:\n{}", fenced(&said)));
                continue;
            }
            _ => continue,
        };
        let text = shorten(context.store.text(text).await?.trim(), MAX_ROUND_CHARS);
        parts.push(format!("<earlier_round from=\"{source}\">\n{text}\n</earlier_round>"));
    }
    if let Some(change) = task.head_change() {
        parts.push(format!("The author's summary:\n{}", fenced(&change.summary)));
        parts.extend(unposted_replies(task, change));
        let checks: CheckReport = context.store.json(&change.check_output).await?;
        parts.extend(checks.results.iter().filter_map(end_of_output));
    }
    let theirs = peoples_files(context, task).await?;
    parts.extend(theirs.map(|theirs| format!("{theirs} Never ask for those to be undone.")));
    parts.push(format!("<evidence>\n{}\n</evidence>", evidence_markdown(subject.evidence).trim()));
    parts.extend(changed_behaviour::question(subject.evidence));

    // The gates have shown any protected file in the diff to be the task's own, or a person's.
    let (shown, unseen) =
        fit_diff(subject.diff, MAX_DIFF_BYTES, |file| !context.settings.is_protected(&file.path));
    parts.push(format!("The whole change, at commit {}:\n{}", subject.head, fenced(&shown)));
    parts.extend(protected_files(context, subject.diff));
    parts.extend(unseen.iter().map(|note| format!("{note} Read what you need with the tools.")));
    parts.extend(later_round(context, subject).await?);
    Ok((parts.join("\n\n"), unseen))
}

fn protected_files(context: &RepoContext, diff: &Diff) -> Option<String> {
    let protected = diff.files.iter().filter(|file| context.settings.is_protected(&file.path));
    let names = Vec::from_iter(protected.map(|file| code_span(&file.path.to_string_lossy())));
    (!names.is_empty()).then(|| {
        format!("Changed, but left out of the diff as protected paths: {}.", listed(names))
    })
}

fn listed(mut names: Vec<String>) -> String {
    let count = names.len();
    if count > MAX_FILES_NAMED {
        names.truncate(MAX_FILES_NAMED);
        names.push(format!("and {} more", count - MAX_FILES_NAMED));
    }
    names.join(", ")
}

fn unposted_replies(task: &Task, change: &Change) -> Option<String> {
    let threads = task.open_requests().into_iter().flat_map(|request| &request.threads);
    let replies = (1..).zip(threads).filter_map(|(number, thread)| {
        let reply = change.replies.iter().find(|reply| reply.thread == thread.id)?;
        Some(format!("Thread {number}: {}", reply.text))
    });
    let replies = Vec::from_iter(replies).join("\n\n");
    (!replies.is_empty()).then(|| {
        format!("The author's replies, which are posted if you pass it:\n{}", fenced(&replies))
    })
}

/// Context for a later round: the next finding number, and what has changed since a model last read
/// the change. Rounds that failed on their evidence are skipped, because no model read them.
async fn later_round(
    context: &RepoContext,
    subject: &ChangeUnderReview<'_>,
) -> Result<Vec<String>> {
    let (mut last_read, mut highest) = (None, 0);
    for note in &subject.task.notes {
        let CommentSource::Review { review, .. } = note else { continue };
        if review.model.is_some() {
            last_read = Some(&review.commit);
            if !review.passed {
                highest = highest.max(highest_number(&context.store.text(&review.text).await?));
            }
        }
    }
    let mut parts = Vec::new();
    if let Some(commit) = last_read {
        parts.extend(changes_since(context, subject, commit).await?);
    }
    if highest > 0 {
        parts.push(format!(
            "Earlier findings keep their numbers: say of each that was open whether it is now \
             fixed. Number any new finding from {}.",
            highest + 1
        ));
    }
    Ok(parts)
}

async fn changes_since(
    context: &RepoContext,
    subject: &ChangeUnderReview<'_>,
    last: &CommitId,
) -> Result<Option<String>> {
    // A force-push may have taken that commit away.
    if last == subject.head || !context.mirror.has_commit(last).await? {
        return Ok(None);
    }
    // Files that only a merge of the default branch changed are not the author's work.
    let from = context.mirror.tree_of(&context.base_of(last).await?).await?;
    let earlier = context.mirror.changed_paths(&from, &context.mirror.tree_of(last).await?).await?;
    let own: HashSet<_> = subject.diff.files.iter().map(|it| &it.path).chain(&earlier).collect();
    let since = match context.masked_diff(last, subject.head).await {
        Err(GitError::TooLarge { .. }) => return Ok(None),
        since => since?,
    };
    let matters =
        |file: &FileDiff| own.contains(&file.path) && !context.settings.is_protected(&file.path);
    Ok(Some(match fit_diff(&since, MAX_REVISION_BYTES, matters) {
        (shown, None) if shown.is_empty() => {
            format!("None of these files has changed since commit {last} was reviewed.")
        }
        (shown, unseen) => format!(
            "{} changed since commit {last} was reviewed:\n{}",
            if unseen.is_some() { "Part of what" } else { "What" },
            fenced(&shown)
        ),
    }))
}

/// The highest number that begins a line, as in `3.`, `**3.**` or `- Finding 3:`.
fn highest_number(review: &str) -> u32 {
    let number = |line: &str| {
        let line = line.trim_start_matches([' ', '#', '*', '-']);
        let line = line.strip_prefix("Finding ").unwrap_or(line);
        let (digits, rest) = line.split_once(['.', ')', ':'])?;
        digits.parse::<u8>().ok().filter(|_| rest.starts_with([' ', '*']))
    };
    review.lines().filter_map(number).max().map_or(0, u32::from)
}

/// The last lines of a check's output, where a test runner says how many tests it ran and skipped.
fn end_of_output(check: &CheckResult) -> Option<String> {
    let lines: Vec<_> = check.output.lines().filter(|line| !line.trim().is_empty()).collect();
    let end =
        lines[lines.len().saturating_sub(CHECK_LINES)..].iter().map(|line| shorten(line, 200));
    let end = fenced(&end.collect::<Vec<_>>().join("\n"));
    (!lines.is_empty())
        .then(|| format!("The end of what {} printed:\n{end}", code_span(&check.command)))
}

fn scope(task: &Task) -> Option<String> {
    let plan: String =
        (1..).zip(&task.plan).map(|(number, step)| format!("\n{number}. {step}")).collect();
    let (step, steps) = (task.step, task.steps());
    (steps > 1).then(|| match step < steps {
        true => format!(
            "Judge step {step} of {steps} alone. Any earlier steps are approved, and later ones are \
             not due yet:{plan}"
        ),
        false => format!("This is step {step} of {steps}, the last, so judge the whole change against the whole task:{plan}"),
    })
}

fn fit_diff(
    diff: &Diff,
    budget: usize,
    matters: impl Fn(&FileDiff) -> bool,
) -> (String, Option<String>) {
    let (mut shown, mut unseen) = (String::new(), Vec::new());
    for file in diff.files.iter().filter(|file| matters(file)) {
        let text = file_for_prompt(file);
        if shown.len() + text.len() <= budget {
            shown += &text;
        } else {
            unseen.push(code_span(&file.path.to_string_lossy()));
        }
    }
    let count = unseen.len();
    let note = (count > 0).then(|| {
        let files = plural(count, "file");
        format!(
            "The diff is too large to show whole, so the reviewer was not shown {files}: {}.",
            listed(unseen)
        )
    });
    (shown, note)
}

#[cfg(test)]
mod tests {
    use super::highest_number;

    #[test]
    fn new_findings_are_numbered_after_the_highest_however_it_was_written() {
        for (review, highest) in [
            ("Two defects.\n\n1. `a.rs:3` panics.\n2. `b.rs:9` is untested.", 2),
            ("**4.** `a.rs:3` is open.\n1) fixed", 4),
            ("- Finding 3: open", 3),
            ("1.95 is required.\n404: not found", 0),
        ] {
            assert_eq!(highest_number(review), highest, "{review}");
        }
    }
}
