//! Prometheus metrics. Each scrape reads them from the log and the broker, so any one server
//! reports on the whole fleet, and a restart resets nothing.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use hedgerow_store::ForgeQuota;
use hedgerow_store::queries::{DailySpending, TaskRowFilter};
use jiff::tz::TimeZone;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use tokio::sync::Mutex;

use crate::fleet::{FleetLoad, JobCounts, RoleView};
use crate::{HttpResult, Routes, ServerState};

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;
type Sample = (Labels, u64);

fn sample(label: &'static str, name: impl ToString, value: u64) -> Sample {
    (vec![(label, name.to_string())], value)
}

struct Scrape(Registry);

impl Scrape {
    fn gauges(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = Sample>) {
        let family = Family::<Labels, Gauge<u64, AtomicU64>>::default();
        for (labels, value) in samples {
            family.get_or_create(&labels).set(value);
        }
        self.0.register(name, help, family);
    }

    fn counters(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = Sample>) {
        let family = Family::<Labels, Counter>::default();
        for (labels, value) in samples {
            family.get_or_create(&labels).inc_by(value);
        }
        self.0.register(name, help, family);
    }

    fn flag(&mut self, name: &str, help: &str, value: bool) {
        self.0.register(name, help, ConstGauge::new(i64::from(value)));
    }

    fn quotas(&mut self, quotas: &[ForgeQuota]) {
        let each = |value: fn(&ForgeQuota) -> u64| {
            quotas.iter().map(move |it| {
                (vec![("account", it.name.clone()), ("resource", it.resource.clone())], value(it))
            })
        };
        self.gauges("forge_quota_limit", "The forge's quota for a period", each(|it| it.limit));
        self.gauges("forge_quota_remaining", "What is left of it", each(|it| it.remaining));
        self.gauges(
            "forge_quota_reset_seconds",
            "Time until the quota is reset",
            each(|it| it.resets_in.as_secs()),
        );
    }

    fn load(&mut self, load: &FleetLoad) {
        let by_role = |value: fn(&RoleView) -> Option<u64>| {
            load.roles.iter().filter_map(move |view| Some(sample("role", view.role, value(view)?)))
        };
        let jobs = load.roles.iter().flat_map(|view| {
            let JobCounts { running, due, resting, paused } = view.jobs;
            [("running", running), ("due", due), ("resting", resting), ("paused", paused)].map(
                |(state, count)| {
                    (vec![("role", view.role.to_string()), ("state", state.into())], count)
                },
            )
        });
        self.gauges("jobs", "Jobs in the log", jobs);
        self.gauges("workers", "Workers that are checking in", by_role(|it| Some(it.workers)));
        self.gauges("worker_slots", "Jobs that they can run at once", by_role(|it| Some(it.slots)));
        self.gauges(
            "job_age_seconds",
            "Age of the oldest job that is running or due",
            by_role(|it| Some(it.oldest_job_seconds)),
        );
        self.gauges(
            "job_wait_seconds",
            "Longest that a job has been due with no worker taking it",
            by_role(|it| Some(it.longest_wait_seconds)),
        );
        self.gauges(
            "queue_depth",
            "Messages that wait in the broker",
            by_role(|it| Some(it.queue?.waiting.into())),
        );
        self.gauges(
            "dead_letters",
            "Messages that the broker has set aside",
            by_role(|it| Some(it.queue?.dead.into())),
        );
        self.counters(
            "lease_takeovers",
            "Leases that ran out and were taken over",
            by_role(|it| Some(it.takeovers)),
        );
        self.flag("broker_up", "Whether the queues could be read", load.broker_trouble.is_none());
        self.flag("paused", "Whether everything is paused", load.paused);
    }
}

pub fn routes() -> Routes {
    let days = Arc::new(Mutex::new(DailySpending::default()));
    Routes::new()
        .route("/metrics", get(move |server: ServerState| metrics(server, Arc::clone(&days))))
}

async fn metrics(
    State(server): ServerState,
    days: Arc<Mutex<DailySpending>>,
) -> HttpResult<impl IntoResponse> {
    let (store, load) = (server.store(), FleetLoad::read(&server).await?);
    let tasks = store.count_by_state(TaskRowFilter::default()).await?.into_iter();
    let (retries, mut days) = (store.retries().await?, days.lock().await);
    store.update_spending(&mut days).await?;
    let date = TimeZone::UTC.to_datetime(store.now().await?).date();
    let (today, total) = (days.on(date).tokens, days.total());

    let mut scrape = Scrape(Registry::with_prefix("hedgerow"));
    scrape.gauges("tasks", "Tasks", tasks.map(|(state, count)| sample("state", state, count)));
    scrape.load(&load);
    scrape.quotas(&Vec::from_iter(store.forge_quotas(None).await?.into_iter().map(|it| it.0)));
    let retries = retries.map(|(event, count)| sample("cause", event, count));
    scrape.counters("retries", "Times that a task's work was set back", retries);
    // Not a counter: a call is charged by estimate, which may be corrected downwards.
    let tokens = [sample("period", "all", total.tokens), sample("period", "today", today)];
    scrape.gauges("tokens", "Tokens spent on models", tokens);
    let dollars = ConstGauge::new(total.micro_usd as f64 / 1e6);
    scrape.0.register("spent_dollars", "Spent on the models that have a price", dollars);

    let mut text = String::new();
    encode(&mut text, &scrape.0)?;
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], text))
}
