//! Action review: the rules first, then a model's opinion if the strictness calls for one.

mod negotiation;
mod opinion;
mod strictness;
mod verdict;

use std::path::Path;

use hedgerow_action_rules::{Action, RuleVerdict, Rules};
use hedgerow_model::{Model, ModelError};

pub(crate) use negotiation::Negotiation;
use opinion::ModelOpinion;
pub use strictness::Strictness;
pub(crate) use verdict::FEEDBACK_OPENING;
pub use verdict::{ActionVerdict, DecidedBy};

use crate::{AgentError, AgentHooks};

const NO_MODEL: &str =
    "Action review is on, but no model is named for it. Name one, or turn action review off.";
const TOO_LARGE: &str = "It is too large for the reviewer to read whole.";
const SMALLER: &str = "Make the change in several smaller edits.";
const STRICT: &str = "Review is strict here: any security warning blocks. Remove its cause.";
const UNSURE: &str = "The reviewer objected, but was not sure enough to block it.";

/// Configures the model's part of action review. The rules always apply.
#[derive(Clone, Default)]
pub struct ActionReview {
    /// Adds a model's review to the rules.
    pub enable_action_review: bool,
    pub strictness: Strictness,
    /// With `None`, the agent's own model reviews its actions.
    pub model: Option<Model>,
    /// What the agent was asked to do, for the reviewer to judge actions against.
    pub task: String,
}

/// Decides whether an action may run, using the [`Rules`] and an [`ActionReview`].
#[derive(Clone)]
pub struct Vetter {
    rules: Rules,
    pub(crate) review: ActionReview,
}

impl Vetter {
    pub fn new(rules: Rules, review: ActionReview) -> Self {
        Self { rules, review }
    }

    /// Reviews an action without running it. After an error, the action must not run.
    pub async fn vet(
        &self,
        action: &Action,
        hooks: &dyn AgentHooks,
    ) -> Result<ActionVerdict, AgentError> {
        self.vet_in(Path::new(""), action, hooks).await
    }

    /// Like [`Self::vet`], for an external agent whose shell has changed directory to `folder`.
    pub async fn vet_in(
        &self,
        folder: &Path,
        action: &Action,
        hooks: &dyn AgentHooks,
    ) -> Result<ActionVerdict, AgentError> {
        let (verdict, is_for_model) = self.by_rules(folder, action);
        if !is_for_model || !self.review.enable_action_review {
            return Ok(verdict);
        }
        self.by_model(verdict, action, None, hooks).await
    }

    /// Like [`Self::vet`], but shows the reviewer its earlier blocks and what the agent `said`
    /// back.
    pub(crate) async fn negotiate(
        &self,
        action: &Action,
        said: &str,
        negotiation: &mut Negotiation,
        hooks: &dyn AgentHooks,
    ) -> Result<ActionVerdict, AgentError> {
        let (verdict, is_for_model) = self.by_rules(Path::new(""), action);
        if !is_for_model || !self.review.enable_action_review {
            return Ok(verdict);
        }
        if let Some(settled) = negotiation.settled(action) {
            return Ok(settled);
        }
        let exchange = negotiation.exchange(action, said);
        let mut verdict = self.by_model(verdict, action, exchange, hooks).await?;
        negotiation.record(action, said, &mut verdict);
        Ok(verdict)
    }

    /// Returns the rules' verdict, and whether this strictness would also ask a model.
    pub(crate) fn by_rules(&self, folder: &Path, action: &Action) -> (ActionVerdict, bool) {
        let strictness = self.review.strictness;
        let rule_verdict = self.rules.judge_in(folder, action);
        let asks = strictness.asks_about(&rule_verdict) && !action.is_conversation_only();
        let mut verdict = ActionVerdict::approving(action);
        match rule_verdict {
            RuleVerdict::Blocked { reasons, alternatives } => {
                (verdict.approved, verdict.warnings) = (false, reasons);
                verdict.alternatives = alternatives;
            }
            RuleVerdict::Flagged { warnings, concerns } => {
                (verdict.warnings, verdict.concerns) = (warnings, concerns);
                if strictness.blocks_on(&verdict.warnings) {
                    (verdict.approved, verdict.recommendation) = (false, Some(STRICT.into()));
                }
            }
            RuleVerdict::Ordinary | RuleVerdict::Harmless => {}
        }
        let asks = asks && verdict.approved;
        (verdict, asks)
    }

    async fn by_model(
        &self,
        mut verdict: ActionVerdict,
        action: &Action,
        exchange: Option<serde_json::Value>,
        hooks: &dyn AgentHooks,
    ) -> Result<ActionVerdict, AgentError> {
        let ActionReview { model, task, strictness, .. } = &self.review;
        let model = model.as_ref().ok_or_else(|| ModelError::Denied(NO_MODEL.into()))?;
        let question = opinion::question(task, action, &verdict, exchange);
        let opinion = match ModelOpinion::ask(model, question, hooks).await {
            // Retrying would not help, and an action that the reviewer has not read must not run.
            Err(AgentError::Model(ModelError::Overflow(_))) => {
                verdict.approved = false;
                verdict.concerns.push(TOO_LARGE.into());
                verdict.alternatives.push(SMALLER.into());
                return Ok(verdict);
            }
            other => other?,
        };
        let is_sure = opinion.confidence.is_none_or(|sure| sure >= strictness.threshold());
        verdict.decided_by = DecidedBy::Model;
        verdict.approved =
            (opinion.approved || !is_sure) && !strictness.blocks_on(&opinion.warnings);
        verdict.warnings.extend(opinion.warnings);
        verdict.concerns.extend(opinion.concerns);
        if verdict.approved && !opinion.approved {
            verdict.concerns.push(UNSURE.into());
        }
        verdict.alternatives = opinion.alternatives;
        verdict.recommendation = opinion.recommendation;
        verdict.confidence = opinion.confidence;
        Ok(verdict)
    }
}
