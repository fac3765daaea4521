//! The query about many repositories at once, recognised by its name.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::site::Site;
use super::state::{GitHubState, OWNER, Pull};
use crate::forge::{Reply, State, text};
use crate::loopback::lock;

const LISTED_PULLS: usize = 100;

impl Site {
    /// `None` for any other operation.
    pub fn query_many(&self, _login: &str, request: &Value) -> Option<Reply> {
        if !text(&request["query"]).starts_with("query Fingerprints(") {
            return None;
        }
        let variable = |name: String| request["variables"][name].as_str();
        let names =
            (0..).map_while(|at| Some((variable(format!("o{at}"))?, variable(format!("n{at}"))?)));
        let (mut data, mut errors) = (Map::new(), Vec::new());
        for (index, (owner, name)) in names.enumerate() {
            let alias = format!("r{index}");
            let commits = (0..).map_while(|at| variable(format!("{alias}c{at}")));
            let found = match self.repository(owner, name) {
                Some(state) => lock(&state).summary(commits),
                None => Err(("NOT_FOUND", "Could not resolve to a Repository with that name.")),
            };
            if let Err((kind, message)) = found {
                errors.push(json!({"type": kind, "path": [alias], "message": message}));
            }
            data.insert(alias, found.unwrap_or_default());
        }
        let mut reply = json!({"data": data});
        if !errors.is_empty() {
            reply["errors"] = errors.into();
        }
        Some(Reply::new(200, reply))
    }
}

impl GitHubState {
    fn summary<'a>(
        &self,
        commits: impl Iterator<Item = &'a str>,
    ) -> Result<Value, (&'static str, &'static str)> {
        if self.withheld.iter().any(|permission| permission.ends_with("=read")) {
            return Err(("FORBIDDEN", "Resource not accessible by integration"));
        }
        let latest = |item: Option<(Timestamp, u64)>| {
            Vec::from_iter(
                item.map(|(at, number)| json!({"number": number, "updatedAt": at.to_string()})),
            )
        };
        let issue = self.issues.iter().map(|it| (it.updated_at, it.number)).max();
        let pull = self.pulls.iter().map(|it| (it.updated_at, it.number)).max();
        let open = Vec::from_iter(self.pulls.iter().filter(|pull| pull.state == State::Open));
        let listed = open.iter().take(LISTED_PULLS).map(|pull| self.pull_summary(pull));
        let default = self.branches.get(&self.default_branch).map(|tip| {
            let rollup = self.rollup(tip);
            let target = json!({"__typename": "Commit", "oid": tip, "statusCheckRollup": rollup});
            json!({"name": self.default_branch, "target": target})
        });
        let mut summary = json!({
            "nameWithOwner": format!("{OWNER}/{}", self.name), "isArchived": false,
            "pushedAt": self.pushed_at(), "defaultBranchRef": default,
            "issues": {"totalCount": self.issues.len(), "nodes": latest(issue)},
            "latest": {"nodes": latest(pull)},
            "open": {"totalCount": open.len(), "nodes": Vec::from_iter(listed)},
        });
        for (place, commit) in commits.enumerate() {
            let (runs, statuses) = self.results_on(commit);
            let contexts = json!({
                "checkRunCountsByState": counted(runs), "statusContextCountsByState": counted(statuses),
            });
            let rollup = self.rollup(commit).map(|_| json!({"contexts": contexts}));
            summary[format!("c{place}")] =
                json!({"__typename": "Commit", "statusCheckRollup": rollup});
        }
        Ok(summary)
    }

    fn pull_summary(&self, pull: &Pull) -> Value {
        let updated = pull.reviews.iter().map(|it| it.at).fold(pull.updated_at, Timestamp::max);
        let on_lines: usize = pull.reviews.iter().map(|it| it.remaining_notes().count()).sum();
        json!({
            "number": pull.number, "updatedAt": updated.to_string(), "headRefOid": pull.head,
            "totalCommentsCount": pull.comments.len() + on_lines,
            "statusCheckRollup": self.rollup(&pull.head),
        })
    }

    /// The stand-in keeps no time for a push, so this makes one from the branches.
    fn pushed_at(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.branches.hash(&mut hasher);
        let second = (hasher.finish() % (1 << 30)).cast_signed();
        Timestamp::from_second(second).expect("a time in this century or the last").to_string()
    }

    /// The states of the commit's check runs, and of its statuses.
    fn results_on(&self, commit: &str) -> (Vec<String>, Vec<String>) {
        let others = self.check_runs.iter().filter(|run| run.commit == commit);
        let latest = BTreeMap::from_iter(others.map(|run| (&run.name, run.conclusion.as_deref())));
        let runs = latest.into_values().chain(self.job_conclusions(commit));
        let statuses = self.statuses.iter().filter(|status| status.commit == commit);
        (
            runs.map(|end| end.unwrap_or("in_progress").to_uppercase()).collect(),
            statuses.map(|status| status.state.to_uppercase()).collect(),
        )
    }

    /// One failure decides it, whatever the other checks do afterwards.
    fn rollup(&self, commit: &str) -> Option<Value> {
        let all = <[_; 2]>::from(self.results_on(commit)).concat();
        let states = Vec::from_iter(all.iter().map(|state| match state.as_str() {
            "SUCCESS" | "NEUTRAL" | "SKIPPED" => "SUCCESS",
            "PENDING" | "IN_PROGRESS" => "PENDING",
            _ => "FAILURE",
        }));
        let worst = ["FAILURE", "PENDING", "SUCCESS"].into_iter().find(|it| states.contains(it));
        worst.map(|state| json!({"state": state}))
    }
}

fn counted(states: Vec<String>) -> Value {
    let mut counts = BTreeMap::<String, u32>::new();
    for state in states {
        *counts.entry(state).or_default() += 1;
    }
    counts.into_iter().map(|(state, count)| json!({"state": state, "count": count})).collect()
}
