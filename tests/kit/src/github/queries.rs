//! The GraphQL queries about a repository, each recognised by a field that only it has.

use serde_json::{Value, json};

use super::state::{GitHubState, OUTSIDER, WRITER};
use crate::forge::{Reply, git, text};

impl GitHubState {
    pub fn query_repository(&self, query: &str, key: &Value) -> Reply {
        let number = key.as_u64().unwrap_or_default();
        let found = if query.contains("LABELED_EVENT") {
            json!({"issue": {"timelineItems": {"nodes": self.issue(number).labellings}}})
        } else if query.contains("lastEditedAt") {
            let edited = self.issue(number).edited_at.map(|at| at.to_string());
            json!({"issue": {"lastEditedAt": edited, "timelineItems": {"nodes": []}}})
        } else if query.contains("REVIEW_REQUESTED_EVENT") {
            let events = self.pull(number).asked.iter().map(|name| {
                let reviewer = match name.split_once('/') {
                    Some((_, team)) => json!({"__typename": "Team", "slug": team}),
                    None => json!({"__typename": "User", "login": name}),
                };
                json!({"__typename": "ReviewRequestedEvent", "requestedReviewer": reviewer})
            });
            json!({"pullRequest": {"timelineItems": {"nodes": events.collect::<Vec<_>>()}}})
        } else if query.contains("on Commit") {
            json!({"object": self.commit_author_json(&text(key))})
        } else {
            return Reply::error(501, "The stand-in does not know this query");
        };
        Reply::new(200, json!({"data": {"repository": found}}))
    }

    fn commit_author_json(&self, commit: &str) -> Option<Value> {
        let mut show = git::command(&self.git_dir());
        let shown = show.args(["show", "-s", "--format=%ae", commit]).output().ok()?;
        let email = String::from_utf8_lossy(&shown.stdout);
        let login = email.trim().strip_suffix("@example.invalid");
        let user =
            login.filter(|it| [WRITER, OUTSIDER].contains(it)).map(|it| json!({"login": it}));
        shown.status.success().then(|| json!({"__typename": "Commit", "author": {"user": user}}))
    }
}
