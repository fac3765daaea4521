//! Why things stand as they do, and what a person can do next.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use hedgerow_domain::{Outcome, Phase, Repo, RepoId, Status, Stream, Task, WaitCause, plural};
use hedgerow_forge::Address;
use hedgerow_formats::{BACKLOG_DIR, plain};
use hedgerow_store::{JobView, Scope, Store, TaskFilter};

fn quoted(text: &str) -> String {
    let is_safe = |letter: char| letter.is_alphanumeric() || "/._-:@+,".contains(letter);
    match shlex::try_quote(text) {
        Ok(quoted) if !text.chars().all(is_safe) => quoted.into_owned(),
        _ => text.to_owned(),
    }
}

pub fn run_command(repo: &RepoId) -> String {
    format!("hedgerow run {}", quoted(repo.as_str()))
}

pub struct Pauses {
    everything: bool,
    repos: Vec<Repo>,
    imported: BTreeSet<Stream>,
}

impl Pauses {
    pub async fn read(store: &Store) -> Result<Self> {
        Ok(Self {
            everything: store.fleet().await?.paused,
            repos: store.halted_repos().await?,
            imported: store.held_imports().await?,
        })
    }

    fn on(&self, id: &RepoId) -> Option<String> {
        let place = quoted(id.as_str());
        match self.repos.iter().find(|repo| repo.id == *id) {
            _ if self.imported.contains(&Stream::Repo(id.clone())) => {
                Some(format!("Imported, and held until `hedgerow release --repo {place}`."))
            }
            _ if self.everything => Some("Paused, until `hedgerow resume`.".to_owned()),
            Some(repo) if repo.paused => Some(format!("Paused, until `hedgerow resume {place}`.")),
            Some(repo) if !repo.tended => {
                Some(format!("Not tended, until `hedgerow repo add {place}`."))
            }
            _ => None,
        }
    }

    pub fn reason_for(&self, task: &Task) -> Option<String> {
        let is_held =
            |stream| (task.job().is_some() || !task.is_over()) && self.imported.contains(&stream);
        if is_held(Stream::Task(task.id.clone())) {
            return Some(format!(
                "Imported, and held until `hedgerow release {}`.",
                quoted(task.name())
            ));
        }
        let stands_still =
            task.job().is_some() || is_held(Stream::Repo(task.identity.repo.clone()));
        stands_still.then(|| self.on(&task.identity.repo)).flatten()
    }
}

/// The commands that show and merge a branch, or the page that does.
fn how_to_merge(repo: &Repo, branch: &str, url: Option<&String>) -> Vec<String> {
    if let Some(url) = url {
        return vec![format!("Review and merge it: {url}")];
    }
    let address = Address::from_canonical(repo.id.as_str());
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
    let repo = store.repo(&task.identity.repo).await?;
    let jobs = store.jobs(&Scope::Stream(Stream::Task(task.id.clone()))).await?;
    let (name, run) = (quoted(task.name()), run_command(&repo.id));
    let pause = Pauses::read(store).await?.reason_for(task);
    let outcome = match task.status() {
        Status::Ready => format!(
            "It passed review after {}, and waits for a person to merge it.",
            plural(task.loops.retries, "revision")
        ),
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
            let more = more.unwrap_or_default();
            vec![
                format!("See what happened:  hedgerow log {name}"),
                format!(
                    "Try again:          hedgerow retry {name}{more}   (edits to its task file count)"
                ),
                format!("Give it up:         hedgerow cancel {name}"),
            ]
        }
        Status::Invalid => vec![format!(
            "Mend the file, and commit it. To try it first: hedgerow task check {}",
            quoted(&task.identity.path)
        )],
        Status::Waiting => vec![match task.wait.as_ref().map(|wait| wait.cause) {
            Some(WaitCause::NoModel) => format!("Name a model: {run} --model PROVIDER/NAME"),
            Some(WaitCause::Outage) => {
                "It resumes by itself while hedgerow runs, and uses no retry.".to_owned()
            }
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

pub fn on_audit(outcome: &Outcome) -> Vec<String> {
    let mut lines: Vec<_> = outcome
        .failures
        .iter()
        .map(|failure| format!("The audit is incomplete: {}", plain(failure)))
        .collect();
    if outcome.need_model > 0 {
        let findings = plural(outcome.need_model, "more finding");
        lines.push(format!("{findings} would take a model to fix; --model names one."));
    }
    lines
}

/// The closing lines of `run`.
pub async fn after_run(store: &Store, id: &RepoId) -> Result<Vec<String>> {
    let (repo, audit) = (store.repo(id).await?, store.audit(id).await?);
    let tasks = store.tasks(TaskFilter { repo: Some(id), ..TaskFilter::default() }).await?;
    let with = |status| tasks.iter().flatten().filter(move |task| task.status() == status);
    let indented = |lines: Vec<String>| lines.into_iter().map(|line| format!("  {line}"));

    let mut notes: Vec<_> = Pauses::read(store).await?.on(id).into_iter().collect();
    notes.extend(
        repo.trouble
            .iter()
            .map(|trouble| format!("The repository was not read in full. {}", trouble.reason)),
    );
    notes
        .extend(audit.trouble.iter().map(|trouble| format!("The audit did not finish. {trouble}")));
    notes.extend(audit.outcome.iter().flat_map(on_audit));
    if tasks.is_empty() && notes.is_empty() {
        notes.push(format!(
            "Nothing to do: the audit proposed nothing, and no task is committed in {BACKLOG_DIR}/."
        ));
    }
    let mut paragraphs = vec![notes];

    if let Some(proposal) = &audit.proposal
        && let Some(opened) = &proposal.opened
    {
        let heading = format!(
            "Next: approve the {} that the audit proposed.",
            plural(proposal.tasks.len(), "task")
        );
        paragraphs.push(
            [heading]
                .into_iter()
                .chain(indented(how_to_merge(&repo, &proposal.branch, opened.url.as_ref())))
                .collect(),
        );
    }
    if let Some(first) = with(Status::Ready).next() {
        let heading = match with(Status::Ready).count() {
            1 => format!("Next: {} is ready.", first.name()),
            count => format!("Next: {count} branches are ready. The first is {}.", first.name()),
        };
        let mut steps = vec![format!("Read:   hedgerow show {}", quoted(first.name()))];
        steps.extend(explain(store, first).await?.1);
        steps.push(format!("Then:   {}   (files it under done)", run_command(id)));
        paragraphs.push([heading].into_iter().chain(indented(steps)).collect());
    }
    if let Some(first) =
        [Status::Escalated, Status::Invalid, Status::Waiting].into_iter().flat_map(with).next()
    {
        let heading = format!("{} is {}:", first.name(), first.status());
        paragraphs
            .push([heading].into_iter().chain(indented(explain(store, first).await?.1)).collect());
    }
    let spaced = paragraphs
        .into_iter()
        .filter(|lines| !lines.is_empty())
        .flat_map(|lines| [vec![String::new()], lines]);
    Ok(spaced.flatten().skip(usize::from(tasks.is_empty())).collect())
}
