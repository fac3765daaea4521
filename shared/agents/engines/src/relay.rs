//! Relays one call from an external agent to its model, within the budget, and records it.

use axum::http::StatusCode;
use hedgerow_agent::{AgentError, AgentHooks, ExternalCall};
use hedgerow_model::{ModelError, Relay, TokenUsage};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::loopback_server::{LoopbackRequest, refusal, streamed};

/// An outage or a denial is returned as an error, so that the job waits instead of the program.
pub(crate) async fn relay_call(
    program: &'static str,
    relay: &Relay,
    incoming: LoopbackRequest,
    hooks: &dyn AgentHooks,
) -> Result<(), AgentError> {
    let LoopbackRequest { path, headers, body, mut respond } = incoming;
    let request = match relay.admit(&path, &headers, &body) {
        Ok(request) => request,
        Err(why) => {
            let _ = respond.send(refusal(StatusCode::BAD_REQUEST, &why));
            return Ok(());
        }
    };
    let estimate = request.estimated_tokens();
    hooks.before_external_call(&relay.name_of(request.model()), estimate).await?;

    let (sender, chunks) = mpsc::unbounded_channel();
    let call = async move {
        tokio::select! {
            biased;
            reply = relay.pass(&request, &sender) => Some(reply),
            () = sender.closed() => None,
        }
    };
    let delivery = async move {
        let response = tokio::select! {
            response = streamed(chunks) => response,
            () = respond.closed() => None,
        };
        let Some(response) = response else { return Some(respond) };
        let _ = respond.send(response);
        None
    };
    let (reply, unanswered) = tokio::join!(call, delivery);

    let estimated = TokenUsage { input: estimate, estimated: true, ..TokenUsage::default() };
    let (answer, usage, error) = match reply {
        Some(Ok(reply)) => (json!(reply.turn), reply.usage, None),
        Some(Err(error @ ModelError::Outage { spent: true, .. })) => {
            (Value::Null, estimated, Some(error))
        }
        Some(Err(error)) => (Value::Null, TokenUsage::default(), Some(error)),
        None => ("The program did not wait for the reply.".into(), estimated, None),
    };
    let sent = new_messages(&serde_json::from_slice(&body).unwrap_or_default());
    let call = ExternalCall { error, ..ExternalCall::new(program, sent, answer, usage) };
    hooks.after_external_call(&call).await?;
    match (call.error, unanswered) {
        (Some(error), _) if error.makes_job_wait() => {
            return Err(error.into());
        }
        // The program may be able to recover, for example by shortening its conversation.
        (Some(error), Some(respond)) => {
            let _ = respond.send(refusal(StatusCode::BAD_REQUEST, &error.to_string()));
        }
        _ => {}
    }
    Ok(())
}

/// The messages after the model's last turn. For the first request, this is every message.
fn new_messages(request: &Value) -> Value {
    let messages = request.get("messages").unwrap_or(&request["input"]);
    let list = messages.as_array().map_or(&[][..], Vec::as_slice);
    let is_models = |item: &Value| {
        item["role"] == "assistant" || item["type"].as_str().is_some_and(|it| it.ends_with("_call"))
    };
    match list.iter().rposition(is_models) {
        Some(last) => json!({"messages": list[last + 1..]}),
        None => {
            let system = request.get("system").unwrap_or(&request["instructions"]);
            json!({"system": system, "messages": messages})
        }
    }
}
