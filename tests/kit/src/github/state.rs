//! The stand-in's state.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use tempfile::TempDir;
use uuid::Uuid;

use super::issues::StoredIssue;
use super::webhooks::Hook;
use super::{Options, SignIn, git_http};
use crate::forge::{Person, State, git};
use crate::loopback::{Client, Loopback};

/// In mixed case, as GitHub keeps the case of names and ignores it in requests.
pub const OWNER: &str = "Acme";
pub const NAME: &str = "Garden";
pub const WRITER: &str = "writer";
pub const OUTSIDER: &str = "outsider";

/// The repository, and everything that GitHub stores about it.
pub struct GitHubState {
    pub options: Options,
    pub url: String,
    pub client: Client,
    pub folder: TempDir,
    /// Distinguishes this stand-in's tokens and traffic from those of other tests.
    pub unique: String,
    pub owner: super::listing::OwnerState,
    pub default_branch: String,
    pub branches: BTreeMap<String, String>,
    pub pulls: Vec<Pull>,
    pub issues: Vec<StoredIssue>,
    pub labels: Vec<String>,
    pub statuses: Vec<Status>,
    pub check_runs: Vec<CheckRun>,
    pub protected: bool,
    /// The types of the default branch's rules.
    pub rules: Vec<&'static str>,
    pub actions: super::actions::Actions,
    pub hooks: Vec<Hook>,
    pub minted: Vec<(String, Timestamp)>,
    pub token_life: SignedDuration,
    pub withheld: Vec<String>,
    pub quota_used: u64,
    last_id: u64,
    last_time: Timestamp,
}

/// A stored pull request.
pub struct Pull {
    pub number: u64,
    pub author: String,
    pub from_fork: bool,
    pub branch: String,
    pub base: String,
    pub head: String,
    pub title: String,
    pub body: String,
    pub draft: bool,
    pub state: State,
    pub labels: Vec<String>,
    pub comments: Vec<Comment>,
    pub reviews: Vec<Review>,
    /// Each user and team that was ever asked for a review.
    pub asked: Vec<String>,
    pub updated_at: Timestamp,
    pub closed_at: Option<Timestamp>,
}

/// A comment in a pull request's conversation, or on an issue.
pub struct Comment {
    pub id: u64,
    pub at: Timestamp,
    pub author: String,
    pub body: String,
}

/// A submitted review, with its line comments.
pub struct Review {
    pub id: u64,
    pub author: String,
    pub body: String,
    pub state: &'static str,
    pub commit: String,
    pub notes: Vec<Note>,
    pub deleted_notes: BTreeSet<u64>,
    /// The part of the diff that ends at each note's line.
    pub hunks: Vec<String>,
    /// The id of the first comment of the thread that its note is in.
    pub in_reply_to: Option<u64>,
    pub at: Timestamp,
}

impl Review {
    /// The line comments that were not deleted, each with its original index.
    pub fn remaining_notes(&self) -> impl Iterator<Item = (&Note, u64)> {
        self.notes.iter().zip(0..).filter(|(_, place)| !self.deleted_notes.contains(place))
    }
}

/// A message about one line: a review comment or a check run's annotation.
pub struct Note {
    pub path: String,
    pub line: u32,
    pub body: String,
}

/// A commit status.
pub struct Status {
    pub id: u64,
    pub commit: String,
    pub name: String,
    pub state: &'static str,
    pub text: String,
    pub at: Timestamp,
}

/// A check run, as a GitHub App reports it.
pub struct CheckRun {
    pub id: u64,
    pub commit: String,
    pub name: String,
    pub conclusion: Option<String>,
    pub summary: String,
    pub annotations: Vec<Note>,
}

impl GitHubState {
    pub fn new(options: Options, source: &Path, server: &Loopback) -> Self {
        let mut state = Self {
            options,
            url: server.url.clone(),
            client: server.client.clone(),
            folder: TempDir::new().expect("a scratch folder"),
            unique: Uuid::new_v4().simple().to_string(),
            owner: Default::default(),
            default_branch: git::current_branch(source),
            branches: BTreeMap::new(),
            pulls: Vec::new(),
            issues: Vec::new(),
            labels: Vec::new(),
            statuses: Vec::new(),
            check_runs: Vec::new(),
            protected: false,
            rules: Vec::new(),
            actions: Default::default(),
            hooks: Vec::new(),
            minted: Vec::new(),
            token_life: SignedDuration::from_hours(1),
            withheld: Vec::new(),
            quota_used: 0,
            last_id: 1000,
            last_time: Timestamp::UNIX_EPOCH,
        };
        git(
            state.folder.path(),
            &["init", "--bare", "--template=", "-b", &state.default_branch, git_http::REPOSITORY],
        );
        git::push_branches(source, &state.git_dir().to_string_lossy());
        git_http::install_protection(&state.git_dir());
        state.sync_branches(WRITER);
        state
    }

    pub fn git_dir(&self) -> PathBuf {
        self.folder.path().join(git_http::REPOSITORY)
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        git(&self.git_dir(), arguments)
    }

    pub fn api_url(&self) -> String {
        format!("{}{}", self.url, if self.options.enterprise { "/api/v3" } else { "" })
    }

    pub fn login(&self, person: Person) -> &'static str {
        match (person, self.options.sign_in) {
            (Person::Writer, _) => WRITER,
            (Person::Outsider, _) => OUTSIDER,
            (Person::Hedgerow, SignIn::Token) => "Hedgerow-Account",
            (Person::Hedgerow, SignIn::App) => "hedgerow[bot]",
            (Person::Hedgerow, SignIn::ActionsToken) => "github-actions[bot]",
        }
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// The time, in whole seconds as on GitHub, but never the same twice.
    pub fn tick(&mut self) -> Timestamp {
        let second = Timestamp::now().as_second().max(self.last_time.as_second() + 1);
        self.last_time = Timestamp::from_second(second).expect("a time near the present");
        self.last_time
    }

    /// Issues and pull requests share one sequence.
    pub fn next_number(&self) -> u64 {
        (self.pulls.len() + self.issues.len()) as u64 + 1
    }

    pub fn pull(&self, number: u64) -> &Pull {
        self.pulls.iter().find(|pull| pull.number == number).expect("the pull request exists")
    }

    pub fn pull_mut(&mut self, number: u64) -> &mut Pull {
        self.pulls.iter_mut().find(|pull| pull.number == number).expect("the pull request exists")
    }
}

pub fn notes(lines: &[(&str, u32, &str)]) -> Vec<Note> {
    let note = |&(path, line, body): &(&str, u32, &str)| Note {
        path: path.into(),
        line,
        body: body.into(),
    };
    lines.iter().map(note).collect()
}
