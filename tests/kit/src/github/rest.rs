//! A repository's REST routes, with the refusals that GitHub gives.

use serde_json::{Value, json};

use super::serve::Call;
use super::state::{GitHubState, Note, OUTSIDER, OWNER, Pull, WRITER};
use crate::forge::{Person, Reply, State, git, items, text};

pub const NO_DRAFTS: &str = "Draft pull requests are not supported in this repository.";
const MAX_BODY_CHARS: usize = 65_536;
const MAX_TITLE_CHARS: usize = 256;
const MAX_LABEL_CHARS: usize = 50;

impl GitHubState {
    /// `path` is what follows `/repos/OWNER/NAME`.
    pub fn route(&mut self, call: &Call<'_>, login: &str, path: &[&str]) -> Reply {
        let needed = self.issue_permission(call.method, path);
        let needed = needed.unwrap_or_else(|| permission(call.method, path));
        if self.withheld.contains(&needed) {
            return inaccessible().with("x-accepted-github-permissions", needed);
        }
        let reply = self.route_for_issues(call, login, path);
        reply.or_else(|| self.route_in_repository(call, login, path)).unwrap_or_else(not_found)
    }

    fn route_in_repository(
        &mut self,
        call: &Call<'_>,
        login: &str,
        path: &[&str],
    ) -> Option<Reply> {
        Some(match (call.method, path) {
            ("GET", []) => ok(self.repository_json(false)),
            ("GET", ["pulls"]) => self.list_pulls(call),
            ("POST", ["pulls"]) => self.create_pull(login, &call.body),
            ("DELETE", ["issues", "comments", id]) => {
                let id: u64 = id.parse().ok()?;
                let on_issues = self.issues.iter_mut().map(|issue| &mut issue.comments);
                let mut all = self.pulls.iter_mut().map(|pull| &mut pull.comments).chain(on_issues);
                all.find(|list| list.iter().any(|it| it.id == id))?.retain(|it| it.id != id);
                Reply::empty(204)
            }
            ("DELETE", ["pulls", "comments", id]) => {
                // A line comment's id is its review's id times 1000, plus its index.
                let id: u64 = id.parse().ok()?;
                let mut reviews = self.pulls.iter_mut().flat_map(|pull| &mut pull.reviews);
                let review = reviews.find(|review| review.id == id / 1000)?;
                let notes = review.notes.len() as u64;
                (id % 1000 < notes && review.deleted_notes.insert(id % 1000)).then_some(())?;
                Reply::empty(204)
            }
            (_, [area @ ("pulls" | "issues"), number, rest @ ..]) => {
                let number = number
                    .parse()
                    .ok()
                    .filter(|number| self.pulls.iter().any(|pull| pull.number == *number))?;
                self.route_in_pull(call, login, number, area, rest)?
            }
            ("GET", ["labels"]) => call.page(self.labels_json(&self.labels)),
            ("POST", ["labels"]) => self.create_label(&text(&call.body["name"])),
            ("GET", ["collaborators", user, "permission"]) => {
                let level = match *user {
                    WRITER => "admin",
                    OUTSIDER => "read",
                    user if user.ends_with("[bot]") => "none",
                    user if user == self.login(Person::Hedgerow) => "write",
                    _ => return None,
                };
                let mut user = self.user_json(user);
                user["role_name"] = level.into();
                ok(json!({"permission": level, "role_name": level, "user": user}))
            }
            ("GET", ["branches"]) => call.page(self.branches.iter().map(|(name, sha)| {
                let url = format!("{}/commits/{sha}", self.repository_url());
                json!({"name": name, "commit": {"sha": sha, "url": url}, "protected": false})
            })),
            ("GET", ["branches", branch]) => {
                ok(self.branch_json(branch, self.branches.get(*branch)?))
            }
            ("GET", ["rules", "branches", branch]) => {
                let rule = |kind: &&str| {
                    json!({
                        "type": kind, "ruleset_id": 1, "ruleset_source_type": "Repository",
                        "ruleset_source": format!("{OWNER}/{}", self.name),
                    })
                };
                call.page(self.rules.iter().filter(|_| *branch == self.default_branch).map(rule))
            }
            ("GET", ["commits", commit, "status"]) => self.combined_status(call, commit),
            ("POST", ["statuses", commit]) => self.create_status(login, commit, &call.body),
            ("GET", ["commits", commit, "check-runs"]) => self.list_check_runs(call, commit),
            (_, ["actions", rest @ ..]) => self.route_in_actions(call, rest)?,
            ("GET", ["check-runs", id, "annotations"]) => {
                let run = self.check_runs.iter().find(|run| id.parse() == Ok(run.id))?;
                call.page(run.annotations.iter().map(|note| self.annotation_json(note)))
            }
            _ => return None,
        })
    }

    fn route_in_pull(
        &mut self,
        call: &Call<'_>,
        login: &str,
        number: u64,
        area: &str,
        path: &[&str],
    ) -> Option<Reply> {
        let (pull, body) = (self.pull(number), &call.body);
        Some(match (call.method, area, path) {
            ("GET", "pulls", []) => ok(self.pull_json(pull)),
            ("PATCH", "pulls", []) => {
                too_long("Issue", body).unwrap_or_else(|| self.update_pull(login, number, body))
            }
            ("GET", "pulls", ["reviews"]) => {
                call.page(pull.reviews.iter().map(|review| self.review_json(number, review)))
            }
            ("POST", "pulls", ["reviews"]) => self.create_review(login, number, body),
            ("GET", "pulls", ["comments"]) => {
                call.page(pull.reviews.iter().flat_map(|review| self.notes_json(number, review)))
            }
            ("POST", "pulls", ["comments", id, "replies"]) => {
                Reply::new(201, self.reply(login, number, id.parse().ok()?, &text(&body["body"]))?)
            }
            ("POST", "pulls", ["requested_reviewers"]) => self.request_reviews(login, number, body),
            ("GET", "issues", []) => Reply::new(200, self.issue_json(pull)),
            ("GET", "issues", ["comments"]) => {
                call.page(pull.comments.iter().map(|comment| self.comment_json(number, comment)))
            }
            ("POST", "issues", ["comments"]) => {
                too_long("IssueComment", body).unwrap_or_else(|| {
                    Reply::new(201, self.comment(login, number, &text(&body["body"])))
                })
            }
            ("POST", "issues", ["labels"]) => {
                for name in items(&body["labels"]).iter().map(text) {
                    self.create_label(&name);
                    let name =
                        self.labels.iter().find(|label| label.eq_ignore_ascii_case(&name))?.clone();
                    if !self.pull(number).labels.contains(&name) {
                        self.change(login, number, "labeled", |pull| pull.labels.push(name));
                    }
                }
                ok(self.labels_json(&self.pull(number).labels).into())
            }
            ("DELETE", "issues", ["labels", name]) => {
                let index =
                    pull.labels.iter().position(|label| label.eq_ignore_ascii_case(name))?;
                self.change(login, number, "unlabeled", |pull| drop(pull.labels.remove(index)));
                ok(self.labels_json(&self.pull(number).labels).into())
            }
            _ => return None,
        })
    }

    fn list_pulls(&self, call: &Call<'_>) -> Reply {
        let state = call.query.get("state").map_or("open", String::as_str);
        // GitHub ignores a `head` filter that has no `OWNER:` prefix.
        let head = call.query.get("head").and_then(|head| head.split_once(':'));
        let is_wanted = |pull: &&Pull| {
            let from = if pull.from_fork { OUTSIDER } else { OWNER };
            (state == "all" || (state == "open") == (pull.state == State::Open))
                && head.is_none_or(|(owner, branch)| {
                    owner.eq_ignore_ascii_case(from) && branch == pull.branch
                })
        };
        let mut pulls: Vec<_> = self.pulls.iter().rev().filter(is_wanted).collect();
        if call.query.get("sort").is_some_and(|order| order == "updated") {
            pulls.sort_by_key(|pull| std::cmp::Reverse(pull.updated_at));
        }
        call.page(pulls.into_iter().map(|pull| self.simple_pull_json(pull)))
    }

    /// The only team is `maintainers`.
    fn request_reviews(&mut self, login: &str, number: u64, fields: &Value) -> Reply {
        let (users, teams) = (items(&fields["reviewers"]), items(&fields["team_reviewers"]));
        let can_review = |user: &Value| user == WRITER && self.pull(number).author != WRITER;
        if !users.iter().all(can_review) || teams.iter().any(|team| team != "maintainers") {
            // The description gives this refusal no body.
            return Reply::empty(422);
        }
        let teams = teams.iter().map(|team| format!("{OWNER}/{}", text(team)));
        let asked = users.iter().map(text).chain(teams);
        self.change(login, number, "review_requested", |pull| pull.asked.extend(asked));
        Reply::new(201, self.simple_pull_json(self.pull(number)))
    }

    pub fn create_pull(&mut self, login: &str, fields: &Value) -> Reply {
        let (branch, base) = (text(&fields["head"]), text(&fields["base"]));
        let unknown =
            |field| invalid(json!({"resource": "PullRequest", "field": field, "code": "invalid"}));
        let custom = |message| {
            invalid(json!({"resource": "PullRequest", "code": "custom", "message": message}))
        };
        let Some(head) = self.branches.get(&branch).cloned() else { return unknown("head") };
        let Some(tip) = self.branches.get(&base) else { return unknown("base") };
        let is_same = |pull: &Pull| {
            pull.state == State::Open
                && !pull.from_fork
                && (&pull.branch, &pull.base) == (&branch, &base)
        };
        if self.pulls.iter().any(is_same) {
            return custom(format!("A pull request already exists for {OWNER}:{branch}."));
        }
        if self.git(&["rev-list", "-1", &format!("{tip}..{head}")]).is_empty() {
            return custom(format!("No commits between {base} and {branch}"));
        }
        if fields["draft"] == true && self.options.no_drafts {
            return Reply::error(422, NO_DRAFTS);
        }
        too_long("Issue", fields).unwrap_or_else(|| {
            let number = self.open(login, fields, head, false);
            Reply::new(201, self.pull_json(self.pull(number)))
        })
    }

    pub fn update_pull(&mut self, login: &str, number: u64, fields: &Value) -> Reply {
        if fields["title"].is_string() || fields["body"].is_string() {
            self.change(login, number, "edited", |pull| {
                for (field, name) in [(&mut pull.title, "title"), (&mut pull.body, "body")] {
                    fields[name].as_str().inspect(|text| *field = (*text).to_owned());
                }
            });
        }
        if fields["state"] == "closed" && self.pull(number).state == State::Open {
            self.change(login, number, "closed", |pull| pull.state = State::Closed);
        }
        ok(self.pull_json(self.pull(number)))
    }

    pub fn create_label(&mut self, name: &str) -> Reply {
        let refusal = |code| invalid(json!({"resource": "Label", "field": "name", "code": code}));
        if self.labels.iter().any(|label| label.eq_ignore_ascii_case(name)) {
            return refusal("already_exists");
        }
        if name.is_empty() || name.chars().count() > MAX_LABEL_CHARS {
            return refusal("invalid");
        }
        self.labels.push(name.to_owned());
        Reply::new(201, self.labels_json(&[name.to_owned()]).remove(0))
    }

    fn create_review(&mut self, login: &str, number: u64, fields: &Value) -> Reply {
        let refusal = |error: &str| with_errors("Unprocessable Entity", error.into());
        let pull = self.pull(number);
        let state = match (fields["event"].as_str(), pull.author == login) {
            (None, _) => "PENDING",
            (Some("COMMENT"), _) => "COMMENTED",
            (Some(_), true) => {
                return refusal("Can not approve or request changes on your own pull request");
            }
            (Some("APPROVE"), false) => "APPROVED",
            (Some(_), false) => "CHANGES_REQUESTED",
        };
        let commit = fields["commit_id"].as_str().unwrap_or(&pull.head);
        let ancestry = git::command(&self.git_dir())
            .args(["merge-base", "--is-ancestor", commit, &pull.head])
            .output();
        if !ancestry.expect("git is installed").status.success() {
            return refusal("The commitOID is not part of the pull request");
        }
        let note = |comment: &Value| Note {
            path: text(&comment["path"]),
            line: serde_json::from_value(comment["line"].clone()).unwrap_or_default(),
            body: text(&comment["body"]),
        };
        let notes: Vec<_> = items(&fields["comments"]).iter().map(note).collect();
        if !notes.iter().all(|note| self.hunk(&pull.base, commit, note).is_some()) {
            return refusal("Line could not be resolved");
        }
        ok(self.review(login, number, state, &text(&fields["body"]), notes))
    }
}

fn permission(method: &str, path: &[&str]) -> String {
    let name = match path {
        ["pulls" | "issues" | "labels", ..] => "pull_requests",
        ["check-runs", ..] | ["commits", _, "check-runs"] => "checks",
        ["commits" | "statuses", ..] => "statuses",
        ["actions", ..] => "actions",
        ["branches", ..] => "contents",
        _ => "metadata",
    };
    format!("{name}={}", if method == "GET" { "read" } else { "write" })
}

pub fn too_long(resource: &str, fields: &Value) -> Option<Reply> {
    let limits = [("title", MAX_TITLE_CHARS), ("body", MAX_BODY_CHARS)];
    let (field, max) =
        limits.into_iter().find(|(field, max)| text(&fields[field]).chars().count() > *max)?;
    let message = format!("{field} is too long (maximum is {max} characters)");
    Some(invalid(
        json!({"resource": resource, "field": field, "code": "custom", "message": message}),
    ))
}

pub fn ok(body: Value) -> Reply {
    Reply::new(200, body)
}

pub fn not_found() -> Reply {
    Reply::error(404, "Not Found")
}

pub fn inaccessible() -> Reply {
    Reply::error(403, "Resource not accessible by integration")
}

pub fn invalid(error: Value) -> Reply {
    with_errors("Validation Failed", error)
}

fn with_errors(message: &str, error: Value) -> Reply {
    let mut reply = Reply::error(422, message);
    reply.body.get_or_insert_default()["errors"] = json!([error]);
    reply
}
