//! Trouble with the broker, the database and the way to them.

mod broker;
mod database;
mod full_disk;
mod late_writes;
mod tls;

use crate::harness::*;

/// A garden whose gardener's first call waits for the flag.
fn held_at_the_model(size: Size) -> (Garden, Flag) {
    let go_on = Flag::default();
    let waited_for = go_on.clone();
    let gardener = move |seen: &Seen| {
        waited_for.wait();
        fixes(seen)
    };
    (Garden::new(size).with_models(gardener, passes), go_on)
}

fn with_url(mut garden: Garden, variable: &str, url: &str) -> Garden {
    garden.env.insert(variable.to_owned(), url.to_owned());
    garden
}

#[track_caller]
fn assert_ready_as_if_undisturbed(garden: &Garden) {
    let task = garden.wait_for("fix-add", "ready");
    assert_eq!((&task["retries"], comments(&task).len()), (&json!(0), 1));
    assert_eq!(garden.repo.subjects(BRANCH), ["Fix add"]);
    garden.cli(&["verify"]).exits(0);
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
}
