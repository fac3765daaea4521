//! Reads the verdict of a review.

use crate::markdown::{MarkdownLine, lines};
use crate::pattern;
use crate::text::strip_control;
use crate::thinking::strip_thinking;

const VERDICT_LINE: &str = concat!(
    r"^(?:#{1,6}\s+)?[*_`]*",
    r"(?i:(?:final\s+)?verdict[*_]*\s*:[\s*_`]*)?",
    r"\\?\[REVIEW\\?_(PASSED|FAILED)\\?\][*_`]*$",
);

/// The verdict that a model's review states.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
    Unclear,
}

impl Verdict {
    /// Reads the verdict. A verdict line contains only its marker, with optional emphasis or a
    /// "Verdict:" label, and is outside code, quotes and thinking. A pass must also be the last
    /// line. Anything else is unclear.
    pub fn of(reply: &str) -> Self {
        let reply = strip_thinking(&strip_control(reply));
        let stated: Vec<_> = lines(&reply).iter().map(stated_by).collect();
        let says = |verdict| stated.contains(&Some(verdict));
        match (says(Self::Passed), says(Self::Failed)) {
            (false, true) => Self::Failed,
            (true, false) if stated.last() == Some(&Some(Self::Passed)) => Self::Passed,
            _ => Self::Unclear,
        }
    }
}

/// The text of a review, without thinking or verdict lines.
pub fn without_verdict(reply: &str) -> String {
    let reply = strip_thinking(&strip_control(reply));
    let kept = lines(&reply).into_iter().filter(|line| stated_by(line).is_none());
    kept.map(|line| line.text).collect::<Vec<_>>().join("\n").trim().to_owned()
}

fn stated_by(line: &MarkdownLine) -> Option<Verdict> {
    let marker = pattern!(VERDICT_LINE).captures(line.text.trim()).filter(|_| !line.in_code)?;
    Some(if &marker[1] == "PASSED" { Verdict::Passed } else { Verdict::Failed })
}
