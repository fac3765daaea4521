//! Tries each model and external agent as the work would use it.

use hedgerow_context::model_options;
use hedgerow_formats::one_line;
use hedgerow_model::{CompletionRequest, Conversation, Message, Model, ToolDefinition, ToolResult};
use hedgerow_session::probe_engine;
use hedgerow_settings::ModelRole::{self, ActionReview, Auditor, Gardener, Planner, Reviewer};
use hedgerow_settings::{DetectorName, EngineName, Settings};
use serde_json::json;

use super::DiagnosisStatus::Warning;
use super::{Diagnosed, DoctorReport, ok};
use crate::context::CliContext;
use crate::error::{CommandError, Result};

const TOOL: &str = "test_connection";
const MAX_QUOTED_CHARS: usize = 200;

/// What a role asks of its model.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum ModelUse {
    Replies,
    ToolCalls,
}

pub(super) async fn examine(
    report: &mut DoctorReport,
    app: &CliContext,
    settings: &Settings,
) -> Result<()> {
    let (mut tried, found) = (Vec::new(), report.diagnoses.len());
    for role in [Gardener, Reviewer, Planner, Auditor, ActionReview] {
        let Some((name, used_for)) = use_of(settings, role) else { continue };
        let options = model_options(settings, role);
        let chosen = (name, options.effort.clone(), options.reply_tokens.clone());
        if !tried.iter().any(|(earlier, for_what)| *earlier == chosen && *for_what >= used_for) {
            tried.push((chosen, used_for));
            let outcome = async {
                let model = app.worker_context.model(name, settings, role)?;
                try_model(&model, used_for, &options.name_key.unwrap_or_default()).await
            };
            report.add("model", outcome.await)?;
        }
    }
    let engine_of = |role| (settings.engine(role), settings.models.for_role(role));
    for role in [Gardener, Reviewer] {
        let is_tried = role == Reviewer && engine_of(role) == engine_of(Gardener);
        if settings.engine(role).0 != EngineName::Agent && !is_tried {
            report.add("engine", try_engine(app, settings, role).await)?;
        }
    }
    if report.diagnoses.len() > found {
        return Ok(());
    }
    let detail =
        "none is configured, so only work that needs none is done; use --model or [models]";
    report.add("model", Ok((Warning, detail.to_owned())))
}

/// `None` if only `claude` or `codex` would call it, as they have their own names for models.
fn use_of(settings: &Settings, role: ModelRole) -> Option<(&str, ModelUse)> {
    let (models, engine) = (&settings.models, settings.engine(role).0);
    let mut detectors = settings.audit.detectors.iter().flatten();
    let used_for = match role {
        ActionReview if settings.action_review.enabled => {
            return Some((models.for_role(role).or(models.for_role(Gardener))?, ModelUse::Replies));
        }
        ActionReview if models.action_review.is_some() => ModelUse::Replies,
        ActionReview => return None,
        _ if engine == EngineName::Agent => ModelUse::ToolCalls,
        Gardener | Reviewer if engine == EngineName::Command => ModelUse::Replies,
        Planner if models.planner.is_some() => ModelUse::ToolCalls,
        Auditor
            if models.auditor.is_some()
                || detectors.any(|it| matches!(it, DetectorName::Model | DetectorName::Bugs)) =>
        {
            ModelUse::ToolCalls
        }
        _ => return None,
    };
    Some((models.for_role(role)?, used_for))
}

/// The second request returns the call's result, and with it the thinking that the provider checks.
async fn try_model(model: &Model, used_for: ModelUse, name_key: &str) -> Diagnosed {
    let mut conversation = Conversation::default();
    let (name, system) = (model.name(), "Be brief.");
    if used_for == ModelUse::Replies {
        conversation.push(Message::User("Reply with the word OK.".to_owned()));
        model
            .complete(&CompletionRequest { system, tools: &[], conversation: &conversation })
            .await?;
        return ok(format!("{name} answered"));
    }
    let properties = json!({"word": {"type": "string"}});
    let tools = &[ToolDefinition {
        name: TOOL.to_owned(),
        description: "Tests the connection.".to_owned(),
        parameters: json!({"type": "object", "properties": properties, "required": ["word"]}),
    }];
    conversation.push(Message::User(format!("Call the tool {TOOL} with the word \"hedge\".")));
    let reply =
        model.complete(&CompletionRequest { system, tools, conversation: &conversation }).await?;
    let call =
        reply.turn.calls.first().filter(|it| it.name == TOOL && it.parsed_arguments().is_ok());
    let Some(call_id) = call.map(|call| call.id.clone()) else {
        let said = one_line(reply.refusal.as_ref().unwrap_or(&reply.turn.text), MAX_QUOTED_CHARS);
        let error = format!("{name} was asked for a tool call, and made none. It said: \"{said}\"");
        return Err(CommandError::failure(error).hint(format!(
            "Turn on tool calls in the server, or name another model in {name_key}."
        )));
    };
    conversation.push(Message::Assistant(reply.turn));
    let text = "It works. Reply with the word OK.".to_owned();
    conversation.push(Message::Result(ToolResult { call_id, text, failed: false }));
    conversation.decline_calls("Once is enough.");
    model.complete(&CompletionRequest { system, tools, conversation: &conversation }).await?;
    ok(format!("{name} called a tool, and took its result"))
}

async fn try_engine(app: &CliContext, settings: &Settings, role: ModelRole) -> Diagnosed {
    let folder = tempfile::Builder::new().prefix("hedgerow-doctor-").tempdir()?;
    let probe = probe_engine(&app.worker_context, settings, role, folder.path()).await?;
    if probe.is_outdated { Ok((Warning, probe.detail)) } else { ok(probe.detail) }
}
