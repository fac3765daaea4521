//! Asks the reviewing model about one action, and reads its reply.

use hedgerow_action_rules::Action;
use hedgerow_formats::{extract_json, one_line, shorten, strip_thinking};
use hedgerow_model::{
    CompletionRequest, Conversation, Message, Model, ModelError, Reply, StopReason,
};
use serde_json::{Value, json};

use super::ActionVerdict;
use crate::{AgentError, AgentHooks, Exchange};

const SYSTEM: &str = include_str!("prompt.md");
const ASK_AGAIN: &str = "Your last reply could not be read. Reply with only the JSON object, \
    with `approved` as true or false.";
const MAX_TASK_CHARS: usize = 8_000;
const MAX_ITEMS: usize = 8;
const MAX_ITEM_CHARS: usize = 400;

pub(super) struct ModelOpinion {
    pub approved: bool,
    pub warnings: Vec<String>,
    pub concerns: Vec<String>,
    pub alternatives: Vec<String>,
    pub recommendation: Option<String>,
    pub confidence: Option<f64>,
}

/// Builds the question as one JSON document, so that text in the action cannot escape its quotes.
/// The action is never truncated.
pub(super) fn question(
    task: &str,
    action: &Action,
    by_rules: &ActionVerdict,
    negotiation: Option<Value>,
) -> String {
    let mut question = json!({"task": shorten(task, MAX_TASK_CHARS), "action": action});
    let found = [&by_rules.warnings[..], &by_rules.concerns].concat();
    if !found.is_empty() {
        question["rules_found"] = found.into();
    }
    if let Some(negotiation) = negotiation {
        question["negotiation"] = negotiation;
    }
    question.to_string()
}

impl ModelOpinion {
    pub async fn ask(
        model: &Model,
        question: String,
        hooks: &dyn AgentHooks,
    ) -> Result<Self, AgentError> {
        if let Some(opinion) = hooks.earlier_reviews(&question).await.iter().find_map(Self::read) {
            return Ok(opinion);
        }
        for system in [SYSTEM.to_owned(), format!("{SYSTEM}\n{ASK_AGAIN}")] {
            let mut conversation = Conversation::default();
            conversation.push(Message::User(question.clone()));
            let request =
                CompletionRequest { system: &system, tools: &[], conversation: &conversation };
            let estimate = request.estimated_tokens();
            hooks.before_review_call(estimate).await?;
            let reply = model.complete(&request).await;
            let added = conversation.messages().to_vec();
            let exchange = Exchange::new(model, Some(system), added, reply, estimate);
            hooks.after_review_call(&exchange).await?;
            if let Some(opinion) = Self::read(&exchange.reply?) {
                return Ok(opinion);
            }
        }
        let message = format!(
            "The action reviewer, {}, twice gave a reply that could not be read, \
             so the action was not run.",
            model.name()
        );
        // Both calls have been charged already.
        Err(ModelError::Outage { message, retry_after: None, spent: false }.into())
    }

    fn read(reply: &Reply) -> Option<Self> {
        let answer = match (&reply.refusal, reply.stop) {
            // A reviewer that declines to judge an action has not approved it.
            (Some(reason), _) => json!({"approved": false, "concerns": reason}),
            (None, StopReason::Complete) => extract_json(&strip_thinking(&reply.turn.text))?,
            (None, _) => return None,
        };
        Some(Self {
            approved: answer["approved"].as_bool()?,
            warnings: lines(&answer["security_warnings"]),
            concerns: lines(&answer["concerns"]),
            alternatives: lines(&answer["alternative_approaches"]),
            recommendation: lines(&answer["recommendation"]).into_iter().next(),
            confidence: confidence(&answer["confidence"]),
        })
    }
}

/// Accepts a list, a single string or objects, so that no form of reply loses a warning.
fn lines(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let texts = items.iter().filter_map(|item| match item {
        Value::Null | Value::Bool(false) => None,
        Value::String(text) => Some(one_line(text, MAX_ITEM_CHARS)),
        other => Some(one_line(&other.to_string(), MAX_ITEM_CHARS)),
    });
    let says_something = |text: &String| {
        !matches!(text.trim_end_matches('.').to_lowercase().as_str(), "" | "none" | "n/a")
    };
    texts.filter(says_something).take(MAX_ITEMS).collect()
}

/// Accepts a fraction or a percentage. Anything else gives `None`, which counts as fully confident.
fn confidence(value: &Value) -> Option<f64> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim_end_matches('%').parse().ok())?;
    match number {
        0.0..=1.0 => Some(number),
        // A number from 1 to 10 is ambiguous: it could be a score out of ten.
        _ if number > 10.0 && number <= 100.0 => Some(number / 100.0),
        _ => None,
    }
}
