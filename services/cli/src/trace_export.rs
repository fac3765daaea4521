//! Sends traces to the collector that OpenTelemetry's standard variables name.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::ensure;
use hedgerow_runtime::TaskRoot;
use opentelemetry::global::BoxedTracer;
use opentelemetry::trace::{Link, SpanKind, TracerProvider};
use opentelemetry::{Context, KeyValue, SpanId, TraceId};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::resource::EnvResourceDetector;
use opentelemetry_sdk::trace::{
    Config, IdGenerator, RandomIdGenerator, SamplingResult, SdkTracerProvider, ShouldSample,
    SpanData, SpanExporter,
};
use url::Url;

use crate::logging;

/// How long a collector may delay the program's exit.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

/// Sends the remaining spans when it is dropped.
pub struct TraceExport(SdkTracerProvider);

impl TraceExport {
    /// The variables are often set for other programs, so one that does not suit stops no command.
    pub fn start() -> Option<Self> {
        let (name, endpoint) = exporter_variable("ENDPOINT")?;
        let is_off =
            variable("OTEL_SDK_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true"));
        let exporters = variable("OTEL_TRACES_EXPORTER").unwrap_or("otlp".to_owned());
        if is_off || !exporters.split(',').any(|it| it.trim().eq_ignore_ascii_case("otlp")) {
            return None;
        }
        let provider = provider(&name, &endpoint)
            .inspect_err(|error| logging::warn(format!("no traces are sent: {error}")))
            .ok()?;
        hedgerow_runtime::start_tracing(BoxedTracer::new(Box::new(provider.tracer("hedgerow"))));
        Some(Self(provider))
    }
}

impl Drop for TraceExport {
    fn drop(&mut self) {
        if self.0.shutdown_with_timeout(FLUSH_TIMEOUT).is_err() {
            logging::warn("the last traces were not sent: the collector did not take them");
        }
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// The name and value of the variable for traces, or else of the one for all signals.
fn exporter_variable(setting: &str) -> Option<(String, String)> {
    ["TRACES_", ""].into_iter().find_map(|signal| {
        let name = format!("OTEL_EXPORTER_OTLP_{signal}{setting}");
        variable(&name).map(|value| (name, value))
    })
}

fn provider(endpoint_variable: &str, endpoint: &str) -> anyhow::Result<SdkTracerProvider> {
    // The exporter's own message would show a password in the address.
    let is_web = Url::parse(endpoint).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
    ensure!(
        is_web && !endpoint.contains(char::is_whitespace),
        "{endpoint_variable} must be a URL that starts with http:// or https://"
    );
    if let Some((name, protocol)) = exporter_variable("PROTOCOL") {
        ensure!(
            protocol.eq_ignore_ascii_case("http/protobuf"),
            "{name} is {protocol}; set it to http/protobuf, with the collector's HTTP port, usually 4318"
        );
    }
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build()?;
    let resource = Resource::builder()
        .with_service_name("hedgerow")
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_attribute(KeyValue::new("service.instance.id", uuid::Uuid::new_v4().to_string()))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|it| KeyValue::new("service.name", it)));
    Ok(SdkTracerProvider::builder()
        .with_batch_exporter(WarningExporter { exporter, is_failing: AtomicBool::new(false) })
        .with_resource(resource.build())
        .with_id_generator(TaskRootIds)
        .with_sampler(WholeTraceSampler(Config::default().sampler))
        .build())
}

#[derive(Debug)]
struct TaskRootIds;

impl IdGenerator for TaskRootIds {
    fn new_trace_id(&self) -> TraceId {
        let root = Context::current().get::<TaskRoot>().map(|root| root.trace);
        root.unwrap_or_else(|| RandomIdGenerator::default().new_trace_id())
    }

    fn new_span_id(&self) -> SpanId {
        let root = Context::current().get::<TaskRoot>().map(|root| root.span);
        root.unwrap_or_else(|| RandomIdGenerator::default().new_span_id())
    }
}

/// Asks the operator's sampler about the trace's id alone, so that every worker decides alike.
#[derive(Clone, Debug)]
struct WholeTraceSampler(Box<dyn ShouldSample>);

impl ShouldSample for WholeTraceSampler {
    fn should_sample(
        &self,
        _parent: Option<&Context>,
        trace: TraceId,
        name: &str,
        kind: &SpanKind,
        attributes: &[KeyValue],
        links: &[Link],
    ) -> SamplingResult {
        // A ratio is compared with the id's second half, whose first bits are fixed in a UUID.
        let swapped = u128::from_be_bytes(trace.to_bytes()).rotate_left(64);
        self.0.should_sample(None, swapped.into(), name, kind, attributes, links)
    }
}

/// Warns once for each outage.
#[derive(Debug)]
struct WarningExporter {
    exporter: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for WarningExporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let sent = self.exporter.export(batch).await;
        if let (false, Err(error)) = (self.is_failing.swap(sent.is_err(), Ordering::Relaxed), sent)
        {
            logging::warn(format!("traces are lost until the collector takes them again: {error}"));
        }
        Ok(())
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.exporter.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}

#[cfg(test)]
mod tests {
    use hedgerow_domain::{RepoId, TaskId};
    use opentelemetry_sdk::trace::{Sampler, SamplingDecision};

    use super::*;

    #[test]
    fn a_ratio_keeps_that_share_of_tasks() {
        let sampler = WholeTraceSampler(Box::new(Sampler::TraceIdRatioBased(0.1)));
        let kept = (0..1000).filter(|number| {
            let task = TaskId::of(&RepoId::new("github:acme/app"), &format!("task-{number}"));
            let trace = uuid::Uuid::parse_str(task.as_str()).unwrap().as_u128().into();
            let sampled = sampler.should_sample(None, trace, "", &SpanKind::Internal, &[], &[]);
            sampled.decision == SamplingDecision::RecordAndSample
        });
        assert!((70..130).contains(&kept.count()));
    }
}
