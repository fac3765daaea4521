//! Tests where the network fails between a statement and its response.

use hedgerow_testkit::servers::{Network, postgres_url};

use super::*;

/// Claims task `a` with a lease that expires at once, and drops the response.
async fn lose_a_claim(url: &str) {
    let network = Network::default();
    let location = StoreLocation::Postgres(network.relay(url).into());
    let store = open(&location).await;
    // Only the answer names the stream.
    network.cut_at(&stream("a").to_string());
    let mut claimant =
        Claimant::new("unaware", Role::Gardener, JobScope::Everything, Duration::ZERO);
    let cut = async {
        while !network.is_cut() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        claimed = store.claim(&mut claimant, 1) => panic!("the answer came: {claimed:?}"),
        () = cut => {}
    }
}

#[tokio::test]
async fn a_lost_response_to_a_claim_neither_counts_as_a_crash_nor_hides_one() {
    let url = postgres_url().await;
    let store = working(&StoreLocation::Postgres(url.clone().into())).await;
    let holder =
        async || store.jobs(&JobScope::Stream(stream("a"))).await.unwrap().remove(0).holder;
    let taken_from = async |by| claim(&store, by, Duration::ZERO).await.unwrap().taken_from;

    lose_a_claim(&url).await;
    assert_eq!(holder().await.as_deref(), Some("unaware"));
    assert_eq!(taken_from("first").await, None);
    // For comparison: this worker received its response, and then stopped.
    assert_eq!(taken_from("second").await.as_deref(), Some("first"));
    lose_a_claim(&url).await;
    assert_eq!(taken_from("third").await.as_deref(), Some("second"));
}

/// Runs on one thread, so that the network fails before the pool can send its ping.
#[tokio::test]
async fn a_connection_whose_ping_is_never_answered_leaves_the_pool() {
    let network = Network::default();
    let location = StoreLocation::Postgres(network.relay(&postgres_url().await).into());
    let store = open(&location).await;
    let Database::Postgres(pool) = &store.database else { panic!("it is on PostgreSQL") };
    let until = async |holds: &dyn Fn() -> bool| {
        let wait = async {
            while !holds() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(120), wait).await.expect("the pool settles");
    };
    until(&|| pool.num_idle() == 1).await;

    // For comparison: a connection that returns to the pool with no timeout is never freed.
    let unguarded = pool.acquire().await.unwrap();
    store.now().await.unwrap();
    network.strand();
    drop(unguarded);
    assert_eq!((pool.size(), pool.num_idle()), (2, 0));
    until(&|| pool.size() < 2).await;
    assert_eq!((pool.size(), pool.num_idle()), (1, 0));
    store.now().await.unwrap();
}
