//! [`TestPeople`] for Gitea.

use serde_json::{Value, json};

use super::Gitea;
use crate::forge::{Comment, Issue, Person, TestForge, TestPeople, items, text};

impl Gitea {
    /// Creates the label if it is missing.
    fn label_id(&self, name: &str) -> Value {
        let known = self.list("/labels?").into_iter().find(|label| label["name"] == name);
        let fields = json!({"name": name, "color": "ededed"});
        known.unwrap_or_else(|| self.call(Person::Writer, "POST", "/labels", fields))["id"].clone()
    }

    fn patch_pull(&self, number: u64, fields: Value) {
        self.call(Person::Writer, "PATCH", &format!("/pulls/{number}"), fields);
    }
}

impl TestPeople for Gitea {
    fn open_issue(&self, by: Person, title: &str, body: &str, labels: &[&str]) -> u64 {
        let issue = self.call(by, "POST", "/issues", json!({"title": title, "body": body}));
        let number = issue["number"].as_u64().expect("a number");
        labels.iter().for_each(|label| self.label_issue(by, number, label));
        number
    }

    fn issues(&self) -> Vec<Issue> {
        let comment =
            |it: &Value| Comment { author: text(&it["user"]["login"]), body: text(&it["body"]) };
        let read = |issue: &Value| {
            let number = issue["number"].as_u64().expect("a number");
            let comments = self.get(&format!("/issues/{number}/comments"));
            Issue {
                number,
                author: text(&issue["user"]["login"]),
                title: text(&issue["title"]),
                body: text(&issue["body"]),
                is_open: issue["state"] == "open",
                comments: items(&comments).iter().map(comment).collect(),
            }
        };
        let mut all: Vec<_> =
            self.list("/issues?state=all&type=issues&").iter().map(read).collect();
        all.sort_by_key(|issue| issue.number);
        all
    }

    /// A user's repository has no triagers, so the outsider is a writer for a moment.
    fn label_issue(&self, by: Person, number: u64, label: &str) {
        let fields = json!({"labels": [self.label_id(label)]});
        let access = format!("/collaborators/{}", self.login(by));
        if by == Person::Outsider {
            self.call(Person::Writer, "PUT", &access, json!({"permission": "write"}));
        }
        self.call(by, "POST", &format!("/issues/{number}/labels"), fields);
        if by == Person::Outsider {
            self.call(Person::Writer, "DELETE", &access, Value::Null);
        }
    }

    fn unlabel_issue(&self, number: u64, label: &str) {
        let path = format!("/issues/{number}/labels/{}", self.label_id(label));
        self.call(Person::Writer, "DELETE", &path, Value::Null);
    }

    fn edit_issue(&self, number: u64, body: &str) {
        let is_outsiders = self.issue(number).author == self.login(Person::Outsider);
        let by = if is_outsiders { Person::Outsider } else { Person::Writer };
        self.call(by, "PATCH", &format!("/issues/{number}"), json!({"body": body}));
    }

    fn close_issue(&self, number: u64) {
        let fields = json!({"state": "closed"});
        self.call(Person::Writer, "PATCH", &format!("/issues/{number}"), fields);
    }

    fn comment_on_lines(&self, by: Person, number: u64, body: &str, lines: &[(&str, u32, &str)]) {
        let lines = lines
            .iter()
            .map(|(path, line, body)| json!({"path": path, "new_position": line, "body": body}));
        let lines: Vec<_> = lines.collect();
        self.review(by, number, json!({"event": "COMMENT", "body": body, "comments": lines}));
    }

    fn reply(&self, by: Person, number: u64, path: &str, line: u32, body: &str) {
        self.comment_on_lines(by, number, "", &[(path, line, body)]);
    }

    fn thread(&self, number: u64, path: &str, line: u32) -> Vec<Comment> {
        let all = self.pull(number).line_comments.into_iter();
        let there = all.filter(|comment| comment.path == path && comment.line == line);
        there.map(|comment| Comment { author: comment.author, body: comment.body }).collect()
    }

    /// A withdrawn request is an event of the same type.
    fn review_requests(&self, number: u64) -> Vec<String> {
        let events = self.get(&format!("/issues/{number}/timeline"));
        let asked = items(&events)
            .iter()
            .filter(|event| event["type"] == "review_request" && event["removed_assignee"] != true);
        asked.map(|event| text(&event["assignee"]["login"])).collect()
    }

    fn decline_review(&self, number: u64) {
        let fields = json!({"reviewers": [self.login(Person::Writer)]});
        self.call(
            Person::Writer,
            "DELETE",
            &format!("/pulls/{number}/requested_reviewers"),
            fields,
        );
    }

    fn edit_title(&self, number: u64, title: &str) {
        self.patch_pull(number, json!({"title": title}));
    }

    fn add_to_body(&self, number: u64, addition: &str) {
        let body = text(&self.get(&format!("/pulls/{number}"))["body"]);
        self.patch_pull(number, json!({"body": format!("{body}\n\n{addition}")}));
    }

    fn update_branch(&self, number: u64) {
        self.retry_until_accepted("POST", &format!("/pulls/{number}/update"), &Value::Null);
    }

    fn reopen(&self, number: u64) {
        self.patch_pull(number, json!({"state": "open"}));
    }
}
