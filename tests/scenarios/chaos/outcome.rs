//! Holds the log, the repositories and the forge against what an undisturbed run leaves.

use std::collections::HashSet;
use std::fmt::Debug;
use std::path::Path;

use hedgerow_testkit::forge::State;
use sqlx::PgPool;

use super::fleet::Fleet;
use super::orchard::Repos;
use super::plan::Task;
use crate::harness::{Repo, Value, comments};

pub struct Outcome {
    pub events: Vec<Event>,
}

pub struct Event {
    stream: String,
    version: i64,
    name: Option<String>,
    kind: String,
    at_ms: i64,
    actor: String,
    pub data: String,
    /// Whether its version and its hash follow those of the one before.
    follows: bool,
}

/// All that differs from what was expected.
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
    /// Also writes the events to a file, for whoever has to explain a failure.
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

    pub fn lost_events(&self, heard: &HashSet<(String, i64)>) -> Vec<String> {
        let key = |event: &Event| (event.stream.clone(), event.version);
        let logged: HashSet<_> = self.events.iter().map(key).collect();
        let mut wrong = Differences::default();
        let gaps = self.events.iter().filter(|event| !event.follows).map(key);
        wrong.check("events after a gap", gaps.collect::<Vec<_>>(), []);
        wrong.check("events never published", &logged - heard, HashSet::new());
        wrong.check("events published, and then lost", heard - &logged, HashSet::new());
        wrong.0
    }

    pub fn wrong_endings(&self, tasks: &[Task], fleet: &Fleet, orchard: &Repos) -> Vec<String> {
        let mut wrong = Differences::default();
        orchard.fetch();
        let status = fleet.cli(&["status", "--json"]).json();
        wrong.check("tasks", status.as_array().unwrap().len(), tasks.len());
        for task in tasks {
            let shown = fleet.cli(&["show", &task.name, "--json"]).json();
            self.check_task(&mut wrong, task, &shown, orchard);
        }
        for repository in 0..orchard.repositories() {
            check_default_branch(&mut wrong, tasks, repository, orchard);
        }
        wrong.0
    }

    fn check_task(&self, wrong: &mut Differences, task: &Task, shown: &Value, orchard: &Repos) {
        let what = |part| format!("{}'s {part}", task.name);
        let state = if task.escalates() { "escalated" } else { "done" };
        if shown["state"] != state {
            return wrong.check(
                &what("state"),
                format!("{} {}", shown["state"], shown["reason"]),
                state,
            );
        }
        let revisions = task.verdicts.iter().rev().skip(1).filter(|passes| !**passes).count();
        wrong.check(&what("retries"), &shown["retries"], revisions);
        wrong.check(&what("comments"), headings(comments(shown)), expected_headings(task));
        let own = self.events.iter().filter(|event| event.name.as_ref() == Some(&task.name));
        let count = |kind| own.clone().filter(|event| event.kind == kind).count();
        wrong.check(&what("reviews"), count("reviewed"), task.verdicts.len());
        if task.is_poison() {
            return wrong.check(&what("crashes"), count("crashed"), 5);
        }
        // One commit for each round, on top of the round before.
        let range = format!("{}..gardener/{}", Repo::TRUNK, task.name);
        let log = ["log", "--reverse", "--name-only", "--format=tformat:commit", &range];
        let log = orchard.git(task.repository, &log);
        let rounds =
            (1..=task.verdicts.len()).flat_map(|round| ["commit".into(), task.file(round)]);
        let (found, rounds) = (log.split_whitespace(), rounds.collect::<Vec<_>>());
        wrong.check(&what("commits"), found.collect::<Vec<_>>(), rounds);
    }
}

pub fn wrong_on_the_forge(tasks: &[Task], orchard: &Repos) -> Vec<String> {
    let mut wrong = Differences::default();
    let hosted = tasks.iter().filter(|task| task.repository == 0);
    hosted.for_each(|task| check_forge(&mut wrong, task, orchard));
    wrong.0
}

fn check_forge(wrong: &mut Differences, task: &Task, orchard: &Repos) {
    let what = |part| format!("{}'s {part} on the forge", task.name);
    let pulls = orchard.pulls_of(task);
    wrong.check(&what("pull requests"), pulls.len(), usize::from(!task.is_poison()));
    let Some(pull) = pulls.first() else { return };
    let (state, label) = match task.escalates() {
        true => ((State::Open, true), "needs-human"),
        false => ((State::Merged, false), "review-passed"),
    };
    wrong.check(&what("state and draft flag"), (pull.state, pull.draft), state);
    wrong.check(&what("labels"), &pull.labels, &[label]);
    let bodies = pull.comments.iter().map(|comment| comment.body.as_str());
    wrong.check(&what("comments"), headings(bodies), expected_headings(task));
    let failed = (1..).zip(task.verdicts).filter(|(_, passes)| !**passes);
    wrong.check(
        &what("notes on lines"),
        pull.line_comments.iter().map(|note| note.path.clone()).collect::<Vec<_>>(),
        failed.map(|(round, _)| task.file(round)).collect::<Vec<_>>(),
    );
}

fn check_default_branch(
    wrong: &mut Differences,
    tasks: &[Task],
    repository: usize,
    orchard: &Repos,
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
    let found = orchard.git(repository, &["ls-tree", "-r", "--name-only", Repo::TRUNK]);
    let found: HashSet<_> = found.lines().map(str::to_owned).collect();
    wrong.check(&what("stray or missing files"), &found ^ &files, HashSet::new());
    let found = orchard.git(repository, &["rev-list", "--count", Repo::TRUNK]);
    wrong.check(&what("commits"), found, commits.to_string());
}

fn headings<'a>(comments: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let heading = |body: &'a str| body.lines().find_map(|line| line.strip_prefix("### "));
    comments.into_iter().map(|body| heading(body).unwrap_or(body)).collect()
}

fn expected_headings(task: &Task) -> Vec<String> {
    let word = |passes: &bool| if *passes { "passed" } else { "failed" };
    let reviews =
        (1..).zip(task.verdicts).map(|(n, passes)| format!("Review {n}: {}", word(passes)));
    let plea = (task.escalates() && !task.is_poison()).then(|| "This needs a person".to_owned());
    reviews.chain(plea).collect()
}
