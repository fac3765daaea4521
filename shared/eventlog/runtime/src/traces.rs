//! OpenTelemetry spans for tasks and jobs. A task's id is also its trace's, so every worker adds to
//! the same trace with nothing passed between them.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use hedgerow_domain::{EventMessage, Job, JobKind, State, Stream};
use hedgerow_store::Appended;
use opentelemetry::global::{BoxedSpan, BoxedTracer};
use opentelemetry::trace::{
    Span, SpanBuilder, SpanContext, SpanKind, Status, TraceContextExt, TraceState,
};
use opentelemetry::{Context, KeyValue, SpanId, TraceFlags, TraceId};
use uuid::Uuid;

static TRACER: OnceLock<BoxedTracer> = OnceLock::new();

/// Until this is called, no span is made. The tracer must give a span the ids of the [`TaskRoot`]
/// in the current context, if there is one.
pub fn start_tracing(tracer: BoxedTracer) {
    let _ = TRACER.set(tracer);
}

/// The ids of the span that is the parent of all of a task's jobs.
#[derive(Clone, Copy)]
pub struct TaskRoot {
    pub trace: TraceId,
    pub span: SpanId,
}

impl TaskRoot {
    fn of(stream: &Stream) -> Option<Self> {
        let Stream::Task(id) = stream else { return None };
        let id = Uuid::parse_str(id.as_str()).ok()?;
        Some(Self { trace: id.as_u128().into(), span: id.as_u64_pair().0.into() })
    }

    fn as_parent(self) -> Context {
        let (flags, state) = (TraceFlags::SAMPLED, TraceState::NONE);
        let parent = SpanContext::new(self.trace, self.span, flags, true, state);
        Context::new().with_remote_span_context(parent)
    }
}

/// The span of one attempt at a job, and of the step that it is in. Both end when this is dropped.
pub(crate) struct JobTrace {
    tracer: &'static BoxedTracer,
    stream: Stream,
    step: Mutex<Option<BoxedSpan>>,
    job: Context,
}

impl JobTrace {
    /// Polls have no trace, because nearly all of them find nothing.
    pub(crate) fn start(stream: &Stream, job: Job, state: &State) -> Option<Self> {
        let tracer = TRACER.get().filter(|_| job.kind != JobKind::Sync)?;
        let parent = TaskRoot::of(stream).map_or_else(Context::new, TaskRoot::as_parent);
        let role = KeyValue::new("hedgerow.role", job.role.to_string());
        let span = SpanBuilder::from_name(format!("{:?}", job.kind))
            .with_kind(SpanKind::Consumer)
            .with_attributes(subject(state).chain([role]))
            .start_with_context(tracer, &parent);
        let (stream, job) = (stream.clone(), parent.with_span(span));
        Some(Self { tracer, stream, step: Mutex::default(), job })
    }

    /// The span is named by the verb alone, because collectors keep metrics for each name.
    pub(crate) fn start_activity(&self, redacted: &str) {
        let verb = redacted.split_whitespace().next().unwrap_or_default();
        self.start_step(verb, vec![KeyValue::new("hedgerow.activity", redacted.to_owned())]);
    }

    pub(crate) fn fail(&self, redacted: String) {
        self.job.span().set_status(Status::error(redacted));
    }

    fn start_step(&self, name: &str, attributes: Vec<KeyValue>) {
        let mut step = self.step();
        // Dropping a span ends it.
        step.take();
        let next = SpanBuilder::from_name(name.to_owned()).with_attributes(attributes);
        *step = Some(next.start_with_context(self.tracer, &self.job));
    }

    fn record(&self, event: &EventMessage) {
        match event.event_type.as_str() {
            "turn_started" => self.start_step("model call", Vec::new()),
            "turn_ended" => {
                let Some(mut call) = self.step().take() else { return };
                for unit in ["tokens", "micro_usd"] {
                    let spent = event.data["spent"][unit].as_i64().unwrap_or_default();
                    call.set_attribute(KeyValue::new(format!("hedgerow.{unit}"), spent));
                }
            }
            other => self.job.span().add_event(other.to_owned(), Vec::new()),
        }
    }

    fn step(&self) -> MutexGuard<'_, Option<BoxedSpan>> {
        self.step.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Adds new events to the trace of `job`, if they are its own. A task's other events, such as a
/// merge that a poll saw, become spans of no length, and its first is the root.
pub(crate) fn record(appended: &Appended, job: Option<&JobTrace>) {
    let Some(tracer) = TRACER.get() else { return };
    for event in &appended.messages {
        if let Some(job) = job.filter(|job| job.stream == event.stream) {
            job.record(event);
        } else if let Some(root) = TaskRoot::of(&event.stream) {
            let about = appended.states.get(&event.stream).into_iter().flat_map(subject);
            let span = |name: &str| {
                let span = SpanBuilder::from_name(name.to_owned()).with_kind(SpanKind::Producer);
                span.with_attributes(about)
            };
            if event.version == 1 {
                let _ids = Context::new().with_value(root).attach();
                span("task").start_with_context(tracer, &Context::new()).end();
            } else {
                span(&event.event_type).start_with_context(tracer, &root.as_parent()).end();
            }
        }
    }
}

fn subject(state: &State) -> impl Iterator<Item = KeyValue> + use<> {
    let repo = state.repo().map(|repo| KeyValue::new("hedgerow.repo", repo.to_string()));
    let task = state.as_task().map(|task| KeyValue::new("hedgerow.task", task.name().to_owned()));
    repo.into_iter().chain(task)
}
