//! The strictness levels, and everything that depends on them.

use hedgerow_action_rules::RuleVerdict;
use serde::{Deserialize, Serialize};

/// Which actions the reviewing model is asked about, and how readily they are blocked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strictness {
    Lenient,
    #[default]
    Moderate,
    Strict,
}

impl Strictness {
    pub(super) fn asks_about(self, rule_verdict: &RuleVerdict) -> bool {
        match rule_verdict {
            RuleVerdict::Blocked { .. } => false,
            RuleVerdict::Flagged { .. } => true,
            RuleVerdict::Ordinary => self != Self::Lenient,
            RuleVerdict::Harmless => self == Self::Strict,
        }
    }

    /// An objection with less confidence than this is only advice.
    pub(super) fn threshold(self) -> f64 {
        match self {
            Self::Lenient => 0.9,
            Self::Moderate => 0.7,
            Self::Strict => 0.5,
        }
    }

    pub(super) fn blocks_on(self, security_warnings: &[String]) -> bool {
        self == Self::Strict && !security_warnings.is_empty()
    }
}
