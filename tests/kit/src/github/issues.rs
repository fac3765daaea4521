//! Issues: their state, their REST routes and their webhooks.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::rest::{invalid, too_long};
use super::serve::Call;
use super::state::{Comment, GitHubState, WRITER};
use crate::forge::{Reply, items, text};

const CLOSING_WORDS: &str = "close closes closed fix fixes fixed resolve resolves resolved";

/// A stored issue.
#[derive(Default)]
pub struct StoredIssue {
    pub number: u64,
    pub author: String,
    pub title: String,
    pub body: String,
    pub is_open: bool,
    pub labels: Vec<String>,
    /// Each time that a label was applied, as GraphQL shows it.
    pub labellings: Vec<Value>,
    pub comments: Vec<Comment>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub edited_at: Option<Timestamp>,
}

impl GitHubState {
    pub fn is_issue(&self, number: u64) -> bool {
        self.issues.iter().any(|issue| issue.number == number)
    }

    pub fn issue(&self, number: u64) -> &StoredIssue {
        self.issues.iter().find(|issue| issue.number == number).expect("the issue exists")
    }

    pub fn issue_mut(&mut self, number: u64) -> &mut StoredIssue {
        self.issues.iter_mut().find(|issue| issue.number == number).expect("the issue exists")
    }

    /// `None` unless the route needs the permission for issues.
    pub fn issue_permission(&self, method: &str, path: &[&str]) -> Option<String> {
        let is_needed = match path {
            ["issues"] => true,
            ["issues", number, ..] => number.parse().is_ok_and(|number| self.is_issue(number)),
            _ => false,
        };
        is_needed.then(|| format!("issues={}", if method == "GET" { "read" } else { "write" }))
    }

    pub fn route_for_issues(&mut self, call: &Call<'_>, by: &str, path: &[&str]) -> Option<Reply> {
        let (number, rest) = match (call.method, path) {
            ("GET", ["issues"]) => return Some(self.list_issues(call)),
            ("GET", ["issues", "comments"]) => return Some(self.list_comments(call)),
            ("POST", ["issues"]) if text(&call.body["title"]).is_empty() => {
                let error = json!({"resource": "Issue", "field": "title", "code": "missing_field"});
                return Some(invalid(error));
            }
            ("POST", ["issues"]) => {
                return too_long("Issue", &call.body).or_else(|| {
                    let number = self.open_issue(by, &call.body);
                    Some(Reply::new(201, self.stored_issue_json(self.issue(number))))
                });
            }
            (_, ["issues", number, rest @ ..]) => {
                (number.parse().ok().filter(|number| self.is_issue(*number))?, rest)
            }
            _ => return None,
        };
        Some(match (call.method, rest) {
            ("GET", []) => Reply::new(200, self.stored_issue_json(self.issue(number))),
            ("PATCH", []) => too_long("Issue", &call.body).unwrap_or_else(|| {
                self.update_issue(by, number, &call.body);
                Reply::new(200, self.stored_issue_json(self.issue(number)))
            }),
            ("GET", ["comments"]) => {
                let comments = self.issue(number).comments.iter();
                call.page(comments.map(|comment| self.comment_json(number, comment)))
            }
            ("POST", ["comments"]) => too_long("IssueComment", &call.body).unwrap_or_else(|| {
                Reply::new(201, self.comment(by, number, &text(&call.body["body"])))
            }),
            _ => return None,
        })
    }

    /// Pull requests are listed too.
    fn list_issues(&self, call: &Call<'_>) -> Reply {
        let issues = self.issues.iter().map(|issue| self.stored_issue_json(issue));
        let mut all: Vec<_> =
            self.pulls.iter().map(|it| self.issue_json(it)).chain(issues).collect();
        let state = call.query.get("state").map_or("open", String::as_str);
        let is = |name: &str, value: &Value| {
            call.query.get(name).is_none_or(|wanted| wanted.eq_ignore_ascii_case(&text(value)))
        };
        all.retain(|issue| {
            (state == "all" || issue["state"] == state)
                && is("creator", &issue["user"]["login"])
                && (!call.query.contains_key("labels")
                    || items(&issue["labels"]).iter().any(|label| is("labels", &label["name"])))
        });
        all.sort_by_key(|issue| std::cmp::Reverse(issue["number"].as_u64()));
        call.page(all)
    }

    fn list_comments(&self, call: &Call<'_>) -> Reply {
        let since = call.query.get("since").and_then(|time| time.parse::<Timestamp>().ok());
        let on_pulls = self.pulls.iter().map(|pull| (pull.number, &pull.comments));
        let lists = on_pulls.chain(self.issues.iter().map(|issue| (issue.number, &issue.comments)));
        let all = lists.flat_map(|(number, list)| list.iter().map(move |it| (number, it)));
        let mut all: Vec<_> = all.filter(|(_, comment)| Some(comment.at) >= since).collect();
        all.sort_by_key(|(_, comment)| comment.id);
        call.page(all.into_iter().map(|(number, comment)| self.comment_json(number, comment)))
    }

    pub fn open_issue(&mut self, author: &str, fields: &Value) -> u64 {
        let (number, created_at) = (self.next_number(), self.tick());
        let (title, body) = (text(&fields["title"]), text(&fields["body"]));
        let issue = StoredIssue { number, title, body, created_at, ..StoredIssue::default() };
        self.issues.push(StoredIssue { author: author.to_owned(), is_open: true, ..issue });
        self.change_issue(author, number, "opened", |_| {});
        number
    }

    pub fn update_issue(&mut self, by: &str, number: u64, fields: &Value) {
        if let Some(body) = fields["body"].as_str() {
            self.change_issue(by, number, "edited", |issue| {
                (issue.body, issue.edited_at) = (body.to_owned(), Some(issue.updated_at));
            });
        }
        if fields["state"] == "closed" {
            self.change_issue(by, number, "closed", |issue| issue.is_open = false);
        }
    }

    pub fn label_issue(&mut self, by: &str, number: u64, name: &str) {
        self.create_label(name);
        let name = self.labels.iter().find(|label| label.eq_ignore_ascii_case(name));
        let name = name.expect("a valid label").clone();
        if self.issue(number).labels.contains(&name) {
            return;
        }
        let actor = json!({"__typename": self.user_json(by)["type"], "login": by});
        let id = format!("LE_{}", self.next_id());
        self.change_issue(by, number, "labeled", |issue| {
            issue.labellings.push(json!({
                "__typename": "LabeledEvent", "id": id, "actor": actor, "label": {"name": name},
                "createdAt": issue.updated_at.to_string(),
            }));
            issue.labels.push(name);
        });
    }

    pub fn close_issues_named_in(&mut self, body: &str) {
        let words: Vec<_> = body.split_whitespace().map(str::to_lowercase).collect();
        for pair in words.windows(2) {
            let number = pair[1].trim_end_matches(['.', ',']).strip_prefix('#');
            if let Some(number) = number.and_then(|number| number.parse().ok())
                && CLOSING_WORDS.split(' ').any(|word| word == pair[0].trim_end_matches(':'))
                && self.is_issue(number)
            {
                self.update_issue(WRITER, number, &json!({"state": "closed"}));
            }
        }
    }

    pub fn change_issue(
        &mut self,
        by: &str,
        number: u64,
        action: &str,
        change: impl FnOnce(&mut StoredIssue),
    ) {
        self.issue_mut(number).updated_at = self.tick();
        change(self.issue_mut(number));
        let issue = self.stored_issue_json(self.issue(number));
        self.deliver("issues", by, json!({"action": action, "issue": issue}));
    }
}
