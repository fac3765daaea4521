//! What people write on a forge: issues, comments and review threads. The text is raw.

use jiff::Timestamp;

/// An issue or a pull request. On GitLab, one number can be both an issue's and a merge request's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForgeItem {
    Issue(u64),
    Pull(u64),
}

impl ForgeItem {
    pub fn number(self) -> u64 {
        let (Self::Issue(number) | Self::Pull(number)) = self;
        number
    }
}

/// Who wrote a [`Post`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuthorRole {
    /// A person with write access, who may share hedgerow's account.
    Writer,
    /// Anyone else, bots included.
    Stranger,
    Hedgerow,
}

/// An issue's own text, or a comment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Post {
    /// The same each time that it is read.
    pub id: String,
    pub author: String,
    pub role: AuthorRole,
    /// Without hedgerow's marker.
    pub body: String,
    /// The key that hedgerow posted it under.
    pub key: Option<String>,
    pub created_at: Timestamp,
    /// Never set for an issue's own text. See [`Forge::issue_edited_at`](crate::Forge::issue_edited_at).
    pub edited_at: Option<Timestamp>,
}

/// A writer's latest order to work on an open issue: the label, or `/hedgerow fix`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IssueStart {
    pub number: u64,
    /// The same each time that it is read. A command's is the id of its [`Post`].
    pub id: String,
    pub by: String,
    pub at: Timestamp,
    /// Whether it is a command on a pull request, which may no longer be open.
    pub is_on_pull: bool,
}

/// An issue with its comments, oldest first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IssueDiscussion {
    pub url: String,
    pub title: String,
    /// With GitHub's issue type, such as `Bug`.
    pub labels: Vec<String>,
    pub is_open: bool,
    pub report: Post,
    pub comments: Vec<Post>,
}

/// The comments on one place in a pull request's diff.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReviewThread {
    pub id: String,
    pub path: String,
    /// `None` for a whole file.
    pub line: Option<u32>,
    /// Set if the comments, and so their suggestions, cover several lines up to `line`.
    pub start_line: Option<u32>,
    /// The part of the diff that ends at the line.
    pub code: String,
    /// Oldest first. The last is the one that the request made.
    pub posts: Vec<Post>,
}

/// The account that hedgerow pushes as, in the form that the forge links commits to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForgeAccount {
    pub login: String,
    pub name: String,
    pub email: String,
}
