//! What the stand-in stores.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use serde_json::{Map, Value};
use uuid::Uuid;

use super::pipelines::{Job, Pipeline};
use super::webhooks::Hook;
use crate::forge::{BareRepository, Person, git};
use crate::loopback::{Client, Loopback};

pub const PROJECT_PATH: &str = "Acme/tools/garden";
pub const PROJECT_ID: u64 = 7;
pub const FORK_ID: u64 = 8;
pub const DEVELOPER: u32 = 30;
pub const MAINTAINER: u32 = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct User {
    pub id: u64,
    pub name: &'static str,
}

pub const WRITER: User = User { id: 11, name: "writer" };
pub const OUTSIDER: User = User { id: 12, name: "outsider" };
pub const HEDGEROW: User = User { id: 13, name: "Hedgerow-Account" };
pub const USERS: [User; 3] = [WRITER, OUTSIDER, HEDGEROW];

pub fn user_of(person: Person) -> User {
    match person {
        Person::Writer => WRITER,
        Person::Outsider => OUTSIDER,
        Person::Hedgerow => HEDGEROW,
    }
}

pub struct GitLabState {
    pub url: String,
    pub client: Client,
    pub repository: BareRepository,
    pub unique: String,
    pub default_branch: String,
    pub branches: BTreeMap<String, String>,
    pub items: Vec<Item>,
    /// Each label's id, name and colour.
    pub labels: Vec<(u64, String, String)>,
    pub pipelines: Vec<Pipeline>,
    pub jobs: Vec<Job>,
    pub hooks: Vec<Hook>,
    pub is_protected: bool,
    /// The project's fields that differ from the usual.
    pub settings: Map<String, Value>,
    /// Each one's path, hedgerow's access level, and the fields that differ from the usual.
    pub other_projects: Vec<(String, u32, Value)>,
    pub hedgerows_level: u32,
    pub is_token_read_only: bool,
    pub is_push_delayed: bool,
    pub quick_actions_run: Vec<String>,
    pub created_at: Timestamp,
    last_id: u64,
    last_time: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemKind {
    Issue,
    MergeRequest,
}

impl ItemKind {
    pub fn class(self) -> &'static str {
        if self == Self::Issue { "Issue" } else { "MergeRequest" }
    }

    pub fn route(self) -> &'static str {
        if self == Self::Issue { "issues" } else { "merge_requests" }
    }
}

/// An issue or a merge request.
#[derive(Clone)]
pub struct Item {
    pub kind: ItemKind,
    pub id: u64,
    pub iid: u64,
    pub author: User,
    pub title: String,
    pub description: String,
    /// `opened`, `closed` or `merged`.
    pub state: &'static str,
    pub labels: Vec<String>,
    pub label_events: Vec<LabelEvent>,
    pub notes: Vec<Note>,
    pub is_confidential: bool,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// Empty for an issue.
    pub change: Change,
}

#[derive(Clone, Default)]
pub struct Change {
    pub source: String,
    pub target: String,
    pub sha: String,
    pub is_from_fork: bool,
    pub reviewers: Vec<User>,
    pub head_pipeline: Option<u64>,
    /// The merge base and the target's commit, as of the last push to the source.
    pub base_and_start: (String, String),
}

#[derive(Clone)]
pub struct LabelEvent {
    pub id: u64,
    pub by: User,
    pub label: String,
    pub action: &'static str,
    pub at: Timestamp,
}

#[derive(Clone)]
pub struct Note {
    pub id: u64,
    pub discussion: String,
    pub author: User,
    pub body: String,
    pub at: Timestamp,
    pub is_system: bool,
    pub is_internal: bool,
    pub is_in_thread: bool,
    pub is_resolved: bool,
    pub position: Option<Value>,
}

impl Item {
    pub fn is_draft(&self) -> bool {
        without_draft_mark(&self.title).is_some()
    }

    pub fn notes_at(&self, path: &str, line: u32) -> Vec<&Note> {
        let is_there = |at: &Value| at["new_path"] == path && at["new_line"] == line;
        self.notes.iter().filter(|note| note.position.as_ref().is_some_and(is_there)).collect()
    }

    pub fn discussion_at(&self, path: &str, line: u32) -> String {
        self.notes_at(path, line).first().expect("a thread on that line").discussion.clone()
    }
}

pub fn without_draft_mark(title: &str) -> Option<&str> {
    ["draft:", "[draft]", "(draft)"].into_iter().find_map(|mark| {
        let (start, rest) = title.split_at_checked(mark.len())?;
        start.eq_ignore_ascii_case(mark).then_some(rest.trim_start())
    })
}

impl GitLabState {
    pub fn new(source: &Path, server: &Loopback) -> Self {
        let default_branch = git::current_branch(source);
        let mut state = Self {
            url: server.url.clone(),
            client: server.client.clone(),
            repository: BareRepository::create(source, &default_branch, include_str!("protect.sh")),
            unique: Uuid::new_v4().simple().to_string(),
            default_branch,
            branches: BTreeMap::new(),
            items: Vec::new(),
            labels: Vec::new(),
            pipelines: Vec::new(),
            jobs: Vec::new(),
            hooks: Vec::new(),
            is_protected: false,
            settings: Map::new(),
            other_projects: Vec::new(),
            hedgerows_level: DEVELOPER,
            is_token_read_only: false,
            is_push_delayed: false,
            quick_actions_run: Vec::new(),
            created_at: Timestamp::UNIX_EPOCH,
            last_id: 1000,
            last_time: Timestamp::UNIX_EPOCH,
        };
        state.created_at = state.tick();
        state.sync_branches(WRITER);
        state
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        self.repository.git(arguments)
    }

    /// What git prints, untrimmed. `None` if it fails.
    pub fn try_git(&self, arguments: &[&str]) -> Option<String> {
        let output = git::command(&self.repository.dir()).args(arguments).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    pub fn web_url(&self) -> String {
        format!("{}/{PROJECT_PATH}", self.url)
    }

    pub fn token_of(&self, user: User) -> String {
        format!("token-{}-{}", user.id, self.unique)
    }

    pub fn owner_of(&self, token: &str) -> Option<User> {
        USERS.into_iter().find(|user| self.token_of(*user) == token)
    }

    /// The writer's role comes from the top group. The outsider has none, and can read, since the
    /// project is public.
    pub fn level_of(&self, user: User) -> u32 {
        match user {
            WRITER => MAINTAINER,
            HEDGEROW => self.hedgerows_level,
            _ => 0,
        }
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// The time, in milliseconds as on GitLab, but never the same twice.
    pub fn tick(&mut self) -> Timestamp {
        let now = Timestamp::now().as_millisecond().max(self.last_time.as_millisecond() + 1);
        self.last_time = Timestamp::from_millisecond(now).expect("a time near the present");
        self.last_time
    }

    pub fn items_of(&self, kind: ItemKind) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(move |item| item.kind == kind)
    }

    pub fn item(&self, kind: ItemKind, iid: u64) -> &Item {
        let found = self.items_of(kind).find(|item| item.iid == iid);
        found.unwrap_or_else(|| panic!("there is no {kind:?} {iid}"))
    }

    pub fn item_mut(&mut self, kind: ItemKind, iid: u64) -> &mut Item {
        let found = self.items.iter_mut().find(|item| item.kind == kind && item.iid == iid);
        found.unwrap_or_else(|| panic!("there is no {kind:?} {iid}"))
    }
}
