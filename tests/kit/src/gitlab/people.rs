//! [`TestPeople`] for the stand-in.

use serde_json::{Value, json};

use super::GitLab;
use super::state::ItemKind::{self, MergeRequest};
use super::state::{WRITER, user_of};
use super::test_forge::{comments_of, to_comment};
use crate::forge::{Comment, Issue, Merge, Person, TestForge, TestPeople};

impl GitLab {
    pub(super) fn update_merge_request(&self, number: u64, fields: Value) {
        self.call(Person::Writer, "PUT", &format!("/merge_requests/{number}"), fields);
    }
}

impl TestPeople for GitLab {
    fn open_issue(&self, by: Person, title: &str, body: &str, labels: &[&str]) -> u64 {
        let issue = self.call(by, "POST", "/issues", json!({"title": title, "description": body}));
        let number = issue["iid"].as_u64().expect("an issue has a number");
        labels.iter().for_each(|label| self.label_issue(by, number, label));
        number
    }

    fn issues(&self) -> Vec<Issue> {
        let state = self.state();
        let issues = state.items_of(ItemKind::Issue).map(|item| Issue {
            number: item.iid,
            author: item.author.name.to_owned(),
            title: item.title.clone(),
            body: item.description.clone(),
            is_open: item.state == "opened",
            comments: comments_of(item),
        });
        issues.collect()
    }

    fn label_issue(&self, by: Person, number: u64, label: &str) {
        let mut state = self.state();
        let mut labels = state.item(ItemKind::Issue, number).labels.clone();
        labels.push(label.to_owned());
        state.set_labels(user_of(by), ItemKind::Issue, number, labels);
        state.deliver_item(user_of(by), ItemKind::Issue, number, "update");
    }

    fn unlabel_issue(&self, number: u64, label: &str) {
        self.call(
            Person::Writer,
            "PUT",
            &format!("/issues/{number}"),
            json!({"remove_labels": label}),
        );
    }

    fn edit_issue(&self, number: u64, body: &str) {
        let mut state = self.state();
        let author = state.item(ItemKind::Issue, number).author;
        state.call_as(author, "PUT", &format!("/issues/{number}"), json!({"description": body}));
    }

    fn close_issue(&self, number: u64) {
        self.call(
            Person::Writer,
            "PUT",
            &format!("/issues/{number}"),
            json!({"state_event": "close"}),
        );
    }

    /// Submitting a review publishes its notes on lines, and then its summary.
    fn comment_on_lines(&self, by: Person, number: u64, body: &str, lines: &[(&str, u32, &str)]) {
        let change = self.state().item(MergeRequest, number).change.clone();
        let (base, start) = &change.base_and_start;
        for (path, line, text) in lines {
            let numbers = self.state().diff_lines(base, &change.sha, path);
            let old_line =
                numbers.iter().find(|it| it.1 == Some((*line).into())).and_then(|it| it.0);
            let position = json!({
                "position_type": "text", "base_sha": base, "start_sha": start, "head_sha": change.sha,
                "old_path": path, "new_path": path, "old_line": old_line, "new_line": line,
            });
            let fields = json!({"body": text, "position": position});
            self.call(by, "POST", &format!("/merge_requests/{number}/discussions"), fields);
        }
        if !body.is_empty() {
            self.comment(by, number, body);
        }
    }

    fn reply(&self, by: Person, number: u64, path: &str, line: u32, body: &str) {
        let thread = self.state().item(MergeRequest, number).discussion_at(path, line);
        let path = format!("/merge_requests/{number}/discussions/{thread}/notes");
        self.call(by, "POST", &path, json!({"body": body}));
    }

    fn thread(&self, number: u64, path: &str, line: u32) -> Vec<Comment> {
        self.state()
            .item(MergeRequest, number)
            .notes_at(path, line)
            .into_iter()
            .map(to_comment)
            .collect()
    }

    fn review_requests(&self, number: u64) -> Vec<String> {
        let state = self.state();
        let notes = state.item(MergeRequest, number).notes.iter().filter(|note| note.is_system);
        let asked = notes
            .filter_map(|it| it.body.strip_prefix("requested review from @")?.split(' ').next());
        asked.map(str::to_owned).collect()
    }

    fn decline_review(&self, number: u64) {
        self.update_merge_request(number, json!({"reviewer_ids": []}));
    }

    fn edit_title(&self, number: u64, title: &str) {
        self.update_merge_request(number, json!({"title": title}));
    }

    fn add_to_body(&self, number: u64, text: &str) {
        let body = self.state().item(MergeRequest, number).description.clone();
        self.update_merge_request(number, json!({"description": format!("{body}\n\n{text}")}));
    }

    fn update_branch(&self, number: u64) {
        let mut state = self.state();
        let change = &state.item(MergeRequest, number).change;
        state.merge_into(
            &change.source,
            &state.branches[&change.target],
            Merge::Commit,
            "Update the branch",
        );
        state.sync_branches(WRITER);
    }

    fn reopen(&self, number: u64) {
        self.update_merge_request(number, json!({"state_event": "reopen"}));
    }
}
