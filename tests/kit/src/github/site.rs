//! The server: its account, its repositories and its limits.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tempfile::TempDir;
use uuid::Uuid;

use super::Options;
use super::limits::Limiter;
use super::state::{GitHubState, OWNER};
use crate::forge::Faults;
use crate::loopback::{Loopback, lock};

/// Each repository has a lock of its own, so that git's work in one delays no other.
pub type SharedState = Arc<Mutex<GitHubState>>;

/// What all the repositories share.
pub struct Site {
    pub options: Options,
    /// Distinguishes this stand-in's tokens and traffic from those of other tests.
    pub unique: String,
    /// For the App's key.
    pub folder: TempDir,
    pub faults: Faults,
    pub account: Mutex<Account>,
    pub limiter: Mutex<Limiter>,
    /// How many API calls are being answered.
    pub in_flight: AtomicUsize,
    repositories: Mutex<Repositories>,
}

/// The owner, and the App's installation on it.
pub struct Account {
    pub is_user: bool,
    /// The fields in which each differs from the first repository.
    pub neighbours: Vec<Value>,
    pub minted: Vec<(String, Timestamp)>,
    pub token_life: SignedDuration,
}

#[derive(Default)]
struct Repositories {
    oldest_first: Vec<SharedState>,
    /// By every name that each has had, in lower case.
    by_name: HashMap<String, SharedState>,
}

impl Site {
    pub fn start(options: Options, server: &Loopback) -> Arc<Self> {
        let site = Arc::new(Self {
            options,
            unique: Uuid::new_v4().simple().to_string(),
            folder: TempDir::new().expect("a scratch folder"),
            faults: Faults::default(),
            account: Mutex::new(Account {
                is_user: false,
                neighbours: Vec::new(),
                minted: Vec::new(),
                token_life: SignedDuration::from_hours(1),
            }),
            limiter: Mutex::default(),
            in_flight: AtomicUsize::new(0),
            repositories: Mutex::default(),
        });
        let served = site.clone();
        server.serve(move |parts, body| served.answer(&parts, &body));
        site
    }

    /// Gives the repository its id. The id after it is its fork's.
    pub fn add(&self, mut state: GitHubState) -> SharedState {
        let mut all = lock(&self.repositories);
        state.id = 1 + 10_000 * all.oldest_first.len() as u64;
        let (key, state) = (state.name.to_lowercase(), Arc::new(Mutex::new(state)));
        assert!(all.by_name.insert(key, state.clone()).is_none(), "the name is taken");
        all.oldest_first.push(state.clone());
        state
    }

    pub fn rename(&self, state: &SharedState, name: &str) {
        lock(&self.repositories).by_name.insert(name.to_lowercase(), state.clone());
        let mut state = lock(state);
        name.clone_into(&mut state.name);
        state.etags.clear();
    }

    /// The repository that has this name, or had it.
    pub fn repository(&self, owner: &str, name: &str) -> Option<SharedState> {
        let found = lock(&self.repositories).by_name.get(&name.to_lowercase()).cloned();
        found.filter(|_| owner.eq_ignore_ascii_case(OWNER))
    }

    /// The repository that has this name now.
    pub fn named(&self, owner: &str, name: &str) -> Option<SharedState> {
        self.repository(owner, name).filter(|state| lock(state).name.eq_ignore_ascii_case(name))
    }

    pub fn repository_with_id(&self, id: u64) -> Option<SharedState> {
        lock(&self.repositories).oldest_first.get((id / 10_000) as usize).cloned()
    }

    pub fn repositories(&self) -> Vec<SharedState> {
        lock(&self.repositories).oldest_first.clone()
    }

    /// It also answers the routes that name no repository.
    pub fn first(&self) -> SharedState {
        lock(&self.repositories).oldest_first[0].clone()
    }
}
