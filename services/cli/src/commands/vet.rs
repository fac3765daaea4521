//! `vet`: the action review on its own, for trying a policy. It runs no action.

use std::io::{BufRead, Read};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::anyhow;
use async_trait::async_trait;
use hedgerow_agent::{Action, AgentHooks, Exchange, Halt, Rules};
use hedgerow_context::WorkerContext;
use hedgerow_session::vetter;
use hedgerow_settings::{ModelRole, REPO_FILE};
use serde_json::{Value, json};

use crate::error::{CommandError, Result};
use crate::output::print;

const MAX_LINE_BYTES: u64 = 8 << 20;

/// Actions are judged as if proposed in the current folder, under its `hedgerow.toml`.
pub async fn vet(worker_context: &WorkerContext, task: Option<String>) -> Result<ExitCode> {
    let root = std::env::current_dir()?;
    let repo_file = std::fs::read(root.join(REPO_FILE)).ok();
    let settings =
        worker_context.operator.settings(root.to_str().as_slice(), repo_file.as_deref())?;
    let model =
        match (settings.action_review.enabled, settings.models.for_role(ModelRole::ActionReview)) {
            (false, _) => None,
            (true, Some(name)) => {
                Some(worker_context.model(name, &settings, ModelRole::ActionReview)?)
            }
            (true, None) => {
                return Err(CommandError::usage(
                    "action review by a model is on, but no model is named",
                )
                .hint("Name one with --model."));
            }
        };
    let protection = settings.clone();
    let rules = Rules::new(root, Arc::new(move |path| protection.is_protected(path)));
    let vetter = vetter(
        &settings,
        rules,
        model,
        task.unwrap_or_else(|| "Keep this repository in good order.".to_owned()),
    );

    let mut status = ExitCode::SUCCESS;
    for number in 1.. {
        let Some(line) = next_line()? else { break };
        let verdict = match line.and_then(|line| action_in(&line)) {
            Ok(None) => continue,
            Ok(Some(action)) => vetter.vet(&action, &NoHooks).await.map_err(anyhow::Error::from),
            Err(error) => Err(error),
        };
        print(match verdict {
            Ok(vetting) => {
                json!({ "approved": vetting.approved, "feedback": vetting.feedback(), "decided_by": vetting.decided_by })
            }
            // Every line gets an answer. An action that could not be judged is not approved.
            Err(error) => {
                status = ExitCode::FAILURE;
                json!({ "approved": false, "feedback": null, "error": format!("line {number}: {error}") })
            }
        })?;
    }
    Ok(status)
}

fn next_line() -> Result<Option<anyhow::Result<Vec<u8>>>> {
    let (mut input, mut line) = (std::io::stdin().lock(), Vec::new());
    if input.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    if line.len() as u64 > MAX_LINE_BYTES && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
        return Ok(Some(Err(anyhow!(
            "it is longer than the limit of {} MiB",
            MAX_LINE_BYTES >> 20
        ))));
    }
    Ok(Some(Ok(line)))
}

fn action_in(line: &[u8]) -> anyhow::Result<Option<Action>> {
    let line = hedgerow_formats::decode(line)?;
    if line.trim().is_empty() {
        return Ok(None);
    }
    let shape = r#"{"tool": …, "arguments": {…}}"#;
    let json: Value = serde_json::from_str(&line)
        .map_err(|error| anyhow!("it is not JSON of the form {shape}: {error}"))?;
    serde_json::from_value(json)
        .map(Some)
        .map_err(|error| anyhow!("it is not of the form {shape}: {error}"))
}

struct NoHooks;

#[async_trait]
impl AgentHooks for NoHooks {
    async fn before_call(&self, _: u64) -> Result<(), Halt> {
        Ok(())
    }

    async fn after_call(&self, _: &Exchange) -> Result<(), Halt> {
        Ok(())
    }
}
