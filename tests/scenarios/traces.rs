//! OpenTelemetry traces, as a collector receives them.

use std::collections::BTreeSet;

use hedgerow_testkit::listener::Listener;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use prost::Message;

use crate::harness::*;

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

fn tracing_to(collector: &Listener, env: TestEnv) -> TestEnv {
    env.with_var(ENDPOINT, collector.url()).with_var("OTEL_BSP_SCHEDULE_DELAY", "100")
}

/// Each span has the attributes of its process too.
fn spans(collector: &Listener) -> Vec<Span> {
    let mut all = Vec::new();
    for body in collector.accepted() {
        for process in ExportTraceServiceRequest::decode(body).unwrap().resource_spans {
            let shared = process.resource.unwrap().attributes;
            for mut span in process.scope_spans.into_iter().flat_map(|scope| scope.spans) {
                span.attributes.extend(shared.clone());
                all.push(span);
            }
        }
    }
    all
}

fn attribute(span: &Span, name: &str) -> Option<String> {
    let KeyValue { value, .. } = span.attributes.iter().find(|it| it.key == name)?;
    match value.clone()?.value? {
        any_value::Value::StringValue(text) => Some(text),
        any_value::Value::IntValue(number) => Some(number.to_string()),
        other => panic!("{name} is {other:?}"),
    }
}

fn has_span(collector: &Listener, name: &str) -> bool {
    spans(collector).iter().any(|span| span.name == name)
}

#[test]
fn a_task_is_one_trace_across_the_workers_of_a_fleet() {
    let collector = Listener::start();
    let env = tracing_to(&collector, TestEnv::new(Deployment::Fleet).with_models(fixes, passes))
        .with_var("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20collector-key")
        .start();
    let task = env.wait_for("fix-add", "ready");
    env.repo.git(&["merge", "--no-edit", task["branch"].as_str().unwrap()]);
    env.wait_for("fix-add", "done");

    let trace = hex::decode(task["id"].as_str().unwrap().replace('-', "")).unwrap();
    let of_task =
        || Vec::from_iter(spans(&collector).into_iter().filter(|it| it.trace_id == trace));
    let has_parent = |all: &[Span], span: &Span| {
        span.name == "task" || all.iter().any(|it| it.span_id == span.parent_span_id)
    };
    until("every span and its parent have arrived", || {
        let all = of_task();
        let expected = ["task", "Work", "model call", "Review", "merged", "Archive"];
        expected.iter().all(|name| has_span(&collector, name))
            && all.iter().all(|span| has_parent(&all, span))
    });
    let all = of_task();
    let named = |name: &str| all.iter().find(|span| span.name == name).expect(name);
    let root = named("task");
    assert_eq!(
        all.iter().filter(|span| span.parent_span_id.is_empty()).collect::<Vec<_>>(),
        [root]
    );
    assert_eq!(attribute(root, "service.name").unwrap(), "hedgerow");
    let mut processes = BTreeSet::new();
    for name in ["merged", "Work", "Review", "Archive"] {
        assert_eq!(named(name).parent_span_id, root.span_id, "{name}");
        assert_eq!(attribute(named(name), "hedgerow.task").unwrap(), "fix-add");
        processes.insert(attribute(named(name), "service.instance.id").unwrap());
    }
    assert_eq!(processes.len(), 4);
    assert_eq!(attribute(named("Review"), "hedgerow.role").unwrap(), "reviewer");
    assert_eq!(named("pushing").parent_span_id, named("Work").span_id);
    assert!(named("Review").events.iter().any(|event| event.name == "reviewed"));
    assert_ne!(attribute(named("model call"), "hedgerow.tokens").unwrap(), "0");
    assert!(!has_span(&collector, "Sync"));
    let requests = BTreeSet::from_iter(collector.take());
    assert_eq!(Vec::from_iter(requests), ["POST /v1/traces Bearer collector-key"]);
}

#[test]
fn a_single_run_sends_its_spans_before_it_exits_with_failures_and_without_secrets() {
    let (collector, secret) = (Listener::start(), "a-secret-of-the-forge");
    let env = TestEnv::embedded()
        .with_gardener_command(&format!("echo {secret} >&2; exit 1"))
        .with_var("GITEA_TOKEN", secret)
        .with_var("OTEL_SERVICE_NAME", "gardening")
        .with_var("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &format!("{}/spans", collector.url()))
        .with_var("OTEL_BSP_SCHEDULE_DELAY", "600000");
    env.run().exits(3);
    let all = spans(&collector);
    let work = all.iter().find(|span| span.name == "Work").unwrap();
    let status = work.status.clone().unwrap();
    assert_eq!(status.code(), StatusCode::Error);
    assert_mentions(&status.message, "[redacted");
    assert_eq!(attribute(work, "service.name").unwrap(), "gardening");
    assert!(!format!("{all:?}").contains(secret));
    assert_eq!(collector.take(), ["POST /spans"]);
}

#[test]
fn a_collector_that_is_down_gets_one_warning_and_stops_no_work() {
    let collector = Listener::start();
    collector.set_down(true);
    let env =
        tracing_to(&collector, TestEnv::succeeding()).with_var("OTEL_EXPORTER_OTLP_TIMEOUT", "300");
    let printed = env.run().exits(0).stderr;
    assert_eq!(printed.matches("traces are lost").count(), 1, "{printed}");
    assert_mentions(&printed, "503");
    assert_eq!(env.task("fix-add")["state"], "ready");
}

#[test]
fn variables_that_do_not_suit_are_named_and_stop_no_command() {
    let collector = Listener::start();
    for (name, value, warning) in [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "is grpc; set it to http/protobuf"),
        (ENDPOINT, "user:hunter22@collector:4318", "must be a URL that starts with http://"),
    ] {
        let env = tracing_to(&collector, TestEnv::embedded()).with_var(name, value);
        let printed = env.cli(&["status"]).exits(0).stderr;
        assert_mentions(&printed, &format!("no traces are sent: {name} {warning}"));
        assert!(!printed.contains("hunter22"));
    }
}

#[test]
fn the_standard_switches_turn_traces_off() {
    let collector = Listener::start();
    for (name, value) in [
        ("OTEL_SDK_DISABLED", "TRUE"),
        ("OTEL_TRACES_EXPORTER", "none"),
        ("OTEL_TRACES_SAMPLER", "parentbased_always_off"),
    ] {
        tracing_to(&collector, TestEnv::succeeding()).with_var(name, value).run().exits(0);
        assert!(collector.take().is_empty(), "{name}");
    }
}
