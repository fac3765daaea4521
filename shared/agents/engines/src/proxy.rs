//! One call from a program to its model: allowed, passed on, charged and recorded.

use axum::http::StatusCode;
use hedgerow_model::{ModelError, Relay, TokenUsage};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::door::{LoopbackRequest, refusal, streamed};
use crate::{EngineError, ExternalAgentHooks, ExternalCall};

/// An outage or a denial is an error here, so that the job waits and the program does not retry.
pub(crate) async fn pass<W: ExternalAgentHooks>(
    program: &'static str,
    relay: &Relay,
    visit: LoopbackRequest,
    warden: &mut W,
) -> Result<(), W::Stop> {
    let LoopbackRequest { path, headers, body, mut respond } = visit;
    let request = match relay.admit(&path, &headers, &body) {
        Ok(request) => request,
        Err(why) => {
            let _ = respond.send(refusal(StatusCode::BAD_REQUEST, &why));
            return Ok(());
        }
    };
    let estimate = request.estimated_tokens();
    warden.before_call(&relay.name_of(request.model()), estimate).await?;

    let (sender, pieces) = mpsc::unbounded_channel();
    let call = async move {
        tokio::select! {
            biased;
            reply = relay.pass(&request, &sender) => Some(reply),
            () = sender.closed() => None,
        }
    };
    let delivery = async move {
        let response = tokio::select! {
            response = streamed(pieces) => response,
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
    let told = new_messages(&serde_json::from_slice(&body).unwrap_or_default());
    let call = ExternalCall { error, ..ExternalCall::new(program, told, answer, usage) };
    warden.after_call(&call).await?;
    match (call.error, unanswered) {
        (Some(error @ (ModelError::Outage { .. } | ModelError::Denied(_))), _) => {
            return Err(EngineError::Model(error).into());
        }
        // The program may have an answer to this, such as a shorter conversation.
        (Some(error), Some(respond)) => {
            let _ = respond.send(refusal(StatusCode::BAD_REQUEST, &error.to_string()));
        }
        _ => {}
    }
    Ok(())
}

/// What follows the model's last turn. A conversation's first request is all news.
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
