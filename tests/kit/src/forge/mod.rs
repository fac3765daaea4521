//! A repository on a forge, in which a test acts as its users do. Every call blocks, and works in
//! both plain and async tests.

mod actions;
mod faults;
pub(crate) mod git;
mod inbox;
mod people;
mod repository;
mod traffic;

use std::path::Path;

pub(crate) use actions::parts_of;
pub use actions::{JobEnd, TestActions, workflow};
pub use faults::Faults;
pub(crate) use faults::{Fault, Reply};
pub use git::git;
pub use inbox::{Delivery, Inbox};
pub(crate) use people::visible_body;
pub use people::{Issue, TestPeople};
pub(crate) use repository::BareRepository;
pub(crate) use traffic::{header, record_traffic};

/// A test's repository on [`GitHub`](crate::github::GitHub), [`GitLab`](crate::gitlab::GitLab) or
/// [`Gitea`](crate::gitea::Gitea). [`Faults`] affect only hedgerow's calls, and never these.
pub trait TestForge: TestPeople + Send + Sync {
    /// A new repository with the branches of the one in `folder`, and its current one as default.
    fn create(folder: &Path) -> Self
    where
        Self: Sized;

    /// The variables that point hedgerow at the forge and sign it in.
    fn env(&self) -> Vec<(String, String)>;

    /// Such as `github:OWNER/NAME`.
    fn address(&self) -> String;

    /// The URL to fetch from and push to, with the writer's credentials.
    fn git_url(&self) -> String;

    fn login(&self, person: Person) -> String;

    /// The address that makes a commit this person's.
    fn email(&self, person: Person) -> String {
        format!("{}@example.invalid", self.login(person))
    }

    /// A title that by itself makes hedgerow take a pull request for a draft.
    fn draft_title(&self, title: &str) -> String {
        format!("WIP: {title}")
    }

    /// Every pull request in any state, oldest first.
    fn pulls(&self) -> Vec<Pull>;

    fn pull(&self, number: u64) -> Pull {
        let found = self.pulls().into_iter().find(|pull| pull.number == number);
        found.unwrap_or_else(|| panic!("{} has no pull request {number}", self.address()))
    }

    /// Opens a pull request from `branch` to the default branch, and returns its number.
    fn open_pull(&self, by: Person, branch: &str, title: &str, body: &str, draft: bool) -> u64;

    /// The outsider forks, commits to `branch` there, and opens a draft.
    fn open_from_fork(&self, branch: &str, title: &str, body: &str) -> u64;

    /// The writer replaces the title and the body.
    fn edit(&self, number: u64, title: &str, body: &str);

    /// On a pull request. Where issues share their numbers, also on an issue.
    fn comment(&self, by: Person, number: u64, body: &str);

    fn comment_on_issue(&self, by: Person, number: u64, body: &str) {
        self.comment(by, number, body);
    }

    /// Each of `lines` is a path, a line and a comment.
    fn request_changes(&self, by: Person, number: u64, body: &str, lines: &[(&str, u32, &str)]);

    fn approve(&self, by: Person, number: u64);

    /// The writer dismisses every request for changes.
    fn dismiss_reviews(&self, number: u64);

    /// Sets a commit status.
    fn set_ci(&self, commit: &str, name: &str, result: Ci, text: &str);

    /// The state and description of the commit's latest status of this name.
    fn status(&self, commit: &str, name: &str) -> Option<(String, String)>;

    /// Panics if the pull request is a draft or has a conflict.
    fn merge(&self, number: u64, style: Merge, delete_branch: bool);

    fn close(&self, number: u64);

    /// Refuses hedgerow's pushes to the default branch, but not the writer's.
    fn protect_default_branch(&self);

    /// Signed deliveries of every event go to `url`, which must be on loopback.
    fn add_webhook(&self, url: &str, secret: &str, encoding: Encoding);

    fn faults(&self) -> &Faults;

    /// Each distinct API write fails once before it takes effect, and once after.
    fn fail_every_write_twice(&self) {
        self.faults().fail_every_write_twice();
    }

    /// For this long from the next API call, each gets 403 with `retry-after`.
    fn rate_limit(&self, seconds: u64) {
        self.faults().rate_limit(seconds);
    }
}

/// The account that a test acts as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Person {
    /// Has write access.
    Writer,
    /// Has only the read access that everyone has.
    Outsider,
    /// Someone who uses hedgerow's own account.
    Hedgerow,
}

/// A pull request as the forge shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pull {
    pub number: u64,
    pub author: String,
    pub branch: String,
    pub base: String,
    pub head: String,
    /// With Gitea's `WIP: ` or GitLab's `Draft: `, if it is a draft there.
    pub title: String,
    pub body: String,
    pub draft: bool,
    pub state: State,
    /// Sorted.
    pub labels: Vec<String>,
    pub comments: Vec<Comment>,
    pub line_comments: Vec<LineComment>,
}

/// Whether a pull request is open, merged or closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Open,
    Merged,
    Closed,
}

/// A comment in a pull request's conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comment {
    pub author: String,
    pub body: String,
}

/// A review comment on one line of a diff.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineComment {
    pub author: String,
    pub path: String,
    pub line: u32,
    pub body: String,
}

/// The state of a commit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ci {
    Pending,
    Success,
    Failure,
}

impl Ci {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Success => "success",
            Self::Failure => "failure",
        }
    }
}

/// How a pull request is merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merge {
    Commit,
    Squash,
    Rebase,
}

/// The content type of a webhook's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Json,
    Form,
}

/// The string in `value`, or an empty string.
pub(crate) fn text(value: &serde_json::Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(crate) fn items(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
