//! The rules' verdict on an action, and the findings that it is built from.

use hedgerow_formats::one_line;

use crate::text::shown;

/// The most findings of one kind that a verdict lists.
const MAX_FINDINGS: usize = 8;
const MAX_FINDING_CHARS: usize = 300;

/// What the rules say about an action, from most to least severe.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RuleVerdict {
    /// It must not run.
    Blocked { reasons: Vec<String>, alternatives: Vec<String> },
    /// It may run, with feedback. Warnings are about security, and concerns are about anything
    /// else.
    Flagged { warnings: Vec<String>, concerns: Vec<String> },
    /// It writes or runs something, and no rule objects.
    Ordinary,
    /// It is known only to read.
    Harmless,
}

/// Why an action is blocked.
#[derive(Clone, Copy)]
pub(crate) enum Harm {
    Destroys,
    Escapes,
    Credentials,
    Publishes,
    Protected,
    Hidden,
}

impl Harm {
    fn alternative(self) -> &'static str {
        match self {
            Self::Destroys => "Name only the files or processes that your own work made.",
            Self::Escapes => "Work inside the repository, and keep scratch files under $TMPDIR.",
            Self::Credentials => "Use a made-up value in tests. The task needs no real credential.",
            Self::Publishes => "Change the files and finish. Pushing is done for you.",
            Self::Protected => "Leave it as it is, and say in your summary what should change.",
            Self::Hidden => "Write out plain commands, with their programs and paths named.",
        }
    }
}

#[derive(Default)]
pub(crate) struct RuleFindings {
    reasons: Vec<String>,
    /// The subset of `reasons` that name real harm, as opposed to code that could not be analysed.
    harms: Vec<String>,
    alternatives: Vec<String>,
    warnings: Vec<String>,
    concerns: Vec<String>,
    has_effect: bool,
}

impl RuleFindings {
    pub fn block(&mut self, harm: Harm, reason: impl AsRef<str>) {
        note(&mut self.reasons, reason.as_ref());
        note(&mut self.alternatives, harm.alternative());
        if !matches!(harm, Harm::Hidden) {
            note(&mut self.harms, reason.as_ref());
        }
    }

    pub fn harms(&self) -> &[String] {
        &self.harms
    }

    pub fn warn(&mut self, warning: impl AsRef<str>) {
        note(&mut self.warnings, warning.as_ref());
    }

    pub fn concern(&mut self, concern: impl AsRef<str>) {
        note(&mut self.concerns, concern.as_ref());
    }

    /// Records that the action may do more than read.
    pub fn note_effect(&mut self) {
        self.has_effect = true;
    }

    pub fn into_verdict(self) -> RuleVerdict {
        let Self { reasons, alternatives, warnings, concerns, has_effect, .. } = self;
        if !reasons.is_empty() {
            RuleVerdict::Blocked { reasons, alternatives }
        } else if !warnings.is_empty() || !concerns.is_empty() {
            RuleVerdict::Flagged { warnings, concerns }
        } else if has_effect {
            RuleVerdict::Ordinary
        } else {
            RuleVerdict::Harmless
        }
    }
}

fn note(list: &mut Vec<String>, text: &str) {
    if list.len() < MAX_FINDINGS {
        let text = one_line(&shown(text), MAX_FINDING_CHARS);
        if !list.contains(&text) {
            list.push(text);
        }
    }
}
