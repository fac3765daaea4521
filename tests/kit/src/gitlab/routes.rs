//! Finds the handler of each call.

use serde_json::json;

use super::serve::{Call, forbidden, not_found, refusal};
use super::state::{DEVELOPER, GitLabState, HEDGEROW, ItemKind, PROJECT_ID, PROJECT_PATH, USERS};
use crate::forge::{Reply, text};

/// A refusal is an `Err`, so that a handler can use `?`.
pub type Answer = Result<Reply, Reply>;

impl GitLabState {
    pub fn route(&mut self, call: &Call<'_>) -> Reply {
        self.route_from_root(call).unwrap_or_else(|refusal| refusal)
    }

    pub fn require_developer(&self, call: &Call<'_>) -> Result<(), Reply> {
        if self.level_of(call.by) >= DEVELOPER { Ok(()) } else { Err(forbidden()) }
    }

    fn route_from_root(&mut self, call: &Call<'_>) -> Answer {
        let is_read_only = call.by == HEDGEROW && self.is_token_read_only;
        if is_read_only && call.method != "GET" {
            let why = "The request requires higher privileges than provided by the access token.";
            let body =
                json!({"error": "insufficient_scope", "error_description": why, "scope": "api"});
            return Err(Reply::new(403, body));
        }
        let segments = Vec::from_iter(call.segments.iter().map(String::as_str));
        Ok(match (call.method, &segments[..]) {
            ("GET", ["user"]) => Reply::new(200, self.own_user_json(call.by)),
            ("GET", ["users"]) => {
                let found = USERS.into_iter().filter(|user| {
                    let email = format!("{}@example.invalid", user.name);
                    call.is("username", user.name) || call.is("search", &email)
                });
                call.page(found.map(|user| self.user_json(user)))
            }
            ("GET", ["personal_access_tokens", "self"]) => {
                let scope = if is_read_only { "read_api" } else { "api" };
                let token = json!({
                    "id": 1, "name": "test", "revoked": false, "active": true,
                    "user_id": call.by.id, "scopes": [scope],
                });
                Reply::new(200, token)
            }
            ("GET", ["groups", group]) => Reply::new(200, self.group_json(group)?),
            ("GET", ["groups", group, "projects"]) => {
                self.list_projects(call, &text(&self.group_json(group)?["full_path"]))
            }
            ("GET", ["users", name, "projects"]) => {
                USERS
                    .iter()
                    .find(|it| it.name.eq_ignore_ascii_case(name))
                    .ok_or(not_found("User"))?;
                self.list_projects(call, name)
            }
            (_, ["projects", id, rest @ ..])
                if id.eq_ignore_ascii_case(PROJECT_PATH) || id.parse() == Ok(PROJECT_ID) =>
            {
                self.route_in_project(call, rest)?
            }
            (_, ["projects", ..]) => not_found("Project"),
            _ => no_route(),
        })
    }

    fn route_in_project(&mut self, call: &Call<'_>, path: &[&str]) -> Answer {
        if call.method != "GET" && self.settings.get("archived") == Some(&json!(true)) {
            return Err(forbidden());
        }
        let id = |text: &str| text.parse::<u64>().map_err(|_| no_route());
        Ok(match (call.method, path) {
            ("GET", []) => Reply::new(200, self.own_project_json()),
            ("GET", ["members", "all", user]) => self.member(id(user)?)?,
            ("GET", ["labels"]) => {
                let search = call.text("search").unwrap_or_default().to_lowercase();
                let found = self.labels.iter().filter(|it| it.1.to_lowercase().contains(&search));
                call.page(found.map(|label| self.label_json(&label.1)))
            }
            ("POST", ["labels"]) => self.create_label(call)?,
            ("GET", ["events"]) => self.list_events(call),
            ("GET", ["repository", "branches", name]) => {
                Reply::new(200, self.branch_json(call, name)?)
            }
            ("GET", ["repository", "compare"]) => self.compare(call)?,
            ("GET", ["repository", "commits", sha]) => Reply::new(200, self.commit_json(sha)?),
            ("GET", ["repository", "commits", sha, "merge_requests"]) => {
                self.commit_json(sha)?;
                let found =
                    self.items_of(ItemKind::MergeRequest).filter(|it| it.change.sha == *sha);
                call.page(found.map(|item| self.item_json(item)))
            }
            ("GET", ["repository", "commits", sha, "statuses"]) => self.list_statuses(call, sha)?,
            ("POST", ["statuses", sha]) => self.create_status(call, sha)?,
            ("GET", ["pipelines"]) => self.list_pipelines(call),
            ("GET", ["pipelines", pipeline]) => {
                Reply::new(200, self.pipeline_json(self.pipeline(id(pipeline)?)?))
            }
            ("GET", ["pipelines", pipeline, list @ ("jobs" | "bridges")]) => {
                self.list_jobs(call, id(pipeline)?, *list == "bridges")?
            }
            ("GET", ["jobs", job]) => Reply::new(200, self.job_json(self.job(id(job)?)?)),
            ("GET", ["jobs", job, "trace"]) => Reply::new(200, json!(self.job(id(job)?)?.trace)),
            ("POST", ["jobs", job, "retry"]) => self.retry_job(call, id(job)?)?,
            (_, ["issues", rest @ ..]) => self.route_in_items(call, ItemKind::Issue, rest)?,
            (_, ["merge_requests", rest @ ..]) => {
                self.route_in_items(call, ItemKind::MergeRequest, rest)?
            }
            _ => no_route(),
        })
    }

    fn route_in_items(&mut self, call: &Call<'_>, kind: ItemKind, path: &[&str]) -> Answer {
        let (iid, rest) = match (call.method, path, kind) {
            ("GET", [], _) => return Ok(self.list_items(call, kind)),
            ("POST", [], ItemKind::Issue) => return self.create_issue(call),
            ("POST", [], ItemKind::MergeRequest) => return self.create_merge_request(call),
            (_, [iid, rest @ ..], _) => (iid.parse().unwrap_or(0), rest),
            _ => return Err(no_route()),
        };
        let item =
            self.items_of(kind).find(|it| it.iid == iid).ok_or(refusal(404, "404 Not found"))?;
        Ok(match (call.method, rest) {
            ("GET", []) => Reply::new(200, self.detailed_item_json(item)),
            ("PUT", []) => self.update_item(call, kind, iid)?,
            ("PUT", ["merge"]) if kind == ItemKind::MergeRequest => self.accept(call, iid)?,
            ("GET", ["resource_label_events"]) => {
                call.page(item.label_events.iter().map(|event| self.label_event_json(item, event)))
            }
            ("GET", ["notes"]) => {
                let notes = self.visible_notes(call, item).map(|note| self.note_json(item, note));
                call.sorted_page(notes.collect())
            }
            ("POST", ["notes"]) => self.create_note(call, kind, iid, None)?,
            ("DELETE", ["notes", note]) => self.delete_note(call, kind, iid, note)?,
            ("GET", ["discussions"]) => call.page(self.discussions_json(call, item)),
            ("POST", ["discussions"]) => self.start_thread(call, kind, iid)?,
            ("PUT", ["discussions", id]) => self.resolve_thread(call, kind, iid, id)?,
            ("POST", ["discussions", id, "notes"]) => {
                self.create_note(call, kind, iid, Some(id))?
            }
            _ => no_route(),
        })
    }
}

fn no_route() -> Reply {
    Reply::new(404, json!({"error": "404 Not Found"}))
}
