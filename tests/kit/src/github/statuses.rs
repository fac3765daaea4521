//! The routes for commit statuses.

use serde_json::{Value, json};

use super::rest::invalid;
use super::serve::Call;
use super::state::{GitHubState, Status};
use crate::forge::{Reply, git, text};

const MAX_DESCRIPTION_CHARS: usize = 140;

impl GitHubState {
    pub fn combined_status(&self, call: &Call<'_>, commit: &str) -> Reply {
        let statuses = Vec::from_iter(self.statuses.iter().filter(|it| it.commit == commit));
        let has = |state| statuses.iter().any(|status| status.state == state);
        let state = ["failure", "pending", "success"].into_iter().find(|state| has(*state));
        let url = format!("{}/commits/{commit}", self.repository_url());
        call.page_in(statuses.iter().map(|status| self.status_json(status)).collect(), |page| {
            json!({
                "state": state.unwrap_or("pending"), "sha": commit, "total_count": statuses.len(),
                "statuses": page, "repository": self.repository_json(false),
                "commit_url": url, "url": format!("{url}/status"),
            })
        })
    }

    pub fn create_status(&mut self, login: &str, commit: &str, fields: &Value) -> Reply {
        let refusal =
            |field| invalid(json!({"resource": "Status", "field": field, "code": "invalid"}));
        let mut states = ["error", "failure", "pending", "success"].into_iter();
        let Some(state) = states.find(|state| fields["state"] == *state) else {
            return refusal("state");
        };
        let description = text(&fields["description"]);
        if description.chars().count() > MAX_DESCRIPTION_CHARS
            || description.chars().any(|c| c.len_utf8() == 4)
        {
            return refusal("description");
        }
        let found = git::command(&self.git_dir()).args(["cat-file", "-e", commit]).output();
        if !found.expect("git is installed").status.success() {
            return Reply::error(422, &format!("No commit found for SHA: {commit}"));
        }
        let name = fields["context"].as_str().unwrap_or("default");
        let mut reply = self.set_status(login, commit, name, state, &description);
        reply["creator"] = self.user_json(login);
        Reply::new(201, reply)
    }

    /// Replaces the commit's status of this name, and returns the new one.
    pub fn set_status(
        &mut self,
        login: &str,
        commit: &str,
        name: &str,
        state: &'static str,
        text: &str,
    ) -> Value {
        let id = self.next_id();
        let (text, at) = (text.into(), jiff::Timestamp::now());
        let status = Status { id, commit: commit.into(), name: name.into(), state, text, at };
        let json = self.status_json(&status);
        self.statuses.retain(|old| old.commit != commit || old.name != name);
        self.statuses.push(status);
        let mut payload = json.clone();
        payload["sha"] = commit.into();
        self.deliver("status", login, payload);
        json
    }
}
