//! The real decisions, claims, leases and outbox, driven one step at a time by a seed, under a
//! clock of the test's own. `HEDGEROW_TEST_SEEDS=100..200` runs other seeds.

mod script;
mod world;

use std::ops::Range;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use script::SCRIPTS;
use world::Simulation;

use super::*;

const STEPS_WITH_FAULTS: u32 = 900;
const STEPS_TO_SETTLE: u32 = 20_000;

fn seeds(usual: Range<u64>) -> Range<u64> {
    std::env::var("HEDGEROW_TEST_SEEDS").map_or(usual, |text| {
        let (first, end) = text.split_once("..").expect("HEDGEROW_TEST_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

/// Returns the history of the run: every event, in its stream's order.
async fn simulate(location: StoreLocation, seed: u64) -> Vec<String> {
    let run = AssertUnwindSafe(async move {
        let mut world = Simulation::new(&location, seed).await;
        for _ in 0..STEPS_WITH_FAULTS {
            world.step_or_fail().await;
        }
        world.heal();
        let mut steps = 0;
        while !world.is_settled().await {
            world.step().await;
            steps += 1;
            assert!(steps < STEPS_TO_SETTLE, "the tasks never finish");
        }
        check(&world).await
    });
    run.catch_unwind()
        .await
        .unwrap_or_else(|_| panic!("rerun with HEDGEROW_TEST_SEEDS={seed}..{}", seed + 1))
}

async fn check(world: &Simulation) -> Vec<String> {
    let store = &world.store;
    let mut history = Vec::new();
    for scripted in &SCRIPTS {
        let task = store.task(&scripted.id()).await.unwrap();
        assert_eq!(
            (task.status(), task.loops.retries, task.changes.len()),
            scripted.ending(),
            "{scripted:?}"
        );
        for stream in [Stream::Task(scripted.id()), Stream::Repo(scripted.repo())] {
            assert_eq!(
                store.state(&stream).await.unwrap(),
                store.replay(&stream, i64::MAX).await.unwrap()
            );
            for (version, record) in (1..).zip(store.history(&stream).await.unwrap()) {
                assert_eq!(record.version, version);
                assert!(
                    world.published.contains(&(stream.clone(), version)),
                    "{record:?} was lost"
                );
                history.push(format!("{} {} {}", record.actor, record.event_type, record.data));
            }
        }
    }
    assert!(world.takeovers > 0 && world.repeats > 0, "the faults did nothing");
    history
}

async fn on_sqlite(seed: u64) -> Vec<String> {
    let folder = tempfile::TempDir::new().unwrap();
    simulate(StoreLocation::Sqlite(folder.path().join("log.db")), seed).await
}

#[tokio::test]
async fn every_task_ends_as_it_would_have_undisturbed() {
    for seed in seeds(1..5) {
        on_sqlite(seed).await;
    }
}

#[tokio::test]
async fn a_seed_gives_the_same_history_on_both_databases() {
    for seed in seeds(5..7) {
        let url = hedgerow_testkit::servers::postgres_url().await;
        let history = simulate(StoreLocation::Postgres(url.into()), seed).await;
        assert!(history == on_sqlite(seed).await, "the histories of seed {seed} differ");
    }
}
