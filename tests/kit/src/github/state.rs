//! The state of one repository.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::Options;
use super::issues::StoredIssue;
use super::webhooks::Hook;
use crate::forge::{BareRepository, Person, State, git};
use crate::loopback::{Client, Loopback};

/// In mixed case, as GitHub keeps the case of names and ignores it in requests.
pub const OWNER: &str = "Acme";
pub const NAME: &str = "Garden";
pub const WRITER: &str = "writer";
pub const OUTSIDER: &str = "outsider";

/// One repository, and everything that GitHub stores about it.
pub struct GitHubState {
    pub options: Options,
    pub url: String,
    pub client: Client,
    pub repository: BareRepository,
    pub id: u64,
    pub name: String,
    /// Its links keep this name after a rename.
    pub first_name: String,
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
    pub withheld: Vec<String>,
    /// The ETag of each URL that was read since the last change, so that a 304 builds no reply.
    pub etags: HashMap<String, String>,
    last_id: u64,
    last_time: Timestamp,
}

/// A stored pull request.
#[derive(Clone)]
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
#[derive(Clone)]
pub struct Comment {
    pub id: u64,
    pub at: Timestamp,
    pub author: String,
    pub body: String,
}

/// A submitted review, with its line comments.
#[derive(Clone)]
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
#[derive(Clone)]
pub struct Note {
    pub path: String,
    pub line: u32,
    pub body: String,
}

/// A commit status.
#[derive(Clone)]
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
    pub fn new(options: Options, server: &Loopback, name: &str, source: &Path) -> Self {
        let default_branch = git::current_branch(source);
        let repository =
            BareRepository::create(source, &default_branch, include_str!("protect.sh"));
        let branches = repository.branches();
        Self { default_branch, branches, ..Self::blank(options, server, name, repository) }
    }

    /// Has this one's branches, pull requests, labels and statuses.
    pub fn copy(&self, server: &Loopback, name: &str) -> Self {
        Self {
            default_branch: self.default_branch.clone(),
            branches: self.branches.clone(),
            pulls: self.pulls.clone(),
            labels: self.labels.clone(),
            statuses: self.statuses.clone(),
            last_id: self.last_id,
            last_time: self.last_time,
            ..Self::blank(self.options, server, name, self.repository.copy())
        }
    }

    fn blank(options: Options, server: &Loopback, name: &str, repository: BareRepository) -> Self {
        Self {
            options,
            url: server.url.clone(),
            client: server.client.clone(),
            repository,
            id: 0,
            name: name.to_owned(),
            first_name: name.to_owned(),
            default_branch: String::new(),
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
            withheld: Vec::new(),
            etags: HashMap::new(),
            last_id: 1000,
            last_time: Timestamp::UNIX_EPOCH,
        }
    }

    pub fn git_dir(&self) -> PathBuf {
        self.repository.dir()
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        self.repository.git(arguments)
    }

    pub fn api_url(&self) -> String {
        format!("{}{}", self.url, if self.options.enterprise { "/api/v3" } else { "" })
    }

    pub fn login(&self, person: Person) -> &'static str {
        self.options.sign_in.login(person)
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
