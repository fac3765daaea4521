//! [`TestPeople`] for the stand-in.

use serde_json::json;

use super::GitHub;
use super::state::{self, GitHubState, WRITER};
use crate::forge::{Comment, Issue, Person, State, TestForge, TestPeople};

impl TestPeople for GitHub {
    fn open_issue(&self, by: Person, title: &str, body: &str, labels: &[&str]) -> u64 {
        let (login, mut state) = (self.login(by), self.state());
        let number = state.open_issue(&login, &json!({"title": title, "body": body}));
        labels.iter().for_each(|label| state.label_issue(&login, number, label));
        number
    }

    fn issues(&self) -> Vec<Issue> {
        let comment =
            |it: &state::Comment| Comment { author: it.author.clone(), body: it.body.clone() };
        let state = self.state();
        let issues = state.issues.iter().map(|issue| Issue {
            number: issue.number,
            author: issue.author.clone(),
            title: issue.title.clone(),
            body: issue.body.clone(),
            is_open: issue.is_open,
            comments: issue.comments.iter().map(comment).collect(),
        });
        issues.collect()
    }

    fn label_issue(&self, by: Person, number: u64, label: &str) {
        let login = self.login(by);
        self.state().label_issue(&login, number, label);
    }

    fn unlabel_issue(&self, number: u64, label: &str) {
        self.state().change_issue(WRITER, number, "unlabeled", |issue| {
            issue.labels.retain(|other| !other.eq_ignore_ascii_case(label));
        });
    }

    fn edit_issue(&self, number: u64, body: &str) {
        let author = self.issue(number).author;
        self.state().update_issue(&author, number, &json!({"body": body}));
    }

    fn close_issue(&self, number: u64) {
        self.state().update_issue(WRITER, number, &json!({"state": "closed"}));
    }

    fn comment_on_lines(&self, by: Person, number: u64, body: &str, lines: &[(&str, u32, &str)]) {
        let login = self.login(by);
        self.state().review(&login, number, "COMMENTED", body, state::notes(lines));
    }

    fn reply(&self, by: Person, number: u64, path: &str, line: u32, body: &str) {
        let (login, mut state) = (self.login(by), self.state());
        let thread = comments_on(&state, number, path, line);
        let first = thread.first().expect("a thread on that line").0;
        state.reply(&login, number, first, body).expect("the thread's first comment");
    }

    fn thread(&self, number: u64, path: &str, line: u32) -> Vec<Comment> {
        let comments = comments_on(&self.state(), number, path, line);
        comments.into_iter().map(|(_, comment)| comment).collect()
    }

    fn review_requests(&self, number: u64) -> Vec<String> {
        self.state().pull(number).asked.clone()
    }

    /// The stand-in keeps only the history of requests, which this does not alter.
    fn decline_review(&self, number: u64) {
        self.state().change(WRITER, number, "review_request_removed", |_| {});
    }

    fn edit_title(&self, number: u64, title: &str) {
        self.state().update_pull(WRITER, number, &json!({"title": title}));
    }

    fn add_to_body(&self, number: u64, text: &str) {
        let mut state = self.state();
        let body = format!("{}\n\n{text}", state.pull(number).body);
        state.update_pull(WRITER, number, &json!({"body": body}));
    }

    fn update_branch(&self, number: u64) {
        let (pull, mut state) = (self.pull(number), self.state());
        let (base, branch) = (&state.branches[&pull.base], format!("refs/heads/{}", pull.branch));
        let tree = state.git(&["merge-tree", "--write-tree", &pull.head, base]);
        let message = format!("Merge branch '{}' into {}", pull.base, pull.branch);
        let merge =
            state.git(&["commit-tree", "-p", &pull.head, "-p", base, "-m", &message, &tree]);
        state.git(&["update-ref", &branch, &merge, &pull.head]);
        state.sync_branches(WRITER);
    }

    fn reopen(&self, number: u64) {
        let mut state = self.state();
        let pull = state.pull(number);
        assert_eq!(pull.state, State::Closed);
        let head = state.branches.get(&pull.branch).expect("its branch still exists").clone();
        state.change(WRITER, number, "reopened", |pull| {
            (pull.state, pull.head) = (State::Open, head);
        });
    }
}

/// Each with its id.
fn comments_on(state: &GitHubState, number: u64, path: &str, line: u32) -> Vec<(u64, Comment)> {
    let mut found = Vec::new();
    for review in &state.pull(number).reviews {
        for (note, index) in review.remaining_notes() {
            if (note.path.as_str(), note.line) == (path, line) {
                let comment = Comment { author: review.author.clone(), body: note.body.clone() };
                found.push((review.id * 1000 + index, comment));
            }
        }
    }
    found
}
