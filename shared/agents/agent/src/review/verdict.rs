//! The verdict on an action, and the feedback text that the agent and the user both see.

use hedgerow_action_rules::Action;
use hedgerow_formats::one_line;
use serde::{Deserialize, Serialize};

pub(crate) const FEEDBACK_OPENING: &str = "=== REVIEW FEEDBACK ===";
const CLOSING: &str = "===================";
const MAX_TOOL_CHARS: usize = 100;

const APPROVED: &str = "The action went ahead. Weigh these points, and mend what they show.";
const BY_RULES: &str = "The action did not run. Rules are not negotiable: try another way.";
const FINAL: &str = "The action did not run, and that decision stands. Try another way.";
const NEGOTIABLE: &str = "The action did not run. Try another way, send a revised action, or \
    send it again with a `reason` argument that says why it is right.";

/// Which part of action review made the final decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecidedBy {
    Rules,
    Model,
}

/// The result of reviewing one action. Each string is a single line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActionVerdict {
    /// Empty if the action names no tool.
    pub tool: String,
    pub description: String,
    pub approved: bool,
    pub decided_by: DecidedBy,
    /// Security warnings, including the reasons for a block by the rules.
    pub warnings: Vec<String>,
    pub concerns: Vec<String>,
    pub alternatives: Vec<String>,
    pub recommendation: Option<String>,
    /// From 0 to 1, if a model gave it.
    pub confidence: Option<f64>,
    /// How many more times the agent may answer this block.
    pub answers_left: u32,
}

impl ActionVerdict {
    pub(super) fn approving(action: &Action) -> Self {
        Self {
            tool: one_line(&action.tool, MAX_TOOL_CHARS),
            description: action.describe(),
            approved: true,
            decided_by: DecidedBy::Rules,
            warnings: Vec::new(),
            concerns: Vec::new(),
            alternatives: Vec::new(),
            recommendation: None,
            confidence: None,
            answers_left: 0,
        }
    }

    /// The feedback message. `None` for an approval with no warning, concern or alternative.
    pub fn feedback(&self) -> Option<String> {
        let Self { warnings, concerns, alternatives, .. } = self;
        if self.approved && warnings.is_empty() && concerns.is_empty() && alternatives.is_empty() {
            return None;
        }
        let tool = if self.tool.is_empty() { "".into() } else { format!("Tool: {}\n", self.tool) };
        let status = if self.approved { "Approved with concerns" } else { "BLOCKED" };
        let next = match (self.approved, self.decided_by, self.answers_left) {
            (true, ..) => APPROVED,
            (_, DecidedBy::Rules, _) => BY_RULES,
            (_, DecidedBy::Model, 0) => FINAL,
            (_, DecidedBy::Model, _) => NEGOTIABLE,
        };
        let sections = [
            Some(format!(
                "{FEEDBACK_OPENING}\nAction: {}\n{tool}Status: {status}",
                self.description
            )),
            section("🔒 SECURITY WARNINGS:", warnings, |_| "-".into()),
            section("⚠️  CONCERNS:", concerns, |_| "-".into()),
            section("💡 ALTERNATIVE APPROACHES:", alternatives, |number| format!("{number}.")),
            self.recommendation.as_ref().map(|text| format!("📋 RECOMMENDATION: {text}")),
            Some(format!("{next}\n{CLOSING}")),
        ];
        Some(sections.into_iter().flatten().collect::<Vec<_>>().join("\n\n"))
    }
}

fn section(heading: &str, items: &[String], bullet: fn(usize) -> String) -> Option<String> {
    let lines = (1..).zip(items).map(|(number, item)| format!("\n  {} {item}", bullet(number)));
    (!items.is_empty()).then(|| format!("{heading}{}", lines.collect::<String>()))
}
