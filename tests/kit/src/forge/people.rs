//! What people do on issues and in reviews.

use super::{Comment, Person};

/// The part of a [`TestForge`](super::TestForge) for issues, review threads and people's edits.
pub trait TestPeople {
    /// Returns its number. `labels` are applied in the author's name, as a template does.
    fn open_issue(&self, by: Person, title: &str, body: &str, labels: &[&str]) -> u64;

    /// Every issue in any state, oldest first.
    fn issues(&self) -> Vec<Issue>;

    fn issue(&self, number: u64) -> Issue {
        let found = self.issues().into_iter().find(|issue| issue.number == number);
        found.unwrap_or_else(|| panic!("there is no issue {number}"))
    }

    /// The outsider does it as a triager, who has no write access.
    fn label_issue(&self, by: Person, number: u64, label: &str);

    fn unlabel_issue(&self, number: u64, label: &str);

    /// Its author replaces its text.
    fn edit_issue(&self, number: u64, body: &str);

    fn close_issue(&self, number: u64);

    /// A review that only comments. Each of `lines` is a path, a line and a comment.
    fn comment_on_lines(&self, by: Person, number: u64, body: &str, lines: &[(&str, u32, &str)]);

    fn suggest(&self, by: Person, number: u64, path: &str, line: u32, code: &str) {
        let body = format!("```suggestion\n{code}\n```");
        self.comment_on_lines(by, number, "", &[(path, line, &body)]);
    }

    /// Replies in the thread on this line.
    fn reply(&self, by: Person, number: u64, path: &str, line: u32, body: &str);

    /// The thread on this line, oldest first.
    fn thread(&self, number: u64, path: &str, line: u32) -> Vec<Comment>;

    /// Who was asked for a review, once for each time.
    fn review_requests(&self, number: u64) -> Vec<String>;

    /// The writer withdraws the request that they review it.
    fn decline_review(&self, number: u64);

    /// The writer replaces a pull request's title.
    fn edit_title(&self, number: u64, title: &str);

    /// The writer adds a paragraph to a pull request's body.
    fn add_to_body(&self, number: u64, text: &str);

    /// The writer presses "Update branch", which merges the base in.
    fn update_branch(&self, number: u64);

    /// The writer reopens a pull request.
    fn reopen(&self, number: u64);
}

/// An issue as the forge shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issue {
    pub number: u64,
    pub author: String,
    pub title: String,
    pub body: String,
    pub is_open: bool,
    pub comments: Vec<Comment>,
}

/// A pull request's body without the hidden line in which hedgerow records what it wrote.
pub(crate) fn visible_body(body: &str) -> String {
    match body.rsplit_once("\n\n<!-- hedgerow-wrote ") {
        Some((before, rest)) => before.to_owned() + rest.split_once("-->").unwrap_or_default().1,
        None => body.to_owned(),
    }
}
