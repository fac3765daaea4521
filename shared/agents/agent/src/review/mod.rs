//! Action review: the rules first, then a model's opinion where strictness asks for one.

mod negotiation;
mod opinion;
mod strictness;
mod vetting;

use std::path::Path;

use hedgerow_action_rules::{Action, RuleVerdict, Rules};
use hedgerow_model::{Model, ModelError};

pub(crate) use negotiation::Negotiation;
use opinion::ModelOpinion;
pub use strictness::Strictness;
pub(crate) use vetting::FEEDBACK_OPENING;
pub use vetting::{ActionVerdict, DecidedBy};

use crate::{AgentError, AgentHooks};

const NO_MODEL: &str =
    "Action review is on, but no model is named for it. Name one, or turn action review off.";
const TOO_LARGE: &str = "It is too large for the reviewer to read whole.";
const SMALLER: &str = "Make the change in several smaller edits.";
const STRICT: &str = "Review is strict here: any security warning blocks. Remove its cause.";
const UNSURE: &str = "The reviewer objected, but was not sure enough to block it.";

#[derive(Clone, Default)]
pub struct ActionReview {
    /// Adds a model's review to the rules.
    pub enable_action_review: bool,
    pub strictness: Strictness,
    /// With none, an agent's actions are reviewed by its own model.
    pub model: Option<Model>,
    /// What the agent was asked to do, for the reviewer to judge actions against.
    pub task: String,
}

#[derive(Clone)]
pub struct Vetter {
    rules: Rules,
    pub(crate) review: ActionReview,
}

impl Vetter {
    pub fn new(rules: Rules, review: ActionReview) -> Self {
        Self { rules, review }
    }

    /// Runs nothing. After an error there is no decision, and the action must not run.
    pub async fn vet(
        &self,
        action: &Action,
        supervisor: &dyn AgentHooks,
    ) -> Result<ActionVerdict, AgentError> {
        self.vet_in(Path::new(""), action, supervisor).await
    }

    /// For an agent program whose shell stays where an earlier `cd` left it.
    pub async fn vet_in(
        &self,
        folder: &Path,
        action: &Action,
        supervisor: &dyn AgentHooks,
    ) -> Result<ActionVerdict, AgentError> {
        let (vetting, is_for_model) = self.by_rules(folder, action);
        if !is_for_model || !self.review.enable_action_review {
            return Ok(vetting);
        }
        self.by_model(vetting, action, None, supervisor).await
    }

    /// Also shows the reviewer what it has blocked so far, and what the agent `said` in answer.
    pub(crate) async fn negotiate(
        &self,
        action: &Action,
        said: &str,
        negotiation: &mut Negotiation,
        supervisor: &dyn AgentHooks,
    ) -> Result<ActionVerdict, AgentError> {
        let (vetting, is_for_model) = self.by_rules(Path::new(""), action);
        if !is_for_model || !self.review.enable_action_review {
            return Ok(vetting);
        }
        if let Some(settled) = negotiation.settled(action) {
            return Ok(settled);
        }
        let exchange = negotiation.exchange(action, said);
        let mut vetting = self.by_model(vetting, action, exchange, supervisor).await?;
        negotiation.record(action, said, &mut vetting);
        Ok(vetting)
    }

    /// The rules' decision, and whether this strictness would go on to ask a model.
    pub(crate) fn by_rules(&self, folder: &Path, action: &Action) -> (ActionVerdict, bool) {
        let strictness = self.review.strictness;
        let ruling = self.rules.judge_in(folder, action);
        let asks = strictness.asks_about(&ruling) && !action.is_conversation_only();
        let mut vetting = ActionVerdict::approving(action);
        match ruling {
            RuleVerdict::Blocked { reasons, alternatives } => {
                (vetting.approved, vetting.warnings) = (false, reasons);
                vetting.alternatives = alternatives;
            }
            RuleVerdict::Flagged { warnings, concerns } => {
                (vetting.warnings, vetting.concerns) = (warnings, concerns);
                if strictness.blocks_on(&vetting.warnings) {
                    (vetting.approved, vetting.recommendation) = (false, Some(STRICT.into()));
                }
            }
            RuleVerdict::Ordinary | RuleVerdict::Harmless => {}
        }
        let asks = asks && vetting.approved;
        (vetting, asks)
    }

    async fn by_model(
        &self,
        mut vetting: ActionVerdict,
        action: &Action,
        exchange: Option<serde_json::Value>,
        supervisor: &dyn AgentHooks,
    ) -> Result<ActionVerdict, AgentError> {
        let ActionReview { model, task, strictness, .. } = &self.review;
        let model = model.as_ref().ok_or_else(|| ModelError::Denied(NO_MODEL.into()))?;
        let question = opinion::question(task, action, &vetting, exchange);
        let opinion = match ModelOpinion::ask(model, question, supervisor).await {
            // Waiting would not help, and a part that the reviewer has not seen must not pass.
            Err(AgentError::Model(ModelError::Overflow(_))) => {
                vetting.approved = false;
                vetting.concerns.push(TOO_LARGE.into());
                vetting.alternatives.push(SMALLER.into());
                return Ok(vetting);
            }
            other => other?,
        };
        let is_sure = opinion.confidence.is_none_or(|sure| sure >= strictness.threshold());
        vetting.decided_by = DecidedBy::Model;
        vetting.approved =
            (opinion.approved || !is_sure) && !strictness.blocks_on(&opinion.warnings);
        vetting.warnings.extend(opinion.warnings);
        vetting.concerns.extend(opinion.concerns);
        if vetting.approved && !opinion.approved {
            vetting.concerns.push(UNSURE.into());
        }
        vetting.alternatives = opinion.alternatives;
        vetting.recommendation = opinion.recommendation;
        vetting.confidence = opinion.confidence;
        Ok(vetting)
    }
}
