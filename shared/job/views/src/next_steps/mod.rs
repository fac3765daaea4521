//! Explains why a task is in its state, and what a person can do next.

mod pauses;
pub mod rejection;
mod run_summary;

use std::time::Duration;

use anyhow::Result;
use hedgerow_domain::{Phase, Repo, RepoId, Status, Stream, Task, WaitCause, plural};
use hedgerow_forge::RepoAddress;
use hedgerow_store::{JobScope, JobView, Store};

pub use self::pauses::Pauses;
pub use self::run_summary::{after_run, after_run_on_many, audit_notes};
use crate::evidence::{EvidenceSentence, head_grade};
use crate::view::TaskView;

/// Quotes `text` for a shell, if it needs quoting.
pub fn quoted(text: &str) -> String {
    let is_safe = |letter: char| letter.is_alphanumeric() || "/._-:@+,".contains(letter);
    match shlex::try_quote(text) {
        Ok(quoted) if !text.chars().all(is_safe) => quoted.into_owned(),
        _ => text.to_owned(),
    }
}

/// The `hedgerow run` command for `repo`. It repeats `flags`, so that it has the same settings.
pub fn run_command(repo: &RepoId, flags: &[String]) -> String {
    format!("hedgerow run {}{}", quoted(repo.as_str()), flags_suffix(flags))
}

fn how_to_restart(repo: &RepoId) -> String {
    let repo = quoted(repo.as_str());
    format!(
        "Fix the cause, then: hedgerow retry --all --repo {repo}   (or go on without the escalated \
         tasks: hedgerow resume {repo})"
    )
}

fn flags_suffix(flags: &[String]) -> String {
    flags.iter().map(|word| format!(" {}", quoted(word))).collect()
}

/// The pull request's URL, or else the git commands that show and merge its branch.
fn how_to_merge(repo: &Repo, branch: &str, url: Option<&String>) -> Vec<String> {
    if let Some(url) = url {
        return vec![format!("Review and merge it: {url}")];
    }
    let address = RepoAddress::from_canonical(repo.id.as_str());
    let (place, branch) = (quoted(repo.address().as_str()), quoted(branch));
    let base = quoted(repo.default_branch.as_deref().unwrap_or("HEAD"));
    match address.local_path().filter(|path| path.join(".git").exists()) {
        Some(_) => vec![
            format!("Diff:   git -C {place} diff {base}...{branch}"),
            format!(
                "Merge:  git -C {place} switch {base} && git -C {place} merge --no-edit {branch}"
            ),
        ],
        None => vec![
            format!(
                "Diff:   git fetch {place} {branch} && git diff {base}...FETCH_HEAD   (in a clone)"
            ),
            format!("Merge:  git switch {base} && git merge --no-edit FETCH_HEAD && git push"),
        ],
    }
}

fn whole_seconds(duration: Duration) -> humantime::FormattedDuration {
    humantime::format_duration(Duration::from_secs(duration.as_secs().max(1)))
}

/// What is happening to the task's current job.
fn job_status(task: &Task, job: Option<&JobView>) -> String {
    let place = match task.phase {
        Phase::Working | Phase::Reviewing if task.steps() > 1 => {
            format!("It is at step {} of {}. ", task.step, task.steps())
        }
        _ => String::new(),
    };
    place
        + &match job {
            Some(JobView { holder: Some(holder), activity, .. }) => match activity.as_deref() {
                None | Some("") => format!("{holder} is working on it."),
                Some(activity) => format!("{holder} is working on it: {activity}."),
            },
            Some(job) if !job.due_in.is_zero() => {
                format!("The {} tries again in {}.", job.role, whole_seconds(job.due_in))
            }
            Some(job) => format!("It is waiting for a free {}.", job.role),
            None => String::new(),
        }
}

/// How many tokens to offer for a retry, if the task has used up its budget.
pub fn tokens_wanted(task: &Task) -> Option<u64> {
    let is_spent = task.escalation.as_ref()?.contains("token budget");
    (is_spent || task.spent.tokens >= task.token_budget()).then_some(task.limits.tokens)
}

fn how_to_continue(task: &Task, flags: &[String]) -> Vec<String> {
    let name = quoted(task.name());
    let more = tokens_wanted(task).map(|tokens| format!(" --add-tokens {tokens}"));
    let more = more.unwrap_or_default() + &flags_suffix(flags);
    let mut next = Vec::new();
    if task.question.is_some() {
        next.push(format!("Answer it:          hedgerow retry {name} --note TEXT{more}"));
        next.extend(TaskView::brief(task).url().map(|url| format!("Or reply at:        {url}")));
    } else {
        let edits = if task.has_file() { "   (this rereads its task file)" } else { "" };
        next.push(format!("See what happened:  hedgerow log {name}"));
        next.push(format!("Try again:          hedgerow retry {name}{more}{edits}"));
        next.push(format!("With guidance:      hedgerow retry {name} --note TEXT{more}"));
    }
    next.push(format!("Cancel it:          hedgerow cancel {name}"));
    next
}

/// Why the task is in its state, and one line for each next step.
pub async fn explain(store: &Store, task: &Task) -> Result<(String, Vec<String>)> {
    let (repo, pauses) = (store.repo(&task.identity.repo).await?, Pauses::read(store).await?);
    explain_in(store, task, (&repo, &pauses)).await
}

/// Like [`explain`], for one of several tasks that share what was read.
pub(crate) async fn explain_in(
    store: &Store,
    task: &Task,
    known: (&Repo, &Pauses),
) -> Result<(String, Vec<String>)> {
    let (why, next) = explain_with(store, task, known, &[]).await?;
    match rejection::latest(store, task).await? {
        Some(failure) => Ok((format!("{why}\n\n{failure}"), next)),
        None => Ok((why, next)),
    }
}

fn why_ready(task: &Task) -> String {
    let revisions = plural(task.loops.retries, "revision");
    let mut why =
        format!("It passed review after {revisions}, and waits for a person to merge it.");
    if let Some((grade, headline)) = head_grade(task) {
        let headline = EvidenceSentence::parse(headline.trim_end_matches('.'));
        why += &format!(" Its evidence is graded {grade}. {headline}.");
    }
    if task.is_checking_merge() && task.wait.is_none() {
        why += " The default branch has moved, and the merge with it is being checked.";
    }
    why
}

async fn explain_with(
    store: &Store,
    task: &Task,
    (repo, pauses): (&Repo, &Pauses),
    flags: &[String],
) -> Result<(String, Vec<String>)> {
    let jobs = store.jobs(&JobScope::Stream(Stream::Task(task.id.clone()))).await?;
    let (name, run) = (quoted(task.name()), run_command(repo.address(), flags));
    let pause = pauses.reason_for(task);
    let outcome = match task.status() {
        Status::Ready => why_ready(task),
        Status::Done if task.head.is_none() => String::new(),
        Status::Done if !task.has_file() => "It was merged.".to_owned(),
        Status::Done => "It was merged, and its task file is out of the backlog.".to_owned(),
        _ if pause.is_some() => String::new(),
        _ => job_status(task, jobs.first()),
    };
    let why: Vec<_> = [pause.clone(), task.reason(), Some(outcome)].into_iter().flatten().collect();

    let mut next = match task.status() {
        Status::Ready => {
            let url = task.pull.as_ref().and_then(|pull| pull.url.as_ref());
            how_to_merge(repo, &task.branch(), url)
        }
        Status::Escalated => how_to_continue(task, flags),
        Status::Invalid => vec![format!(
            "Fix the file, and commit it. To check it first: hedgerow task check {}",
            quoted(&task.identity.path)
        )],
        Status::Waiting => vec![match task.wait.as_ref().map(|wait| wait.cause) {
            Some(WaitCause::NoModel) if !flags.iter().any(|flag| flag == "--model") => {
                format!("Name a model: {run} --model PROVIDER/NAME")
            }
            Some(WaitCause::Outage | WaitCause::Machine) => {
                "It resumes by itself while hedgerow runs. Waiting does not count as a revision."
                    .to_owned()
            }
            Some(WaitCause::Stopped) => how_to_restart(repo.address()),
            Some(WaitCause::Rewound) => format!(
                "If that was an accident, push the lost commits again. To end the task: hedgerow \
                 cancel {name}"
            ),
            _ => format!("Once that is fixed it resumes by itself, or at once with: {run}"),
        }],
        Status::Closed | Status::Cancelled if let Some(repair) = task.repair() => {
            vec![format!("To have it done afresh, comment `/hedgerow fix` on #{}.", repair.number)]
        }
        Status::Closed | Status::Cancelled if task.issue().is_some() => {
            vec!["To have it done afresh, comment `/hedgerow fix` on its issue.".to_owned()]
        }
        Status::Closed | Status::Cancelled if task.findings().is_none() && !task.has_file() => {
            let repo = quoted(repo.address().as_str());
            vec![format!("To have it done afresh:  hedgerow task add {repo} TEXT")]
        }
        Status::Closed | Status::Cancelled if task.findings().is_none() => {
            vec!["It will not be started again unless its task file is rewritten.".to_owned()]
        }
        _ if pause.is_none() && jobs.first().is_some_and(|job| job.holder.is_none()) => {
            vec![format!("If no fleet is running: {run}")]
        }
        _ if pause.is_none() && !jobs.is_empty() => {
            vec![format!("Watch it:  hedgerow log {name} --follow")]
        }
        Status::Queued if matches!(task.phase, Phase::Queued { hold: Some(_) }) => {
            vec![
                "See what is blocking it:  hedgerow status --state ready,escalated".to_owned(),
                format!("Move it up the queue:     hedgerow task priority {name} high"),
            ]
        }
        _ => Vec::new(),
    };
    if task.allowable().is_some() && task.status() != Status::Reviewing {
        next.insert(0, format!("Accept the change:  hedgerow allow {name}{}", flags_suffix(flags)));
    }
    Ok((why.join(" ").trim().to_owned(), next))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_to_run_again_keeps_the_flags() {
        let flags = ["--config", "/my settings.toml", "--model", "openai/a"].map(String::from);
        assert_eq!(
            run_command(&RepoId::new("github:a/b"), &flags),
            "hedgerow run github:a/b --config '/my settings.toml' --model openai/a"
        );
    }
}
