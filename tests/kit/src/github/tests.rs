//! The limits are what the benchmarks are judged by, so they have tests of their own.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::limits::{Demand, Limiter};
use super::points::demand_of;
use super::{Limits, Resource};
use crate::forge::Reply;

const READ: Demand = Demand { resource: Resource::Core, cost: 1, is_write: false, creates: false };
const WRITE: Demand = Demand { is_write: true, ..READ };
const CREATE: Demand = Demand { creates: true, ..WRITE };
const QUERY: Demand = Demand { resource: Resource::Graphql, cost: 7, ..READ };

fn limiter(limits: Limits) -> Limiter {
    let mut limiter = Limiter::default();
    limiter.set(limits);
    limiter
}

fn send(limiter: &mut Limiter, demand: Demand, status: u16, second: i64) -> Reply {
    let now = Timestamp::from_second(second).expect("a time");
    let refusal = limiter.admit(demand, 1, now);
    refusal.unwrap_or_else(|| limiter.charge(demand, Reply::empty(status), now))
}

/// How many such requests are answered, and the `retry-after` of the next.
fn burst(limiter: &mut Limiter, demand: Demand, second: i64) -> (usize, String) {
    let mut replies = (0..).map(|sent| (sent, send(limiter, demand, 304, second)));
    let (sent, refusal) = replies.find(|(_, reply)| reply.status == 403).expect("a refusal");
    (sent, header(&refusal, "retry-after"))
}

fn header(reply: &Reply, name: &str) -> String {
    reply.headers.iter().find(|it| it.0 == name).map(|it| it.1.clone()).unwrap_or_default()
}

#[test]
fn each_quota_runs_out_by_itself_and_returns_after_an_hour() {
    let limiter = &mut limiter(Limits { rest: 2, graphql: 10, ..Limits::default() });
    let mut call = |demand, status, second| {
        let reply = send(limiter, demand, status, second);
        let [left, reset] =
            ["remaining", "reset"].map(|it| header(&reply, &format!("x-ratelimit-{it}")));
        let error = reply.body.unwrap_or_default()["errors"][0]["type"].clone();
        format!("{} {left} {reset} {error}", reply.status)
    };
    assert_eq!(call(READ, 200, 10), "200 1 3610 null");
    assert_eq!(call(READ, 304, 11), "304 1 3610 null");
    assert_eq!(call(READ, 404, 12), "404 0 3610 null");
    assert_eq!(call(READ, 200, 13), "403 0 3610 null");
    assert_eq!(call(QUERY, 200, 20), "200 3 3620 null");
    assert_eq!(call(QUERY, 200, 21), "200 0 3620 null");
    assert_eq!(call(QUERY, 200, 22), r#"200 0 3620 "RATE_LIMITED""#);
    assert_eq!(call(READ, 200, 3610), "200 1 7210 null");
    let usage = limiter.usage;
    assert_eq!((usage.rest, usage.graphql, usage.not_modified), (3, 14, 1));
    assert_eq!((usage.exhausted, usage.refused, usage.busiest_hour), (2, 2, [2, 14]));
}

#[test]
fn the_secondary_limits_count_points_creations_and_concurrent_requests() {
    assert_eq!(burst(&mut limiter(Limits::all()), READ, 0), (900, "60".into()));
    assert_eq!(burst(&mut limiter(Limits::all()), WRITE, 0), (180, "60".into()));
    let short = Limits { hour: Duration::from_secs(120), ..Limits::all() };
    assert_eq!(burst(&mut limiter(short), READ, 0), (900, "2".into()));

    let limiter = &mut limiter(Limits::all());
    for minute in 0..6 {
        assert_eq!(burst(limiter, CREATE, 60 * minute), (80, "60".into()));
    }
    assert_eq!(burst(limiter, CREATE, 360), (20, "3240".into()));
    assert_eq!(send(limiter, READ, 200, 360).status, 200);
    let mut refuses = |in_flight| limiter.admit(READ, in_flight, Timestamp::UNIX_EPOCH).is_some();
    assert_eq!([refuses(100), refuses(101)], [false, true]);
    assert_eq!((limiter.usage.throttled, limiter.usage.exhausted), (8, 0));
}

#[test]
fn a_query_costs_a_point_for_each_hundred_pages_that_it_may_need() {
    let cost = |query: &str| {
        demand_of(&json!({"query": query, "variables": {"n": 50}})).map(|it| it.cost).ok()
    };
    assert_eq!(cost("{ viewer { login } }"), Some(1));
    // 1 + 80 + 80 × 50 pages.
    let nested =
        "query($n: Int) { a(first: 80) { b(last: $n) { ... on B { c(first: 9) { d } } } } }";
    assert_eq!(cost(nested), Some(41));
    // 3 × (1 + 49) pages.
    let spread = "{ x: r { ...f } y: r { ...f } z: r { ...f } }
        fragment f on R { a(first: 49) { b(first: 1) { c } } }";
    assert_eq!(cost(spread), Some(2));
    assert_eq!(cost("{ a(first: 101) { b } }"), None);
    assert_eq!(cost("{ a(first: 100) { b(first: 100) { c(first: 50) { d } } } }"), None);
}
