//! One conformance suite, run on both buses, and what is peculiar to RabbitMQ.

use hedgerow_domain::{Stream, TaskId};
use lapin::options::{BasicConsumeOptions, BasicPublishOptions, QueueDeleteOptions};
use lapin::types::FieldTable;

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

on_both!(a_notice_reaches_only_its_role, a_roles_workers_share_its_notices);

fn notice(version: i64, role: Option<Role>) -> Notice {
    Notice { role, ..Notice::job_due(Stream::Task(TaskId::new("t")), version, Role::Gardener) }
}

async fn take(subscription: &mut Box<dyn Subscription>) -> Notice {
    let next = tokio::time::timeout(std::time::Duration::from_secs(120), subscription.next());
    let delivery = next.await.expect("a notice arrives").unwrap();
    let notice = delivery.notice.clone();
    delivery.acknowledge().await;
    notice
}

async fn a_notice_reaches_only_its_role(bus: &dyn Bus) {
    let mut gardener = bus.subscribe(Role::Gardener).await.unwrap();
    let mut reviewer = bus.subscribe(Role::Reviewer).await.unwrap();
    let notices =
        [notice(1, None), notice(2, Some(Role::Reviewer)), notice(3, Some(Role::Gardener))];
    bus.publish(&notices).await.unwrap();
    assert_eq!(take(&mut gardener).await, notices[2]);
    assert_eq!(take(&mut reviewer).await, notices[1]);
}

async fn a_roles_workers_share_its_notices(bus: &dyn Bus) {
    let mut first = bus.subscribe(Role::Gardener).await.unwrap();
    let mut second = bus.subscribe(Role::Gardener).await.unwrap();
    bus.publish(&[1, 2].map(|version| notice(version, Some(Role::Gardener)))).await.unwrap();
    let (busy, other) = (first.next().await.unwrap(), take(&mut second).await);
    assert_eq!(busy.notice.version + other.version, 3);
}

#[tokio::test]
async fn an_unacknowledged_notice_goes_to_the_next_worker() {
    let bus = rabbit().await;
    bus.publish(&[notice(1, Some(Role::Cleanup))]).await.unwrap();
    let mut first = bus.subscribe(Role::Cleanup).await.unwrap();
    drop(first.next().await.unwrap());
    drop(first);
    assert_eq!(take(&mut bus.subscribe(Role::Cleanup).await.unwrap()).await.version, 1);
}

#[tokio::test]
async fn a_message_that_is_no_event_is_dead_lettered_and_the_next_is_delivered() {
    use futures_util::StreamExt;
    let bus = rabbit().await;
    let link = bus.connect("test").await.unwrap();
    let (exchange, key) = (topology::EXCHANGE.into(), "task.x.gardener".into());
    let options = BasicPublishOptions::default();
    link.channel
        .basic_publish(exchange, key, options, b"rubbish", Default::default())
        .await
        .unwrap();
    let mut gardener = bus.subscribe(Role::Gardener).await.unwrap();
    bus.publish(&[notice(1, Some(Role::Gardener))]).await.unwrap();
    assert_eq!(take(&mut gardener).await.version, 1);

    let queue = topology::dead_letter_queue(Role::Gardener).into();
    let dead = link.channel.basic_consume(
        queue,
        "".into(),
        BasicConsumeOptions::default(),
        FieldTable::default(),
    );
    assert_eq!(dead.await.unwrap().next().await.unwrap().unwrap().data, b"rubbish");
}

#[tokio::test]
async fn a_lost_queue_fails_one_publish_and_is_then_declared_again() {
    let bus = rabbit().await;
    let notices = [notice(1, Some(Role::Auditor))];
    bus.publish(&notices).await.unwrap();
    let link = bus.connect("test").await.unwrap();
    link.channel
        .queue_delete(topology::queue(Role::Auditor).into(), QueueDeleteOptions::default())
        .await
        .unwrap();

    assert!(bus.publish(&notices).await.is_err());
    bus.publish(&notices).await.unwrap();
    assert_eq!(take(&mut bus.subscribe(Role::Auditor).await.unwrap()).await, notices[0]);
}

#[test]
fn a_malformed_address_is_refused_without_quoting_it() {
    let error = RabbitBus::new("http://user:hunter2@host".into()).err().unwrap().to_string();
    assert!(error.contains("HEDGEROW_AMQP_URL") && !error.contains("hunter2"));
}
