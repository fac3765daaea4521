//! RabbitMQ's acknowledgement timeout, and a restart during a publish.

use hedgerow_bus::{Bus, RabbitBus};
use hedgerow_domain::{EventMessage, Role, Stream, TaskId};
use hedgerow_testkit::servers::{Network, OwnServer};

use super::*;

fn messages(versions: std::ops::Range<i64>) -> Vec<EventMessage> {
    let stream = Stream::Task(TaskId::new("t"));
    versions.map(|version| EventMessage::job_due(stream.clone(), version, Role::Gardener)).collect()
}

#[test]
fn a_job_that_outlasts_the_acknowledgement_timeout_runs_once() {
    let mut broker = OwnServer::rabbitmq();
    broker.set("consumer_timeout = 3000").start();
    let (env, proceed) = blocked_on_the_model(Deployment::Fleet);
    let env = env.with_var("HEDGEROW_AMQP_URL", &broker.url).start();
    until("the model is asked", || !env.requests_to("gardener").is_empty());

    // A later consumer that never acknowledges its message shows when the timeout has passed.
    runtime().block_on(async {
        let bus = RabbitBus::new(format!("{}?namespace=idle", broker.url).into()).unwrap();
        bus.publish(&messages(0..1)).await.unwrap();
        let mut idler = bus.subscribe(Role::Gardener, 1).await.unwrap();
        idler.next(1).await.unwrap();
        let cancelled = tokio::time::timeout(TIMEOUT, idler.next(1)).await;
        assert!(cancelled.expect("the broker's timeout fires").is_err());
    });
    proceed.raise();
    assert_ready_as_if_undisturbed(&env);
    assert_eq!((env.calls_to("gardener"), env.count_events("fix-add", "crashed")), (1, 0));
}

#[test]
fn a_restart_in_mid_publish_fails_that_publish_and_loses_nothing_confirmed() {
    let (mut broker, network, runtime) = (OwnServer::rabbitmq(), Network::default(), runtime());
    broker.start();
    let bus = std::sync::Arc::new(RabbitBus::new(network.relay(&broker.url).into()).unwrap());
    runtime.block_on(bus.publish(&messages(0..10))).unwrap();

    network.cut_at(r#""version":500,"#);
    let publisher = bus.clone();
    let interrupted = runtime.spawn(async move { publisher.publish(&messages(10..1000)).await });
    until("the publish is under way", || network.is_cut());
    broker.crash();
    network.restore();
    assert!(runtime.block_on(interrupted).unwrap().is_err());

    broker.start();
    runtime.block_on(async {
        bus.publish(&messages(10..1000)).await.unwrap();
        let mut missing: std::collections::HashSet<i64> = (0..1000).collect();
        let mut gardener = bus.subscribe(Role::Gardener, 2000).await.unwrap();
        while !missing.is_empty() {
            let next = tokio::time::timeout(TIMEOUT, gardener.next(2000)).await;
            for message in next.unwrap_or_else(|_| panic!("lost: {missing:?}")).unwrap() {
                missing.remove(&message.version);
            }
        }
    });
}
