//! The GraphQL operations, recognised by name. The contract check parses them.

use serde_json::{Value, json};

use super::state::GitHubState;
use crate::forge::{Reply, State, text};

impl GitHubState {
    pub fn graphql(&mut self, login: &str, request: &Value) -> Reply {
        let query = text(&request["query"]);
        if query.contains("{ viewer") {
            return Reply::new(200, json!({"data": {"viewer": {"login": login}}}));
        }
        if query.contains("repository(") {
            return self.query_repository(&query, &request["variables"]["key"]);
        }
        let mutations = [
            ("convertPullRequestToDraft", "converted_to_draft", true),
            ("markPullRequestReadyForReview", "ready_for_review", false),
        ];
        let Some((name, action, draft)) =
            mutations.into_iter().find(|(name, ..)| query.contains(name))
        else {
            return Reply::error(501, "The stand-in does not know this operation");
        };
        let refusal = |kind: &str, message: &str| {
            let error = json!({"type": kind, "path": [name], "message": message});
            Reply::new(200, json!({"data": {name: null}, "errors": [error]}))
        };
        let id = text(&request["variables"]["id"]);
        let Some(pull) = self.pulls.iter().find(|pull| self.pull_node_id(pull.number) == id) else {
            return refusal(
                "NOT_FOUND",
                &format!("Could not resolve to a node with the global id of '{id}'"),
            );
        };
        if self.withheld.iter().any(|it| matches!(&**it, "pull_requests=write" | "contents=write"))
        {
            return refusal("FORBIDDEN", "Resource not accessible by integration");
        }
        if pull.state != State::Open {
            return refusal("UNPROCESSABLE", "Pull request is closed");
        }
        if draft && self.options.no_drafts {
            return refusal("UNPROCESSABLE", super::rest::NO_DRAFTS);
        }
        self.change(login, pull.number, action, |pull| pull.draft = draft);
        Reply::new(200, json!({"data": {name: {"pullRequest": {"isDraft": draft}}}}))
    }
}
