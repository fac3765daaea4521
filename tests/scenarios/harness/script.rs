//! Building blocks for the scripted model.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::{Answer, ModelRequest, json};

pub const TASK: &str = "tasks/gardener-backlog/fix-add.md";
pub const BRANCH: &str = "gardener/fix-add";
pub const BROKEN: &str = "add() { echo $(($1 - $2)); }\n";
pub const FIXED: &str = "add() { echo $(($1 + $2)); }\n";

/// Answers the model's requests.
pub trait Script: Fn(&ModelRequest) -> Answer + Send + Sync + 'static {}
impl<F: Fn(&ModelRequest) -> Answer + Send + Sync + 'static> Script for F {}

pub fn writes(path: &str, content: &str) -> Answer {
    Answer::call("write_file", json!({ "path": path, "content": content }))
}

pub fn runs(command: &str) -> Answer {
    Answer::call("run_command", json!({ "command": command }))
}

pub fn then_finishes(answer: Answer) -> Answer {
    answer.and_call("finish", json!({ "summary": "Made add add." }))
}

/// A correct fix that differs from every earlier one.
pub fn fixes(request: &ModelRequest) -> Answer {
    then_finishes(writes("add.sh", &format!("{FIXED}# call {}\n", request.index)))
}

pub fn passes(_: &ModelRequest) -> Answer {
    Answer::text("It adds.\n\n[REVIEW_PASSED]")
}

pub fn fails(why: &str) -> Answer {
    Answer::text(format!("{why}\n\n[REVIEW_FAILED]"))
}

/// A reviewer that fails the first review and passes the rest.
pub fn fails_once(why: &str) -> impl Script + use<> {
    let failure = fails(why);
    counting(move |round, request| if round == 0 { failure.clone() } else { passes(request) })
}

/// Gives `script` the number of each call, from 0.
pub fn counting(
    script: impl Fn(usize, &ModelRequest) -> Answer + Send + Sync + 'static,
) -> impl Script {
    let calls = AtomicUsize::new(0);
    move |request: &ModelRequest| script(calls.fetch_add(1, Ordering::SeqCst), request)
}

/// Lets a test and its model wait for each other.
#[derive(Clone, Default)]
pub struct Flag(Arc<AtomicBool>);

impl Flag {
    pub fn raise(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }

    pub fn wait(&self) {
        super::until("a flag is raised", || self.is_raised());
    }

    /// Wraps `script` so that it answers only once the flag is raised.
    pub fn before<S: Script>(&self, script: S) -> impl Script + use<S> {
        let flag = self.clone();
        move |request: &ModelRequest| {
            flag.wait();
            script(request)
        }
    }
}
