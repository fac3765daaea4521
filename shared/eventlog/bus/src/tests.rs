//! One conformance suite, run on both buses, and tests that only apply to RabbitMQ.

use hedgerow_domain::{Stream, TaskId};
use lapin::options::{BasicPublishOptions, QueueDeleteOptions};

use crate::*;

async fn rabbit() -> RabbitBus {
    RabbitBus::new(hedgerow_testkit::servers::amqp_url().await.into()).unwrap()
}

macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod in_process {
            $(#[tokio::test]
            async fn $test() {
                super::$test(&super::LocalBus::default()).await;
            })*
        }
        mod rabbitmq {
            $(#[tokio::test]
            async fn $test() {
                super::$test(&super::rabbit().await).await;
            })*
        }
    };
}

on_both!(
    a_message_reaches_only_its_role,
    a_roles_workers_share_its_messages,
    one_acknowledgement_covers_all_that_were_taken
);

fn message(version: i64, role: Option<Role>) -> EventMessage {
    EventMessage {
        role,
        ..EventMessage::job_due(Stream::Task(TaskId::new("t")), version, Role::Gardener)
    }
}

async fn take(subscription: &mut Box<dyn Subscription>) -> EventMessage {
    let next = tokio::time::timeout(std::time::Duration::from_secs(120), subscription.next(1));
    let message = next.await.expect("a message arrives").unwrap().remove(0);
    subscription.acknowledge().await;
    message
}

async fn a_message_reaches_only_its_role(bus: &dyn Bus) {
    let mut gardener = bus.subscribe(Role::Gardener, 1).await.unwrap();
    let mut reviewer = bus.subscribe(Role::Reviewer, 1).await.unwrap();
    let messages =
        [message(1, None), message(2, Some(Role::Reviewer)), message(3, Some(Role::Gardener))];
    bus.publish(&messages).await.unwrap();
    assert_eq!(take(&mut gardener).await, messages[2]);
    assert_eq!(take(&mut reviewer).await, messages[1]);
}

async fn a_roles_workers_share_its_messages(bus: &dyn Bus) {
    let mut first = bus.subscribe(Role::Gardener, 1).await.unwrap();
    let mut second = bus.subscribe(Role::Gardener, 1).await.unwrap();
    bus.publish(&[1, 2].map(|version| message(version, Some(Role::Gardener)))).await.unwrap();
    let (busy, other) = (first.next(1).await.unwrap(), take(&mut second).await);
    assert_eq!(busy[0].version + other.version, 3);
}

#[tokio::test]
async fn an_unacknowledged_message_goes_to_the_next_worker() {
    let bus = rabbit().await;
    bus.publish(&[message(1, Some(Role::Cleanup))]).await.unwrap();
    let mut first = bus.subscribe(Role::Cleanup, 1).await.unwrap();
    drop(first.next(1).await.unwrap());
    drop(first);
    assert_eq!(take(&mut bus.subscribe(Role::Cleanup, 1).await.unwrap()).await.version, 1);
}

#[tokio::test]
async fn a_message_that_is_no_event_is_dead_lettered_and_the_next_is_delivered() {
    let bus = rabbit().await;
    let open = bus.connect().await.unwrap();
    let (exchange, key) = (bus.topology.exchange().into(), "task.x.gardener".into());
    let options = BasicPublishOptions::default();
    open.channel
        .basic_publish(exchange, key, options, b"rubbish", Default::default())
        .await
        .unwrap();
    let mut gardener = bus.subscribe(Role::Gardener, 1).await.unwrap();
    bus.publish(&[message(1, Some(Role::Gardener))]).await.unwrap();
    assert_eq!(take(&mut gardener).await.version, 1);

    let letter =
        DeadLetter { role: Role::Gardener, reason: "rejected".into(), body: "rubbish".into() };
    for _ in 0..2 {
        await_depth(&bus, QueueDepth { waiting: 0, dead: 1 }).await;
        assert_eq!(bus.dead_letters().await.unwrap(), std::slice::from_ref(&letter));
    }

    drop(gardener);
    await_depth(&bus, QueueDepth { waiting: 0, dead: 1 }).await;
    assert_eq!(bus.resend_dead_letters(Role::Gardener).await.unwrap(), 1);
    await_depth(&bus, QueueDepth { waiting: 1, dead: 0 }).await;
}

async fn await_depth(bus: &dyn Bus, depth: QueueDepth) {
    let reached = async {
        while bus.depth(Role::Gardener).await.unwrap() != depth {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(120), reached)
        .await
        .expect("the depth is reached");
}

async fn one_acknowledgement_covers_all_that_were_taken(bus: &dyn Bus) {
    let mut gardener = bus.subscribe(Role::Gardener, 3).await.unwrap();
    bus.publish(&[1, 2, 3, 4].map(|version| message(version, Some(Role::Gardener)))).await.unwrap();
    let mut taken = 0;
    while taken < 3 {
        taken += gardener.next(3 - taken).await.unwrap().len();
    }
    await_depth(bus, QueueDepth { waiting: 1, dead: 0 }).await;
    gardener.acknowledge().await;
    assert_eq!((taken, take(&mut gardener).await.version), (3, 4));
}

#[tokio::test]
async fn a_namespace_has_queues_of_its_own_and_can_be_removed() {
    let url = hedgerow_testkit::servers::amqp_url().await;
    let plain = RabbitBus::new(url.clone().into()).unwrap();
    let other = RabbitBus::new(format!("{url}?namespace=other").into()).unwrap();
    assert_eq!(plain.depth(Role::Gardener).await.unwrap().waiting, 0);
    other.publish(&[message(1, Some(Role::Gardener))]).await.unwrap();
    await_depth(&other, QueueDepth { waiting: 1, dead: 0 }).await;
    assert_eq!(plain.depth(Role::Gardener).await.unwrap().waiting, 0);

    other.delete_topology().await.unwrap();
    let open = plain.connect().await.unwrap();
    assert!(topology::length(&open.channel, "other.gardener".into()).await.is_err());
    assert!(RabbitBus::new(format!("{url}?namespace=a.b").into()).is_err());
}

#[tokio::test]
async fn a_lost_queue_fails_one_publish_and_is_then_declared_again() {
    let bus = rabbit().await;
    let messages = [message(1, Some(Role::Auditor))];
    bus.publish(&messages).await.unwrap();
    let open = bus.connect().await.unwrap();
    open.channel
        .queue_delete(bus.topology.queue(Role::Auditor).into(), QueueDeleteOptions::default())
        .await
        .unwrap();

    assert!(bus.publish(&messages).await.is_err());
    bus.publish(&messages).await.unwrap();
    assert_eq!(take(&mut bus.subscribe(Role::Auditor, 1).await.unwrap()).await, messages[0]);
}

#[test]
fn a_malformed_address_is_refused_with_its_cause_and_without_its_password() {
    for (url, cause) in [
        ("http://user:hunter2@host", "scheme"),
        ("amqp://user:hunter2@host:port", "port number"),
        ("amqp://user:hunter2/x@host", "port number"),
        ("amqp://user:hunter2@host?heartbeat=often", "invalid digit"),
    ] {
        let error = RabbitBus::new(url.into()).err().unwrap().to_string();
        assert!(error.contains("HEDGEROW_AMQP_URL") && error.contains(cause), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn an_address_that_names_no_virtual_host_has_the_default() {
    for (end, vhost) in [("", "/"), ("/", "/"), ("/?namespace=a", "/"), ("/%2f", "/"), ("/a", "a")]
    {
        let address = address::AmqpAddress::parse(&format!("amqp://host{end}")).unwrap();
        assert_eq!(address.uri.vhost, vhost);
    }
}
