//! What a task says for each of `builtin`'s rules.

use hedgerow_detectors::builtin::SmellRule;
use hedgerow_domain::plural;
use hedgerow_formats::one_line;

use crate::grouping::FindingGroup;

const SAME_BEHAVIOUR: &str = "Behaviour and public interfaces stay as they are";

pub(crate) struct RuleText {
    pub reason: &'static str,
    pub criteria: [&'static str; 2],
}

pub(crate) fn title(rule: SmellRule, group: &FindingGroup) -> String {
    let first = &group.findings[0];
    let file = one_line(&first.path, 80);
    let function = if first.scope.is_empty() { "a function" } else { &first.scope };
    match rule {
        SmellRule::LongFunction => format!("Split {function} in {file}"),
        SmellRule::DeepNesting => format!("Flatten {function} in {file}"),
        SmellRule::DuplicateBlock => format!("Share the code that {function} repeats in {file}"),
        SmellRule::Unwrap => {
            format!("Replace {} in {file}", plural(group.findings.len(), "unwrap"))
        }
        SmellRule::Todo => format!("Settle a stale TODO in {file}"),
    }
}

pub(crate) fn rule_text(rule: SmellRule) -> RuleText {
    let (reason, criteria) = match rule {
        SmellRule::LongFunction => (
            "This function is too long to take in at once, so each change to it risks more.",
            [
                "Whole steps move, unchanged, into private helpers that are named for what they do",
                SAME_BEHAVIOUR,
            ],
        ),
        SmellRule::DeepNesting => (
            "This function's deepest lines can be read only with every condition above them in mind.",
            ["Early exits or a well-named helper take the place of the nesting", SAME_BEHAVIOUR],
        ),
        SmellRule::DuplicateBlock => (
            "This code is there more than once, so a fix to one copy can miss another.",
            ["The code is in one place, and each former copy uses it", SAME_BEHAVIOUR],
        ),
        SmellRule::Unwrap => (
            "Each of these ends the program with a message that explains nothing.",
            [
                "A failure that input or the machine can cause is handled, or returned as an error",
                "`expect` is used only where failure is impossible, and its message says why",
            ],
        ),
        SmellRule::Todo => (
            "This note is past its date, or has stood for more than a year.",
            [
                "The work that the note asks for is done, or the change shows that none is left",
                "The note is not merely deleted or reworded",
            ],
        ),
    };
    RuleText { reason, criteria }
}
