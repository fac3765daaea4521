//! GitHub's primary and secondary rate limits, and the count of what was used.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use crate::forge::Reply;

const MAX_CONCURRENT: usize = 100;
const POINTS_A_MINUTE: u64 = 900;
const POINTS_FOR_A_WRITE: u64 = 5;
const CREATIONS_A_MINUTE: u64 = 80;
const CREATIONS_AN_HOUR: u64 = 500;

/// The limits to enforce. The default is a user's quotas, with no secondary limits, because most
/// tests poll far more often than a real installation does.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// REST requests an hour.
    pub rest: u64,
    /// GraphQL points an hour.
    pub graphql: u64,
    /// How long an hour lasts. A minute is a sixtieth of it.
    pub hour: Duration,
    pub secondary: bool,
}

/// One of the two hourly quotas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Core,
    Graphql,
}

/// What the clients have used since the server started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Charged REST requests.
    pub rest: u64,
    /// Charged GraphQL points.
    pub graphql: u64,
    pub graphql_calls: u64,
    /// REST requests that got 304, which is free.
    pub not_modified: u64,
    /// Git's requests, which have no quota.
    pub git: u64,
    /// New pull requests, issues, comments and reviews.
    pub created: u64,
    /// Requests that were refused for a primary limit.
    pub refused: u64,
    /// Requests that were refused for a secondary limit.
    pub throttled: u64,
    /// How many times a quota reached zero.
    pub exhausted: u64,
    /// The most REST requests, and the most GraphQL points, that were charged in one hour.
    pub busiest_hour: [u64; 2],
}

/// What one request asks of the limits.
#[derive(Clone, Copy)]
pub struct Demand {
    pub resource: Resource,
    pub cost: u64,
    pub is_write: bool,
    pub creates: bool,
}

/// The state of every limit.
#[derive(Default)]
pub struct Limiter {
    limits: Limits,
    pub usage: Usage,
    quotas: [Quota; 2],
    points: SlidingWindow,
    creations_in_minute: SlidingWindow,
    creations_in_hour: SlidingWindow,
}

/// As on GitHub, an hour starts with the first request after the last one ended.
#[derive(Default)]
struct Quota {
    used: u64,
    reset: Timestamp,
}

/// Amounts, each with the time at which it stops counting.
#[derive(Default)]
struct SlidingWindow {
    entries: VecDeque<(Timestamp, u64)>,
    total: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { rest: 5000, graphql: 5000, hour: Duration::from_secs(3600), secondary: false }
    }
}

impl Limits {
    /// All the limits that GitHub puts on a user.
    pub fn all() -> Self {
        Self { secondary: true, ..Self::default() }
    }

    /// Only counts.
    pub fn none() -> Self {
        Self { rest: 1_000_000_000, graphql: 1_000_000_000, ..Self::default() }
    }
}

impl Usage {
    pub fn charged(&self) -> u64 {
        self.rest + self.graphql
    }

    /// The API calls that were answered, whether charged or free.
    pub fn calls(&self) -> u64 {
        self.rest + self.not_modified + self.graphql_calls
    }
}

impl SlidingWindow {
    /// When to try again, if `amount` more would exceed `limit`.
    fn full_until(&mut self, amount: u64, limit: u64, now: Timestamp) -> Option<Timestamp> {
        while let Some((_, expired)) = self.entries.pop_front_if(|(end, _)| *end <= now) {
            self.total -= expired;
        }
        let mut excess = (self.total + amount).checked_sub(limit + 1)?;
        let frees_enough = |(_, freed): &&(Timestamp, u64)| {
            excess.checked_sub(*freed).map(|left| excess = left).is_none()
        };
        self.entries.iter().find(frees_enough).map(|(end, _)| *end)
    }

    fn add(&mut self, amount: u64, end: Timestamp) {
        self.entries.push_back((end, amount));
        self.total += amount;
    }
}

impl Limiter {
    /// Starts a new hour.
    pub fn set(&mut self, limits: Limits) {
        *self = Self { limits, usage: self.usage, ..Self::default() };
    }

    /// Returns the refusal, if a limit forbids the request. `in_flight` includes this one.
    pub fn admit(&mut self, demand: Demand, in_flight: usize, now: Timestamp) -> Option<Reply> {
        let refusal = if self.remaining(demand.resource, now) == 0 {
            self.usage.refused += 1;
            let message = "API rate limit exceeded for user ID 1.";
            let in_graphql = json!({"errors": [{"type": "RATE_LIMITED", "message": message}]});
            match demand.resource {
                Resource::Core => Reply::error(403, message),
                Resource::Graphql => Reply::new(200, in_graphql),
            }
        } else {
            let end = self.throttled_until(demand, in_flight, now)?;
            self.usage.throttled += 1;
            Reply::error(403, "You have exceeded a secondary rate limit.")
                .with("retry-after", end.duration_since(now).as_secs_f64().ceil())
        };
        Some(self.describe(demand.resource, refusal, now))
    }

    /// Counts the request against the secondary limits, unless it exceeds one.
    fn throttled_until(
        &mut self,
        demand: Demand,
        in_flight: usize,
        now: Timestamp,
    ) -> Option<Timestamp> {
        if !self.limits.secondary {
            return None;
        }
        let (in_a_minute, in_an_hour) = (now + self.limits.hour / 60, now + self.limits.hour);
        let points = if demand.is_write { POINTS_FOR_A_WRITE } else { 1 };
        let created = u64::from(demand.creates);
        let ends = [
            (in_flight > MAX_CONCURRENT).then_some(in_a_minute),
            self.points.full_until(points, POINTS_A_MINUTE, now),
            self.creations_in_minute.full_until(created, CREATIONS_A_MINUTE, now),
            self.creations_in_hour.full_until(created, CREATIONS_AN_HOUR, now),
        ];
        let end = ends.into_iter().flatten().max();
        if end.is_none() {
            self.points.add(points, in_a_minute);
            if demand.creates {
                self.creations_in_minute.add(1, in_a_minute);
                self.creations_in_hour.add(1, in_an_hour);
            }
        }
        end
    }

    /// Charges an admitted request, and adds the state of its quota to its reply.
    pub fn charge(&mut self, demand: Demand, reply: Reply, now: Timestamp) -> Reply {
        let cost = if reply.status == 304 { 0 } else { demand.cost };
        self.spend(demand.resource, cost, now);
        let usage = &mut self.usage;
        usage.not_modified += u64::from(reply.status == 304);
        usage.created += u64::from(demand.creates && reply.status < 300);
        match demand.resource {
            Resource::Core => usage.rest += cost,
            Resource::Graphql => {
                usage.graphql += cost;
                usage.graphql_calls += 1;
            }
        }
        let mut reply = self.describe(demand.resource, reply, now);
        if let Some(field) = reply.body.as_mut().and_then(|it| it.pointer_mut("/data/rateLimit")) {
            let Quota { used, reset } = self.quotas[demand.resource as usize];
            *field = json!({
                "cost": cost, "limit": self.limits.graphql, "used": used,
                "remaining": self.remaining(demand.resource, now), "resetAt": reset.to_string(),
            });
        }
        reply
    }

    pub fn spend(&mut self, resource: Resource, amount: u64, now: Timestamp) {
        let remaining = self.remaining(resource, now);
        self.usage.exhausted += u64::from((1..=amount).contains(&remaining));
        let (quota, busiest) =
            (&mut self.quotas[resource as usize], &mut self.usage.busiest_hour[resource as usize]);
        quota.used += amount;
        *busiest = quota.used.max(*busiest);
    }

    fn limit(&self, resource: Resource) -> u64 {
        [self.limits.rest, self.limits.graphql][resource as usize]
    }

    /// Starts a new hour if the last has ended.
    fn remaining(&mut self, resource: Resource, now: Timestamp) -> u64 {
        let (limit, quota) = (self.limit(resource), &mut self.quotas[resource as usize]);
        if quota.reset <= now {
            // The header has whole seconds.
            let second = (now + self.limits.hour).as_second();
            *quota = Quota { used: 0, reset: Timestamp::from_second(second).expect("a near time") };
        }
        limit.saturating_sub(quota.used)
    }

    fn describe(&mut self, resource: Resource, reply: Reply, now: Timestamp) -> Reply {
        let (remaining, quota) = (self.remaining(resource, now), &self.quotas[resource as usize]);
        reply
            .with("x-ratelimit-limit", self.limit(resource))
            .with("x-ratelimit-remaining", remaining)
            .with("x-ratelimit-used", quota.used)
            .with("x-ratelimit-reset", quota.reset.as_second())
            .with("x-ratelimit-resource", ["core", "graphql"][resource as usize])
    }
}
