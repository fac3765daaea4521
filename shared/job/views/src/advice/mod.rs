//! Why things stand as they do, and what a person can do next.

mod closing;
mod objection;
mod pauses;

use std::time::Duration;

use anyhow::Result;
use hedgerow_domain::{Phase, Repo, RepoId, Status, Stream, Task, WaitCause, plural};
use hedgerow_forge::RepoAddress;
use hedgerow_store::{JobScope, JobView, Store};

pub use self::closing::{after_run, on_audit};
pub use self::pauses::Pauses;

pub fn quoted(text: &str) -> String {
    let is_safe = |letter: char| letter.is_alphanumeric() || "/._-:@+,".contains(letter);
    match shlex::try_quote(text) {
        Ok(quoted) if !text.chars().all(is_safe) => quoted.into_owned(),
        _ => text.to_owned(),
    }
}

/// `flags` are those that the person has just used, without which the run would have other settings.
pub fn run_command(repo: &RepoId, flags: &[String]) -> String {
    format!("hedgerow run {}{}", quoted(repo.as_str()), appended(flags))
}

pub fn how_to_restart(repo: &RepoId) -> String {
    let repo = quoted(repo.as_str());
    format!(
        "Fix the cause, then: hedgerow retry --all --repo {repo}   (or go on without the escalated \
         tasks: hedgerow resume {repo})"
    )
}

fn appended(flags: &[String]) -> String {
    flags.iter().map(|word| format!(" {}", quoted(word))).collect()
}

/// The commands that show and merge a branch, or the page that does.
fn how_to_merge(repo: &Repo, branch: &str, url: Option<&String>) -> Vec<String> {
    if let Some(url) = url {
        return vec![format!("Review and merge it: {url}")];
    }
    let address = RepoAddress::from_canonical(repo.id.as_str());
    let (place, branch) = (quoted(repo.id.as_str()), quoted(branch));
    let base = quoted(repo.default_branch.as_deref().unwrap_or("HEAD"));
    match address.local_path().filter(|path| path.join(".git").exists()) {
        Some(_) => vec![
            format!("Look:   git -C {place} diff {base}...{branch}"),
            format!(
                "Merge:  git -C {place} switch {base} && git -C {place} merge --no-edit {branch}"
            ),
        ],
        None => vec![
            format!(
                "Look:   git fetch {place} {branch} && git diff {base}...FETCH_HEAD   (in a clone)"
            ),
            format!("Merge:  git switch {base} && git merge --no-edit FETCH_HEAD && git push"),
        ],
    }
}

fn whole_seconds(duration: Duration) -> humantime::FormattedDuration {
    humantime::format_duration(Duration::from_secs(duration.as_secs().max(1)))
}

fn doing(task: &Task, job: Option<&JobView>) -> String {
    let place = match task.phase {
        Phase::Working | Phase::Reviewing if task.steps() > 1 => {
            format!("It is at step {} of {}. ", task.step, task.steps())
        }
        _ => String::new(),
    };
    place
        + &match job {
            Some(JobView { holder: Some(holder), activity, .. }) => match activity.as_deref() {
                None | Some("") => format!("{holder} has it."),
                Some(activity) => format!("{holder} has it: {activity}."),
            },
            Some(job) if !job.due_in.is_zero() => {
                format!("The {} looks again in {}.", job.role, whole_seconds(job.due_in))
            }
            Some(job) => format!("It is the {}'s turn, and none has taken it yet.", job.role),
            None => String::new(),
        }
}

/// What to add to the budget of a task that ran out of it.
pub fn tokens_wanted(task: &Task) -> Option<u64> {
    let is_spent = task.escalation.as_ref()?.contains("token budget");
    (is_spent || task.spent.tokens >= task.token_budget()).then_some(task.limits.tokens)
}

/// A few sentences on why, and a line for each thing to do.
pub async fn explain(store: &Store, task: &Task) -> Result<(String, Vec<String>)> {
    let (why, next) = explain_with(store, task, &[]).await?;
    match objection::standing(store, task).await? {
        Some(objection) => Ok((format!("{why}\n\n{objection}"), next)),
        None => Ok((why, next)),
    }
}

async fn explain_with(
    store: &Store,
    task: &Task,
    flags: &[String],
) -> Result<(String, Vec<String>)> {
    let repo = store.repo(&task.identity.repo).await?;
    let jobs = store.jobs(&JobScope::Stream(Stream::Task(task.id.clone()))).await?;
    let (name, run) = (quoted(task.name()), run_command(&repo.id, flags));
    let pause = Pauses::read(store).await?.reason_for(task);
    let outcome = match task.status() {
        Status::Ready => format!(
            "It passed review after {}, and waits for a person to merge it.",
            plural(task.loops.retries, "revision")
        ),
        Status::Done if !task.has_file() => "It was merged.".to_owned(),
        Status::Done => "It was merged, and its task file is out of the backlog.".to_owned(),
        _ if pause.is_some() => String::new(),
        _ => doing(task, jobs.first()),
    };
    let why: Vec<_> = [pause.clone(), task.reason(), Some(outcome)].into_iter().flatten().collect();

    let next = match task.status() {
        Status::Ready => {
            let url = task.pull.as_ref().and_then(|pull| pull.url.as_ref());
            how_to_merge(&repo, &task.branch(), url)
        }
        Status::Escalated => {
            let more = tokens_wanted(task).map(|tokens| format!(" --add-tokens {tokens}"));
            let more = more.unwrap_or_default() + &appended(flags);
            let edits = if task.has_file() { "   (edits to its task file count)" } else { "" };
            vec![
                format!("See what happened:  hedgerow log {name}"),
                format!("Try again:          hedgerow retry {name}{more}{edits}"),
                format!("Give it up:         hedgerow cancel {name}"),
            ]
        }
        Status::Invalid => vec![format!(
            "Mend the file, and commit it. To try it first: hedgerow task check {}",
            quoted(&task.identity.path)
        )],
        Status::Waiting => vec![match task.wait.as_ref().map(|wait| wait.cause) {
            Some(WaitCause::NoModel) if !flags.iter().any(|flag| flag == "--model") => {
                format!("Name a model: {run} --model PROVIDER/NAME")
            }
            Some(WaitCause::Outage | WaitCause::Machine) => {
                "It resumes by itself while hedgerow runs, and uses no retry.".to_owned()
            }
            Some(WaitCause::Stopped) => how_to_restart(&repo.id),
            Some(WaitCause::Rewound) => format!(
                "If that was an accident, push the lost commits again. To end the task: hedgerow \
                 cancel {name}"
            ),
            _ => format!("Once that is mended it resumes by itself, or at once with: {run}"),
        }],
        Status::Closed | Status::Cancelled if task.findings().is_none() => {
            vec!["It is not done again unless its task file is rewritten.".to_owned()]
        }
        _ if pause.is_none() && jobs.first().is_some_and(|job| job.holder.is_none()) => {
            vec![format!("Unless a fleet is running: {run}")]
        }
        _ if pause.is_none() && !jobs.is_empty() => {
            vec![format!("Watch it:  hedgerow log {name} --follow")]
        }
        Status::Queued if matches!(task.phase, Phase::Queued { hold: Some(_) }) => {
            vec!["See what is in its way:  hedgerow status --state ready,escalated".to_owned()]
        }
        _ => Vec::new(),
    };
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
