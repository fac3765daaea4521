//! Compares the log, the repositories and the forge with what a run without faults leaves.

use std::collections::HashSet;
use std::fmt::Debug;
use std::path::Path;

use hedgerow_testkit::forge::State;
use sqlx::PgPool;

use super::fleet::Fleet;
use super::plan::{Task, task_in};
use super::repos::Repos;
use crate::harness::{ModelRequest, Repo, Value, comments};

/// The event log at the end of a run.
pub struct Outcome {
    pub events: Vec<Event>,
}

/// One row of the event log.
pub struct Event {
    stream: String,
    version: i64,
    name: Option<String>,
    kind: String,
    at_ms: i64,
    actor: String,
    pub data: String,
    /// Whether its version and its hash follow from the previous event.
    follows: bool,
}

/// A message for each value that differs from the expected one.
#[derive(Default)]
struct Differences(Vec<String>);

impl Differences {
    fn check<A: Debug + PartialEq<B>, B: Debug>(&mut self, what: &str, found: A, expected: B) {
        if found != expected {
            self.0.push(format!("{what}: found {found:?}, expected {expected:?}"));
        }
    }
}

impl Outcome {
    /// Also writes the events to a file, for debugging a failure.
    pub async fn read(database: &PgPool, folder: &Path) -> Self {
        let query = "SELECT stream, e.version, name, type AS kind, at_ms, actor, data,
                e.version = row_number() OVER history
                    AND previous_hash = lag(e.hash, 1, previous_hash) OVER history AS follows
            FROM events e LEFT JOIN streams USING (stream)
            WINDOW history AS (PARTITION BY stream ORDER BY e.version) ORDER BY stream, e.version";
        let event = |(stream, version, name, kind, at_ms, actor, data, follows)| Event {
            stream,
            version,
            name,
            kind,
            at_ms,
            actor,
            data,
            follows,
        };
        let rows = sqlx::query_as(query).fetch_all(database).await.unwrap();
        let events: Vec<_> = rows.into_iter().map(event).collect();
        let line = |Event { stream, version, name, kind, at_ms, actor, data, .. }: &Event| {
            let at = jiff::Timestamp::from_millisecond(*at_ms).unwrap();
            format!("{at:.3} {} {version} {kind} {actor} {data}\n", name.as_ref().unwrap_or(stream))
        };
        std::fs::write(folder.join("events"), events.iter().map(line).collect::<String>()).unwrap();
        Self { events }
    }

    pub fn lost_events(&self, published: &HashSet<(String, i64)>) -> Vec<String> {
        let key = |event: &Event| (event.stream.clone(), event.version);
        let logged: HashSet<_> = self.events.iter().map(key).collect();
        let mut differences = Differences::default();
        let gaps = self.events.iter().filter(|event| !event.follows).map(key);
        differences.check("events after a gap", gaps.collect::<Vec<_>>(), []);
        differences.check("events never published", &logged - published, HashSet::new());
        differences.check("events published, and then lost", published - &logged, HashSet::new());
        differences.0
    }

    pub fn outcome_differences(&self, tasks: &[Task], fleet: &Fleet, repos: &Repos) -> Vec<String> {
        let mut differences = Differences::default();
        let status = fleet.cli(&["status", "--json"]).json();
        differences.check("tasks", status.as_array().unwrap().len(), tasks.len());
        for task in tasks {
            let shown = fleet.cli(&["show", &task.name, "--json"]).json();
            self.check_task(&mut differences, task, &shown, repos);
        }
        for repository in 0..repos.repositories() {
            check_default_branch(&mut differences, tasks, repository, repos);
        }
        differences.0
    }

    /// Returns how many model calls were repeated, and each task that repeated more than one for
    /// each time that it was interrupted.
    pub fn repeated_calls(
        &self,
        tasks: &[Task],
        requests: &[ModelRequest],
    ) -> (usize, Vec<String>) {
        let callers = Vec::from_iter(requests.iter().map(|request| &task_in(tasks, request).name));
        let (mut total, mut findings) = (0, Vec::new());
        for task in tasks.iter().filter(|task| !task.is_poison()) {
            let calls = callers.iter().filter(|name| ***name == task.name).count();
            let own = self.events.iter().filter(|event| event.name.as_ref() == Some(&task.name));
            let stops = own.filter(|it| ["crashed", "handed_back", "waited"].contains(&&*it.kind));
            let (repeated, stops) = (calls.saturating_sub(task.calls()), stops.count());
            if repeated > stops {
                findings.push(format!("{} repeated {repeated} calls in {stops} stops", task.name));
            }
            total += repeated;
        }
        (total, findings)
    }

    fn check_task(&self, differences: &mut Differences, task: &Task, shown: &Value, repos: &Repos) {
        let what = |part| format!("{}'s {part}", task.name);
        let state = if task.escalates() { "escalated" } else { "done" };
        if shown["state"] != state {
            return differences.check(
                &what("state"),
                format!("{} {}", shown["state"], shown["reason"]),
                state,
            );
        }
        let revisions = task.verdicts.iter().rev().skip(1).filter(|passes| !**passes).count();
        differences.check(&what("retries"), &shown["retries"], revisions);
        differences.check(&what("comments"), headings(comments(shown)), expected_headings(task));
        let own = self.events.iter().filter(|event| event.name.as_ref() == Some(&task.name));
        let count = |kind| own.clone().filter(|event| event.kind == kind).count();
        differences.check(&what("reviews"), count("reviewed"), task.verdicts.len());
        if task.is_poison() {
            return differences.check(&what("crashes"), count("crashed"), 5);
        }
        // One commit for each round, on top of the round before.
        let head = repos.head_of(task);
        let range = format!("{}..{head}", Repo::TRUNK);
        let log = ["log", "--reverse", "--name-only", "--format=tformat:commit", &range];
        let log = repos.git(task.repository, &log);
        let rounds =
            (1..=task.verdicts.len()).flat_map(|round| ["commit".into(), task.file(round)]);
        let (found, rounds) = (log.split_whitespace(), rounds.collect::<Vec<_>>());
        differences.check(&what("commits"), found.collect::<Vec<_>>(), rounds);
        for file in (1..=task.verdicts.len()).map(|round| task.file(round)) {
            let text = repos.git(task.repository, &["show", &format!("{head}:{file}")]);
            differences.check(&file, text, "planted");
        }
    }
}

pub fn forge_differences(tasks: &[Task], repos: &Repos) -> Vec<String> {
    let mut differences = Differences::default();
    let hosted = tasks.iter().filter(|task| repos.is_hosted(task));
    hosted.for_each(|task| check_forge(&mut differences, task, repos));
    differences.0
}

fn check_forge(differences: &mut Differences, task: &Task, repos: &Repos) {
    let what = |part| format!("{}'s {part} on the forge", task.name);
    let pulls = repos.pulls_of(task);
    differences.check(&what("pull requests"), pulls.len(), usize::from(!task.is_poison()));
    let Some(pull) = pulls.first() else { return };
    let (state, label) = match task.escalates() {
        true => ((State::Open, true), "needs-human"),
        false => ((State::Merged, false), "review-passed"),
    };
    differences.check(&what("state and draft flag"), (pull.state, pull.draft), state);
    differences.check(&what("labels"), &pull.labels, &[label]);
    let bodies = pull.comments.iter().map(|comment| comment.body.as_str());
    differences.check(&what("comments"), headings(bodies), expected_headings(task));
    let failed = (1..).zip(task.verdicts).filter(|(_, passes)| !**passes);
    differences.check(
        &what("notes on lines"),
        pull.line_comments.iter().map(|note| note.path.clone()).collect::<Vec<_>>(),
        failed.map(|(round, _)| task.file(round)).collect::<Vec<_>>(),
    );
}

fn check_default_branch(
    differences: &mut Differences,
    tasks: &[Task],
    repository: usize,
    repos: &Repos,
) {
    let (mut files, mut commits) = (HashSet::from(["hedgerow.toml".to_owned()]), 1);
    for task in tasks.iter().filter(|task| task.repository == repository) {
        let folder = if task.escalates() { "backlog" } else { "done" };
        files.insert(format!("tasks/gardener-{folder}/{}.md", task.name));
        if !task.escalates() {
            files.extend((1..=task.verdicts.len()).map(|round| task.file(round)));
            // The merge, and cleanup's.
            commits += 2;
        }
    }
    let what = |part| format!("repository {repository}'s {part}");
    let found = repos.git(repository, &["ls-tree", "-r", "--name-only", Repo::TRUNK]);
    let found: HashSet<_> = found.lines().map(str::to_owned).collect();
    differences.check(&what("stray or missing files"), &found ^ &files, HashSet::new());
    let found = repos.git(repository, &["rev-list", "--count", Repo::TRUNK]);
    differences.check(&what("commits"), found, commits.to_string());
}

fn headings<'a>(comments: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let heading = |body: &'a str| body.lines().find_map(|line| line.strip_prefix("### "));
    // An escalation is a part of the comment for the review that caused it.
    let escalation =
        |body: &str| body.contains("**This needs a person.**").then_some("This needs a person");
    let both = |body| [Some(heading(body).unwrap_or(body)), escalation(body)];
    comments.into_iter().flat_map(both).flatten().collect()
}

fn expected_headings(task: &Task) -> Vec<String> {
    let word = |passes: &bool| if *passes { "passed" } else { "failed" };
    let reviews =
        (1..).zip(task.verdicts).map(|(n, passes)| format!("Review {n}: {}", word(passes)));
    let escalation =
        (task.escalates() && !task.is_poison()).then(|| "This needs a person".to_owned());
    reviews.chain(escalation).collect()
}
