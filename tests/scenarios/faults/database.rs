//! PostgreSQL outages, dead connections and PgBouncer.

use std::time::Duration;

use futures_util::future::join_all;
use hedgerow_store::{Store, StoreLocation};
use hedgerow_testkit::servers::{Network, OwnServer, postgres_url};

use super::*;

const URL: &str = "HEDGEROW_DATABASE_URL";

#[test]
fn run_survives_an_outage_longer_than_its_lease() {
    let mut database = OwnServer::postgres();
    database.start();
    let (env, proceed) = blocked_on_the_model(Deployment::Embedded);
    let env = env.with_var(URL, &database.url).set("fleet.lease", "'3s'");
    let run = env.spawn(&["run", &env.address]);
    until("the model is asked", || !env.requests_to("gardener").is_empty());

    database.crash();
    proceed.raise();
    until("the outage is reported", || run.stderr().contains("the database is unavailable"));
    database.start();
    run.finish().exits(0);
    assert_ready_as_if_undisturbed(&env);
}

/// As after a failover: the old server's address answers nothing, not even with a reset.
#[test]
fn unresponsive_connections_are_replaced() {
    runtime().block_on(async {
        let network = Network::default();
        let location = StoreLocation::Postgres(network.relay(&postgres_url().await).into());
        let store = Store::open(&location, Default::default()).await.unwrap();
        // Enough at once to fill the pool.
        let calls = || join_all((0..64).map(|_| store.now()));
        assert!(calls().await.iter().all(Result::is_ok));
        network.cut();
        assert!(tokio::time::timeout(Duration::from_millis(200), calls()).await.is_err());
        network.strand();
        network.restore();
        let answered = async { while store.now().await.is_err() {} };
        tokio::time::timeout(TIMEOUT, answered).await.expect("a new connection is made");
    });
}

fn behind_pgbouncer(mode: &str) -> (TestEnv, OwnServer) {
    let mut pooler = OwnServer::pgbouncer(&runtime().block_on(postgres_url()));
    pooler.set(&format!("pool_mode = {mode}")).start();
    (TestEnv::succeeding().with_var(URL, &pooler.url), pooler)
}

#[test]
fn a_pooler_in_session_mode_works() {
    let (env, _pooler) = behind_pgbouncer("session");
    env.run().exits(0);
    assert_ready_as_if_undisturbed(&env);
}

/// The outcome depends on PgBouncer's version.
#[test]
fn a_pooler_in_transaction_mode_works_or_is_refused_by_name_before_any_work() {
    let (env, _pooler) = behind_pgbouncer("transaction");
    let run = env.run();
    if run.code == 0 {
        return assert_ready_as_if_undisturbed(&env);
    }
    for refused in [run, env.cli(&["worker", "gardener"]), env.cli(&["status"])] {
        let message = refused.exits(1).stderr;
        assert_mentions(&message, "cannot open the database");
        assert_mentions(&message, "PgBouncer 1.21 or later");
    }
    assert!(env.requests_to("gardener").is_empty());
}
