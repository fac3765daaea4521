//! Turns the operator's settings for a role into the options of its model.

use std::time::Duration;

use hedgerow_model::{KeyedValue, ModelOptions};
use hedgerow_settings::{ModelRole, Settings};

/// Outlasts a limit for one minute. For a longer outage the job waits, which frees its worker.
const RETRY_TIME: Duration = Duration::from_secs(90);

/// The options of the role's model, each with the key that sets it.
pub fn model_options(settings: &Settings, role: ModelRole) -> ModelOptions {
    let models = &settings.models;
    let name_key = match role {
        ModelRole::Auditor if models.auditor.is_some() => "models.auditor",
        ModelRole::ActionReview if models.action_review.is_some() => "models.action_review",
        ModelRole::Reviewer if models.reviewer.is_some() => "models.reviewer",
        ModelRole::Planner if models.planner.is_some() => "models.planner",
        ModelRole::Planner | ModelRole::Gardener if models.gardener.is_some() => "models.gardener",
        ModelRole::ActionReview if models.default.is_none() => "models.gardener",
        _ => "--model, HEDGEROW_MODEL or models.default",
    };
    let effort = settings.effort.for_role(role);
    let reply_tokens = settings.reply_tokens.for_role(role);
    ModelOptions {
        name_key: Some(name_key.to_owned()),
        effort: effort.map(|(effort, key)| KeyedValue {
            key: format!("effort.{key}"),
            value: effort.as_str(),
        }),
        reply_tokens: reply_tokens
            .map(|(value, key)| KeyedValue { key: format!("reply_tokens.{key}"), value }),
        retry_time: RETRY_TIME.min(settings.fleet.outage_wait),
    }
}
